#pragma once

#include <mtmd.h>

#include "model/model.h"

namespace llamarunner {

// An mmproj GGUF, which turns pictures and sounds into embeddings that the model reads.
// Only the engine thread encodes. The rest is thread-safe.
class Projector {
 public:
  Projector(const Source& source, const Model& model, const ModelOptions& options,
            size_t stepLimit);

  const mtmd_context* get() const { return context_.get(); }
  size_t embeddingWidth() const { return embeddingWidth_; }
  std::vector<Modality> modalities() const;
  // A secret that is new for each projector. Hashed with media, it keeps two projectors' cache
  // entries apart, and leaves nobody able to search for a collision.
  const std::string& salt() const { return salt_; }

  // The chunks of text and of media that the bitmaps become. Errors are blamed on `path`.
  mtmd::input_chunks_ptr split(const std::vector<const mtmd_bitmap*>& bitmaps,
                               const std::string& path) const;
  // `proceed` is called between the graph's larger nodes. Empty if it returned false.
  std::vector<float> encode(const mtmd_input_chunk* chunk, const std::function<bool()>& proceed);

 private:
  void load(const Source& source, const Model& model, const mtmd_context_params& params);
  // How many tokens a square picture becomes, its markers aside.
  size_t pictureTokens(uint32_t side) const;
  static bool onNode(ggml_tensor* node, bool isAsking, void* self);

  mtmd::context_ptr context_;
  size_t embeddingWidth_;
  std::string salt_;
  bool usesOwnKernels_;
  const std::function<bool()>* proceed_ = nullptr;
  bool wasStopped_ = false;
};

}  // namespace llamarunner
