#include "chat/marker_shield.h"

#include <charconv>

#include "base/random_id.h"

namespace llamarunner {

MarkerShield::MarkerShield(const Vocabulary& vocabulary, std::string templateSource)
    : vocabulary_(vocabulary), templateSource_(std::move(templateSource)), prefix_(randomId(16)) {}

std::string MarkerShield::hide(const std::string& text, bool fromAssistant) const {
  std::string hidden;
  size_t copied = 0;
  for (const Marker& marker : vocabulary_.findMarkers(text)) {
    const std::string_view name(text.data() + marker.start, marker.end - marker.start);
    if (!marker.isControl &&
        (fromAssistant || !marker.isTag || templateSource_.find(name) == std::string::npos)) {
      continue;
    }
    hidden.append(text, copied, marker.start - copied);
    hidden += prefix_ + std::to_string(marker.token) + "x";
    copied = marker.end;
  }
  return hidden.append(text, copied);
}

// NOLINTNEXTLINE(misc-no-recursion): Python bounds the depth
Json MarkerShield::hide(const Json& value) const {
  if (value.is_string()) return hide(value.get<std::string>());
  if (!value.is_array() && !value.is_object()) return value;
  Json hidden = value.is_array() ? Json::array() : Json::object();
  for (auto at = value.begin(); at != value.end(); ++at) {
    if (value.is_array()) {
      hidden.push_back(hide(*at));
    } else {
      hidden[hide(at.key())] = hide(*at);
    }
  }
  return hidden;
}

std::string MarkerShield::protect(const std::string& text) const {
  std::string kept;
  size_t copied = 0;
  for (const Marker& marker : vocabulary_.findMarkers(text)) {
    kept +=
        text.substr(copied, marker.start - copied) + prefix_ + std::to_string(marker.token) + "m";
    copied = marker.end;
  }
  return kept.append(text, copied);
}

std::string MarkerShield::reveal(const Rendering& rendering) const {
  enum class Origin : uint8_t { Template, Input, Hidden };
  std::string text;
  std::vector<Origin> origins;  // of each byte
  const auto append = [&](std::string_view more, Origin origin) {
    text += more;
    origins.resize(text.size(), origin);
  };
  for (const PromptPart& part : rendering.promptParts()) {
    const Origin origin = part.isInput ? Origin::Input : Origin::Template;
    std::string_view rest = part.text;
    for (size_t at = 0; (at = rest.find(prefix_)) != std::string_view::npos;) {
      append(rest.substr(0, at), origin);
      rest.remove_prefix(at + prefix_.size());
      uint32_t token = 0;
      const auto [end, failure] = std::from_chars(rest.data(), rest.data() + rest.size(), token);
      rest.remove_prefix(end - rest.data());
      // The template may have cut the word short.
      const bool isText = rest.starts_with('x');
      if (failure != std::errc() || (!isText && !rest.starts_with('m')) ||
          token >= vocabulary_.size())
        continue;
      rest.remove_prefix(1);
      append(llama_vocab_get_text(vocabulary_.get(), static_cast<Token>(token)),
             isText ? Origin::Hidden : Origin::Template);
    }
    append(rest, origin);
  }
  return vocabulary_.guarded(text, [&](const Marker& marker) {
    // A template can join a harmless half of a marker to its other half.
    const Origin origin = origins[marker.start];
    return origin == Origin::Hidden || (origin == Origin::Input && marker.isControl);
  });
}

}  // namespace llamarunner
