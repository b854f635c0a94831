#pragma once

#include <mtmd.h>

#include "base/types.h"
#include "generated/idl.h"

namespace llamarunner {

// A picture or a sound as the user gave it, still compressed. Its headers are within the limits.
class MediaFile {
 public:
  // These all throw an OptionError at `path`.
  MediaFile(ContentType type, std::string base64, std::string path);
  // A bitmap with only what counting tokens needs. An image is not decoded for this.
  mtmd::bitmap_ptr outline(const mtmd_context* projector) const;
  mtmd::bitmap_ptr decode(const mtmd_context* projector) const;

  bool isImage() const { return type_ == ContentType::Image; }
  const std::string& path() const { return path_; }
  const Bytes& bytes() const { return bytes_; }

 private:
  void measureImage();
  void checkAudio() const;
  mtmd::bitmap_ptr read(const mtmd_context* projector, bool keepSamples) const;

  ContentType type_;
  std::string path_;
  Bytes bytes_;
  uint32_t width_ = 0;
  uint32_t height_ = 0;
};

}  // namespace llamarunner
