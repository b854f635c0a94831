#include "jobs/state_file.h"

#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/hash.h"
#include "base/large_buffer.h"

namespace llamarunner {
namespace {

constexpr uint32_t kVersion = 1;

struct Header {
  std::array<char, StateFile::kSignature.size()> magic;
  uint32_t version;
  uint32_t tokenCount;
  uint64_t modelFingerprint;
  uint64_t cacheLayout;
  uint32_t cachedTokens;
  uint32_t reserved;
  uint64_t cacheBytes;
};
static_assert(sizeof(Header) == 48 && std::endian::native == std::endian::little);

void append(Bytes& bytes, const void* data, size_t size) {
  const auto* first = static_cast<const uint8_t*>(data);
  bytes.insert(bytes.end(), first, first + size);
}

}  // namespace

Bytes StateFile::encode() const {
  Header header{{},
                kVersion,
                static_cast<uint32_t>(tokens.size()),
                modelFingerprint,
                cacheLayout,
                cachedTokens,
                0,
                cache.size()};
  std::ranges::copy(kSignature, header.magic.begin());
  Bytes bytes;
  reserveLarge(bytes,
               sizeof header + (tokens.size() * sizeof(Token)) + cache.size() + sizeof(uint64_t));
  append(bytes, &header, sizeof header);
  append(bytes, tokens.data(), tokens.size() * sizeof(Token));
  append(bytes, cache.data(), cache.size());
  const uint64_t checksum = hashBytes(bytes);
  append(bytes, &checksum, sizeof checksum);
  return bytes;
}

StateFile StateFile::decode(const Source& source) {
  const auto refuse = [&](const std::string& reason) {
    return modelError(source.name() + " " + reason);
  };
  Header header{};
  const Bytes head = source.read(0, sizeof header);
  std::copy(head.begin(), head.end(), reinterpret_cast<uint8_t*>(&header));
  if (!std::ranges::equal(header.magic, kSignature)) throw refuse("is not a saved state");
  if (head.size() == sizeof header && header.version != kVersion) {
    throw refuse("is a state of format version " + std::to_string(header.version) +
                 ", which needs a newer llamarunner");
  }
  const size_t tokenBytes = header.tokenCount * sizeof(Token);
  const size_t checked = sizeof header + tokenBytes + header.cacheBytes;
  if (header.cacheBytes > source.size() || checked + sizeof(uint64_t) != source.size()) {
    throw refuse("is a damaged state: its length is not what its header says");
  }
  Bytes bytes = source.read(0, checked + sizeof(uint64_t));
  bytes.resize(checked + sizeof(uint64_t));  // the file may have shrunk since
  uint64_t checksum = 0;
  std::memcpy(&checksum, bytes.data() + checked, sizeof checksum);
  bytes.resize(checked);
  if (hashBytes(bytes) != checksum || header.cachedTokens > header.tokenCount) {
    throw refuse("is a damaged state: its checksum is wrong");
  }

  StateFile state{header.modelFingerprint,
                  header.cacheLayout,
                  Tokens(header.tokenCount),
                  header.cachedTokens,
                  {}};
  std::copy_n(bytes.data() + sizeof header, tokenBytes,
              reinterpret_cast<uint8_t*>(state.tokens.data()));
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(sizeof header + tokenBytes));
  state.cache = std::move(bytes);
  return state;
}

}  // namespace llamarunner
