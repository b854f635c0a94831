// Generated from idl/ by `make generate`. Do not edit.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/types.h"

namespace llamarunner {

enum class ChatPhase : uint8_t { Prompt, Generation };

enum class KVCacheDtype : uint8_t { F32, F16, Q8_0, Q5_1, Q5_0, Q4_1, Q4_0 };

enum class SamplerType : uint8_t { LogitBias, Dry, TopK, TopP, TopNSigma, MinP, Xtc, Typical, Temperature, TemperatureExt, Infill, Penalties, Mirostat, Dist, TailFree, AdaptiveP };

enum class ContextOverflow : uint8_t { Stop, Shift };

enum class JsonLayout : uint8_t { Fixed, Free };

enum class Modality : uint8_t { Image, Audio };

enum class FinishReason : uint8_t { Eos, Stop, Length, Context, Time, ToolCalls, Indent };

enum class ContentType : uint8_t { Text, Image, Audio };

enum class ToolType : uint8_t { Function };

enum class ToolMode : uint8_t { Auto, None, Required };

enum class Evaluation : uint8_t { Logits, AllLogits, Logprobs };

enum class Pooling : uint8_t { Mean, Cls, Last, None };

struct ContentPart {
  ContentType type{};
  std::string text{};
  std::optional<std::string> data{};
};

struct FunctionCall {
  std::string name{};
  std::variant<std::string, JsonText> arguments{};
};

struct ToolCall {
  std::string id{};
  ToolType type{ToolType::Function};
  FunctionCall function{};
};

struct ChatMessage {
  std::string role{};
  std::optional<std::variant<std::string, std::vector<ContentPart>>> content{};
  std::string reasoning{};
  std::vector<ToolCall> toolCalls{};
  std::string toolCallId{};
  std::string name{};
};

struct PromptProgress {
  int32_t promptTokens{};
  int32_t cachedTokens{};
};

struct Usage {
  int32_t promptTokens{};
  int32_t cachedTokens{};
  int32_t generatedTokens{};
};

struct Timings {
  double queueMs{};
  double promptMs{};
  double generationMs{};
  std::optional<double> samplingMs{};
  int32_t draftedTokens{};
  int32_t acceptedTokens{};
};

struct ScoredToken {
  int32_t token{};
  std::string piece{};
  std::vector<int32_t> utf8{};
  double logprob{};
};

struct TokenLogprobs : ScoredToken {
  std::vector<ScoredToken> top{};
};

struct ToolCallDelta {
  int32_t index{};
  std::optional<std::string> id{};
  std::optional<std::string> name{};
  std::string arguments{};
};

struct ChatResponse {
  std::string piece{};
  std::vector<int32_t> tokens{};
  ChatPhase phase{};
  bool isPhaseCompleted{};
  std::optional<PromptProgress> progress{};
  std::optional<FinishReason> finishReason{};
  std::optional<std::string> stopString{};
  std::optional<Usage> usage{};
  std::optional<int32_t> droppedMessages{};
  std::optional<Timings> timings{};
  std::optional<std::vector<TokenLogprobs>> logprobs{};
  std::string reasoning{};
  std::vector<ToolCallDelta> toolCalls{};
};

struct Function {
  std::string name{};
  std::string description{};
  std::optional<JsonText> parameters{};
  bool strict{false};
};

struct Tool {
  ToolType type{ToolType::Function};
  Function function{};
};

struct FormatChatOptions {
  std::vector<ChatMessage> messages{};
  bool addAssistant{true};
  std::vector<Tool> tools{};
  std::variant<ToolMode, Tool> toolChoice{ToolMode::Auto};
  bool parallelToolCalls{true};
  std::optional<JsonText> templateArgs{};
  std::optional<std::string> chatTemplate{};
};

struct ContextOptions {
  uint32_t nCtx{2048};
  uint32_t nBatch{2048};
  uint32_t nUbatch{512};
  uint32_t nSeqMax{1};
  std::optional<int32_t> nThreads{};
  std::optional<int32_t> nThreadsBatch{};
  KVCacheDtype kCacheDtype{KVCacheDtype::F16};
  KVCacheDtype vCacheDtype{KVCacheDtype::F16};
  bool offloadKqv{true};
  bool flashAttn{false};
  bool noPerf{false};
  bool opOffload{true};
  bool swaFull{true};
  uint32_t nCtxAutoMax{0};
  uint32_t nCtxTotal{0};
  uint32_t ramCacheMiB{0};
  bool speculation{false};
  uint32_t maxDraftTokens{23};
  uint32_t minDraftTokens{0};
  float minDraftProbability{0.0F};
  bool ownDraftHead{false};
  bool ownKernels{true};
};

struct ModelOptions {
  bool useMmap{true};
  bool useMlock{false};
  bool checkTensors{false};
  int32_t nGpuLayers{0};
  ContextOptions context{};
  bool fit{false};
  uint32_t fitMarginMiB{0};
  uint32_t fitMemoryMiB{0};
  bool dryRun{false};
  uint32_t imageMaxTokens{0};
  bool hashesFile{false};
};

struct LogitBias {
  int32_t token{};
  float bias{};
};

struct SamplerConfig {
  SamplerType type{};
  int32_t minKeep{0};
  int32_t topK{40};
  float topP{0.95F};
  float minP{0.05F};
  float xtcProbability{0.0F};
  float xtcThreshold{0.1F};
  float typP{1.0F};
  float temp{0.8F};
  float dynatempRange{0.0F};
  float dynatempExponent{1.0F};
  int32_t penaltyLastN{64};
  float penaltyRepeat{1.0F};
  float penaltyFreq{0.0F};
  float penaltyPresent{0.0F};
  float dryMultiplier{0.0F};
  float dryBase{1.75F};
  int32_t dryAllowedLength{2};
  int32_t dryPenaltyLastN{-1};
  int32_t mirostat{0};
  float topNSigma{-1.0F};
  float mirostatTau{5.0F};
  float mirostatEta{0.1F};
  std::vector<LogitBias> logitBias{};
  bool noPerf{false};
  std::optional<uint32_t> seed{};
  std::vector<std::string> drySequenceBreakers{"\n", ":", "\"", "*"};
  float tfsZ{1.0F};
  float adaptiveTarget{-1.0F};
  float adaptiveDecay{0.9F};
};

struct DeTokenizationOptions {
  int32_t maxCharsPerToken{256};
  bool renderSpecialTokens{true};
};

struct TokenizationOptions {
  bool addBosAndEos{true};
  bool parseSpecilControlTokens{true};
  std::vector<uint32_t> literalSpans{};
};

struct PromptFile {
  Modality type{};
  std::string marker{};
  std::string data{};
};

struct Guidance {
  std::variant<std::string, std::vector<int32_t>> negativePrompt{};
  float scale{1.5F};
};

struct AdapterUse {
  uint32_t id{};
  float scale{1.0F};
};

struct ChatOptions {
  std::vector<SamplerConfig> samplers{};
  std::variant<std::string, std::vector<int32_t>> prompt{};
  int32_t minOutputBufferSize{1};
  int32_t maxGeneratedTokens{512};
  bool stopOnEndOfGenerationTokens{true};
  std::vector<int32_t> stopTokens{};
  TokenizationOptions tokenizationOptions{};
  DeTokenizationOptions deTokenizationOptions{};
  std::variant<std::string, std::vector<std::string>> stop{std::vector<std::string>{}};
  uint32_t minIndent{0};
  std::vector<PromptFile> promptMedia{};
  bool cachePrompt{true};
  std::optional<float> maxDurationMs{};
  std::optional<std::string> grammar{};
  std::optional<JsonText> jsonSchema{};
  JsonLayout jsonLayout{JsonLayout::Fixed};
  bool strictSchema{true};
  std::optional<std::string> regex{};
  std::optional<std::vector<std::string>> choice{};
  bool greedyStructure{false};
  std::vector<std::string> bannedPhrases{};
  uint32_t minTokens{0};
  bool healPrompt{false};
  std::optional<uint32_t> topLogprobs{};
  bool postSamplingLogprobs{false};
  std::optional<bool> speculation{};
  std::optional<Guidance> guidance{};
  std::vector<AdapterUse> lora{};
  ContextOverflow contextOverflow{ContextOverflow::Stop};
  int32_t nKeep{0};
  bool sharesLogits{false};
};

struct LoadParams : ModelOptions {
  std::vector<std::string> unset{};
  int64_t freeBytes{0};
  int64_t limitBytes{0};
  int64_t addressBytes{0};
};

struct ChatStreamOptions : FormatChatOptions, ChatOptions {
  std::optional<uint32_t> reasoningBudget{};
  bool dropOldTurns{false};
};

struct FormattedChat {
  std::string text{};
  std::vector<uint32_t> literalSpans{};
};

struct TokenizeParams : TokenizationOptions {
  std::string text{};
};

struct DetokenizeParams : DeTokenizationOptions {
  std::vector<int32_t> tokens{};
};

struct TokenPiecesParams {
  std::vector<int32_t> tokens{};
};

struct PromptPlan {
  std::vector<int32_t> tokens{};
  int32_t cachedTokens{};
  std::string layout{};
  bool resumesAnywhere{};
  std::vector<int32_t> turnStarts{};
};

struct AwaitPrefixParams {
  uint32_t length{};
  int64_t mostBytes{};
};

struct PromptOptions {
  std::variant<std::string, std::vector<int32_t>> prompt{};
  TokenizationOptions tokenizationOptions{};
};

struct EvaluateOptions : PromptOptions {
  Evaluation output{Evaluation::Logits};
  uint32_t fromPosition{0};
  bool cachePrompt{true};
  std::vector<AdapterUse> lora{};
};

struct EmbedOptions {
  std::vector<std::variant<std::string, std::vector<int32_t>>> inputs{};
  std::optional<Pooling> pooling{};
  std::optional<std::string> promptName{};
  std::optional<bool> normalize{};
  bool truncate{false};
};

struct RerankOptions {
  std::string query{};
  std::vector<std::string> documents{};
  std::optional<uint32_t> topN{};
  bool truncate{false};
};

struct Ranking {
  int32_t index{};
  double score{};
};

struct Rankings {
  std::vector<Ranking> rankings{};
  int32_t promptTokens{};
};

struct Array {
  std::vector<uint32_t> shape{};
  int32_t promptTokens{};
};

struct TraceOptions : ChatOptions {
  std::vector<int32_t> follow{};
};

struct StageTrace {
  int32_t index{};
  int32_t candidates{};
  std::vector<ScoredToken> top{};
  std::vector<ScoredToken> others{};
};

struct LoadedState {
  std::vector<int32_t> tokens{};
  bool rebuilt{};
};

struct SpecialTokens {
  std::optional<int32_t> bos{};
  std::optional<int32_t> eos{};
  std::optional<int32_t> eot{};
  std::optional<int32_t> sep{};
  std::optional<int32_t> pad{};
  std::optional<int32_t> newline{};
  std::optional<int32_t> fimPrefix{};
  std::optional<int32_t> fimSuffix{};
  std::optional<int32_t> fimMiddle{};
  std::optional<int32_t> fimRepo{};
  std::optional<int32_t> fimSeparator{};
  std::vector<int32_t> endOfGeneration{};
};

struct ContextInfo {
  int32_t nCtx{};
  int32_t nCtxTotal{};
  int32_t nBatch{};
  int32_t nUbatch{};
  int32_t nSeqMax{};
  int32_t nThreads{};
  int32_t nThreadsBatch{};
  bool flashAttn{};
  bool offloadKqv{};
  bool opOffload{};
  bool speculation{};
  int32_t maxDraftTokens{};
  int32_t minDraftTokens{};
  double minDraftProbability{};
  int64_t kvCacheBytes{};
  bool swaFull{};
};

struct MemoryEstimate {
  int64_t weightBytes{};
  int64_t mappedBytes{};
  int64_t kvCacheBytes{};
  int64_t computeBytes{};
  int64_t ramCacheBytes{};
  int64_t otherBytes{};
  int64_t totalBytes{};
  int64_t gpuBytes{};
  int64_t freeBytes{};
  std::optional<std::string> refusal{};
};

struct SystemInfo {
  std::string engineCommit{};
  std::string features{};
  std::string cpuVariant{};
  std::string kernels{};
  std::vector<std::string> devices{};
  bool supportsMmap{};
  bool supportsMlock{};
  bool supportsGpu{};
};

struct Device {
  std::string name{};
  std::string description{};
  bool isGpu{};
  int64_t memoryBytes{};
  int64_t freeBytes{};
};

struct MachineInfo {
  SystemInfo system{};
  std::vector<Device> devices{};
};

struct GpuUse {
  std::string name{};
  int64_t weightBytes{};
  int64_t kvCacheBytes{};
};

struct Info {
  std::string architecture{};
  std::string description{};
  std::string fingerprint{};
  int64_t nParams{};
  int64_t sizeBytes{};
  int32_t nVocab{};
  int32_t nEmbd{};
  int32_t nLayers{};
  int64_t nCtxTrain{};
  int32_t maxInputTokens{};
  bool canGenerate{};
  std::vector<Modality> modalities{};
  bool addsBos{};
  std::optional<std::string> chatTemplate{};
  SpecialTokens specialTokens{};
  std::map<std::string, std::string> metadata{};
  ContextInfo context{};
  MemoryEstimate memory{};
  std::vector<GpuUse> gpus{};
  SystemInfo system{};
};

struct Slot {
  bool busy{};
  int32_t tokens{};
};

struct Metrics {
  int32_t activeStreams{};
  int32_t queuedStreams{};
  std::vector<Slot> slots{};
  int64_t ramCacheBytes{};
  int64_t promptTokens{};
  int64_t cachedTokens{};
  int64_t generatedTokens{};
  int64_t drafts{};
  int64_t draftedTokens{};
  int64_t acceptedTokens{};
  int64_t steps{};
  int64_t sequenceSteps{};
  int64_t preemptions{};
  double promptMs{};
  double generationMs{};
  double stalledMs{};
};

// Whether a sampler of this type chooses the token, if it is not turned off.
constexpr bool selectsToken(SamplerType type) { return type == SamplerType::AdaptiveP || type == SamplerType::Mirostat || type == SamplerType::Dist; }

// Reads a method's parameters, which have been validated already.
template <class Params> Params fromJson(std::string_view text);
// Writes a method's result. Bytes that are not UTF-8 become U+FFFD.
template <class Result> std::string toJson(const Result& result);

}  // namespace llamarunner
