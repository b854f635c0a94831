#pragma once

#include <unordered_set>

#include "jobs/draft_check.h"
#include "jobs/job.h"
#include "jobs/logits_exchange.h"
#include "jobs/phrase_guard.h"
#include "jobs/steering.h"
#include "jobs/stream_report.h"
#include "media/attachments.h"
#include "sampling/sampler_stack.h"

namespace llamarunner {

// What a generation needs to know about the loaded runner.
struct GenerationLimits {
  size_t nCtx;
  size_t stepLimit;
  ContextOptions context;
  bool needsCheckpoints;
};

// How far a stream had come when its model declined to call a tool. Another job goes on from there.
struct Declined {
  StreamTotals totals;
  std::vector<std::string> callOpenings;
  std::shared_ptr<void> countedAsStream;
};

// Joins those two jobs: the first has `answerWithoutTools`, and the second `declined`.
struct Handoff {
  std::function<void(Declined)> answerWithoutTools;  // runs on a preparation thread
  std::optional<Declined> declined;
};

// One stream: samples tokens, decides when to stop, and sends chunks.
class GenerationJob final : public Job {
 public:
  // The prompt comes from `options`; `chat.prompt` is ignored.
  GenerationJob(CallPtr call, const Vocabulary& vocabulary, const GrammarCompiler& grammars,
                const GenerationLimits& limits, ChatOptions options, PreparedChat chat = {},
                MediaPrompt withMedia = {}, Handoff handoff = {});

  void onLogits(size_t sequence, Logits logits, StepContext& step) override;
  bool addWanted(const Slice& slice, WantedRows& wanted) const override;
  void afterStep(StepContext& step) override;
  void onReturnedLogits(const std::string& ticket, Logits logits, Metrics& metrics) override;
  void cutShort(FinishReason reason) override;
  void checkReader() override;

 private:
  void reportPrompt(bool completed);
  void generate(Logits modelLogits, Logits sampledLogits, StepContext& step);
  void sample(Logits modelLogits, Logits sampledLogits, Metrics& metrics);
  Token choose(Logits modelLogits, Logits sampledLogits);
  const Candidates& draw(Logits logits);
  std::vector<float> withBans(Logits logits);
  bool isHealing() const { return !healed_.empty() && steering_->length() == 0; }
  bool isTooShort() const;
  std::string_view textOf(Token token, size_t position) const;
  std::optional<FinishReason> endsAt(Token token) const;
  bool isRefused(Token token) const;
  bool leaveDeadEnd();
  void goBackTo(size_t position);
  void take(Token token, Metrics& metrics);
  bool isAtLastToken() const;
  bool correct(const Correction& correction);
  std::optional<FinishReason> addToken(Token token);
  bool release(const Tokens& tokens);
  bool show(Token token);
  std::optional<FinishReason> reasonToStop();
  void shiftContext(Sequence& sequence);
  void proposeDraft(StepContext& step);
  void end(FinishReason reason);

  const Vocabulary& vocabulary_;
  const GenerationLimits limits_;
  ChatOptions options_;
  std::string healed_;  // the text of the prompt's last token, if that was taken back
  const Tokens prompt_;
  const std::unordered_set<Token> stopTokens_;
  SamplerStack samplers_;
  std::function<void(Declined)> answerWithoutTools_;
  std::unique_ptr<Steering> steering_;
  PhraseGuard phrases_;
  std::shared_ptr<const ReplyFormat> format_;  // null if the reply is plain text
  StreamOutput output_;
  StreamReport report_;
  std::optional<Speculator> speculator_;
  DraftCheck draftCheck_;
  std::optional<LogitsExchange> exchange_;  // if the caller has a logits processor
  std::array<std::vector<float>, 2> guidanceLogits_;
  size_t shown_ = 0;
  size_t lengthAtLastOffer_ = 0;
  size_t droppedMessages_;
};

}  // namespace llamarunner
