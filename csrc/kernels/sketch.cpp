#include "kernels/sketch.h"

#include <cmath>
#include <numeric>

#include "os/memory.h"

namespace llamarunner {
namespace {

// A normal error passes this many deviations once in 135 billion times. So the chance of missing
// any of 128 rows is under one in a billion.
constexpr float kDeviations = 6.75F;
// The best spacing of eight levels for normal values, in deviations.
constexpr float kStep = 0.586F;
constexpr float kMiddleLevel = 3.5F;
constexpr int64_t kSampledRows = 256;
constexpr int64_t kWeightsEachSlice = 1 << 18;

Matrix sketchOf(const Matrix& matrix) {
  return {kSketchType, matrix.rows, GGML_PAD(matrix.columns, Rotation::kBlock)};
}

// What a product with weights of this type makes of its input.
void roundAsFor(ggml_type type, std::span<float> values) {
  if (type != kSketchType && !ggml_is_quantized(type)) return;
  const size_t size = blockShapeOf(type).columns == 256 ? 256 : 32;
  for (size_t first = 0; first < values.size(); first += size) {
    const std::span block = values.subspan(first, size);
    float largest = 0;
    for (const float value : block) largest = std::max(largest, std::abs(value));
    if (largest == 0) continue;
    const float factor = 127 / largest;
    for (float& value : block) value = std::rint(value * factor) * (largest / 127);
  }
}

// Keeps a column that happened to be small from being scaled without limit.
std::vector<double> rootsWithFloor(std::vector<double> squares) {
  for (double& each : squares) each = std::isfinite(each) ? std::sqrt(each) : 0;
  const double mean =
      std::reduce(squares.begin(), squares.end()) / static_cast<double>(squares.size());
  for (double& each : squares) each = mean > 0 ? (each / mean) + 0.1 : 1;
  return squares;
}

// See SketchFormat. `levels` has half a block of a panel's rows, side by side.
void pack(const uint8_t* levels, std::byte* words) {
  for (int64_t column = 0; column < 16; ++column) {
    for (int64_t row = 0; row < kPanelRows; ++row) {
      const auto field = [&](int64_t at) {
        return levels[(((at * 16) + column) * kPanelRows) + row];
      };
      const std::array tops{field(6) & 3, field(7) & 3, (field(6) >> 2) | (field(7) >> 2 << 1)};
      for (int64_t run = 0; run < 3; ++run) {
        words[(((((run * 4) + (column / 4)) * kPanelRows) + row) * 4) + (column % 4)] =
            static_cast<std::byte>(field(2 * run) | (field((2 * run) + 1) << 3) | (tops[run] << 6));
      }
    }
  }
}

}  // namespace

size_t Sketch::bytesFor(const Matrix& matrix) {
  return sketchOf(matrix).interleavedBytes() + (2 * matrix.rows * sizeof(float));
}

Sketch::Sketch(const Matrix& matrix)
    : original_(matrix),
      own_(sketchOf(matrix)),
      rotation_(own_.columns),
      inputSquares_(matrix.columns) {}

void Sketch::observe(const float* input) {
  ++observed_;
  for (double& sum : inputSquares_) sum += std::pow(*input++, 2);
}

void Sketch::begin(const ReadRow& read) {
  const int64_t columns = original_.columns;
  std::vector<float> row(columns);
  std::vector<double> squares(columns);
  meanRow_.assign(columns, 0);
  for (int64_t sample = 0; sample < kSampledRows; ++sample) {
    read(sample * original_.rows / kSampledRows, row.data());
    for (int64_t at = 0; at < columns; ++at) {
      if (!std::isfinite(row[at])) continue;
      meanRow_[at] += row[at] / kSampledRows;
      squares[at] += std::pow(row[at], 2) / kSampledRows;
    }
  }
  std::vector<double> variances(columns);
  for (int64_t at = 0; at < columns; ++at) variances[at] = squares[at] - std::pow(meanRow_[at], 2);
  const std::vector ofRows = rootsWithFloor(variances);
  const std::vector ofInputs = rootsWithFloor(inputSquares_);
  balance_.resize(columns);
  double meanSquare = 0;
  for (int64_t at = 0; at < columns; ++at) {
    balance_[at] = static_cast<float>(std::sqrt(ofRows[at] / ofInputs[at]));
    meanSquare += squares[at] / std::pow(balance_[at], 2) / static_cast<double>(columns);
  }
  // Even a row that is the mean has the errors of adding up floats.
  leastMargin_ = static_cast<float>(1e-3 * std::sqrt(meanSquare));

  scales_.resize(own_.rows);
  margins_.resize(own_.rows);
  const size_t bytes = own_.interleavedBytes();
  void* memory = mapPages(bytes);
  if (!memory) throw std::bad_alloc();
  panels_.reset(static_cast<std::byte*>(memory),
                [bytes](void* start) { unmapPages(start, bytes); });
}

void Sketch::buildSome(const ReadRow& read) {
  if (!panels_) return begin(read);
  for (int64_t done = 0; done < kWeightsEachSlice && !isBuilt();
       done += kPanelRows * own_.columns) {
    buildPanel(builtPanels_, read);
    ++builtPanels_;
  }
}

// The panel's rows lie side by side throughout, so that the compiler gives each a vector's lane.
void Sketch::buildPanel(int64_t panel, const ReadRow& read) {
  using Lanes = std::array<float, kPanelRows>;
  const int64_t firstRow = own_.firstRowOf(panel);
  std::vector<float> values(kPanelRows * own_.columns);
  std::vector<float> row(original_.columns);
  for (int64_t lane = 0; lane < kPanelRows; ++lane) {
    read(firstRow + lane, row.data());
    for (size_t at = 0; at < row.size(); ++at) row[at] = (row[at] - meanRow_[at]) / balance_[at];
    for (size_t at = 0; at < row.size(); ++at) values[(at * kPanelRows) + lane] = row[at];
  }
  rotation_.apply(values);

  const auto columns = static_cast<float>(own_.columns);
  Lanes squares{};
  for (size_t first = 0; first < values.size(); first += kPanelRows) {
    for (size_t at = 0; at < kPanelRows; ++at)
      squares[at] += values[first + at] * values[first + at];
  }
  Lanes perStep{};
  for (size_t at = 0; at < kPanelRows; ++at) perStep[at] = std::sqrt(columns / squares[at]) / kStep;

  std::vector<uint8_t> levels(values.size());
  Lanes levelSquares{};
  Lanes agreement{};
  for (size_t first = 0; first < values.size(); first += kPanelRows) {
    for (size_t at = 0; at < kPanelRows; ++at) {
      // In this order, NaN becomes a number.
      const float steps = std::min(7.0F, std::max(0.0F, (values[first + at] * perStep[at]) + 4));
      levels[first + at] = static_cast<uint8_t>(steps);
      const float level = static_cast<float>(levels[first + at]) - kMiddleLevel;
      levelSquares[at] += level * level;
      agreement[at] += level * values[first + at];
    }
  }
  std::byte* words = panels_.get() + (panel * own_.panelBytes());
  for (size_t first = 0; first < levels.size(); first += 128 * kPanelRows)
    pack(&levels[first], words + (first * 3 / 8));

  for (int64_t at = 0; at < kPanelRows; ++at) {
    const float scale = squares[at] == 0 ? 0 : squares[at] / agreement[at];
    const float errorSquare = (scale * scale * levelSquares[at]) - squares[at];
    const float margin = leastMargin_ + (kDeviations * std::sqrt(errorSquare / (columns - 1)));
    // A damaged row is always computed.
    scales_[firstRow + at] = std::isfinite(margin) ? scale : 0;
    margins_[firstRow + at] = std::isfinite(margin) ? margin : 1e30F;
  }
}

Sketch::Input Sketch::inputFrom(const float* values) const {
  std::vector<float> input(values, values + original_.columns);
  roundAsFor(original_.type, input);
  const double withMeanRow = std::inner_product(input.begin(), input.end(), meanRow_.begin(), 0.0);
  std::ranges::transform(input, balance_, input.begin(), std::multiplies());
  input.resize(own_.columns);
  rotation_.apply(input);
  roundAsFor(kSketchType, input);
  const double sum = std::reduce(input.begin(), input.end(), 0.0);
  const double square = std::inner_product(input.begin(), input.end(), input.begin(), 0.0);
  return {std::move(input), static_cast<float>(sum), static_cast<float>(std::sqrt(square)),
          static_cast<float>(withMeanRow)};
}

Product Sketch::productOf(std::span<const Input> inputs, float* output) const {
  return {.matrix = own_,
          .experts = 1,
          .weights = panels_.get(),
          .isInterleaved = true,
          .inputs = std::ssize(inputs),
          .outputs = std::ssize(inputs),
          .input = [inputs](int64_t index) { return inputs[index].values.data(); },
          .expertOf = [](int64_t) { return 0; },
          .output = output};
}

Sketch::Outlook Sketch::outlookOf(int64_t panel, const Input& input, const float* sums) const {
  using Quad = float __attribute__((vector_size(16)));
  const auto quadAt = [](const float* from) { return Quad{from[0], from[1], from[2], from[3]}; };
  Quad estimates = Quad{} - INFINITY;
  Quad bounds = estimates;
  for (int64_t row = own_.firstRowOf(panel), end = row + kPanelRows; row < end; row += 4) {
    const Quad estimate = (quadAt(sums + row) - (kMiddleLevel * input.sum)) * quadAt(&scales_[row]);
    const Quad bound = estimate + (quadAt(&margins_[row]) * input.length);
    estimates = estimate > estimates ? estimate : estimates;
    bounds = bound > bounds ? bound : bounds;
  }
  const auto largestOf = [&](Quad quad) {
    return input.withMeanRow + std::max({quad[0], quad[1], quad[2], quad[3]});
  };
  return {largestOf(estimates), largestOf(bounds)};
}

}  // namespace llamarunner
