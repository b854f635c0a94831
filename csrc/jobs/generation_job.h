#pragma once

#include <unordered_set>

#include "chat/formatter.h"
#include "grammar/grammar_compiler.h"
#include "jobs/held_tokens.h"
#include "jobs/job.h"
#include "jobs/logits_exchange.h"
#include "jobs/stream_output.h"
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
  Usage usage;
  std::optional<Clock::time_point> started;
  std::optional<Clock::time_point> promptRead;
  std::vector<std::string> callOpenings;
  std::shared_ptr<void> countedAsStream;
};

// How the two jobs of such a stream are joined. Each has one of these at most.
struct Handoff {
  std::function<void(Declined)> answerWithoutTools;  // runs on a preparation thread
  std::optional<Declined> declined;
};

// One stream: samples tokens, decides when to stop, and sends chunks.
class GenerationJob final : public Job {
 public:
  // Of `chat`, the prompt is not read: it has to be in `options` already.
  GenerationJob(CallPtr call, const Vocabulary& vocabulary, const GrammarCompiler& grammars,
                const GenerationLimits& limits, ChatOptions options, PreparedChat chat = {},
                MediaPrompt withMedia = {}, Handoff handoff = {});

  void onLogits(size_t sequence, Logits logits, StepContext& step) override;
  bool listWantedTokens(const Slice& slice, Tokens& tokens) const override;
  void afterStep(StepContext& step) override;
  void onReturnedLogits(const std::string& ticket, Logits logits, Metrics& metrics) override;
  void cutShort(FinishReason reason) override;
  void checkReader() override;

 private:
  void reportPrompt(bool completed);
  void generate(Logits modelLogits, Logits sampledLogits, StepContext& step);
  void sample(Logits modelLogits, Logits sampledLogits, Metrics& metrics);
  Token choose(Logits modelLogits, Logits sampledLogits);
  std::optional<FinishReason> addToken(Token token);
  std::optional<FinishReason> reasonToStop();
  void shiftContext(Sequence& sequence);
  void teach(FollowerTable::View table, Logits logits);
  void proposeDraft(StepContext& step);
  bool isInStructure() const;
  bool isWatched() const;
  bool followsWish(Logits logits);
  bool mendsFalseStart(Token token);
  bool keepAsText();
  std::optional<Token> takeBack();
  bool show(const Tokens& tokens);
  std::optional<Token> forcedToken();
  void account(ChatResponse& chunk);
  void end(FinishReason reason);

  const Vocabulary& vocabulary_;
  const GenerationLimits limits_;
  ChatOptions options_;
  const Tokens prompt_;
  const std::unordered_set<Token> stopTokens_;
  SamplerStack samplers_;
  std::optional<Grammar> grammar_;
  std::optional<Grammar> answerGrammar_;  // while the reply may still be calls or an answer
  HeldTokens held_;
  Tokens banned_;  // for the token at `bannedAt_`, as each led to a false start
  size_t bannedAt_ = 0;
  bool hasOpenedCall_ = false;                        // in the model's stead
  std::function<void(Declined)> answerWithoutTools_;  // until the reply has any text
  std::optional<Speculator> speculator_;
  std::optional<LogitsExchange> exchange_;     // if the caller has a logits processor
  std::shared_ptr<const ReplyFormat> format_;  // null if the reply is plain text
  StreamOutput output_;
  ReasoningTracker reasoning_;
  std::optional<size_t> reasoningLeft_;  // in tokens
  std::deque<Token> forced_;             // the rest of a tag that we write for the model

  std::array<std::vector<float>, 2> guidanceLogits_;
  std::deque<TokenLogprobs> unsentLogprobs_;
  size_t reportedPrompt_ = 0;
  size_t sampled_ = 0;
  size_t accounted_ = 0;  // of those, how many have been sent
  size_t sampledAtLastOffer_ = 0;
  // In this step.
  size_t draftsChecked_ = 0;
  size_t rowsRead_ = 0;
  Tokens rowContext_;  // the last tokens before the next row
  bool draftFailed_ = false;

  size_t droppedMessages_;
  Usage usage_;
  Timings timings_;
  std::optional<Clock::time_point> started_;
  std::optional<Clock::time_point> promptRead_;
};

}  // namespace llamarunner
