# Generated from idl/ by `make generate`. Do not edit.
"""The rules for every option dictionary, and what each method takes and returns."""

from .. import types
from .media import Base64
from .messages import Message
from .rules import (
    Boolean,
    Dictionary,
    Either,
    Integer,
    JsonObject,
    Key,
    List,
    Method,
    Number,
    OneOf,
    Schema,
    Text,
)

LlamaContentPart = Dictionary(
    Key("type", OneOf("text", "image", "audio"), required=True),
    Key("text", Text(0, 8388608)),
    Key("data", Base64(41943040)),
)
LlamaFunctionCall = Dictionary(
    Key("name", Text(1, 256), required=True),
    Key("arguments", Either(Text(0, 8388608), JsonObject()), required=True),
)
LlamaToolCall = Dictionary(
    Key("id", Text(0, 8388608)),
    Key("type", OneOf("function")),
    Key("function", LlamaFunctionCall, required=True),
)
LlamaChatMessage = Message(
    Key("role", Text(1, 256), required=True),
    Key("content", Either(Text(0, 8388608), List(LlamaContentPart, 0, 65536))),
    Key("reasoning reasoningContent reasoning_content", Text(0, 8388608)),
    Key("toolCalls tool_calls", List(LlamaToolCall, 0, 1024)),
    Key("toolCallId tool_call_id", Text(0, 8388608)),
    Key("name", Text(0, 8388608)),
)
LlamaFunction = Dictionary(
    Key("name", Text(1, 256), required=True),
    Key("description", Text(0, 8388608)),
    Key("parameters", Schema()),
    Key("strict", Boolean()),
)
LlamaTool = Dictionary(
    Key("type", OneOf("function")),
    Key("function", LlamaFunction, required=True),
)
LlamaFormatChatOptions = Dictionary(
    Key("messages", List(LlamaChatMessage, 1, 65536), required=True),
    Key("addAssistant add_assistant", Boolean()),
    Key("tools", List(LlamaTool, 0, 1024)),
    Key("toolChoice tool_choice", Either(OneOf("auto", "none", "required"), LlamaTool)),
    Key("parallelToolCalls parallel_tool_calls", Boolean()),
    Key("templateArgs template_args", JsonObject()),
    Key("chatTemplate chat_template", Text(1, 1048576)),
)
LlamaContextOptions = Dictionary(
    Key("nCtx n_ctx", Integer(0, 16777216)),
    Key("nBatch n_batch", Integer(1, 1048576)),
    Key("nUbatch n_ubatch", Integer(1, 65536)),
    Key("nSeqMax n_seq_max", Integer(1, 256)),
    Key("nThreads n_threads", Integer(1, 512)),
    Key("nThreadsBatch n_threads_batch", Integer(1, 512)),
    Key("kCacheDtype k_cache_dtype", OneOf("f32", "f16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0")),
    Key("vCacheDtype v_cache_dtype", OneOf("f32", "f16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0")),
    Key("offloadKqv offload_kqv", Boolean()),
    Key("flashAttn flash_attn", Boolean()),
    Key("noPerf no_perf", Boolean()),
    Key("opOffload op_offload", Boolean()),
    Key("swaFull swa_full", Boolean()),
    Key("nCtxAutoMax n_ctx_auto_max", Integer(0, 16777216)),
    Key("nCtxTotal n_ctx_total", Integer(0, 16777216)),
    Key("ramCacheMiB ram_cache_mib", Integer(0, 4294967295)),
    Key("speculation", Boolean()),
    Key("maxDraftTokens max_draft_tokens", Integer(0, 63)),
    Key("minDraftTokens min_draft_tokens", Integer(0, 63)),
    Key("minDraftProbability min_draft_probability", Number(0, 1)),
    Key("ownDraftHead own_draft_head", Boolean()),
    Key("ownKernels own_kernels", Boolean()),
)
LlamaModelOptions = Dictionary(
    Key("useMmap use_mmap", Boolean()),
    Key("useMlock use_mlock", Boolean()),
    Key("checkTensors check_tensors", Boolean()),
    Key("nGpuLayers n_gpu_layers", Integer(-1, 2147483647)),
    Key("context", LlamaContextOptions),
    Key("fit", Boolean()),
    Key("fitMarginMiB fit_margin_mib", Integer(0, 16777216)),
    Key("fitMemoryMiB fit_memory_mib", Integer(0, 16777216)),
    Key("dryRun dry_run", Boolean()),
    Key("imageMaxTokens image_max_tokens", Integer(0, 65536)),
)
LlamaLogitBias = Dictionary(
    Key("token", Integer(0, 2147483647), required=True),
    Key("bias", Number(-3.4028234e38, 3.4028234e38, allow_ban=True), required=True),
)
LlamaSamplerConfig = Dictionary(
    Key(
        "type",
        OneOf(
            "logit-bias",
            "dry",
            "top-k",
            "top-p",
            "top-n-sigma",
            "min-p",
            "xtc",
            "typical",
            "temperature",
            "temperature-ext",
            "infill",
            "penalties",
            "mirostat",
            "dist",
            "tail-free",
            "adaptive-p",
        ),
        required=True,
    ),
    Key("minKeep min_keep", Integer(0, 2147483647)),
    Key("topK top_k", Integer(-2147483648, 2147483647)),
    Key("topP top_p", Number(0, 1)),
    Key("minP min_p", Number(0, 1)),
    Key("xtcProbability xtc_probability", Number(0, 1)),
    Key("xtcThreshold xtc_threshold", Number(0, 1)),
    Key("typP typ_p", Number(0, 1)),
    Key("temp", Number(-3.4028234e38, 3.4028234e38)),
    Key("dynatempRange dynatemp_range", Number(0, 3.4028234e38)),
    Key("dynatempExponent dynatemp_exponent", Number(0, 3.4028234e38)),
    Key("penaltyLastN penalty_last_n", Integer(-1, 2147483647)),
    Key("penaltyRepeat penalty_repeat", Number(0, 3.4028234e38, above=True)),
    Key("penaltyFreq penalty_freq", Number(-3.4028234e38, 3.4028234e38)),
    Key("penaltyPresent penalty_present", Number(-3.4028234e38, 3.4028234e38)),
    Key("dryMultiplier dry_multiplier", Number(0, 3.4028234e38)),
    Key("dryBase dry_base", Number(0, 3.4028234e38)),
    Key("dryAllowedLength dry_allowed_length", Integer(0, 2147483647)),
    Key("dryPenaltyLastN dry_penalty_last_n", Integer(-1, 2147483647)),
    Key("mirostat", Integer(0, 2)),
    Key("topNSigma top_n_sigma", Number(-3.4028234e38, 3.4028234e38)),
    Key("mirostatTau mirostat_tau", Number(0, 3.4028234e38)),
    Key("mirostatEta mirostat_eta", Number(0, 3.4028234e38)),
    Key("logitBias logit_bias", List(LlamaLogitBias, 0, 524288)),
    Key("noPerf no_perf", Boolean()),
    Key("seed", Integer(0, 4294967295)),
    Key("drySequenceBreakers dry_sequence_breakers", List(Text(1, 40), 0, 64)),
    Key("tfsZ tfs_z", Number(0, 1)),
    Key("adaptiveTarget adaptive_target", Number(-1, 1)),
    Key("adaptiveDecay adaptive_decay", Number(0, 0.99)),
)
LlamaDeTokenizationOptions = Dictionary(
    Key("maxCharsPerToken max_chars_per_token", Integer(1, 2147483647)),
    Key("renderSpecialTokens render_special_tokens", Boolean()),
)
LlamaTokenizationOptions = Dictionary(
    Key("addBosAndEos add_bos_and_eos", Boolean()),
    Key(
        "parseSpecilControlTokens parse_specil_control_tokens parseSpecialControlTokens parse_special_control_tokens",
        Boolean(),
    ),
    Key("literalSpans literal_spans", List(Integer(0, 4294967295), 0, 2097152)),
)
LlamaPromptFile = Dictionary(
    Key("type", OneOf("image", "audio"), required=True),
    Key("marker", Text(1, 256), required=True),
    Key("data", Base64(41943040), required=True),
)
LlamaGuidance = Dictionary(
    Key(
        "negativePrompt negative_prompt",
        Either(Text(0, 8388608), List(Integer(0, 2147483647), 0, 2097152)),
        required=True,
    ),
    Key("scale", Number(-100, 100)),
)
LlamaAdapterUse = Dictionary(
    Key("id", Integer(0, 4294967295), required=True),
    Key("scale", Number(-100, 100)),
)
LlamaChatOptions = Dictionary(
    Key("samplers", List(LlamaSamplerConfig, 0, 64)),
    Key(
        "prompt", Either(Text(0, 8388608), List(Integer(0, 2147483647), 0, 2097152)), required=True
    ),
    Key("minOutputBufferSize min_output_buffer_size", Integer(0, 2147483647)),
    Key("maxGeneratedTokens max_generated_tokens", Integer(-1, 2147483647)),
    Key("stopOnEndOfGenerationTokens stop_on_end_of_generation_tokens", Boolean()),
    Key("stopTokens stop_tokens", List(Integer(0, 2147483647), 0, 2097152)),
    Key("tokenizationOptions tokenization_options", LlamaTokenizationOptions),
    Key("deTokenizationOptions de_tokenization_options", LlamaDeTokenizationOptions),
    Key("stop", Either(Text(1, 1024), List(Text(1, 1024), 0, 256))),
    Key("minIndent min_indent", Integer(0, 4294967295)),
    Key("promptMedia prompt_media", List(LlamaPromptFile, 0, 128)),
    Key("cachePrompt cache_prompt", Boolean()),
    Key("maxDurationMs max_duration_ms", Number(0, 1000000000)),
    Key("grammar", Text(1, 1048576)),
    Key("jsonSchema json_schema", Schema()),
    Key("jsonLayout json_layout", OneOf("fixed", "free")),
    Key("strictSchema strict_schema", Boolean()),
    Key("regex", Text(1, 8192)),
    Key("choice", List(Text(1, 4096), 1, 10000)),
    Key("greedyStructure greedy_structure", Boolean()),
    Key("bannedPhrases banned_phrases", List(Text(1, 256), 0, 1024)),
    Key("minTokens min_tokens", Integer(0, 4294967295)),
    Key("healPrompt heal_prompt", Boolean()),
    Key("topLogprobs top_logprobs", Integer(0, 256)),
    Key("postSamplingLogprobs post_sampling_logprobs", Boolean()),
    Key("speculation", Boolean()),
    Key("guidance", LlamaGuidance),
    Key("lora", List(LlamaAdapterUse, 0, 64)),
    Key("contextOverflow context_overflow", OneOf("stop", "shift")),
    Key("nKeep n_keep", Integer(-1, 2147483647)),
)
LlamaLoadParams = Dictionary(
    Key("useMmap use_mmap", Boolean()),
    Key("useMlock use_mlock", Boolean()),
    Key("checkTensors check_tensors", Boolean()),
    Key("nGpuLayers n_gpu_layers", Integer(-1, 2147483647)),
    Key("context", LlamaContextOptions),
    Key("fit", Boolean()),
    Key("fitMarginMiB fit_margin_mib", Integer(0, 16777216)),
    Key("fitMemoryMiB fit_memory_mib", Integer(0, 16777216)),
    Key("dryRun dry_run", Boolean()),
    Key("imageMaxTokens image_max_tokens", Integer(0, 65536)),
    Key("unset", List(Text(0, 8388608), 0, 65536)),
    Key("freeBytes free_bytes", Integer(-9223372036854775808, 9223372036854775807)),
    Key("limitBytes limit_bytes", Integer(-9223372036854775808, 9223372036854775807)),
    Key("addressBytes address_bytes", Integer(-9223372036854775808, 9223372036854775807)),
)
LlamaChatStreamOptions = Dictionary(
    Key("messages", List(LlamaChatMessage, 1, 65536), required=True),
    Key("tools", List(LlamaTool, 0, 1024)),
    Key("toolChoice tool_choice", Either(OneOf("auto", "none", "required"), LlamaTool)),
    Key("parallelToolCalls parallel_tool_calls", Boolean()),
    Key("templateArgs template_args", JsonObject()),
    Key("chatTemplate chat_template", Text(1, 1048576)),
    Key("samplers", List(LlamaSamplerConfig, 0, 64)),
    Key("minOutputBufferSize min_output_buffer_size", Integer(0, 2147483647)),
    Key("maxGeneratedTokens max_generated_tokens", Integer(-1, 2147483647)),
    Key("stopOnEndOfGenerationTokens stop_on_end_of_generation_tokens", Boolean()),
    Key("stopTokens stop_tokens", List(Integer(0, 2147483647), 0, 2097152)),
    Key("tokenizationOptions tokenization_options", LlamaTokenizationOptions),
    Key("deTokenizationOptions de_tokenization_options", LlamaDeTokenizationOptions),
    Key("stop", Either(Text(1, 1024), List(Text(1, 1024), 0, 256))),
    Key("minIndent min_indent", Integer(0, 4294967295)),
    Key("promptMedia prompt_media", List(LlamaPromptFile, 0, 128)),
    Key("cachePrompt cache_prompt", Boolean()),
    Key("maxDurationMs max_duration_ms", Number(0, 1000000000)),
    Key("grammar", Text(1, 1048576)),
    Key("jsonSchema json_schema", Schema()),
    Key("jsonLayout json_layout", OneOf("fixed", "free")),
    Key("strictSchema strict_schema", Boolean()),
    Key("regex", Text(1, 8192)),
    Key("choice", List(Text(1, 4096), 1, 10000)),
    Key("greedyStructure greedy_structure", Boolean()),
    Key("bannedPhrases banned_phrases", List(Text(1, 256), 0, 1024)),
    Key("minTokens min_tokens", Integer(0, 4294967295)),
    Key("healPrompt heal_prompt", Boolean()),
    Key("topLogprobs top_logprobs", Integer(0, 256)),
    Key("postSamplingLogprobs post_sampling_logprobs", Boolean()),
    Key("speculation", Boolean()),
    Key("guidance", LlamaGuidance),
    Key("lora", List(LlamaAdapterUse, 0, 64)),
    Key("contextOverflow context_overflow", OneOf("stop", "shift")),
    Key("nKeep n_keep", Integer(-1, 2147483647)),
    Key("reasoningBudget reasoning_budget", Integer(0, 4294967295)),
    Key("dropOldTurns drop_old_turns", Boolean()),
)
LlamaTokenizeParams = Dictionary(
    Key("addBosAndEos add_bos_and_eos", Boolean()),
    Key(
        "parseSpecilControlTokens parse_specil_control_tokens parseSpecialControlTokens parse_special_control_tokens",
        Boolean(),
    ),
    Key("literalSpans literal_spans", List(Integer(0, 4294967295), 0, 2097152)),
    Key("text", Text(0, 8388608), required=True),
)
LlamaDetokenizeParams = Dictionary(
    Key("maxCharsPerToken max_chars_per_token", Integer(1, 2147483647)),
    Key("renderSpecialTokens render_special_tokens", Boolean()),
    Key("tokens", List(Integer(0, 2147483647), 0, 2097152), required=True),
)
LlamaTokenPiecesParams = Dictionary(
    Key("tokens", List(Integer(0, 2147483647), 0, 2097152), required=True),
)
LlamaAwaitPrefixParams = Dictionary(
    Key("length", Integer(0, 4294967295), required=True),
    Key("mostBytes most_bytes", Integer(-9223372036854775808, 9223372036854775807), required=True),
)
LlamaPromptOptions = Dictionary(
    Key(
        "prompt", Either(Text(0, 8388608), List(Integer(0, 2147483647), 0, 2097152)), required=True
    ),
    Key("tokenizationOptions tokenization_options", LlamaTokenizationOptions),
)
LlamaEvaluateOptions = Dictionary(
    Key(
        "prompt", Either(Text(0, 8388608), List(Integer(0, 2147483647), 0, 2097152)), required=True
    ),
    Key("tokenizationOptions tokenization_options", LlamaTokenizationOptions),
    Key("output", OneOf("logits", "all-logits", "logprobs")),
    Key("fromPosition from_position", Integer(0, 4294967295)),
    Key("cachePrompt cache_prompt", Boolean()),
    Key("lora", List(LlamaAdapterUse, 0, 64)),
)
LlamaEmbedOptions = Dictionary(
    Key(
        "inputs",
        List(Either(Text(0, 8388608), List(Integer(0, 2147483647), 0, 2097152)), 0, 65536),
        required=True,
    ),
    Key("pooling", OneOf("mean", "cls", "last", "none")),
    Key("promptName prompt_name", Text(0, 8388608)),
    Key("normalize", Boolean()),
    Key("truncate", Boolean()),
)
LlamaRerankOptions = Dictionary(
    Key("query", Text(0, 8388608), required=True),
    Key("documents", List(Text(0, 8388608), 0, 65536), required=True),
    Key("topN top_n", Integer(0, 4294967295)),
    Key("truncate", Boolean()),
)
LlamaTraceOptions = Dictionary(
    Key("samplers", List(LlamaSamplerConfig, 0, 64)),
    Key(
        "prompt", Either(Text(0, 8388608), List(Integer(0, 2147483647), 0, 2097152)), required=True
    ),
    Key("minOutputBufferSize min_output_buffer_size", Integer(0, 2147483647)),
    Key("maxGeneratedTokens max_generated_tokens", Integer(-1, 2147483647)),
    Key("stopOnEndOfGenerationTokens stop_on_end_of_generation_tokens", Boolean()),
    Key("stopTokens stop_tokens", List(Integer(0, 2147483647), 0, 2097152)),
    Key("tokenizationOptions tokenization_options", LlamaTokenizationOptions),
    Key("deTokenizationOptions de_tokenization_options", LlamaDeTokenizationOptions),
    Key("stop", Either(Text(1, 1024), List(Text(1, 1024), 0, 256))),
    Key("minIndent min_indent", Integer(0, 4294967295)),
    Key("promptMedia prompt_media", List(LlamaPromptFile, 0, 128)),
    Key("cachePrompt cache_prompt", Boolean()),
    Key("maxDurationMs max_duration_ms", Number(0, 1000000000)),
    Key("grammar", Text(1, 1048576)),
    Key("jsonSchema json_schema", Schema()),
    Key("jsonLayout json_layout", OneOf("fixed", "free")),
    Key("strictSchema strict_schema", Boolean()),
    Key("regex", Text(1, 8192)),
    Key("choice", List(Text(1, 4096), 1, 10000)),
    Key("greedyStructure greedy_structure", Boolean()),
    Key("bannedPhrases banned_phrases", List(Text(1, 256), 0, 1024)),
    Key("minTokens min_tokens", Integer(0, 4294967295)),
    Key("healPrompt heal_prompt", Boolean()),
    Key("topLogprobs top_logprobs", Integer(0, 256)),
    Key("postSamplingLogprobs post_sampling_logprobs", Boolean()),
    Key("speculation", Boolean()),
    Key("guidance", LlamaGuidance),
    Key("lora", List(LlamaAdapterUse, 0, 64)),
    Key("contextOverflow context_overflow", OneOf("stop", "shift")),
    Key("nKeep n_keep", Integer(-1, 2147483647)),
    Key("follow", List(Integer(0, 2147483647), 0, 256)),
)

METHODS = {
    "initialize": Method(LlamaModelOptions, None, takes_blob=True),
    "formatChat": Method(LlamaFormatChatOptions, types.LlamaFormattedChat),
    "createGenerationStream": Method(LlamaChatOptions, types.LlamaChatResponse, streams=True),
    "createChatStream": Method(LlamaChatStreamOptions, types.LlamaChatResponse, streams=True),
    "tokenize": Method(LlamaTokenizeParams, list[int]),
    "detokenize": Method(LlamaDetokenizeParams, str),
    "evaluate": Method(LlamaEvaluateOptions, types.LlamaArray),
    "embed": Method(LlamaEmbedOptions, types.LlamaArray),
    "rerank": Method(LlamaRerankOptions, types.LlamaRankings),
    "saveState": Method(LlamaPromptOptions, None),
    "loadState": Method(Dictionary(), types.LlamaLoadedState, takes_blob=True),
    "loadAdapter": Method(Dictionary(), int, takes_blob=True),
    "loadDraftModel": Method(Dictionary(), None, takes_blob=True),
    "loadProjector": Method(Dictionary(), None, takes_blob=True),
    "info": Method(Dictionary(), types.LlamaInfo),
    "metrics": Method(Dictionary(), types.LlamaMetrics),
    "tokenPieces": Method(LlamaTokenPiecesParams, list[list[int]]),
    "traceSamplers": Method(LlamaTraceOptions, list[types.LlamaStageTrace]),
}

METHOD_SPELLINGS = {
    "format_chat": "formatChat",
    "create_generation_stream": "createGenerationStream",
    "create_chat_stream": "createChatStream",
    "save_state": "saveState",
    "load_state": "loadState",
    "load_adapter": "loadAdapter",
    "load_draft_model": "loadDraftModel",
    "load_projector": "loadProjector",
    "token_pieces": "tokenPieces",
    "trace_samplers": "traceSamplers",
}
