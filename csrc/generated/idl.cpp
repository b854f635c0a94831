// Generated from idl/ by `make generate`. Do not edit.
#include "generated/idl.h"

#include "base/json_codec.h"

namespace llamarunner {
namespace codec {

template <> Names names<ChatPhase>() { return {"prompt", "generation"}; }
template <> Names names<KVCacheDtype>() { return {"f32", "f16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0"}; }
template <> Names names<SamplerType>() { return {"logit-bias", "dry", "top-k", "top-p", "top-n-sigma", "min-p", "xtc", "typical", "temperature", "temperature-ext", "infill", "penalties", "mirostat", "dist", "tail-free", "adaptive-p"}; }
template <> Names names<ContextOverflow>() { return {"stop", "shift"}; }
template <> Names names<JsonLayout>() { return {"fixed", "free"}; }
template <> Names names<Modality>() { return {"image", "audio"}; }
template <> Names names<FinishReason>() { return {"eos", "stop", "length", "context", "time", "tool-calls", "indent"}; }
template <> Names names<ContentType>() { return {"text", "image", "audio"}; }
template <> Names names<ToolType>() { return {"function"}; }
template <> Names names<ToolMode>() { return {"auto", "none", "required"}; }
template <> Names names<Evaluation>() { return {"logits", "all-logits", "logprobs"}; }
template <> Names names<Pooling>() { return {"mean", "cls", "last", "none"}; }

template <> void read(const Json& json, ContentPart& value) {
  readKey(json, "type", value.type);
  readKey(json, "text", value.text);
  readKey(json, "data", value.data);
}

template <> void read(const Json& json, FunctionCall& value) {
  readKey(json, "name", value.name);
  readKey(json, "arguments", value.arguments);
}

template <> void read(const Json& json, ToolCall& value) {
  readKey(json, "id", value.id);
  readKey(json, "type", value.type);
  readKey(json, "function", value.function);
}

template <> void read(const Json& json, ChatMessage& value) {
  readKey(json, "role", value.role);
  readKey(json, "content", value.content);
  readKey(json, "reasoning", value.reasoning);
  readKey(json, "toolCalls", value.toolCalls);
  readKey(json, "toolCallId", value.toolCallId);
  readKey(json, "name", value.name);
}

template <> Json write(const PromptProgress& value) {
  Json json = Json::object();
  writeKey(json, "promptTokens", value.promptTokens);
  writeKey(json, "cachedTokens", value.cachedTokens);
  return json;
}

template <> Json write(const Usage& value) {
  Json json = Json::object();
  writeKey(json, "promptTokens", value.promptTokens);
  writeKey(json, "cachedTokens", value.cachedTokens);
  writeKey(json, "generatedTokens", value.generatedTokens);
  return json;
}

template <> Json write(const Timings& value) {
  Json json = Json::object();
  writeKey(json, "queueMs", value.queueMs);
  writeKey(json, "promptMs", value.promptMs);
  writeKey(json, "generationMs", value.generationMs);
  writeKey(json, "samplingMs", value.samplingMs);
  writeKey(json, "draftedTokens", value.draftedTokens);
  writeKey(json, "acceptedTokens", value.acceptedTokens);
  return json;
}

template <> Json write(const ScoredToken& value) {
  Json json = Json::object();
  writeKey(json, "token", value.token);
  writeKey(json, "piece", value.piece);
  writeKey(json, "utf8", value.utf8);
  writeKey(json, "logprob", value.logprob);
  return json;
}

template <> Json write(const TokenLogprobs& value) {
  Json json = Json::object();
  writeKey(json, "token", value.token);
  writeKey(json, "piece", value.piece);
  writeKey(json, "utf8", value.utf8);
  writeKey(json, "logprob", value.logprob);
  writeKey(json, "top", value.top);
  return json;
}

template <> Json write(const ToolCallDelta& value) {
  Json json = Json::object();
  writeKey(json, "index", value.index);
  writeKey(json, "id", value.id);
  writeKey(json, "name", value.name);
  writeKey(json, "arguments", value.arguments);
  return json;
}

template <> Json write(const ChatResponse& value) {
  Json json = Json::object();
  writeKey(json, "piece", value.piece);
  writeKey(json, "tokens", value.tokens);
  writeKey(json, "phase", value.phase);
  writeKey(json, "isPhaseCompleted", value.isPhaseCompleted);
  writeKey(json, "progress", value.progress);
  writeKey(json, "finishReason", value.finishReason);
  writeKey(json, "stopString", value.stopString);
  writeKey(json, "usage", value.usage);
  writeKey(json, "droppedMessages", value.droppedMessages);
  writeKey(json, "timings", value.timings);
  writeKey(json, "logprobs", value.logprobs);
  writeKey(json, "reasoning", value.reasoning);
  writeKey(json, "toolCalls", value.toolCalls);
  return json;
}

template <> void read(const Json& json, Function& value) {
  readKey(json, "name", value.name);
  readKey(json, "description", value.description);
  readKey(json, "parameters", value.parameters);
  readKey(json, "strict", value.strict);
}

template <> void read(const Json& json, Tool& value) {
  readKey(json, "type", value.type);
  readKey(json, "function", value.function);
}

template <> void read(const Json& json, FormatChatOptions& value) {
  readKey(json, "messages", value.messages);
  readKey(json, "addAssistant", value.addAssistant);
  readKey(json, "tools", value.tools);
  readKey(json, "toolChoice", value.toolChoice);
  readKey(json, "parallelToolCalls", value.parallelToolCalls);
  readKey(json, "templateArgs", value.templateArgs);
  readKey(json, "chatTemplate", value.chatTemplate);
}

template <> void read(const Json& json, ContextOptions& value) {
  readKey(json, "nCtx", value.nCtx);
  readKey(json, "nBatch", value.nBatch);
  readKey(json, "nUbatch", value.nUbatch);
  readKey(json, "nSeqMax", value.nSeqMax);
  readKey(json, "nThreads", value.nThreads);
  readKey(json, "nThreadsBatch", value.nThreadsBatch);
  readKey(json, "kCacheDtype", value.kCacheDtype);
  readKey(json, "vCacheDtype", value.vCacheDtype);
  readKey(json, "offloadKqv", value.offloadKqv);
  readKey(json, "flashAttn", value.flashAttn);
  readKey(json, "noPerf", value.noPerf);
  readKey(json, "opOffload", value.opOffload);
  readKey(json, "swaFull", value.swaFull);
  readKey(json, "nCtxAutoMax", value.nCtxAutoMax);
  readKey(json, "nCtxTotal", value.nCtxTotal);
  readKey(json, "ramCacheMiB", value.ramCacheMiB);
  readKey(json, "speculation", value.speculation);
  readKey(json, "maxDraftTokens", value.maxDraftTokens);
  readKey(json, "minDraftTokens", value.minDraftTokens);
  readKey(json, "minDraftProbability", value.minDraftProbability);
  readKey(json, "ownDraftHead", value.ownDraftHead);
  readKey(json, "ownKernels", value.ownKernels);
}

template <> void read(const Json& json, ModelOptions& value) {
  readKey(json, "useMmap", value.useMmap);
  readKey(json, "useMlock", value.useMlock);
  readKey(json, "checkTensors", value.checkTensors);
  readKey(json, "nGpuLayers", value.nGpuLayers);
  readKey(json, "context", value.context);
  readKey(json, "fit", value.fit);
  readKey(json, "fitMarginMiB", value.fitMarginMiB);
  readKey(json, "fitMemoryMiB", value.fitMemoryMiB);
  readKey(json, "dryRun", value.dryRun);
  readKey(json, "imageMaxTokens", value.imageMaxTokens);
  readKey(json, "hashesFile", value.hashesFile);
}

template <> void read(const Json& json, LogitBias& value) {
  readKey(json, "token", value.token);
  readKey(json, "bias", value.bias);
}

template <> void read(const Json& json, SamplerConfig& value) {
  readKey(json, "type", value.type);
  readKey(json, "minKeep", value.minKeep);
  readKey(json, "topK", value.topK);
  readKey(json, "topP", value.topP);
  readKey(json, "minP", value.minP);
  readKey(json, "xtcProbability", value.xtcProbability);
  readKey(json, "xtcThreshold", value.xtcThreshold);
  readKey(json, "typP", value.typP);
  readKey(json, "temp", value.temp);
  readKey(json, "dynatempRange", value.dynatempRange);
  readKey(json, "dynatempExponent", value.dynatempExponent);
  readKey(json, "penaltyLastN", value.penaltyLastN);
  readKey(json, "penaltyRepeat", value.penaltyRepeat);
  readKey(json, "penaltyFreq", value.penaltyFreq);
  readKey(json, "penaltyPresent", value.penaltyPresent);
  readKey(json, "dryMultiplier", value.dryMultiplier);
  readKey(json, "dryBase", value.dryBase);
  readKey(json, "dryAllowedLength", value.dryAllowedLength);
  readKey(json, "dryPenaltyLastN", value.dryPenaltyLastN);
  readKey(json, "mirostat", value.mirostat);
  readKey(json, "topNSigma", value.topNSigma);
  readKey(json, "mirostatTau", value.mirostatTau);
  readKey(json, "mirostatEta", value.mirostatEta);
  readKey(json, "logitBias", value.logitBias);
  readKey(json, "noPerf", value.noPerf);
  readKey(json, "seed", value.seed);
  readKey(json, "drySequenceBreakers", value.drySequenceBreakers);
  readKey(json, "tfsZ", value.tfsZ);
  readKey(json, "adaptiveTarget", value.adaptiveTarget);
  readKey(json, "adaptiveDecay", value.adaptiveDecay);
}

template <> void read(const Json& json, DeTokenizationOptions& value) {
  readKey(json, "maxCharsPerToken", value.maxCharsPerToken);
  readKey(json, "renderSpecialTokens", value.renderSpecialTokens);
}

template <> void read(const Json& json, TokenizationOptions& value) {
  readKey(json, "addBosAndEos", value.addBosAndEos);
  readKey(json, "parseSpecilControlTokens", value.parseSpecilControlTokens);
  readKey(json, "literalSpans", value.literalSpans);
}

template <> void read(const Json& json, PromptFile& value) {
  readKey(json, "type", value.type);
  readKey(json, "marker", value.marker);
  readKey(json, "data", value.data);
}

template <> void read(const Json& json, Guidance& value) {
  readKey(json, "negativePrompt", value.negativePrompt);
  readKey(json, "scale", value.scale);
}

template <> void read(const Json& json, AdapterUse& value) {
  readKey(json, "id", value.id);
  readKey(json, "scale", value.scale);
}

template <> void read(const Json& json, ChatOptions& value) {
  readKey(json, "samplers", value.samplers);
  readKey(json, "prompt", value.prompt);
  readKey(json, "minOutputBufferSize", value.minOutputBufferSize);
  readKey(json, "maxGeneratedTokens", value.maxGeneratedTokens);
  readKey(json, "stopOnEndOfGenerationTokens", value.stopOnEndOfGenerationTokens);
  readKey(json, "stopTokens", value.stopTokens);
  readKey(json, "tokenizationOptions", value.tokenizationOptions);
  readKey(json, "deTokenizationOptions", value.deTokenizationOptions);
  readKey(json, "stop", value.stop);
  readKey(json, "minIndent", value.minIndent);
  readKey(json, "promptMedia", value.promptMedia);
  readKey(json, "cachePrompt", value.cachePrompt);
  readKey(json, "maxDurationMs", value.maxDurationMs);
  readKey(json, "grammar", value.grammar);
  readKey(json, "jsonSchema", value.jsonSchema);
  readKey(json, "jsonLayout", value.jsonLayout);
  readKey(json, "strictSchema", value.strictSchema);
  readKey(json, "regex", value.regex);
  readKey(json, "choice", value.choice);
  readKey(json, "greedyStructure", value.greedyStructure);
  readKey(json, "bannedPhrases", value.bannedPhrases);
  readKey(json, "minTokens", value.minTokens);
  readKey(json, "healPrompt", value.healPrompt);
  readKey(json, "topLogprobs", value.topLogprobs);
  readKey(json, "postSamplingLogprobs", value.postSamplingLogprobs);
  readKey(json, "speculation", value.speculation);
  readKey(json, "guidance", value.guidance);
  readKey(json, "lora", value.lora);
  readKey(json, "contextOverflow", value.contextOverflow);
  readKey(json, "nKeep", value.nKeep);
  readKey(json, "sharesLogits", value.sharesLogits);
}

template <> void read(const Json& json, LoadParams& value) {
  readKey(json, "useMmap", value.useMmap);
  readKey(json, "useMlock", value.useMlock);
  readKey(json, "checkTensors", value.checkTensors);
  readKey(json, "nGpuLayers", value.nGpuLayers);
  readKey(json, "context", value.context);
  readKey(json, "fit", value.fit);
  readKey(json, "fitMarginMiB", value.fitMarginMiB);
  readKey(json, "fitMemoryMiB", value.fitMemoryMiB);
  readKey(json, "dryRun", value.dryRun);
  readKey(json, "imageMaxTokens", value.imageMaxTokens);
  readKey(json, "hashesFile", value.hashesFile);
  readKey(json, "unset", value.unset);
  readKey(json, "freeBytes", value.freeBytes);
  readKey(json, "limitBytes", value.limitBytes);
  readKey(json, "addressBytes", value.addressBytes);
}

template <> void read(const Json& json, ChatStreamOptions& value) {
  readKey(json, "messages", value.messages);
  readKey(json, "tools", value.tools);
  readKey(json, "toolChoice", value.toolChoice);
  readKey(json, "parallelToolCalls", value.parallelToolCalls);
  readKey(json, "templateArgs", value.templateArgs);
  readKey(json, "chatTemplate", value.chatTemplate);
  readKey(json, "samplers", value.samplers);
  readKey(json, "minOutputBufferSize", value.minOutputBufferSize);
  readKey(json, "maxGeneratedTokens", value.maxGeneratedTokens);
  readKey(json, "stopOnEndOfGenerationTokens", value.stopOnEndOfGenerationTokens);
  readKey(json, "stopTokens", value.stopTokens);
  readKey(json, "tokenizationOptions", value.tokenizationOptions);
  readKey(json, "deTokenizationOptions", value.deTokenizationOptions);
  readKey(json, "stop", value.stop);
  readKey(json, "minIndent", value.minIndent);
  readKey(json, "promptMedia", value.promptMedia);
  readKey(json, "cachePrompt", value.cachePrompt);
  readKey(json, "maxDurationMs", value.maxDurationMs);
  readKey(json, "grammar", value.grammar);
  readKey(json, "jsonSchema", value.jsonSchema);
  readKey(json, "jsonLayout", value.jsonLayout);
  readKey(json, "strictSchema", value.strictSchema);
  readKey(json, "regex", value.regex);
  readKey(json, "choice", value.choice);
  readKey(json, "greedyStructure", value.greedyStructure);
  readKey(json, "bannedPhrases", value.bannedPhrases);
  readKey(json, "minTokens", value.minTokens);
  readKey(json, "healPrompt", value.healPrompt);
  readKey(json, "topLogprobs", value.topLogprobs);
  readKey(json, "postSamplingLogprobs", value.postSamplingLogprobs);
  readKey(json, "speculation", value.speculation);
  readKey(json, "guidance", value.guidance);
  readKey(json, "lora", value.lora);
  readKey(json, "contextOverflow", value.contextOverflow);
  readKey(json, "nKeep", value.nKeep);
  readKey(json, "sharesLogits", value.sharesLogits);
  readKey(json, "reasoningBudget", value.reasoningBudget);
  readKey(json, "dropOldTurns", value.dropOldTurns);
}

template <> Json write(const FormattedChat& value) {
  Json json = Json::object();
  writeKey(json, "text", value.text);
  writeKey(json, "literalSpans", value.literalSpans);
  return json;
}

template <> void read(const Json& json, TokenizeParams& value) {
  readKey(json, "addBosAndEos", value.addBosAndEos);
  readKey(json, "parseSpecilControlTokens", value.parseSpecilControlTokens);
  readKey(json, "literalSpans", value.literalSpans);
  readKey(json, "text", value.text);
}

template <> void read(const Json& json, DetokenizeParams& value) {
  readKey(json, "maxCharsPerToken", value.maxCharsPerToken);
  readKey(json, "renderSpecialTokens", value.renderSpecialTokens);
  readKey(json, "tokens", value.tokens);
}

template <> void read(const Json& json, TokenPiecesParams& value) {
  readKey(json, "tokens", value.tokens);
}

template <> Json write(const PromptPlan& value) {
  Json json = Json::object();
  writeKey(json, "tokens", value.tokens);
  writeKey(json, "cachedTokens", value.cachedTokens);
  writeKey(json, "layout", value.layout);
  writeKey(json, "resumesAnywhere", value.resumesAnywhere);
  writeKey(json, "turnStarts", value.turnStarts);
  return json;
}

template <> void read(const Json& json, AwaitPrefixParams& value) {
  readKey(json, "length", value.length);
  readKey(json, "mostBytes", value.mostBytes);
}

template <> void read(const Json& json, PromptOptions& value) {
  readKey(json, "prompt", value.prompt);
  readKey(json, "tokenizationOptions", value.tokenizationOptions);
}

template <> void read(const Json& json, EvaluateOptions& value) {
  readKey(json, "prompt", value.prompt);
  readKey(json, "tokenizationOptions", value.tokenizationOptions);
  readKey(json, "output", value.output);
  readKey(json, "fromPosition", value.fromPosition);
  readKey(json, "cachePrompt", value.cachePrompt);
  readKey(json, "lora", value.lora);
}

template <> void read(const Json& json, EmbedOptions& value) {
  readKey(json, "inputs", value.inputs);
  readKey(json, "pooling", value.pooling);
  readKey(json, "promptName", value.promptName);
  readKey(json, "normalize", value.normalize);
  readKey(json, "truncate", value.truncate);
}

template <> void read(const Json& json, RerankOptions& value) {
  readKey(json, "query", value.query);
  readKey(json, "documents", value.documents);
  readKey(json, "topN", value.topN);
  readKey(json, "truncate", value.truncate);
}

template <> Json write(const Ranking& value) {
  Json json = Json::object();
  writeKey(json, "index", value.index);
  writeKey(json, "score", value.score);
  return json;
}

template <> Json write(const Rankings& value) {
  Json json = Json::object();
  writeKey(json, "rankings", value.rankings);
  writeKey(json, "promptTokens", value.promptTokens);
  return json;
}

template <> Json write(const Array& value) {
  Json json = Json::object();
  writeKey(json, "shape", value.shape);
  writeKey(json, "promptTokens", value.promptTokens);
  return json;
}

template <> void read(const Json& json, TraceOptions& value) {
  readKey(json, "samplers", value.samplers);
  readKey(json, "prompt", value.prompt);
  readKey(json, "minOutputBufferSize", value.minOutputBufferSize);
  readKey(json, "maxGeneratedTokens", value.maxGeneratedTokens);
  readKey(json, "stopOnEndOfGenerationTokens", value.stopOnEndOfGenerationTokens);
  readKey(json, "stopTokens", value.stopTokens);
  readKey(json, "tokenizationOptions", value.tokenizationOptions);
  readKey(json, "deTokenizationOptions", value.deTokenizationOptions);
  readKey(json, "stop", value.stop);
  readKey(json, "minIndent", value.minIndent);
  readKey(json, "promptMedia", value.promptMedia);
  readKey(json, "cachePrompt", value.cachePrompt);
  readKey(json, "maxDurationMs", value.maxDurationMs);
  readKey(json, "grammar", value.grammar);
  readKey(json, "jsonSchema", value.jsonSchema);
  readKey(json, "jsonLayout", value.jsonLayout);
  readKey(json, "strictSchema", value.strictSchema);
  readKey(json, "regex", value.regex);
  readKey(json, "choice", value.choice);
  readKey(json, "greedyStructure", value.greedyStructure);
  readKey(json, "bannedPhrases", value.bannedPhrases);
  readKey(json, "minTokens", value.minTokens);
  readKey(json, "healPrompt", value.healPrompt);
  readKey(json, "topLogprobs", value.topLogprobs);
  readKey(json, "postSamplingLogprobs", value.postSamplingLogprobs);
  readKey(json, "speculation", value.speculation);
  readKey(json, "guidance", value.guidance);
  readKey(json, "lora", value.lora);
  readKey(json, "contextOverflow", value.contextOverflow);
  readKey(json, "nKeep", value.nKeep);
  readKey(json, "sharesLogits", value.sharesLogits);
  readKey(json, "follow", value.follow);
}

template <> Json write(const StageTrace& value) {
  Json json = Json::object();
  writeKey(json, "index", value.index);
  writeKey(json, "candidates", value.candidates);
  writeKey(json, "top", value.top);
  writeKey(json, "others", value.others);
  return json;
}

template <> Json write(const LoadedState& value) {
  Json json = Json::object();
  writeKey(json, "tokens", value.tokens);
  writeKey(json, "rebuilt", value.rebuilt);
  return json;
}

template <> Json write(const SpecialTokens& value) {
  Json json = Json::object();
  writeKey(json, "bos", value.bos);
  writeKey(json, "eos", value.eos);
  writeKey(json, "eot", value.eot);
  writeKey(json, "sep", value.sep);
  writeKey(json, "pad", value.pad);
  writeKey(json, "newline", value.newline);
  writeKey(json, "fimPrefix", value.fimPrefix);
  writeKey(json, "fimSuffix", value.fimSuffix);
  writeKey(json, "fimMiddle", value.fimMiddle);
  writeKey(json, "fimRepo", value.fimRepo);
  writeKey(json, "fimSeparator", value.fimSeparator);
  writeKey(json, "endOfGeneration", value.endOfGeneration);
  return json;
}

template <> Json write(const ContextInfo& value) {
  Json json = Json::object();
  writeKey(json, "nCtx", value.nCtx);
  writeKey(json, "nCtxTotal", value.nCtxTotal);
  writeKey(json, "nBatch", value.nBatch);
  writeKey(json, "nUbatch", value.nUbatch);
  writeKey(json, "nSeqMax", value.nSeqMax);
  writeKey(json, "nThreads", value.nThreads);
  writeKey(json, "nThreadsBatch", value.nThreadsBatch);
  writeKey(json, "flashAttn", value.flashAttn);
  writeKey(json, "offloadKqv", value.offloadKqv);
  writeKey(json, "opOffload", value.opOffload);
  writeKey(json, "speculation", value.speculation);
  writeKey(json, "maxDraftTokens", value.maxDraftTokens);
  writeKey(json, "minDraftTokens", value.minDraftTokens);
  writeKey(json, "minDraftProbability", value.minDraftProbability);
  writeKey(json, "kvCacheBytes", value.kvCacheBytes);
  writeKey(json, "swaFull", value.swaFull);
  return json;
}

template <> Json write(const MemoryEstimate& value) {
  Json json = Json::object();
  writeKey(json, "weightBytes", value.weightBytes);
  writeKey(json, "mappedBytes", value.mappedBytes);
  writeKey(json, "kvCacheBytes", value.kvCacheBytes);
  writeKey(json, "computeBytes", value.computeBytes);
  writeKey(json, "ramCacheBytes", value.ramCacheBytes);
  writeKey(json, "otherBytes", value.otherBytes);
  writeKey(json, "totalBytes", value.totalBytes);
  writeKey(json, "gpuBytes", value.gpuBytes);
  writeKey(json, "freeBytes", value.freeBytes);
  writeKey(json, "refusal", value.refusal);
  return json;
}

template <> Json write(const SystemInfo& value) {
  Json json = Json::object();
  writeKey(json, "engineCommit", value.engineCommit);
  writeKey(json, "features", value.features);
  writeKey(json, "cpuVariant", value.cpuVariant);
  writeKey(json, "kernels", value.kernels);
  writeKey(json, "devices", value.devices);
  writeKey(json, "supportsMmap", value.supportsMmap);
  writeKey(json, "supportsMlock", value.supportsMlock);
  writeKey(json, "supportsGpu", value.supportsGpu);
  return json;
}

template <> Json write(const Device& value) {
  Json json = Json::object();
  writeKey(json, "name", value.name);
  writeKey(json, "description", value.description);
  writeKey(json, "isGpu", value.isGpu);
  writeKey(json, "memoryBytes", value.memoryBytes);
  writeKey(json, "freeBytes", value.freeBytes);
  return json;
}

template <> Json write(const MachineInfo& value) {
  Json json = Json::object();
  writeKey(json, "system", value.system);
  writeKey(json, "devices", value.devices);
  return json;
}

template <> Json write(const GpuUse& value) {
  Json json = Json::object();
  writeKey(json, "name", value.name);
  writeKey(json, "weightBytes", value.weightBytes);
  writeKey(json, "kvCacheBytes", value.kvCacheBytes);
  return json;
}

template <> Json write(const Info& value) {
  Json json = Json::object();
  writeKey(json, "architecture", value.architecture);
  writeKey(json, "description", value.description);
  writeKey(json, "fingerprint", value.fingerprint);
  writeKey(json, "nParams", value.nParams);
  writeKey(json, "sizeBytes", value.sizeBytes);
  writeKey(json, "nVocab", value.nVocab);
  writeKey(json, "nEmbd", value.nEmbd);
  writeKey(json, "nLayers", value.nLayers);
  writeKey(json, "nCtxTrain", value.nCtxTrain);
  writeKey(json, "maxInputTokens", value.maxInputTokens);
  writeKey(json, "canGenerate", value.canGenerate);
  writeKey(json, "modalities", value.modalities);
  writeKey(json, "addsBos", value.addsBos);
  writeKey(json, "chatTemplate", value.chatTemplate);
  writeKey(json, "specialTokens", value.specialTokens);
  writeKey(json, "metadata", value.metadata);
  writeKey(json, "context", value.context);
  writeKey(json, "memory", value.memory);
  writeKey(json, "gpus", value.gpus);
  writeKey(json, "system", value.system);
  return json;
}

template <> Json write(const Slot& value) {
  Json json = Json::object();
  writeKey(json, "busy", value.busy);
  writeKey(json, "tokens", value.tokens);
  return json;
}

template <> Json write(const Metrics& value) {
  Json json = Json::object();
  writeKey(json, "activeStreams", value.activeStreams);
  writeKey(json, "queuedStreams", value.queuedStreams);
  writeKey(json, "slots", value.slots);
  writeKey(json, "ramCacheBytes", value.ramCacheBytes);
  writeKey(json, "promptTokens", value.promptTokens);
  writeKey(json, "cachedTokens", value.cachedTokens);
  writeKey(json, "generatedTokens", value.generatedTokens);
  writeKey(json, "drafts", value.drafts);
  writeKey(json, "draftedTokens", value.draftedTokens);
  writeKey(json, "acceptedTokens", value.acceptedTokens);
  writeKey(json, "steps", value.steps);
  writeKey(json, "sequenceSteps", value.sequenceSteps);
  writeKey(json, "preemptions", value.preemptions);
  writeKey(json, "promptMs", value.promptMs);
  writeKey(json, "generationMs", value.generationMs);
  writeKey(json, "stalledMs", value.stalledMs);
  return json;
}

}  // namespace codec

template AwaitPrefixParams fromJson<AwaitPrefixParams>(std::string_view);
template ChatOptions fromJson<ChatOptions>(std::string_view);
template ChatStreamOptions fromJson<ChatStreamOptions>(std::string_view);
template DetokenizeParams fromJson<DetokenizeParams>(std::string_view);
template EmbedOptions fromJson<EmbedOptions>(std::string_view);
template EvaluateOptions fromJson<EvaluateOptions>(std::string_view);
template FormatChatOptions fromJson<FormatChatOptions>(std::string_view);
template LoadParams fromJson<LoadParams>(std::string_view);
template ModelOptions fromJson<ModelOptions>(std::string_view);
template PromptOptions fromJson<PromptOptions>(std::string_view);
template RerankOptions fromJson<RerankOptions>(std::string_view);
template TokenPiecesParams fromJson<TokenPiecesParams>(std::string_view);
template TokenizeParams fromJson<TokenizeParams>(std::string_view);
template TraceOptions fromJson<TraceOptions>(std::string_view);
template std::string toJson(const Array&);
template std::string toJson(const ChatResponse&);
template std::string toJson(const FormattedChat&);
template std::string toJson(const Info&);
template std::string toJson(const LoadedState&);
template std::string toJson(const MachineInfo&);
template std::string toJson(const Metrics&);
template std::string toJson(const PromptPlan&);
template std::string toJson(const Rankings&);
template std::string toJson(const std::string&);
template std::string toJson(const std::vector<StageTrace>&);
template std::string toJson(const std::vector<int32_t>&);
template std::string toJson(const std::vector<std::vector<int32_t>>&);
template std::string toJson(const uint32_t&);

}  // namespace llamarunner
