# Generated from idl/ by `make generate`. Do not edit.
"""The typed dictionaries that llamarunner takes, and the records that it returns."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from typing_extensions import Required, TypedDict

from ._record import Record

__all__ = [
    "LlamaAdapterUse",
    "LlamaArray",
    "LlamaChatMessage",
    "LlamaChatOptions",
    "LlamaChatPhase",
    "LlamaChatResponse",
    "LlamaChatStreamOptions",
    "LlamaContentPart",
    "LlamaContentType",
    "LlamaContextInfo",
    "LlamaContextOptions",
    "LlamaContextOverflow",
    "LlamaDeTokenizationOptions",
    "LlamaDevice",
    "LlamaEmbedOptions",
    "LlamaEvaluateOptions",
    "LlamaEvaluation",
    "LlamaFinishReason",
    "LlamaFormatChatOptions",
    "LlamaFormattedChat",
    "LlamaFunction",
    "LlamaFunctionCall",
    "LlamaGpuUse",
    "LlamaGuidance",
    "LlamaInfo",
    "LlamaJsonLayout",
    "LlamaKVCacheDtype",
    "LlamaLoadedState",
    "LlamaLogitBias",
    "LlamaMachineInfo",
    "LlamaMemoryEstimate",
    "LlamaMetrics",
    "LlamaModality",
    "LlamaModelOptions",
    "LlamaPooling",
    "LlamaPromptFile",
    "LlamaPromptOptions",
    "LlamaPromptProgress",
    "LlamaRanking",
    "LlamaRankings",
    "LlamaRerankOptions",
    "LlamaSamplerConfig",
    "LlamaSamplerType",
    "LlamaScoredToken",
    "LlamaSlot",
    "LlamaSpecialTokens",
    "LlamaStageTrace",
    "LlamaSystemInfo",
    "LlamaTimings",
    "LlamaTokenLogprobs",
    "LlamaTokenizationOptions",
    "LlamaTool",
    "LlamaToolCall",
    "LlamaToolCallDelta",
    "LlamaToolMode",
    "LlamaToolType",
    "LlamaTraceOptions",
    "LlamaUsage",
]

LlamaChatPhase = Literal["prompt", "generation"]
"""Whether a chunk reports on reading the prompt, or carries generated text."""
LlamaKVCacheDtype = Literal["f32", "f16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0"]
"""The number format of the attention keys or values in the KV cache."""
LlamaSamplerType = Literal[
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
]
"""The types of sampler that a stage of a sampler stack can be."""
LlamaContextOverflow = Literal["stop", "shift"]
"""What a stream does when it reaches the context length: stop, or drop old tokens and go on."""
LlamaJsonLayout = Literal["fixed", "free"]
"""How generated JSON is laid out: in one fixed way, on one line, or in any valid way."""
LlamaModality = Literal["image", "audio"]
"""A kind of media that a model can read through its projector (the mmproj file)."""
LlamaFinishReason = Literal["eos", "stop", "length", "context", "time", "tool-calls", "indent"]
"""Why generation ended."""
LlamaContentType = Literal["text", "image", "audio"]
"""What a part of a message can hold."""
LlamaToolType = Literal["function"]
"""The kinds of tool. A function is the only kind."""
LlamaToolMode = Literal["auto", "none", "required"]
"""Whether the model may call a tool (`auto`), must not (`none`) or must (`required`)."""
LlamaEvaluation = Literal["logits", "all-logits", "logprobs"]
"""The kinds of score that `evaluate` can return."""
LlamaPooling = Literal["mean", "cls", "last", "none"]
"""How the vectors of an input's tokens are combined into one embedding."""


class LlamaContentPart(TypedDict, total=False):
    """One part of a message's content: some text, a picture or a sound."""

    type: Required[LlamaContentType]
    """Whether the part holds text, an image or audio."""
    text: str
    """The text of a `text` part."""
    data: str | bytes | bytearray | memoryview
    """The file contents of an `image` or `audio` part, 30 MiB at most, in base64. Python also
    accepts bytes."""


class LlamaFunctionCall(TypedDict, total=False):
    """The function that an earlier tool call named, and the arguments that it passed."""

    name: Required[str]
    """The tool's name."""
    arguments: Required[str | Mapping[str, Any]]
    """The arguments, as JSON text or as an object."""


class LlamaToolCall(TypedDict, total=False):
    """A tool call that the assistant made earlier in the conversation."""

    id: str
    """The call's id. The `tool` message with the call's result gives this id as its
    `toolCallId`."""
    type: LlamaToolType
    """The kind of tool."""
    function: Required[LlamaFunctionCall]
    """The function that was called, and its arguments."""


class LlamaChatMessage(TypedDict, total=False):
    """One message of a conversation."""

    role: Required[str]
    """The message's author: usually `system`, `user`, `assistant` or `tool`."""
    content: str | Sequence[LlamaContentPart]
    """The message's text, or a list of parts that are joined in order. Only an `assistant`
    message may leave it out."""
    reasoning: str
    """In an `assistant` message: the model's reasoning. Only some chat templates put it in the
    prompt."""
    reasoningContent: str
    """In an `assistant` message: the model's reasoning. Only some chat templates put it in the
    prompt."""
    reasoning_content: str
    """In an `assistant` message: the model's reasoning. Only some chat templates put it in the
    prompt."""
    toolCalls: Sequence[LlamaToolCall]
    """In an `assistant` message: the tool calls that the model made."""
    tool_calls: Sequence[LlamaToolCall]
    """In an `assistant` message: the tool calls that the model made."""
    toolCallId: str
    """In a `tool` message: the `id` of the call whose result this is."""
    tool_call_id: str
    """In a `tool` message: the `id` of the call whose result this is."""
    name: str
    """In a `tool` message: the tool's name."""


class LlamaPromptProgress(Record, kw_only=True):
    """The totals that a progress bar needs while a prompt is read. The number read so far is
    the number of `tokens` in the prompt chunks so far."""

    promptTokens: int
    """The number of tokens in the whole prompt."""
    cachedTokens: int
    """How many of the prompt's tokens came from the cache, and so were not computed."""

    @property
    def prompt_tokens(self) -> int:
        return self.promptTokens

    @property
    def cached_tokens(self) -> int:
        return self.cachedTokens


class LlamaUsage(Record, kw_only=True):
    """How many tokens a stream read and generated."""

    promptTokens: int
    """The number of tokens in the prompt."""
    cachedTokens: int
    """How many of the prompt's tokens came from the cache, and so were not computed."""
    generatedTokens: int
    """The number of tokens in the output."""

    @property
    def prompt_tokens(self) -> int:
        return self.promptTokens

    @property
    def cached_tokens(self) -> int:
        return self.cachedTokens

    @property
    def generated_tokens(self) -> int:
        return self.generatedTokens


class LlamaTimings(Record, kw_only=True):
    """How long each part of a stream took, and how well speculative decoding guessed."""

    queueMs: float
    """Milliseconds from the stream's creation until its first step."""
    promptMs: float
    """Milliseconds from the first step until the prompt had been read."""
    generationMs: float
    """Milliseconds from the end of the prompt until the last token."""
    samplingMs: float | None = None
    """Milliseconds spent choosing tokens. Absent if a sampler stage sets `noPerf`."""
    draftedTokens: int
    """How many tokens speculative decoding guessed."""
    acceptedTokens: int
    """How many of the guessed tokens were right."""

    @property
    def queue_ms(self) -> float:
        return self.queueMs

    @property
    def prompt_ms(self) -> float:
        return self.promptMs

    @property
    def generation_ms(self) -> float:
        return self.generationMs

    @property
    def sampling_ms(self) -> float | None:
        return self.samplingMs

    @property
    def drafted_tokens(self) -> int:
        return self.draftedTokens

    @property
    def accepted_tokens(self) -> int:
        return self.acceptedTokens


class LlamaScoredToken(Record, kw_only=True):
    """A token and its log-probability."""

    token: int
    """The token's id."""
    piece: str
    """The token's text. If the token holds only part of a character, that part shows as
    U+FFFD."""
    utf8: list[int]
    """The exact bytes of the token's text."""
    logprob: float
    """The natural logarithm of the token's probability."""


class LlamaTokenLogprobs(Record, kw_only=True):
    """The log-probability of a generated token, and those of the likeliest tokens at its
    position."""

    token: int
    """The token's id."""
    piece: str
    """The token's text. If the token holds only part of a character, that part shows as
    U+FFFD."""
    utf8: list[int]
    """The exact bytes of the token's text."""
    logprob: float
    """The natural logarithm of the token's probability."""
    top: list[LlamaScoredToken]
    """The likeliest tokens at this position, likeliest first."""


class LlamaToolCallDelta(Record, kw_only=True):
    """A fragment of a streamed tool call. Joining the fragments that have the same `index`
    gives the whole call."""

    index: int
    """Which of the reply's tool calls this fragment belongs to."""
    id: str | None = None
    """The call's id. Only the call's first fragment has it."""
    name: str | None = None
    """The tool's name. Only the call's first fragment has it."""
    arguments: str
    """The next piece of the JSON text of the call's arguments."""


class LlamaChatResponse(Record, kw_only=True):
    """One chunk of a stream. Chunks of the `prompt` phase come first, then those of the
    `generation` phase."""

    piece: str
    """The newly generated text, which never ends in the middle of a character. The last chunk
    of the prompt phase holds the whole prompt."""
    tokens: list[int]
    """The ids of the tokens that were read or generated for this chunk."""
    phase: LlamaChatPhase
    """Whether the chunk reports on reading the prompt, or carries generated text."""
    isPhaseCompleted: bool
    """True in the last chunk of each phase, and false in all others."""
    progress: LlamaPromptProgress | None = None
    """In each chunk of the prompt phase: the prompt's length, and how much of it was cached."""
    finishReason: LlamaFinishReason | None = None
    """In the last chunk: why generation ended."""
    stopString: str | None = None
    """In the last chunk, if a stop string ended the stream: that string."""
    usage: LlamaUsage | None = None
    """In the last chunk: how many tokens were read and generated."""
    droppedMessages: int | None = None
    """In the last chunk, if `dropOldTurns` left messages out of the prompt: how many it left
    out."""
    timings: LlamaTimings | None = None
    """In the last chunk, unless `noPerf` is set: how long each part of the stream took."""
    logprobs: list[LlamaTokenLogprobs] | None = None
    """If `topLogprobs` is set: the log-probabilities for each token in `tokens`."""
    reasoning: str = ""
    """In a chat stream: the next piece of a thinking model's reasoning."""
    toolCalls: list[LlamaToolCallDelta] = []
    """In a chat stream: the next fragments of the model's tool calls."""

    @property
    def is_phase_completed(self) -> bool:
        return self.isPhaseCompleted

    @property
    def finish_reason(self) -> LlamaFinishReason | None:
        return self.finishReason

    @property
    def stop_string(self) -> str | None:
        return self.stopString

    @property
    def dropped_messages(self) -> int | None:
        return self.droppedMessages

    @property
    def tool_calls(self) -> list[LlamaToolCallDelta]:
        return self.toolCalls


class LlamaFunction(TypedDict, total=False):
    """A function that the model may call."""

    name: Required[str]
    """The name by which the model calls the function."""
    description: str
    """What the function does. The model reads this to decide when to call it."""
    parameters: Mapping[str, Any] | type
    """The JSON Schema of the function's arguments. Python also accepts a pydantic model, a
    dataclass or a msgspec Struct."""
    strict: bool
    """Refuse a `parameters` schema that cannot be enforced in full. False enforces the parts
    that can be."""


class LlamaTool(TypedDict, total=False):
    """A tool that the model may call, in the format of OpenAI's API."""

    type: LlamaToolType
    """The kind of tool."""
    function: Required[LlamaFunction]
    """The function's name, description and parameters."""


class LlamaFormatChatOptions(TypedDict, total=False):
    """Options of `formatChat`, which turns a conversation into a prompt with the model's chat
    template."""

    messages: Required[Sequence[LlamaChatMessage]]
    """The conversation, oldest message first."""
    addAssistant: bool
    """End the prompt with the header of an assistant message, so that the model writes a reply
    next."""
    add_assistant: bool
    """End the prompt with the header of an assistant message, so that the model writes a reply
    next."""
    tools: Sequence[LlamaTool]
    """The tools that the model may call."""
    toolChoice: LlamaToolMode | LlamaTool
    """Whether the model may call a tool (`auto`), must not (`none`) or must (`required`).
    Giving a tool instead makes the model call that tool."""
    tool_choice: LlamaToolMode | LlamaTool
    """Whether the model may call a tool (`auto`), must not (`none`) or must (`required`).
    Giving a tool instead makes the model call that tool."""
    parallelToolCalls: bool
    """Allow several tool calls in one reply."""
    parallel_tool_calls: bool
    """Allow several tool calls in one reply."""
    templateArgs: Mapping[str, Any]
    """Extra variables for the chat template, such as `enable_thinking`."""
    template_args: Mapping[str, Any]
    """Extra variables for the chat template, such as `enable_thinking`."""
    chatTemplate: str
    """A chat template to use instead of the model's own: Jinja source, or the name of a format
    built into llama.cpp, such as `llama3`."""
    chat_template: str
    """A chat template to use instead of the model's own: Jinja source, or the name of a format
    built into llama.cpp, such as `llama3`."""


class LlamaContextOptions(TypedDict, total=False):
    """The context length, batch sizes, threads and caches of a loaded model. A step is one pass
    of the model over a batch of tokens."""

    nCtx: int
    """The context length: the most tokens that one stream can hold, prompt and output together.
    Raising it takes more memory. 0 uses the length that the model was trained with."""
    n_ctx: int
    """The context length: the most tokens that one stream can hold, prompt and output together.
    Raising it takes more memory. 0 uses the length that the model was trained with."""
    nBatch: int
    """The most tokens passed to llama.cpp in one step. A step is also limited by `nUbatch`."""
    n_batch: int
    """The most tokens passed to llama.cpp in one step. A step is also limited by `nUbatch`."""
    nUbatch: int
    """The most tokens that llama.cpp computes at once. Raising it takes more memory. A step
    holds at most the smaller of `nUbatch` and `nBatch`."""
    n_ubatch: int
    """The most tokens that llama.cpp computes at once. Raising it takes more memory. A step
    holds at most the smaller of `nUbatch` and `nBatch`."""
    nSeqMax: int
    """How many streams can run at once. Further streams wait in a queue."""
    n_seq_max: int
    """How many streams can run at once. Further streams wait in a queue."""
    nThreads: int
    """How many threads compute a step of one token, as in generating. The default is the number
    of physical cores that the process's CPU affinity and cgroup quota allow."""
    n_threads: int
    """How many threads compute a step of one token, as in generating. The default is the number
    of physical cores that the process's CPU affinity and cgroup quota allow."""
    nThreadsBatch: int
    """How many threads compute a step of several tokens, as in reading a prompt. The default is
    `nThreads`."""
    n_threads_batch: int
    """How many threads compute a step of several tokens, as in reading a prompt. The default is
    `nThreads`."""
    kCacheDtype: LlamaKVCacheDtype
    """The number format of the keys in the KV cache. A quantized format saves memory, and needs
    a model whose attention head size is a multiple of 32."""
    k_cache_dtype: LlamaKVCacheDtype
    """The number format of the keys in the KV cache. A quantized format saves memory, and needs
    a model whose attention head size is a multiple of 32."""
    vCacheDtype: LlamaKVCacheDtype
    """The number format of the values in the KV cache. A quantized format saves memory, and
    needs `flashAttn` and an attention head size that is a multiple of 32."""
    v_cache_dtype: LlamaKVCacheDtype
    """The number format of the values in the KV cache. A quantized format saves memory, and
    needs `flashAttn` and an attention head size that is a multiple of 32."""
    offloadKqv: bool
    """For layers that run on the GPU, keep their KV cache and compute their attention there
    too."""
    offload_kqv: bool
    """For layers that run on the GPU, keep their KV cache and compute their attention there
    too."""
    flashAttn: bool
    """Use flash attention, a fused attention kernel that needs less memory."""
    flash_attn: bool
    """Use flash attention, a fused attention kernel that needs less memory."""
    noPerf: bool
    """Leave `timings` out of each stream's last chunk."""
    no_perf: bool
    """Leave `timings` out of each stream's last chunk."""
    opOffload: bool
    """Let the GPU compute large operations even when their weights stay in the CPU's memory."""
    op_offload: bool
    """Let the GPU compute large operations even when their weights stay in the CPU's memory."""
    swaFull: bool
    """Give sliding-window attention layers a KV cache for the whole context. False saves memory
    by keeping only the window; a prompt's prefix can then be reused only from a checkpoint (a
    saved copy of that window), which needs `ramCacheMiB`."""
    swa_full: bool
    """Give sliding-window attention layers a KV cache for the whole context. False saves memory
    by keeping only the window; a prompt's prefix can then be reused only from a checkpoint (a
    saved copy of that window), which needs `ramCacheMiB`."""
    nCtxAutoMax: int
    """When `nCtx` is 0, the longest context that may be chosen, in tokens. 0 sets no limit."""
    n_ctx_auto_max: int
    """When `nCtx` is 0, the longest context that may be chosen, in tokens. 0 sets no limit."""
    nCtxTotal: int
    """The size in tokens of the KV cache that all streams share; at least `nCtx` is used. When
    the cache is full, the newest stream waits for room. 0 is `nCtx` times `nSeqMax`."""
    n_ctx_total: int
    """The size in tokens of the KV cache that all streams share; at least `nCtx` is used. When
    the cache is full, the newest stream waits for room. 0 is `nCtx` times `nSeqMax`."""
    ramCacheMiB: int
    """The size in MiB of the RAM cache, which saves reading a prompt again. It holds
    conversations that were evicted from the KV cache, and the checkpoints (saved states) that
    hybrid, recurrent and sliding-window models need to reuse a prefix. 0 turns it off."""
    ram_cache_mib: int
    """The size in MiB of the RAM cache, which saves reading a prompt again. It holds
    conversations that were evicted from the KV cache, and the checkpoints (saved states) that
    hybrid, recurrent and sliding-window models need to reuse a prefix. 0 turns it off."""
    speculation: bool
    """Use speculative decoding: guess several tokens ahead, and check the guesses in one step.
    A stream's own `speculation` option overrides this."""
    maxDraftTokens: int
    """The most tokens that speculative decoding guesses in one step. A stream guesses fewer
    when more would not make it faster."""
    max_draft_tokens: int
    """The most tokens that speculative decoding guesses in one step. A stream guesses fewer
    when more would not make it faster."""
    minDraftTokens: int
    """The fewest guessed tokens that speculative decoding checks; a shorter guess is dropped. 0
    sets no minimum."""
    min_draft_tokens: int
    """The fewest guessed tokens that speculative decoding checks; a shorter guess is dropped. 0
    sets no minimum."""
    minDraftProbability: float
    """A draft model or draft head stops guessing at a token to which it gives less than this
    probability, so higher gives shorter guesses. Even with 0, it stops when going on would not
    make the stream faster."""
    min_draft_probability: float
    """A draft model or draft head stops guessing at a token to which it gives less than this
    probability, so higher gives shorter guesses. Even with 0, it stops when going on would not
    make the stream faster."""
    ownDraftHead: bool
    """If the model's own GGUF file holds a draft head (extra layers that guess the next
    tokens), load it and use it for speculative decoding."""
    own_draft_head: bool
    """If the model's own GGUF file holds a draft head (extra layers that guess the next
    tokens), load it and use it for speculative decoding."""
    ownKernels: bool
    """Use llamarunner's own CPU kernels, if this CPU can run them, for matrix products with the
    common weight types, for `flashAttn` and for recurrent layers. Those weights are then copied
    into RAM instead of memory-mapped. False uses only llama.cpp's kernels."""
    own_kernels: bool
    """Use llamarunner's own CPU kernels, if this CPU can run them, for matrix products with the
    common weight types, for `flashAttn` and for recurrent layers. Those weights are then copied
    into RAM instead of memory-mapped. False uses only llama.cpp's kernels."""


class LlamaModelOptions(TypedDict, total=False):
    """Options of `initialize` and `load`, which load a model."""

    useMmap: bool
    """Memory-map the model file instead of reading it into private memory. Weights that
    `ownKernels` rearranges are copied either way."""
    use_mmap: bool
    """Memory-map the model file instead of reading it into private memory. Weights that
    `ownKernels` rearranges are copied either way."""
    useMlock: bool
    """Lock the weights in RAM so that they are never paged out, as far as the process's memlock
    limit allows."""
    use_mlock: bool
    """Lock the weights in RAM so that they are never paged out, as far as the process's memlock
    limit allows."""
    checkTensors: bool
    """Check the weights while loading, and refuse a model that holds NaN or infinity."""
    check_tensors: bool
    """Check the weights while loading, and refuse a model that holds NaN or infinity."""
    nGpuLayers: int
    """How many of the model's layers run on the GPU. -1 is all of them, and 0 uses only the
    CPU."""
    n_gpu_layers: int
    """How many of the model's layers run on the GPU. -1 is all of them, and 0 uses only the
    CPU."""
    context: LlamaContextOptions
    """The context length, batch sizes, threads and caches."""
    fit: bool
    """Fit the model to the available memory, by choosing each of these options that you leave
    out: `nGpuLayers`, `nCtx`, `nCtxTotal`, `nSeqMax`, `nUbatch`, `swaFull` and
    `ramCacheMiB`."""
    fitMarginMiB: int
    """How many MiB `fit` leaves free for whatever you load later. `load` adds room for the
    projector, draft model and adapters that it loads."""
    fit_margin_mib: int
    """How many MiB `fit` leaves free for whatever you load later. `load` adds room for the
    projector, draft model and adapters that it loads."""
    fitMemoryMiB: int
    """The most RAM, in MiB, that the model is planned to use, however much is free. 0 sets no
    limit."""
    fit_memory_mib: int
    """The most RAM, in MiB, that the model is planned to use, however much is free. 0 sets no
    limit."""
    dryRun: bool
    """Do not load the weights. The runner cannot generate, but it can tokenize and format
    chats, and `info` reports the memory that the model would need."""
    dry_run: bool
    """Do not load the weights. The runner cannot generate, but it can tokenize and format
    chats, and `info` reports the memory that the model would need."""
    imageMaxTokens: int
    """The most tokens that one picture may take; a larger picture is scaled down. 0 uses the
    projector's own limit, or `nUbatch` if that is lower and the model must read a picture in a
    single step."""
    image_max_tokens: int
    """The most tokens that one picture may take; a larger picture is scaled down. 0 uses the
    projector's own limit, or `nUbatch` if that is lower and the model must read a picture in a
    single step."""


class LlamaLogitBias(TypedDict, total=False):
    """A fixed change to one token's logit, the score from which its probability is computed."""

    token: Required[int]
    """The token's id."""
    bias: Required[float]
    """The amount added to the token's logit: positive makes the token likelier, and negative
    less likely. Minus infinity, or the string `"-inf"`, bans the token."""


class LlamaSamplerConfig(TypedDict, total=False):
    """One stage of a sampler stack. The stages run in order to choose each token: a stage
    changes the logits (scores) of the candidate tokens, removes candidates, or picks one. It
    reads only the keys that belong to its type."""

    type: Required[LlamaSamplerType]
    """The sampler that this stage runs, which decides which other keys apply."""
    minKeep: int
    """The fewest candidate tokens that top-p, min-p, XTC, typical and tail-free sampling may
    leave. Raising it makes them remove less. 0 sets no minimum."""
    min_keep: int
    """The fewest candidate tokens that top-p, min-p, XTC, typical and tail-free sampling may
    leave. Raising it makes them remove less. 0 sets no minimum."""
    topK: int
    """Top-k sampling keeps only this many of the likeliest tokens. Higher gives more varied
    text. 0 or less turns it off."""
    top_k: int
    """Top-k sampling keeps only this many of the likeliest tokens. Higher gives more varied
    text. 0 or less turns it off."""
    topP: float
    """Top-p sampling keeps the likeliest tokens until their probabilities add up to this value.
    Higher gives more varied text. 1 turns it off."""
    top_p: float
    """Top-p sampling keeps the likeliest tokens until their probabilities add up to this value.
    Higher gives more varied text. 1 turns it off."""
    minP: float
    """Min-p sampling removes tokens whose probability is below this fraction of the likeliest
    token's. Higher gives more predictable text. 0 turns it off."""
    min_p: float
    """Min-p sampling removes tokens whose probability is below this fraction of the likeliest
    token's. Higher gives more predictable text. 0 turns it off."""
    xtcProbability: float
    """The chance, at each token, that XTC (exclude top choices) removes the likeliest
    candidates. Higher gives less predictable text. 0 turns XTC off."""
    xtc_probability: float
    """The chance, at each token, that XTC (exclude top choices) removes the likeliest
    candidates. Higher gives less predictable text. 0 turns XTC off."""
    xtcThreshold: float
    """XTC (exclude top choices) removes the tokens that have at least this probability, except
    the least likely of them. Higher removes fewer. Above 0.5 turns XTC off."""
    xtc_threshold: float
    """XTC (exclude top choices) removes the tokens that have at least this probability, except
    the least likely of them. Higher removes fewer. Above 0.5 turns XTC off."""
    typP: float
    """Typical sampling keeps the tokens whose surprise (negative log-probability) is nearest
    the average, until their probabilities add up to more than this value. Higher keeps more. 1
    turns it off."""
    typ_p: float
    """Typical sampling keeps the tokens whose surprise (negative log-probability) is nearest
    the average, until their probabilities add up to more than this value. Higher keeps more. 1
    turns it off."""
    temp: float
    """The temperature, by which all logits are divided. Higher gives more random text, and 1
    changes nothing. 0 or less always picks the likeliest token."""
    dynatempRange: float
    """How far dynamic temperature may move above or below the set temperature. It goes up when
    the model is unsure of the next token (high entropy), and down when the model is sure. 0
    keeps the temperature fixed."""
    dynatemp_range: float
    """How far dynamic temperature may move above or below the set temperature. It goes up when
    the model is unsure of the next token (high entropy), and down when the model is sure. 0
    keeps the temperature fixed."""
    dynatempExponent: float
    """The power to which dynamic temperature raises the model's uncertainty (its entropy,
    scaled from 0 to 1). With 1 the temperature rises linearly; higher keeps it low until the
    model is very unsure."""
    dynatemp_exponent: float
    """The power to which dynamic temperature raises the model's uncertainty (its entropy,
    scaled from 0 to 1). With 1 the temperature rises linearly; higher keeps it low until the
    model is very unsure."""
    penaltyLastN: int
    """How many of the latest tokens, the prompt's included, the repeat, frequency and presence
    penalties look at. -1 is the whole context. 0 turns these penalties off."""
    penalty_last_n: int
    """How many of the latest tokens, the prompt's included, the repeat, frequency and presence
    penalties look at. -1 is the whole context. 0 turns these penalties off."""
    penaltyRepeat: float
    """The repeat penalty divides the logit of each recently used token by this value, or
    multiplies the logit if it is negative. Higher gives less repetition. 1 turns it off."""
    penalty_repeat: float
    """The repeat penalty divides the logit of each recently used token by this value, or
    multiplies the logit if it is negative. Higher gives less repetition. 1 turns it off."""
    penaltyFreq: float
    """The frequency penalty is subtracted from a token's logit once for each time that the
    token was recently used. Higher gives less repetition. 0 turns it off."""
    penalty_freq: float
    """The frequency penalty is subtracted from a token's logit once for each time that the
    token was recently used. Higher gives less repetition. 0 turns it off."""
    penaltyPresent: float
    """The presence penalty is subtracted from the logit of each recently used token, however
    often it was used. Higher gives less repetition. 0 turns it off."""
    penalty_present: float
    """The presence penalty is subtracted from the logit of each recently used token, however
    often it was used. Higher gives less repetition. 0 turns it off."""
    dryMultiplier: float
    """The strength of DRY (don't repeat yourself), which penalizes tokens that would continue a
    repeated phrase. This is the penalty when the repeat has just reached the allowed length.
    Higher gives less repetition. 0 turns DRY off."""
    dry_multiplier: float
    """The strength of DRY (don't repeat yourself), which penalizes tokens that would continue a
    repeated phrase. This is the penalty when the repeat has just reached the allowed length.
    Higher gives less repetition. 0 turns DRY off."""
    dryBase: float
    """The factor by which the DRY repetition penalty grows for each token that a repeated
    phrase runs past the allowed length. Higher ends long repeats sooner. A value below 1 turns
    a DRY stage off, but is ignored in a flag or request field."""
    dry_base: float
    """The factor by which the DRY repetition penalty grows for each token that a repeated
    phrase runs past the allowed length. Higher ends long repeats sooner. A value below 1 turns
    a DRY stage off, but is ignored in a flag or request field."""
    dryAllowedLength: int
    """How many tokens long a repeated phrase may grow before the DRY repetition penalty applies
    to continuing it. Higher allows longer repeats."""
    dry_allowed_length: int
    """How many tokens long a repeated phrase may grow before the DRY repetition penalty applies
    to continuing it. Higher allows longer repeats."""
    dryPenaltyLastN: int
    """How many of the latest tokens the DRY repetition penalty searches for repeated phrases.
    -1 is the whole context. 0 turns DRY off."""
    dry_penalty_last_n: int
    """How many of the latest tokens the DRY repetition penalty searches for repeated phrases.
    -1 is the whole context. 0 turns DRY off."""
    mirostat: int
    """The version of Mirostat to use, 1 or 2. Mirostat picks tokens so that the text's surprise
    (negative log-probability) stays near a target. 0 turns it off."""
    topNSigma: float
    """Top-n-sigma sampling keeps the tokens whose logit is within this many standard deviations
    of the largest. Higher gives more varied text. 0 or less turns it off."""
    top_n_sigma: float
    """Top-n-sigma sampling keeps the tokens whose logit is within this many standard deviations
    of the largest. Higher gives more varied text. 0 or less turns it off."""
    mirostatTau: float
    """The surprise (negative log-probability) that Mirostat aims for, in bits per token. Higher
    gives more varied text."""
    mirostat_tau: float
    """The surprise (negative log-probability) that Mirostat aims for, in bits per token. Higher
    gives more varied text."""
    mirostatEta: float
    """Mirostat's learning rate. Higher makes it react faster when the text is more or less
    surprising than its target."""
    mirostat_eta: float
    """Mirostat's learning rate. Higher makes it react faster when the text is more or less
    surprising than its target."""
    logitBias: Sequence[LlamaLogitBias]
    """The tokens to make more or less likely, each with the amount to add to its logit. Several
    entries for one token add up. An empty list changes nothing."""
    logit_bias: Sequence[LlamaLogitBias]
    """The tokens to make more or less likely, each with the amount to add to its logit. Several
    entries for one token add up. An empty list changes nothing."""
    noPerf: bool
    """Do not measure the time spent sampling. Setting this on any one stage leaves `samplingMs`
    out of the stream's timings."""
    no_perf: bool
    """Do not measure the time spent sampling. Setting this on any one stage leaves `samplingMs`
    out of the stream's timings."""
    seed: int
    """The seed of this stage's random choices: the same seed repeats them. Without a seed, they
    differ on every run."""
    drySequenceBreakers: Sequence[str]
    """Strings that end a phrase for the DRY repetition penalty, so that no repeat is matched
    across one."""
    dry_sequence_breakers: Sequence[str]
    """Strings that end a phrase for the DRY repetition penalty, so that no repeat is matched
    across one."""
    tfsZ: float
    """Tail-free sampling removes the unlikely tokens from where the sorted probabilities level
    off. It cuts once this share of their curvature (second differences) is reached. Higher
    keeps more. 1 turns it off."""
    tfs_z: float
    """Tail-free sampling removes the unlikely tokens from where the sorted probabilities level
    off. It cuts once this share of their curvature (second differences) is reached. Higher
    keeps more. 1 turns it off."""
    adaptiveTarget: float
    """Adaptive-p sampling prefers tokens whose probability is near this target. Higher gives
    more predictable text. Below 0 turns it off, so that tokens are drawn by their own
    probabilities."""
    adaptive_target: float
    """Adaptive-p sampling prefers tokens whose probability is near this target. Higher gives
    more predictable text. Below 0 turns it off, so that tokens are drawn by their own
    probabilities."""
    adaptiveDecay: float
    """How long adaptive-p sampling remembers its past choices, which it uses to stay on target:
    about 1 / (1 - decay) tokens. Higher makes it adjust more slowly."""
    adaptive_decay: float
    """How long adaptive-p sampling remembers its past choices, which it uses to stay on target:
    about 1 / (1 - decay) tokens. Higher makes it adjust more slowly."""


class LlamaDeTokenizationOptions(TypedDict, total=False):
    """How tokens are turned into text."""

    maxCharsPerToken: int
    """A hint of how much space one token's text needs. It is not a limit: a longer token is
    never cut."""
    max_chars_per_token: int
    """A hint of how much space one token's text needs. It is not a limit: a longer token is
    never cut."""
    renderSpecialTokens: bool
    """Include control tokens such as `<s>` in the text. False leaves them out."""
    render_special_tokens: bool
    """Include control tokens such as `<s>` in the text. False leaves them out."""


class LlamaTokenizationOptions(TypedDict, total=False):
    """How text is turned into tokens."""

    addBosAndEos: bool
    """Add the beginning-of-text (BOS) and end-of-text (EOS) tokens if the model expects them
    and the text does not have them already."""
    add_bos_and_eos: bool
    """Add the beginning-of-text (BOS) and end-of-text (EOS) tokens if the model expects them
    and the text does not have them already."""
    parseSpecilControlTokens: bool
    """Read the name of a control token in the text, such as `<s>`, as that token. False reads
    it as ordinary text."""
    parse_specil_control_tokens: bool
    """Read the name of a control token in the text, such as `<s>`, as that token. False reads
    it as ordinary text."""
    parseSpecialControlTokens: bool
    """Read the name of a control token in the text, such as `<s>`, as that token. False reads
    it as ordinary text."""
    parse_special_control_tokens: bool
    """Read the name of a control token in the text, such as `<s>`, as that token. False reads
    it as ordinary text."""
    literalSpans: Sequence[int]
    """Ranges of the text in which names of control tokens are read as ordinary text, given as
    start and end offsets in UTF-8 bytes. They are for a prompt that you build yourself: one
    from `formatChat` needs none."""
    literal_spans: Sequence[int]
    """Ranges of the text in which names of control tokens are read as ordinary text, given as
    start and end offsets in UTF-8 bytes. They are for a prompt that you build yourself: one
    from `formatChat` needs none."""


class LlamaPromptFile(TypedDict, total=False):
    """A picture or a sound to insert into a text prompt, in place of a marker."""

    type: Required[LlamaModality]
    """Whether the file is an image or audio."""
    marker: Required[str]
    """The text in the prompt that the file replaces, such as `[img-1]`. It must occur exactly
    once."""
    data: Required[str | bytes | bytearray | memoryview]
    """The file's contents, 30 MiB at most, in base64. Python also accepts bytes."""


class LlamaGuidance(TypedDict, total=False):
    """Classifier-free guidance, which steers the output away from what a second prompt would
    give. A guided stream counts as two against `nSeqMax`."""

    negativePrompt: str | Sequence[int]
    """The prompt to steer away from."""
    negative_prompt: str | Sequence[int]
    """The prompt to steer away from."""
    scale: float
    """The strength of the guidance. Higher steers further from the negative prompt. 1 changes
    nothing."""


class LlamaAdapterUse(TypedDict, total=False):
    """A loaded LoRA adapter to apply, and its strength."""

    id: Required[int]
    """The adapter's id, as returned by `loadAdapter`."""
    scale: float
    """The factor by which the adapter's effect is multiplied. 1 applies the adapter as it was
    trained, and 0 turns it off."""


class LlamaChatOptions(TypedDict, total=False):
    """Options of `createGenerationStream`, which continues a prompt."""

    samplers: Sequence[LlamaSamplerConfig] | PathLike[str]
    """The sampler stack: the stages that choose each token, run in order. An empty stack is
    greedy: it always picks the likeliest token."""
    prompt: Required[str | Sequence[int]]
    """The prompt to continue, as text or as token ids."""
    minOutputBufferSize: int
    """The fewest generated tokens in a chunk; only the last chunk may have fewer. Raising it
    gives fewer, larger chunks."""
    min_output_buffer_size: int
    """The fewest generated tokens in a chunk; only the last chunk may have fewer. Raising it
    gives fewer, larger chunks."""
    maxGeneratedTokens: int
    """The most tokens to generate. -1 sets no limit but the context length."""
    max_generated_tokens: int
    """The most tokens to generate. -1 sets no limit but the context length."""
    stopOnEndOfGenerationTokens: bool
    """Stop when the model generates a token that ends its turn or its text. False goes on past
    such tokens."""
    stop_on_end_of_generation_tokens: bool
    """Stop when the model generates a token that ends its turn or its text. False goes on past
    such tokens."""
    stopTokens: Sequence[int]
    """Stop when the model generates any of these token ids. That token is left out of the
    output."""
    stop_tokens: Sequence[int]
    """Stop when the model generates any of these token ids. That token is left out of the
    output."""
    tokenizationOptions: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    tokenization_options: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    deTokenizationOptions: LlamaDeTokenizationOptions
    """How the generated tokens are turned into text."""
    de_tokenization_options: LlamaDeTokenizationOptions
    """How the generated tokens are turned into text."""
    stop: str | Sequence[str]
    """Stop when the output contains any of these strings. The output ends just before that
    string."""
    minIndent: int
    """Stop at the first line that is indented by fewer spaces and tabs than this, as when
    completing a block of code. The output's first line is exempt, but an empty line is not. 0
    turns it off."""
    min_indent: int
    """Stop at the first line that is indented by fewer spaces and tabs than this, as when
    completing a block of code. The output's first line is exempt, but an empty line is not. 0
    turns it off."""
    promptMedia: Sequence[LlamaPromptFile]
    """Pictures and sounds to insert into a text prompt. In a chat, they can be content parts of
    a message instead."""
    prompt_media: Sequence[LlamaPromptFile]
    """Pictures and sounds to insert into a text prompt. In a chat, they can be content parts of
    a message instead."""
    cachePrompt: bool
    """Share work with other streams: reuse their cached prompt prefixes and what speculative
    decoding learned from them, and let later streams reuse this stream's. False does
    neither."""
    cache_prompt: bool
    """Share work with other streams: reuse their cached prompt prefixes and what speculative
    decoding learned from them, and let later streams reuse this stream's. False does
    neither."""
    maxDurationMs: float
    """Stop this many milliseconds after the stream was created, including any time spent in the
    queue. The default is no time limit."""
    max_duration_ms: float
    """Stop this many milliseconds after the stream was created, including any time spent in the
    queue. The default is no time limit."""
    grammar: str
    """A grammar that the output must follow, in llama.cpp's GBNF notation. Its start rule is
    `root`."""
    jsonSchema: Mapping[str, Any] | type
    """A JSON Schema that the output must satisfy. Python also accepts a pydantic model, a
    dataclass or a msgspec Struct."""
    json_schema: Mapping[str, Any] | type
    """A JSON Schema that the output must satisfy. Python also accepts a pydantic model, a
    dataclass or a msgspec Struct."""
    jsonLayout: LlamaJsonLayout
    """The layout of the JSON that `jsonSchema` produces: `fixed` is one line with the required
    keys in the schema's order, and `free` is any valid layout."""
    json_layout: LlamaJsonLayout
    """The layout of the JSON that `jsonSchema` produces: `fixed` is one line with the required
    keys in the schema's order, and `free` is any valid layout."""
    strictSchema: bool
    """Refuse a `jsonSchema` that cannot be enforced in full. False enforces the parts that can
    be, and gives a warning."""
    strict_schema: bool
    """Refuse a `jsonSchema` that cannot be enforced in full. False enforces the parts that can
    be, and gives a warning."""
    regex: str
    """A regular expression that the whole output must match."""
    choice: Sequence[str]
    """A list of strings. The output must be exactly one of them."""
    greedyStructure: bool
    """Take the likeliest token in tool calls, in choosing whether to call, and in an answer
    under `jsonSchema`, `regex` or `choice`. Of the samplers, only leading biases and penalties
    apply there. Reasoning and prose are sampled as usual."""
    greedy_structure: bool
    """Take the likeliest token in tool calls, in choosing whether to call, and in an answer
    under `jsonSchema`, `regex` or `choice`. Of the samplers, only leading biases and penalties
    apply there. Reasoning and prose are sampled as usual."""
    bannedPhrases: Sequence[str]
    """Texts that the output never contains, however they are tokenized, and whatever the case
    of their ASCII letters. When the model writes one, the stream goes back to where it began
    and chooses again. Text that could be the start of one is held back meanwhile."""
    banned_phrases: Sequence[str]
    """Texts that the output never contains, however they are tokenized, and whatever the case
    of their ASCII letters. When the model writes one, the stream goes back to where it began
    and chooses again. Text that could be the start of one is held back meanwhile."""
    minTokens: int
    """Ban the end-of-generation tokens and `stopTokens` until this many tokens have been
    generated. A `stop` string, a tool call or a finished grammar can still end the output
    sooner."""
    min_tokens: int
    """Ban the end-of-generation tokens and `stopTokens` until this many tokens have been
    generated. A `stop` string, a tool call or a finished grammar can still end the output
    sooner."""
    healPrompt: bool
    """Take back the prompt's last token, and have the first generated token start with its
    text. A prompt that ends in a space, or inside a word or an address, is then continued as if
    it had not been cut there."""
    heal_prompt: bool
    """Take back the prompt's last token, and have the first generated token start with its
    text. A prompt that ends in a space, or inside a word or an address, is then continued as if
    it had not been cut there."""
    topLogprobs: int
    """Report the log-probability of each generated token, and of this many of the likeliest
    tokens at its position. The values are the model's own, before any sampler. By default none
    are reported."""
    top_logprobs: int
    """Report the log-probability of each generated token, and of this many of the likeliest
    tokens at its position. The values are the model's own, before any sampler. By default none
    are reported."""
    postSamplingLogprobs: bool
    """Make `topLogprobs` report the probabilities after the samplers have run, instead of the
    model's own."""
    post_sampling_logprobs: bool
    """Make `topLogprobs` report the probabilities after the samplers have run, instead of the
    model's own."""
    speculation: bool
    """Use speculative decoding: guess several tokens ahead, and check the guesses in one step.
    The output's distribution does not change. The default is the context's `speculation`
    option."""
    guidance: LlamaGuidance
    """Steer the output away from a second prompt, by classifier-free guidance."""
    lora: Sequence[LlamaAdapterUse]
    """The loaded LoRA adapters to apply to this stream."""
    contextOverflow: LlamaContextOverflow
    """What to do when the stream reaches `nCtx` tokens. `stop` ends it. `shift` keeps the first
    `nKeep` tokens, drops the older half of the rest, and goes on."""
    context_overflow: LlamaContextOverflow
    """What to do when the stream reaches `nCtx` tokens. `stop` ends it. `shift` keeps the first
    `nKeep` tokens, drops the older half of the rest, and goes on."""
    nKeep: int
    """How many tokens at the start of the prompt are never dropped when `contextOverflow` is
    `shift`. -1 keeps the whole prompt."""
    n_keep: int
    """How many tokens at the start of the prompt are never dropped when `contextOverflow` is
    `shift`. -1 keeps the whole prompt."""


class LlamaChatStreamOptions(TypedDict, total=False):
    """Options of `createChatStream`, which generates the assistant's next message. If the last
    message is already the assistant's, the model continues it."""

    messages: Required[Sequence[LlamaChatMessage]]
    """The conversation, oldest message first."""
    tools: Sequence[LlamaTool]
    """The tools that the model may call."""
    toolChoice: LlamaToolMode | LlamaTool
    """Whether the model may call a tool (`auto`), must not (`none`) or must (`required`).
    Giving a tool instead makes the model call that tool."""
    tool_choice: LlamaToolMode | LlamaTool
    """Whether the model may call a tool (`auto`), must not (`none`) or must (`required`).
    Giving a tool instead makes the model call that tool."""
    parallelToolCalls: bool
    """Allow several tool calls in one reply."""
    parallel_tool_calls: bool
    """Allow several tool calls in one reply."""
    templateArgs: Mapping[str, Any]
    """Extra variables for the chat template, such as `enable_thinking`."""
    template_args: Mapping[str, Any]
    """Extra variables for the chat template, such as `enable_thinking`."""
    chatTemplate: str
    """A chat template to use instead of the model's own: Jinja source, or the name of a format
    built into llama.cpp, such as `llama3`."""
    chat_template: str
    """A chat template to use instead of the model's own: Jinja source, or the name of a format
    built into llama.cpp, such as `llama3`."""
    samplers: Sequence[LlamaSamplerConfig] | PathLike[str]
    """The sampler stack: the stages that choose each token, run in order. An empty stack is
    greedy: it always picks the likeliest token."""
    minOutputBufferSize: int
    """The fewest generated tokens in a chunk; only the last chunk may have fewer. Raising it
    gives fewer, larger chunks."""
    min_output_buffer_size: int
    """The fewest generated tokens in a chunk; only the last chunk may have fewer. Raising it
    gives fewer, larger chunks."""
    maxGeneratedTokens: int
    """The most tokens to generate. -1 sets no limit but the context length."""
    max_generated_tokens: int
    """The most tokens to generate. -1 sets no limit but the context length."""
    stopOnEndOfGenerationTokens: bool
    """Stop when the model generates a token that ends its turn or its text. False goes on past
    such tokens."""
    stop_on_end_of_generation_tokens: bool
    """Stop when the model generates a token that ends its turn or its text. False goes on past
    such tokens."""
    stopTokens: Sequence[int]
    """Stop when the model generates any of these token ids. That token is left out of the
    output."""
    stop_tokens: Sequence[int]
    """Stop when the model generates any of these token ids. That token is left out of the
    output."""
    tokenizationOptions: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    tokenization_options: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    deTokenizationOptions: LlamaDeTokenizationOptions
    """How the generated tokens are turned into text."""
    de_tokenization_options: LlamaDeTokenizationOptions
    """How the generated tokens are turned into text."""
    stop: str | Sequence[str]
    """Stop when the output contains any of these strings. The output ends just before that
    string."""
    minIndent: int
    """Stop at the first line that is indented by fewer spaces and tabs than this, as when
    completing a block of code. The output's first line is exempt, but an empty line is not. 0
    turns it off."""
    min_indent: int
    """Stop at the first line that is indented by fewer spaces and tabs than this, as when
    completing a block of code. The output's first line is exempt, but an empty line is not. 0
    turns it off."""
    promptMedia: Sequence[LlamaPromptFile]
    """Pictures and sounds to insert into a text prompt. In a chat, they can be content parts of
    a message instead."""
    prompt_media: Sequence[LlamaPromptFile]
    """Pictures and sounds to insert into a text prompt. In a chat, they can be content parts of
    a message instead."""
    cachePrompt: bool
    """Share work with other streams: reuse their cached prompt prefixes and what speculative
    decoding learned from them, and let later streams reuse this stream's. False does
    neither."""
    cache_prompt: bool
    """Share work with other streams: reuse their cached prompt prefixes and what speculative
    decoding learned from them, and let later streams reuse this stream's. False does
    neither."""
    maxDurationMs: float
    """Stop this many milliseconds after the stream was created, including any time spent in the
    queue. The default is no time limit."""
    max_duration_ms: float
    """Stop this many milliseconds after the stream was created, including any time spent in the
    queue. The default is no time limit."""
    grammar: str
    """A grammar that the output must follow, in llama.cpp's GBNF notation. Its start rule is
    `root`."""
    jsonSchema: Mapping[str, Any] | type
    """A JSON Schema that the output must satisfy. Python also accepts a pydantic model, a
    dataclass or a msgspec Struct."""
    json_schema: Mapping[str, Any] | type
    """A JSON Schema that the output must satisfy. Python also accepts a pydantic model, a
    dataclass or a msgspec Struct."""
    jsonLayout: LlamaJsonLayout
    """The layout of the JSON that `jsonSchema` produces: `fixed` is one line with the required
    keys in the schema's order, and `free` is any valid layout."""
    json_layout: LlamaJsonLayout
    """The layout of the JSON that `jsonSchema` produces: `fixed` is one line with the required
    keys in the schema's order, and `free` is any valid layout."""
    strictSchema: bool
    """Refuse a `jsonSchema` that cannot be enforced in full. False enforces the parts that can
    be, and gives a warning."""
    strict_schema: bool
    """Refuse a `jsonSchema` that cannot be enforced in full. False enforces the parts that can
    be, and gives a warning."""
    regex: str
    """A regular expression that the whole output must match."""
    choice: Sequence[str]
    """A list of strings. The output must be exactly one of them."""
    greedyStructure: bool
    """Take the likeliest token in tool calls, in choosing whether to call, and in an answer
    under `jsonSchema`, `regex` or `choice`. Of the samplers, only leading biases and penalties
    apply there. Reasoning and prose are sampled as usual."""
    greedy_structure: bool
    """Take the likeliest token in tool calls, in choosing whether to call, and in an answer
    under `jsonSchema`, `regex` or `choice`. Of the samplers, only leading biases and penalties
    apply there. Reasoning and prose are sampled as usual."""
    bannedPhrases: Sequence[str]
    """Texts that the output never contains, however they are tokenized, and whatever the case
    of their ASCII letters. When the model writes one, the stream goes back to where it began
    and chooses again. Text that could be the start of one is held back meanwhile."""
    banned_phrases: Sequence[str]
    """Texts that the output never contains, however they are tokenized, and whatever the case
    of their ASCII letters. When the model writes one, the stream goes back to where it began
    and chooses again. Text that could be the start of one is held back meanwhile."""
    minTokens: int
    """Ban the end-of-generation tokens and `stopTokens` until this many tokens have been
    generated. A `stop` string, a tool call or a finished grammar can still end the output
    sooner."""
    min_tokens: int
    """Ban the end-of-generation tokens and `stopTokens` until this many tokens have been
    generated. A `stop` string, a tool call or a finished grammar can still end the output
    sooner."""
    healPrompt: bool
    """Take back the prompt's last token, and have the first generated token start with its
    text. A prompt that ends in a space, or inside a word or an address, is then continued as if
    it had not been cut there."""
    heal_prompt: bool
    """Take back the prompt's last token, and have the first generated token start with its
    text. A prompt that ends in a space, or inside a word or an address, is then continued as if
    it had not been cut there."""
    topLogprobs: int
    """Report the log-probability of each generated token, and of this many of the likeliest
    tokens at its position. The values are the model's own, before any sampler. By default none
    are reported."""
    top_logprobs: int
    """Report the log-probability of each generated token, and of this many of the likeliest
    tokens at its position. The values are the model's own, before any sampler. By default none
    are reported."""
    postSamplingLogprobs: bool
    """Make `topLogprobs` report the probabilities after the samplers have run, instead of the
    model's own."""
    post_sampling_logprobs: bool
    """Make `topLogprobs` report the probabilities after the samplers have run, instead of the
    model's own."""
    speculation: bool
    """Use speculative decoding: guess several tokens ahead, and check the guesses in one step.
    The output's distribution does not change. The default is the context's `speculation`
    option."""
    guidance: LlamaGuidance
    """Steer the output away from a second prompt, by classifier-free guidance."""
    lora: Sequence[LlamaAdapterUse]
    """The loaded LoRA adapters to apply to this stream."""
    contextOverflow: LlamaContextOverflow
    """What to do when the stream reaches `nCtx` tokens. `stop` ends it. `shift` keeps the first
    `nKeep` tokens, drops the older half of the rest, and goes on."""
    context_overflow: LlamaContextOverflow
    """What to do when the stream reaches `nCtx` tokens. `stop` ends it. `shift` keeps the first
    `nKeep` tokens, drops the older half of the rest, and goes on."""
    nKeep: int
    """How many tokens at the start of the prompt are never dropped when `contextOverflow` is
    `shift`. -1 keeps the whole prompt."""
    n_keep: int
    """How many tokens at the start of the prompt are never dropped when `contextOverflow` is
    `shift`. -1 keeps the whole prompt."""
    reasoningBudget: int
    """The most tokens that a thinking model may spend on reasoning. Its reasoning is then
    ended, so that it answers. The default is no limit."""
    reasoning_budget: int
    """The most tokens that a thinking model may spend on reasoning. Its reasoning is then
    ended, so that it answers. The default is no limit."""
    dropOldTurns: bool
    """When the conversation nears `nCtx` tokens, leave its oldest turns out of the prompt. With
    false, a conversation that is too long is an error."""
    drop_old_turns: bool
    """When the conversation nears `nCtx` tokens, leave its oldest turns out of the prompt. With
    false, a conversation that is too long is an error."""


class LlamaFormattedChat(Record, kw_only=True):
    """A conversation after the chat template has turned it into a prompt."""

    text: str
    """The prompt's text. Where a message spells a control token, U+FDD0 follows the first
    character, which keeps it ordinary text."""
    literalSpans: list[int]
    """Always empty, since `text` itself marks what must not be read as control tokens."""

    @property
    def literal_spans(self) -> list[int]:
        return self.literalSpans


class LlamaPromptPlan(Record, kw_only=True):
    """What the prompt cache needs to know of a stream: see csrc/runtime/prefix_exchange.h."""

    tokens: list[int]
    """The prompt. Empty if it cannot be cached on disk."""
    cachedTokens: int
    """How many of its tokens are cached in memory."""
    layout: str
    """All that the bytes of its state depend on, apart from the tokens."""
    resumesAnywhere: bool
    """Whether a state also serves prompts that part from it before its end."""
    turnStarts: list[int]
    """Where its messages start, of those at which other prompts are likely to part from it."""

    @property
    def cached_tokens(self) -> int:
        return self.cachedTokens

    @property
    def resumes_anywhere(self) -> bool:
        return self.resumesAnywhere

    @property
    def turn_starts(self) -> list[int]:
        return self.turnStarts


class LlamaPromptOptions(TypedDict, total=False):
    """Options of `saveState`, which reads a prompt and returns the model's cached state for
    it."""

    prompt: Required[str | Sequence[int]]
    """The prompt to read, as text or as token ids."""
    tokenizationOptions: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    tokenization_options: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""


class LlamaEvaluateOptions(TypedDict, total=False):
    """Options of `evaluate`, which scores a prompt without generating."""

    prompt: Required[str | Sequence[int]]
    """The prompt to read, as text or as token ids."""
    tokenizationOptions: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    tokenization_options: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    output: LlamaEvaluation
    """What to return. `logits` gives the logits of the token after the prompt, `all-logits` a
    row of logits for every position, and `logprobs` the log-probability of every prompt token
    but the first."""
    fromPosition: int
    """With `all-logits` or `logprobs`: start the result at this entry. The tokens before it can
    then come from the cache instead of being computed."""
    from_position: int
    """With `all-logits` or `logprobs`: start the result at this entry. The tokens before it can
    then come from the cache instead of being computed."""
    cachePrompt: bool
    """Reuse cached prompt prefixes, and cache this prompt for later calls. False does
    neither."""
    cache_prompt: bool
    """Reuse cached prompt prefixes, and cache this prompt for later calls. False does
    neither."""
    lora: Sequence[LlamaAdapterUse]
    """The loaded LoRA adapters to apply to this call."""


class LlamaEmbedOptions(TypedDict, total=False):
    """Options of `embed`, which computes an embedding vector for each input."""

    inputs: Required[Sequence[str | Sequence[int]]]
    """The inputs to embed, each as text or as token ids."""
    pooling: LlamaPooling
    """How the vectors of an input's tokens are combined: `mean` averages them, `cls` takes the
    first, `last` takes the last, and `none` returns them all. The default is the model's own
    method, or `mean` if it has none."""
    promptName: str
    """Which of the model's own prompts to put before each text, such as `query`. The default is
    the model's default prompt, if it has one. `""` means no prompt."""
    prompt_name: str
    """Which of the model's own prompts to put before each text, such as `query`. The default is
    the model's default prompt, if it has one. `""` means no prompt."""
    normalize: bool
    """Scale each vector to length 1. The default is true, unless the model is made for
    comparing unscaled vectors, by dot product or by distance."""
    truncate: bool
    """Shorten an input that is too long for the model. With false, such an input is an
    error."""


class LlamaRerankOptions(TypedDict, total=False):
    """Options of `rerank`, which orders documents by their relevance to a query."""

    query: Required[str]
    """The question or search text that each document is compared with."""
    documents: Required[Sequence[str]]
    """The texts to rank."""
    topN: int
    """Return only this many of the most relevant documents. The default is all of them."""
    top_n: int
    """Return only this many of the most relevant documents. The default is all of them."""
    truncate: bool
    """Shorten a document that is too long for the model. With false, such a document is an
    error."""


class LlamaRanking(Record, kw_only=True):
    """One document's result from `rerank`."""

    index: int
    """The document's index in `documents`."""
    score: float
    """The model's score. Higher is more relevant."""


class LlamaRankings(Record, kw_only=True):
    """The result of `rerank`."""

    rankings: list[LlamaRanking]
    """The documents' results, most relevant first."""
    promptTokens: int
    """How many tokens the model read."""

    @property
    def prompt_tokens(self) -> int:
        return self.promptTokens


class LlamaArray(Record, kw_only=True):
    """The description of an array that `evaluate` or `embed` returns. The numbers are sent
    separately, as little-endian float32."""

    shape: list[int]
    """The array's dimensions."""
    promptTokens: int
    """How many tokens the model read."""

    @property
    def prompt_tokens(self) -> int:
        return self.promptTokens


class LlamaTraceOptions(TypedDict, total=False):
    """Options of `traceSamplers`."""

    samplers: Sequence[LlamaSamplerConfig] | PathLike[str]
    """The sampler stack: the stages that choose each token, run in order. An empty stack is
    greedy: it always picks the likeliest token."""
    prompt: Required[str | Sequence[int]]
    """The prompt to continue, as text or as token ids."""
    minOutputBufferSize: int
    """The fewest generated tokens in a chunk; only the last chunk may have fewer. Raising it
    gives fewer, larger chunks."""
    min_output_buffer_size: int
    """The fewest generated tokens in a chunk; only the last chunk may have fewer. Raising it
    gives fewer, larger chunks."""
    maxGeneratedTokens: int
    """The most tokens to generate. -1 sets no limit but the context length."""
    max_generated_tokens: int
    """The most tokens to generate. -1 sets no limit but the context length."""
    stopOnEndOfGenerationTokens: bool
    """Stop when the model generates a token that ends its turn or its text. False goes on past
    such tokens."""
    stop_on_end_of_generation_tokens: bool
    """Stop when the model generates a token that ends its turn or its text. False goes on past
    such tokens."""
    stopTokens: Sequence[int]
    """Stop when the model generates any of these token ids. That token is left out of the
    output."""
    stop_tokens: Sequence[int]
    """Stop when the model generates any of these token ids. That token is left out of the
    output."""
    tokenizationOptions: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    tokenization_options: LlamaTokenizationOptions
    """How the prompt is turned into tokens."""
    deTokenizationOptions: LlamaDeTokenizationOptions
    """How the generated tokens are turned into text."""
    de_tokenization_options: LlamaDeTokenizationOptions
    """How the generated tokens are turned into text."""
    stop: str | Sequence[str]
    """Stop when the output contains any of these strings. The output ends just before that
    string."""
    minIndent: int
    """Stop at the first line that is indented by fewer spaces and tabs than this, as when
    completing a block of code. The output's first line is exempt, but an empty line is not. 0
    turns it off."""
    min_indent: int
    """Stop at the first line that is indented by fewer spaces and tabs than this, as when
    completing a block of code. The output's first line is exempt, but an empty line is not. 0
    turns it off."""
    promptMedia: Sequence[LlamaPromptFile]
    """Pictures and sounds to insert into a text prompt. In a chat, they can be content parts of
    a message instead."""
    prompt_media: Sequence[LlamaPromptFile]
    """Pictures and sounds to insert into a text prompt. In a chat, they can be content parts of
    a message instead."""
    cachePrompt: bool
    """Share work with other streams: reuse their cached prompt prefixes and what speculative
    decoding learned from them, and let later streams reuse this stream's. False does
    neither."""
    cache_prompt: bool
    """Share work with other streams: reuse their cached prompt prefixes and what speculative
    decoding learned from them, and let later streams reuse this stream's. False does
    neither."""
    maxDurationMs: float
    """Stop this many milliseconds after the stream was created, including any time spent in the
    queue. The default is no time limit."""
    max_duration_ms: float
    """Stop this many milliseconds after the stream was created, including any time spent in the
    queue. The default is no time limit."""
    grammar: str
    """A grammar that the output must follow, in llama.cpp's GBNF notation. Its start rule is
    `root`."""
    jsonSchema: Mapping[str, Any] | type
    """A JSON Schema that the output must satisfy. Python also accepts a pydantic model, a
    dataclass or a msgspec Struct."""
    json_schema: Mapping[str, Any] | type
    """A JSON Schema that the output must satisfy. Python also accepts a pydantic model, a
    dataclass or a msgspec Struct."""
    jsonLayout: LlamaJsonLayout
    """The layout of the JSON that `jsonSchema` produces: `fixed` is one line with the required
    keys in the schema's order, and `free` is any valid layout."""
    json_layout: LlamaJsonLayout
    """The layout of the JSON that `jsonSchema` produces: `fixed` is one line with the required
    keys in the schema's order, and `free` is any valid layout."""
    strictSchema: bool
    """Refuse a `jsonSchema` that cannot be enforced in full. False enforces the parts that can
    be, and gives a warning."""
    strict_schema: bool
    """Refuse a `jsonSchema` that cannot be enforced in full. False enforces the parts that can
    be, and gives a warning."""
    regex: str
    """A regular expression that the whole output must match."""
    choice: Sequence[str]
    """A list of strings. The output must be exactly one of them."""
    greedyStructure: bool
    """Take the likeliest token in tool calls, in choosing whether to call, and in an answer
    under `jsonSchema`, `regex` or `choice`. Of the samplers, only leading biases and penalties
    apply there. Reasoning and prose are sampled as usual."""
    greedy_structure: bool
    """Take the likeliest token in tool calls, in choosing whether to call, and in an answer
    under `jsonSchema`, `regex` or `choice`. Of the samplers, only leading biases and penalties
    apply there. Reasoning and prose are sampled as usual."""
    bannedPhrases: Sequence[str]
    """Texts that the output never contains, however they are tokenized, and whatever the case
    of their ASCII letters. When the model writes one, the stream goes back to where it began
    and chooses again. Text that could be the start of one is held back meanwhile."""
    banned_phrases: Sequence[str]
    """Texts that the output never contains, however they are tokenized, and whatever the case
    of their ASCII letters. When the model writes one, the stream goes back to where it began
    and chooses again. Text that could be the start of one is held back meanwhile."""
    minTokens: int
    """Ban the end-of-generation tokens and `stopTokens` until this many tokens have been
    generated. A `stop` string, a tool call or a finished grammar can still end the output
    sooner."""
    min_tokens: int
    """Ban the end-of-generation tokens and `stopTokens` until this many tokens have been
    generated. A `stop` string, a tool call or a finished grammar can still end the output
    sooner."""
    healPrompt: bool
    """Take back the prompt's last token, and have the first generated token start with its
    text. A prompt that ends in a space, or inside a word or an address, is then continued as if
    it had not been cut there."""
    heal_prompt: bool
    """Take back the prompt's last token, and have the first generated token start with its
    text. A prompt that ends in a space, or inside a word or an address, is then continued as if
    it had not been cut there."""
    topLogprobs: int
    """Report the log-probability of each generated token, and of this many of the likeliest
    tokens at its position. The values are the model's own, before any sampler. By default none
    are reported."""
    top_logprobs: int
    """Report the log-probability of each generated token, and of this many of the likeliest
    tokens at its position. The values are the model's own, before any sampler. By default none
    are reported."""
    postSamplingLogprobs: bool
    """Make `topLogprobs` report the probabilities after the samplers have run, instead of the
    model's own."""
    post_sampling_logprobs: bool
    """Make `topLogprobs` report the probabilities after the samplers have run, instead of the
    model's own."""
    speculation: bool
    """Use speculative decoding: guess several tokens ahead, and check the guesses in one step.
    The output's distribution does not change. The default is the context's `speculation`
    option."""
    guidance: LlamaGuidance
    """Steer the output away from a second prompt, by classifier-free guidance."""
    lora: Sequence[LlamaAdapterUse]
    """The loaded LoRA adapters to apply to this stream."""
    contextOverflow: LlamaContextOverflow
    """What to do when the stream reaches `nCtx` tokens. `stop` ends it. `shift` keeps the first
    `nKeep` tokens, drops the older half of the rest, and goes on."""
    context_overflow: LlamaContextOverflow
    """What to do when the stream reaches `nCtx` tokens. `stop` ends it. `shift` keeps the first
    `nKeep` tokens, drops the older half of the rest, and goes on."""
    nKeep: int
    """How many tokens at the start of the prompt are never dropped when `contextOverflow` is
    `shift`. -1 keeps the whole prompt."""
    n_keep: int
    """How many tokens at the start of the prompt are never dropped when `contextOverflow` is
    `shift`. -1 keeps the whole prompt."""
    follow: Sequence[int]
    """Token ids to report after each stage that leaves them, however unlikely they are."""


class LlamaStageTrace(Record, kw_only=True):
    """The candidate tokens that remain after one stage of a sampler stack, as `traceSamplers`
    reports them."""

    index: int
    """The stage's index in `samplers`. -1 stands for the model's own distribution, before any
    stage."""
    candidates: int
    """How many candidate tokens remain."""
    top: list[LlamaScoredToken]
    """The likeliest of the remaining tokens."""
    others: list[LlamaScoredToken]
    """The remaining tokens outside `top` that are in `follow`, or in an earlier stage's `top`.
    So one of those that is in neither list has been removed."""


class LlamaLoadedState(Record, kw_only=True):
    """The result of `loadState`, which puts a saved prompt back into the cache."""

    tokens: list[int]
    """The token ids of the saved prompt."""
    rebuilt: bool
    """True if the saved KV cache was not compatible with this runner, so that the prompt was
    computed again from its tokens."""


class LlamaSpecialTokens(Record, kw_only=True):
    """The ids of the tokens that have a special meaning. A member is absent if the model has no
    such token."""

    bos: int | None = None
    """The beginning-of-text token."""
    eos: int | None = None
    """The end-of-text token."""
    eot: int | None = None
    """The end-of-turn token."""
    sep: int | None = None
    """The separator token."""
    pad: int | None = None
    """The padding token."""
    newline: int | None = None
    """The line feed token."""
    fimPrefix: int | None = None
    """In a fill-in-the-middle prompt, marks the text before the gap."""
    fimSuffix: int | None = None
    """In a fill-in-the-middle prompt, marks the text after the gap."""
    fimMiddle: int | None = None
    """In a fill-in-the-middle prompt, marks where the model starts to fill the gap."""
    fimRepo: int | None = None
    """In a fill-in-the-middle prompt, marks a repository's name."""
    fimSeparator: int | None = None
    """In a fill-in-the-middle prompt, marks the start of another file."""
    endOfGeneration: list[int]
    """Every token that ends generation."""

    @property
    def fim_prefix(self) -> int | None:
        return self.fimPrefix

    @property
    def fim_suffix(self) -> int | None:
        return self.fimSuffix

    @property
    def fim_middle(self) -> int | None:
        return self.fimMiddle

    @property
    def fim_repo(self) -> int | None:
        return self.fimRepo

    @property
    def fim_separator(self) -> int | None:
        return self.fimSeparator

    @property
    def end_of_generation(self) -> list[int]:
        return self.endOfGeneration


class LlamaContextInfo(Record, kw_only=True):
    """The context settings that are in effect, as llama.cpp reports them."""

    nCtx: int
    """The context length: the most tokens that one stream can hold."""
    nCtxTotal: int
    """The size in tokens of the KV cache that all streams share."""
    nBatch: int
    """The most tokens passed to llama.cpp in one step."""
    nUbatch: int
    """The most tokens that llama.cpp computes at once."""
    nSeqMax: int
    """How many streams can run at once."""
    nThreads: int
    """How many threads compute a step of one token."""
    nThreadsBatch: int
    """How many threads compute a step of several tokens."""
    flashAttn: bool
    """Whether flash attention is used."""
    offloadKqv: bool
    """Whether layers that run on the GPU keep their KV cache there."""
    opOffload: bool
    """Whether the GPU may compute operations whose weights are in the CPU's memory."""
    speculation: bool
    """Whether streams use speculative decoding by default."""
    maxDraftTokens: int
    """The most tokens that speculative decoding guesses in one step."""
    minDraftTokens: int
    """The fewest guessed tokens that speculative decoding checks."""
    minDraftProbability: float
    """The probability below which a draft model stops guessing."""
    kvCacheBytes: int
    """The size of the KV cache."""
    swaFull: bool
    """Whether sliding-window layers have a full-size cache."""

    @property
    def n_ctx(self) -> int:
        return self.nCtx

    @property
    def n_ctx_total(self) -> int:
        return self.nCtxTotal

    @property
    def n_batch(self) -> int:
        return self.nBatch

    @property
    def n_ubatch(self) -> int:
        return self.nUbatch

    @property
    def n_seq_max(self) -> int:
        return self.nSeqMax

    @property
    def n_threads(self) -> int:
        return self.nThreads

    @property
    def n_threads_batch(self) -> int:
        return self.nThreadsBatch

    @property
    def flash_attn(self) -> bool:
        return self.flashAttn

    @property
    def offload_kqv(self) -> bool:
        return self.offloadKqv

    @property
    def op_offload(self) -> bool:
        return self.opOffload

    @property
    def max_draft_tokens(self) -> int:
        return self.maxDraftTokens

    @property
    def min_draft_tokens(self) -> int:
        return self.minDraftTokens

    @property
    def min_draft_probability(self) -> float:
        return self.minDraftProbability

    @property
    def kv_cache_bytes(self) -> int:
        return self.kvCacheBytes

    @property
    def swa_full(self) -> bool:
        return self.swaFull


class LlamaMemoryEstimate(Record, kw_only=True):
    """An estimate of the RAM that a model takes once its caches are full. Most of that RAM is
    not used until the caches fill."""

    weightBytes: int
    """The size of the weights that are copied or locked into RAM."""
    mappedBytes: int
    """The size of the weights that are memory-mapped. The system can drop these from RAM, and
    read them from the file again."""
    kvCacheBytes: int
    """The size of the KV cache and of any recurrent layers' states."""
    computeBytes: int
    """The size of the working buffers for computing the largest step."""
    ramCacheBytes: int
    """The most that the RAM cache may hold, as set by `ramCacheMiB`."""
    otherBytes: int
    """The size of the vocabulary, the logits and bookkeeping."""
    totalBytes: int
    """The sum of the weights, caches, compute buffers and other RAM."""
    gpuBytes: int
    """The GPU memory that the model takes, which is not part of `totalBytes`."""
    freeBytes: int
    """The RAM that was free for this model when it was loaded. 0 if that is unknown."""
    refusal: str | None = None
    """In a `dryRun` only: the reason why loading the model would be refused, if it would be."""

    @property
    def weight_bytes(self) -> int:
        return self.weightBytes

    @property
    def mapped_bytes(self) -> int:
        return self.mappedBytes

    @property
    def kv_cache_bytes(self) -> int:
        return self.kvCacheBytes

    @property
    def compute_bytes(self) -> int:
        return self.computeBytes

    @property
    def ram_cache_bytes(self) -> int:
        return self.ramCacheBytes

    @property
    def other_bytes(self) -> int:
        return self.otherBytes

    @property
    def total_bytes(self) -> int:
        return self.totalBytes

    @property
    def gpu_bytes(self) -> int:
        return self.gpuBytes

    @property
    def free_bytes(self) -> int:
        return self.freeBytes


class LlamaSystemInfo(Record, kw_only=True):
    """How llama.cpp was built, and what it can use on this machine."""

    engineCommit: str
    """The commit of llama.cpp that this build contains."""
    features: str
    """The instruction sets and libraries in use."""
    cpuVariant: str
    """Which build of llama.cpp's CPU code a portable wheel chose for this machine, such as
    `haswell`. Other builds report `native`."""
    kernels: str
    """The instruction set that llamarunner's own kernels use on this CPU: `avx2`, `avx_vnni`,
    `avx512_vnni`, `neon` or `none`."""
    devices: list[str]
    """The names of the compute devices. GPUs are not listed if `nGpuLayers` is 0."""
    supportsMmap: bool
    """Whether `useMmap` can take effect."""
    supportsMlock: bool
    """Whether `useMlock` can take effect."""
    supportsGpu: bool
    """Whether this build has a GPU back end."""

    @property
    def engine_commit(self) -> str:
        return self.engineCommit

    @property
    def cpu_variant(self) -> str:
        return self.cpuVariant

    @property
    def supports_mmap(self) -> bool:
        return self.supportsMmap

    @property
    def supports_mlock(self) -> bool:
        return self.supportsMlock

    @property
    def supports_gpu(self) -> bool:
        return self.supportsGpu


class LlamaDevice(Record, kw_only=True):
    """A device that llama.cpp can compute on, such as the CPU or a GPU."""

    name: str
    """llama.cpp's name for the device, such as `CUDA0`."""
    description: str
    """The manufacturer's name for the device."""
    isGpu: bool
    """Whether the device is a GPU, to which layers can be offloaded."""
    memoryBytes: int
    """The size of the device's memory."""
    freeBytes: int
    """For a GPU: how much of its memory is free."""

    @property
    def is_gpu(self) -> bool:
        return self.isGpu

    @property
    def memory_bytes(self) -> int:
        return self.memoryBytes

    @property
    def free_bytes(self) -> int:
        return self.freeBytes


class LlamaMachineInfo(Record, kw_only=True):
    """The build and the devices of this machine, which `llamarunner inspect` shows when given
    no model."""

    system: LlamaSystemInfo
    """How llama.cpp was built."""
    devices: list[LlamaDevice]
    """Every device that llama.cpp can use."""


class LlamaGpuUse(Record, kw_only=True):
    """The memory that the model uses on one GPU."""

    name: str
    """The device's name, such as `CUDA0`."""
    weightBytes: int
    """The size of the weights on this GPU."""
    kvCacheBytes: int
    """The size of the part of the KV cache that is on this GPU."""

    @property
    def weight_bytes(self) -> int:
        return self.weightBytes

    @property
    def kv_cache_bytes(self) -> int:
        return self.kvCacheBytes


class LlamaInfo(Record, kw_only=True):
    """The result of `info`: facts about the loaded model, its settings and the machine."""

    architecture: str
    """The GGUF architecture, such as `llama`."""
    description: str
    """Architecture, size and quantization in a few words."""
    fingerprint: str
    """A hash of samples of the model's bytes. A saved state records it, to identify the model
    that the state belongs to."""
    nParams: int
    """The number of weights."""
    sizeBytes: int
    """The size of the weights."""
    nVocab: int
    """The number of tokens in the vocabulary."""
    nEmbd: int
    """The number of dimensions of an embedding."""
    nLayers: int
    """The number of layers."""
    nCtxTrain: int
    """The context length that the model was trained with."""
    maxInputTokens: int
    """The most tokens that a text given to `embed` may have, besides those that the model puts
    around it."""
    canGenerate: bool
    """Whether the model can generate text. False for models that only embed or rerank."""
    modalities: list[LlamaModality]
    """The kinds of media that the loaded projector can read. Empty if no projector is
    loaded."""
    addsBos: bool
    """Whether a beginning-of-text (BOS) token is added to prompts."""
    chatTemplate: str | None = None
    """The model's Jinja chat template, if it has one."""
    specialTokens: LlamaSpecialTokens
    """The ids of the tokens that have a special meaning."""
    metadata: dict[str, str]
    """The GGUF file's metadata, except for values that are arrays."""
    context: LlamaContextInfo
    """The context settings that are in effect."""
    memory: LlamaMemoryEstimate
    """An estimate of the RAM that the model and its context take."""
    gpus: list[LlamaGpuUse]
    """The GPUs in use. Empty if the model runs on the CPU alone."""
    system: LlamaSystemInfo
    """How llama.cpp was built, and what it can use on this machine."""

    @property
    def n_params(self) -> int:
        return self.nParams

    @property
    def size_bytes(self) -> int:
        return self.sizeBytes

    @property
    def n_vocab(self) -> int:
        return self.nVocab

    @property
    def n_embd(self) -> int:
        return self.nEmbd

    @property
    def n_layers(self) -> int:
        return self.nLayers

    @property
    def n_ctx_train(self) -> int:
        return self.nCtxTrain

    @property
    def max_input_tokens(self) -> int:
        return self.maxInputTokens

    @property
    def can_generate(self) -> bool:
        return self.canGenerate

    @property
    def adds_bos(self) -> bool:
        return self.addsBos

    @property
    def chat_template(self) -> str | None:
        return self.chatTemplate

    @property
    def special_tokens(self) -> LlamaSpecialTokens:
        return self.specialTokens


class LlamaSlot(Record, kw_only=True):
    """One slot of the KV cache. There are `nSeqMax` slots, and each holds the tokens of one
    sequence."""

    busy: bool
    """Whether a stream is using the slot."""
    tokens: int
    """How many tokens the slot holds. A prefix that several slots share is counted in each."""


class LlamaMetrics(Record, kw_only=True):
    """The result of `metrics`: the runner's current load, and its totals since `initialize`."""

    activeStreams: int
    """How many streams are running now."""
    queuedStreams: int
    """How many streams are being prepared or are waiting in the queue."""
    slots: list[LlamaSlot]
    """The current use of each slot of the KV cache."""
    ramCacheBytes: int
    """The size of what the RAM cache now holds: conversations evicted from the KV cache, and
    checkpoints."""
    promptTokens: int
    """The total of prompt tokens computed, including the inputs of `embed` and `rerank`."""
    cachedTokens: int
    """The total of prompt tokens taken from the cache."""
    generatedTokens: int
    """The total of tokens generated."""
    drafts: int
    """How many drafts speculative decoding has checked. A draft is one stream's guessed tokens
    for one step."""
    draftedTokens: int
    """The total of tokens that speculative decoding guessed."""
    acceptedTokens: int
    """How many of the guessed tokens were right."""
    steps: int
    """How many steps (batches) have been computed."""
    sequenceSteps: int
    """The number of sequences in each step, summed over all steps. Dividing by `steps` gives
    the average per step."""
    preemptions: int
    """How many times a running stream had to wait because the KV cache (`nCtxTotal`) was
    full."""
    promptMs: float
    """The total milliseconds of computation spent reading prompts."""
    generationMs: float
    """The total milliseconds of computation spent generating."""
    stalledMs: float
    """For how many milliseconds the runner has had work but made no progress. This is normally
    less than one step, so a large value means that it is stuck."""

    @property
    def active_streams(self) -> int:
        return self.activeStreams

    @property
    def queued_streams(self) -> int:
        return self.queuedStreams

    @property
    def ram_cache_bytes(self) -> int:
        return self.ramCacheBytes

    @property
    def prompt_tokens(self) -> int:
        return self.promptTokens

    @property
    def cached_tokens(self) -> int:
        return self.cachedTokens

    @property
    def generated_tokens(self) -> int:
        return self.generatedTokens

    @property
    def drafted_tokens(self) -> int:
        return self.draftedTokens

    @property
    def accepted_tokens(self) -> int:
        return self.acceptedTokens

    @property
    def sequence_steps(self) -> int:
        return self.sequenceSteps

    @property
    def prompt_ms(self) -> float:
        return self.promptMs

    @property
    def generation_ms(self) -> float:
        return self.generationMs

    @property
    def stalled_ms(self) -> float:
        return self.stalledMs
