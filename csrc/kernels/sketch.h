// A copy of a matrix in three bits a weight, whose products estimate the matrix's own, and tell how
// far off they may be.
//
// Each row loses the mean row, has its columns scaled to balance those of typical inputs, and is
// rotated at random before it is rounded. Its scale leaves the rounding error at right angles to
// it. Then an estimate's error is that of a random direction: normal, around zero, and with a
// deviation that the two vectors' lengths give.
#pragma once

#include <memory>

#include "kernels/product.h"
#include "kernels/rotation.h"

namespace llamarunner {

class Sketch {
 public:
  using ReadRow = std::function<void(int64_t row, float* values)>;

  struct Input {
    std::vector<float> values;
    float sum;
    float length;
    float withMeanRow;  // their product
  };

  // The largest of a panel's estimates, and a value that none of its true outputs should exceed.
  struct Outlook {
    float estimate;
    float bound;
  };

  static size_t bytesFor(const Matrix& matrix);

  explicit Sketch(const Matrix& matrix);

  // Tells it of a typical input, before it is built. These affect only how close estimates are.
  void observe(const float* input);
  int64_t observed() const { return observed_; }
  // Takes about a millisecond.
  void buildSome(const ReadRow& read);
  bool isBuilt() const { return builtPanels_ == original_.panelCount(); }

  Input inputFrom(const float* values) const;
  // `output` has room for the matrix's own product.
  Product productOf(std::span<const Input> inputs, float* output) const;
  // `sums` is the input's output in that product.
  Outlook outlookOf(int64_t panel, const Input& input, const float* sums) const;

 private:
  void begin(const ReadRow& read);
  void buildPanel(int64_t panel, const ReadRow& read);

  const Matrix original_;
  const Matrix own_;
  const Rotation rotation_;
  int64_t observed_ = 0;
  int64_t builtPanels_ = 0;
  // By column.
  std::vector<double> inputSquares_;
  std::vector<float> meanRow_;
  std::vector<float> balance_;  // multiplies inputs, and divides rows
  // By row.
  std::vector<float> scales_;
  std::vector<float> margins_;  // for an input of length 1
  float leastMargin_ = 0;
  std::shared_ptr<std::byte> panels_;
};

}  // namespace llamarunner
