#include "media/media_file.h"

#include <mtmd-helper.h>

#include <cmath>

#include "base/error.h"
#include "internals/common_library.h"

namespace llamarunner {
namespace {

constexpr float kShortestSeconds = 0.1F;
constexpr int kLongestSeconds = 600;
constexpr int kHighestSampleRate = 192000;

Bytes fromBase64(std::string text, const std::string& path) {
  std::erase_if(text, [](char each) { return each == '\n' || each == '\r'; });
  if (auto bytes = decodeBase64(text)) return std::move(*bytes);
  throw optionError(path, "is not base64; give the file's contents, not a path or a URL");
}

std::optional<mtmd_helper_media_meta> headerOf(const Bytes& bytes, mtmd_helper_media_type type) {
  mtmd_helper_media_meta header{};
  const int32_t failed = mtmd_helper_get_media_meta(bytes.data(), bytes.size(),
                                                    mtmd_helper_init_opt_default(), &header);
  return failed == 0 && header.type == type ? std::optional(header) : std::nullopt;
}

// A file of floats can hold NaN, for which the projector would get the blame.
bool holdsOnlySamples(const mtmd_bitmap* sound) {
  constexpr float kLoudest = 1e10F;
  const std::span samples(reinterpret_cast<const float*>(mtmd_bitmap_get_data(sound)),
                          mtmd_bitmap_get_n_bytes(sound) / sizeof(float));
  return std::ranges::all_of(samples, [](float each) { return std::abs(each) < kLoudest; });
}

}  // namespace

MediaFile::MediaFile(ContentType type, std::string base64, std::string path)
    : type_(type), path_(std::move(path)), bytes_(fromBase64(std::move(base64), path_)) {
  if (isImage()) {
    measureImage();
  } else {
    checkAudio();
  }
}

// llamarunner/_backends/pictures.py has checked the picture, and written it anew.
void MediaFile::measureImage() {
  const auto header = headerOf(bytes_, MTMD_HELPER_MEDIA_TYPE_IMAGE);
  if (!header) throw optionError(path_, "the image's header is damaged");
  width_ = header->width;
  height_ = header->height;
}

void MediaFile::checkAudio() const {
  const auto header = headerOf(bytes_, MTMD_HELPER_MEDIA_TYPE_AUDIO);
  if (!header) throw optionError(path_, "is not WAV, MP3 or FLAC audio, or its header is damaged");
  if (header->sample_rate <= 0 || header->sample_rate > kHighestSampleRate) {
    throw optionError(path_, "has a sample rate over " + std::to_string(kHighestSampleRate));
  }
  if (header->duration < kShortestSeconds) {
    throw optionError(path_, "is shorter than 0.1 s, or does not state its length");
  }
  if (header->duration > kLongestSeconds) {
    throw optionError(path_, "lasts " + std::to_string(std::llround(std::ceil(header->duration))) +
                                 " s, and the limit is " + std::to_string(kLongestSeconds));
  }
}

mtmd::bitmap_ptr MediaFile::outline(const mtmd_context* projector) const {
  return isImage() ? mtmd::bitmap_ptr(mtmd_bitmap_init(width_, height_, nullptr))
                   : read(projector, false);
}

mtmd::bitmap_ptr MediaFile::decode(const mtmd_context* projector) const {
  return read(projector, true);
}

mtmd::bitmap_ptr MediaFile::read(const mtmd_context* projector, bool keepSamples) const {
  mtmd::bitmap_ptr bitmap(mtmd_helper_bitmap_init_from_buf(projector, bytes_.data(), bytes_.size(),
                                                           !keepSamples,
                                                           mtmd_helper_init_opt_default())
                              .bitmap);
  // The engine aborts on a sound of one sample.
  if (!bitmap || (!isImage() && mtmd_bitmap_get_nx(bitmap.get()) < 2) ||
      (!isImage() && keepSamples && !holdsOnlySamples(bitmap.get()))) {
    throw optionError(path_, isImage() ? "the image is damaged" : "the audio is damaged");
  }
  return bitmap;
}

}  // namespace llamarunner
