#include "media/attachments.h"

#include "base/cancellation.h"
#include "base/error.h"
#include "base/random_id.h"
#include "schedule/media_tokens.h"

namespace llamarunner {
namespace {

constexpr size_t kMostFiles = 128;

// The options for the part [start, end) of a text.
TokenizationOptions optionsWithin(TokenizationOptions options, size_t start, size_t end) {
  std::vector<uint32_t> spans;
  for (size_t at = 0; at + 1 < options.literalSpans.size(); at += 2) {
    if (options.literalSpans[at] < start || options.literalSpans[at + 1] > end) continue;
    spans.push_back(options.literalSpans[at] - start);
    spans.push_back(options.literalSpans[at + 1] - start);
  }
  options.literalSpans = std::move(spans);
  options.addBosAndEos = false;
  return options;
}

}  // namespace

Attachments::Attachments(std::vector<PromptFile>& marked, std::shared_ptr<Projector> projector)
    : projector_(std::move(projector)), markedCount_(marked.size()) {
  for (size_t at = 0; at < marked.size(); ++at) {
    take(marked[at].type == Modality::Image ? ContentType::Image : ContentType::Audio,
         marked[at].marker, std::move(marked[at].data), itemPath("promptMedia", at));
  }
}

void Attachments::takeFrom(std::vector<ChatMessage>& messages) {
  for (size_t index = 0; index < messages.size(); ++index) {
    auto& content = messages[index].content;
    auto* parts = content ? std::get_if<std::vector<ContentPart>>(&*content) : nullptr;
    for (size_t at = 0; parts && at < parts->size(); ++at) {
      ContentPart& part = (*parts)[at];
      if (part.type == ContentType::Text) continue;
      part.text = randomId(24);
      take(std::exchange(part.type, ContentType::Text), part.text,
           std::move(part.data).value_or(""),
           itemPath(itemPath("messages", index) + ".content", at));
    }
  }
}

void Attachments::take(ContentType type, std::string word, std::string data,
                       const std::string& path) {
  const bool isImage = type == ContentType::Image;
  const std::string kind = isImage ? "images" : "audio";
  if (!projector_) {
    throw modelError("the model needs a projector to read " + kind + "; call loadProjector", path);
  }
  if (!(isImage ? mtmd_support_vision : mtmd_support_audio)(projector_->get())) {
    throw modelError("the projector does not read " + kind, path);
  }
  if (attachments_.size() == kMostFiles) {
    throw optionError(path, "is past the limit of " + std::to_string(kMostFiles) + " media parts");
  }
  throwIfCancelled();
  attachments_.push_back({std::move(word), MediaFile(type, std::move(data), path + ".data")});
}

MediaPrompt Attachments::attach(ChatOptions& options, const Vocabulary& vocabulary,
                                const ContextSettings& settings) {
  if (attachments_.empty()) return {};
  const std::string text = std::get<std::string>(std::move(options.prompt));
  for (size_t at = 0; at < attachments_.size(); ++at) {
    Attachment& each = attachments_[at];
    throwIfCancelled();
    // A caller's word that spells a marker has a guard, if it came in a message.
    if (text.find(each.word) == std::string::npos)
      each.word = vocabulary.guarded(each.word, [](const Marker& /*any*/) { return true; });
    each.offset = text.find(each.word);
    if (each.offset == std::string::npos || each.offset != text.rfind(each.word)) {
      throw optionError(each.file.path(), at < markedCount_
                                              ? "the prompt must hold " + each.word + " once"
                                              : "the chat template leaves it out, or repeats it");
    }
  }
  std::sort(attachments_.begin(), attachments_.end(),
            [](const Attachment& a, const Attachment& b) { return a.offset < b.offset; });

  MediaPrompt prompt{{}, std::make_shared<PromptMedia>(projector_, vocabulary, settings.stepLimit)};
  Tokens& tokens = prompt.tokens;
  std::string shown;
  size_t start = 0;
  const auto appendTextUpTo = [&](size_t end) {
    if (end == start) return;
    const std::string part = text.substr(start, end - start);
    const Tokens more = vocabulary.promptTokens(
        part, optionsWithin(options.tokenizationOptions, start, end), settings.nCtx, "prompt");
    tokens.insert(tokens.end(), more.begin(), more.end());
    shown += part;
  };
  for (Attachment& each : attachments_) {
    if (tokens.size() > settings.nCtx) {
      throw overflowError("prompt", tokens.size(), settings.nCtx, false);
    }
    if (each.offset < start) throw optionError(each.file.path(), "its marker overlaps another");
    throwIfCancelled();
    appendTextUpTo(each.offset);
    shown += each.file.isImage() ? "[image]" : "[audio]";
    prompt.media->append(std::move(each.file), tokens);
    start = each.offset + each.word.size();
  }
  appendTextUpTo(text.size());
  if (options.tokenizationOptions.addBosAndEos) vocabulary.addBosAndEos(tokens);
  if (tokens.size() > settings.nCtx) {
    throw overflowError("prompt", tokens.size(), settings.nCtx);
  }
  if (isMedia(tokens.back())) {
    throw optionError(markedCount_ > 0 ? "prompt" : "messages",
                      "the prompt ends with media; add some text");
  }
  options.prompt = std::move(shown);
  return prompt;
}

}  // namespace llamarunner
