// Carries a conversation's media past its chat template, which knows only text.
//
// Each file goes through as an unguessable word, so no text can stand for one. Only `promptMedia`
// has words that the caller chose.
#pragma once

#include "media/prompt_media.h"

namespace llamarunner {

// A prompt with media in it.
struct MediaPrompt {
  Tokens tokens;
  std::shared_ptr<PromptMedia> media;  // null if there is none
};

class Attachments {
 public:
  // Takes the files out of `marked`. `projector` may be null.
  Attachments(std::vector<PromptFile>& marked, std::shared_ptr<Projector> projector);

  // Takes the media out of `messages`, and leaves text parts.
  void takeFrom(std::vector<ChatMessage>& messages);

  // Tokenizes the formatted prompt in `options`, whose text then shows a label for each file.
  MediaPrompt attach(ChatOptions& options, const Vocabulary& vocabulary,
                     const ContextSettings& settings);

 private:
  struct Attachment {
    std::string word;
    MediaFile file;
    size_t offset = 0;  // of the word, in the prompt
  };

  void take(ContentType type, std::string word, std::string data, const std::string& path);

  std::shared_ptr<Projector> projector_;
  std::vector<Attachment> attachments_;
  size_t markedCount_;  // how many files came from `marked`; they come first
};

}  // namespace llamarunner
