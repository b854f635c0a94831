#pragma once

#include "jobs/output_text.h"
#include "templates/reply.h"

namespace llamarunner {

// Turns a stream's tokens into chunks. In a reply with reasoning or calls, the caller's stop
// strings apply to the answer alone.
class StreamOutput {
 public:
  // `reply` is null for plain text. `turnEnds` are the stop strings of a template.
  StreamOutput(std::vector<std::string> stops, std::vector<std::string> turnEnds, size_t minIndent,
               std::unique_ptr<ChatReply> reply);

  // True if the token completes a stop string.
  bool push(Token token, std::string_view piece);
  // A chunk of the tokens that need not be held back, if there are at least `fewest`.
  std::optional<ChatResponse> release(size_t fewest);
  // All that is left. `isWhole` says that the model itself ended the reply.
  ChatResponse flush(bool isWhole);

  // None if it was `minIndent` that ended the text.
  std::optional<std::string> stopString() const {
    return stopString_ == "" ? std::nullopt : stopString_;
  }
  bool metCallersStop() const { return metCallersStop_; }
  bool hasToolCalls() const { return reply_ && reply_->hasToolCalls(); }
  bool hasContent() const { return reply_ && reply_->hasContent(); }

 private:
  void split(const OutputText::Released& raw, bool isWhole);
  ChatResponse chunkOf(OutputText::Released released);

  std::unique_ptr<ChatReply> reply_;
  OutputText raw_;  // only for a reply
  OutputText answer_;
  std::vector<std::string> stops_;
  ReplyParts unsent_;
  std::optional<std::string> stopString_;
  bool metCallersStop_ = false;
};

}  // namespace llamarunner
