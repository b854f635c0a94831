// What llamarunner adds to Firefox's interface.

// ---- Loading

partial dictionary LlamaContextOptions {
  /** How many threads compute a step of one token, as in generating. The default is the number of physical cores that the process's CPU affinity and cgroup quota allow. */
  [Widens, Min=1, Max=512] long nThreads;
  /** How many threads compute a step of several tokens, as in reading a prompt. The default is `nThreads`. */
  [Widens, Min=1, Max=512] long nThreadsBatch;
  /** When `nCtx` is 0, the longest context that may be chosen, in tokens. 0 sets no limit. */
  [Max=16777216] unsigned long nCtxAutoMax = 0;
  /** The size in tokens of the KV cache that all streams share; at least `nCtx` is used. When the cache is full, the newest stream waits for room. 0 is `nCtx` times `nSeqMax`. */
  [Max=16777216] unsigned long nCtxTotal = 0;
  /** The size in MiB of the RAM cache, which saves reading a prompt again. It holds conversations that were evicted from the KV cache, and the checkpoints (saved states) that hybrid, recurrent and sliding-window models need to reuse a prefix. 0 turns it off. */
  unsigned long ramCacheMiB = 0;
  /** Use speculative decoding: guess several tokens ahead, and check the guesses in one step. A stream's own `speculation` option overrides this. */
  boolean speculation = false;
  /** The most tokens that speculative decoding guesses in one step. A stream guesses fewer when more would not make it faster. */
  [Max=63] unsigned long maxDraftTokens = 23;
  /** The fewest guessed tokens that speculative decoding checks; a shorter guess is dropped. 0 sets no minimum. */
  [Max=63] unsigned long minDraftTokens = 0;
  /** A draft model or draft head stops guessing at a token to which it gives less than this probability, so higher gives shorter guesses. Even with 0, it stops when going on would not make the stream faster. */
  [Min=0, Max=1] float minDraftProbability = 0.0;
  /** If the model's own GGUF file holds a draft head (extra layers that guess the next tokens), load it and use it for speculative decoding. */
  boolean ownDraftHead = false;
  /** Use llamarunner's own CPU kernels, if this CPU can run them, for matrix products with the common weight types, for `flashAttn` and for recurrent layers. Those weights are then copied into RAM instead of memory-mapped. False uses only llama.cpp's kernels. */
  boolean ownKernels = true;
};

partial dictionary LlamaModelOptions {
  /** Fit the model to the available memory, by choosing each of these options that you leave out: `nGpuLayers`, `nCtx`, `nCtxTotal`, `nSeqMax`, `nUbatch`, `swaFull` and `ramCacheMiB`. */
  boolean fit = false;
  /** How many MiB `fit` leaves free for whatever you load later. `load` adds room for the projector, draft model and adapters that it loads. */
  [Max=16777216] unsigned long fitMarginMiB = 0;
  /** The most RAM, in MiB, that the model is planned to use, however much is free. 0 sets no limit. */
  [Max=16777216] unsigned long fitMemoryMiB = 0;
  /** Do not load the weights. The runner cannot generate, but it can tokenize and format chats, and `info` reports the memory that the model would need. */
  boolean dryRun = false;
  /** The most tokens that one picture may take; a larger picture is scaled down. 0 uses the projector's own limit, or `nUbatch` if that is lower and the model must read a picture in a single step. */
  [Max=65536] unsigned long imageMaxTokens = 0;
  /** Hash the model's file while it loads, as saved states will soon be needed. */
  [Private] boolean hashesFile = false;
};

/** What the C++ core is given to load a model. A size of 0 means that it is unknown. */
[Private] dictionary LlamaLoadParams : LlamaModelOptions {
  /** The names of the options that `fit` may choose. Their values in this dictionary are its starting point. */
  sequence<UTF8String> unset = [];
  /** How much RAM can be used without taking it from other programs. */
  long long freeBytes = 0;
  /** How much RAM the process can use before it is killed. */
  long long limitBytes = 0;
  /** The limit on the size of the process's address space. */
  long long addressBytes = 0;
};

// ---- Sampling

[Widens] enum LlamaSamplerType { "tail-free", "adaptive-p" };

// A member for each value of LlamaSamplerType, in the order of llama-server's default stack.
/** A member for each type of sampler, whose attributes give its names and its part in the default stack. */
[Samplers] dictionary LlamaSamplers {
  /** Makes chosen tokens more or less likely, or bans them, by adding to their logits. */
  boolean logitBias;
  /** Discourages repetition by lowering the logits of recently used tokens. */
  [Letter=e, Names="penalties", InDefaultStack, NeedsOneOf="penaltyRepeat penaltyFreq penaltyPresent"] boolean penalties;
  /** Discourages repeated phrases by lowering the logits of tokens that would continue one (DRY: don't repeat yourself). */
  [Letter=d, Names="dry", InDefaultStack, NeedsOneOf="dryMultiplier"] boolean dry;
  /** Keeps the tokens whose logit is within a number of standard deviations of the largest. */
  [Letter=s, Names="top_n_sigma", InDefaultStack, NeedsOneOf="topNSigma"] boolean topNSigma;
  /** Keeps a fixed number of the likeliest tokens. */
  [Letter=k, Names="top_k", InDefaultStack] boolean topK;
  /** Removes the tail of unlikely tokens, from where the sorted probabilities level off. */
  [Letter=f, Names="tfs_z tail_free", InDefaultStack, NeedsOneOf="tfsZ"] boolean tailFree;
  /** Keeps the tokens whose surprise (negative log-probability) is nearest the average. */
  [Letter=y, Names="typ_p typ typical typical_p", InDefaultStack, NeedsOneOf="typP"] boolean typical;
  /** Keeps the likeliest tokens until their probabilities add up to a set total. */
  [Letter=p, Names="top_p nucleus", InDefaultStack] boolean topP;
  /** Removes tokens that are far less likely than the likeliest one. */
  [Letter=m, Names="min_p", InDefaultStack] boolean minP;
  /** Sometimes removes the likeliest tokens, to make the text less predictable (XTC: exclude top choices). */
  [Letter=x, Names="xtc", InDefaultStack, NeedsOneOf="xtcProbability"] boolean xtc;
  /** Makes the choice more or less random, with a temperature that can rise when the model is unsure. */
  [Letter=t, Names="temperature temp", InDefaultStack] boolean temperatureExt;
  /** Makes the choice more or less random, by dividing the logits by a fixed temperature. */
  boolean temperature;
  /** Merges tokens that start with the same text, for fill-in-the-middle completion. */
  [Letter=i, Names="infill"] boolean infill;
  /** Picks the token, preferring those whose probability is near a target. */
  [Letter=a, Names="adaptive_p", Selects] boolean adaptiveP;
  /** Picks the token so that the text's surprise (negative log-probability) stays near a target. */
  [Selects=mirostat] boolean mirostat;
  /** Picks the token at random, in proportion to its probability. */
  [Selects] boolean dist;
};

partial dictionary LlamaSamplerConfig {
  /** Strings that end a phrase for the DRY repetition penalty, so that no repeat is matched across one. */
  [DefaultItems="\n : \u0022 *", MaxLength=64, MaxItemLength=40, ReadBy="dry", Field=dry_sequence_breakers] sequence<UTF8String> drySequenceBreakers;
  /** Tail-free sampling removes the unlikely tokens from where the sorted probabilities level off. It cuts once this share of their curvature (second differences) is reached. Higher keeps more. 1 turns it off. */
  [Min=0, Max=1, ReadBy="tail-free", Field=tfs_z, Flags="--tfs"] float tfsZ = 1.0;
  /** Adaptive-p sampling prefers tokens whose probability is near this target. Higher gives more predictable text. Below 0 turns it off, so that tokens are drawn by their own probabilities. */
  [Min=-1, Max=1, ReadBy="adaptive-p", Field=adaptive_target] float adaptiveTarget = -1.0;
  /** How long adaptive-p sampling remembers its past choices, which it uses to stay on target: about 1 / (1 - decay) tokens. Higher makes it adjust more slowly. */
  [Min=0, Max=0.99, ReadBy="adaptive-p", Field=adaptive_decay] float adaptiveDecay = 0.9;
};

// ---- Generation

partial dictionary LlamaTokenizationOptions {
  /** Ranges of the text in which names of control tokens are read as ordinary text, given as start and end offsets in UTF-8 bytes. They are for a prompt that you build yourself: one from `formatChat` needs none. */
  sequence<unsigned long> literalSpans = [];
};

/** What a stream does when it reaches the context length: stop, or drop old tokens and go on. */
enum LlamaContextOverflow { "stop", "shift" };

/** How generated JSON is laid out: in one fixed way, on one line, or in any valid way. */
enum LlamaJsonLayout { "fixed", "free" };

/** Classifier-free guidance, which steers the output away from what a second prompt would give. A guided stream counts as two against `nSeqMax`. */
dictionary LlamaGuidance {
  /** The prompt to steer away from. */
  [Min=0] required (UTF8String or sequence<long>) negativePrompt;
  /** The strength of the guidance. Higher steers further from the negative prompt. 1 changes nothing. */
  [Min=-100, Max=100] float scale = 1.5;
};

/** A loaded LoRA adapter to apply, and its strength. */
dictionary LlamaAdapterUse {
  /** The adapter's id, as returned by `loadAdapter`. */
  required unsigned long id;
  /** The factor by which the adapter's effect is multiplied. 1 applies the adapter as it was trained, and 0 turns it off. */
  [Min=-100, Max=100] float scale = 1.0;
};

/** A kind of media that a model can read through its projector (the mmproj file). */
enum LlamaModality { "image", "audio" };

/** A picture or a sound to insert into a text prompt, in place of a marker. */
dictionary LlamaPromptFile {
  /** Whether the file is an image or audio. */
  required LlamaModality type;
  /** The text in the prompt that the file replaces, such as `[img-1]`. It must occur exactly once. */
  [MinLength=1, MaxLength=256] required UTF8String marker;
  /** The file's contents, 30 MiB at most, in base64. Python also accepts bytes. */
  [Base64, MinLength=1, MaxLength=41943040] required UTF8String data;
};

partial dictionary LlamaChatOptions {
  /** The prompt to continue, as text or as token ids. */
  [Widens, Min=0] required (UTF8String or sequence<long>) prompt;
  /** Stop when the output contains any of these strings. The output ends just before that string. */
  [MaxLength=256, MaxItemLength=1024] (UTF8String or sequence<UTF8String>) stop = [];
  /** Stop at the first line that is indented by fewer spaces and tabs than this, as when completing a block of code. The output's first line is exempt, but an empty line is not. 0 turns it off. */
  unsigned long minIndent = 0;
  /** Pictures and sounds to insert into a text prompt. In a chat, they can be content parts of a message instead. */
  [MaxLength=128] sequence<LlamaPromptFile> promptMedia = [];
  /** Share work with other streams: reuse their cached prompt prefixes and what speculative decoding learned from them, and let later streams reuse this stream's. False does neither. */
  boolean cachePrompt = true;
  /** Stop this many milliseconds after the stream was created, including any time spent in the queue. The default is no time limit. */
  [Min=0, Max=1000000000] float maxDurationMs;
  /** A grammar that the output must follow, in llama.cpp's GBNF notation. Its start rule is `root`. */
  [MinLength=1, MaxLength=1048576] UTF8String grammar;
  /** A JSON Schema that the output must satisfy. Python also accepts a pydantic model, a dataclass or a msgspec Struct. */
  [Schema] object jsonSchema;
  /** The layout of the JSON that `jsonSchema` produces: `fixed` is one line with the required keys in the schema's order, and `free` is any valid layout. */
  LlamaJsonLayout jsonLayout = "fixed";
  /** Refuse a `jsonSchema` that cannot be enforced in full. False enforces the parts that can be, and gives a warning. */
  boolean strictSchema = true;
  /** A regular expression that the whole output must match. */
  [MinLength=1, MaxLength=8192] UTF8String regex;
  /** A list of strings. The output must be exactly one of them. */
  [MinLength=1, MaxLength=10000, MaxItemLength=4096] sequence<UTF8String> choice;
  /** Take the likeliest token in tool calls, in choosing whether to call, and in an answer under `jsonSchema`, `regex` or `choice`. Of the samplers, only leading biases and penalties apply there. Reasoning and prose are sampled as usual. */
  boolean greedyStructure = false;
  /** Texts that the output never contains, however they are tokenized, and whatever the case of their ASCII letters. When the model writes one, the stream goes back to where it began and chooses again. Text that could be the start of one is held back meanwhile. */
  [MaxLength=1024, MaxItemLength=256] sequence<UTF8String> bannedPhrases = [];
  /** Ban the end-of-generation tokens and `stopTokens` until this many tokens have been generated. A `stop` string, a tool call or a finished grammar can still end the output sooner. */
  unsigned long minTokens = 0;
  /** Take back the prompt's last token, and have the first generated token start with its text. A prompt that ends in a space, or inside a word or an address, is then continued as if it had not been cut there. */
  boolean healPrompt = false;
  /** Report the log-probability of each generated token, and of this many of the likeliest tokens at its position. The values are the model's own, before any sampler. By default none are reported. */
  [Max=256] unsigned long topLogprobs;
  /** Make `topLogprobs` report the probabilities after the samplers have run, instead of the model's own. */
  boolean postSamplingLogprobs = false;
  /** Use speculative decoding: guess several tokens ahead, and check the guesses in one step. The output's distribution does not change. The default is the context's `speculation` option. */
  boolean speculation;
  /** Steer the output away from a second prompt, by classifier-free guidance. */
  LlamaGuidance guidance;
  /** The loaded LoRA adapters to apply to this stream. */
  [MaxLength=64] sequence<LlamaAdapterUse> lora = [];
  /** What to do when the stream reaches `nCtx` tokens. `stop` ends it. `shift` keeps the first `nKeep` tokens, drops the older half of the rest, and goes on. */
  LlamaContextOverflow contextOverflow = "stop";
  /** How many tokens at the start of the prompt are never dropped when `contextOverflow` is `shift`. -1 keeps the whole prompt. */
  [Min=-1] long nKeep = 0;
  /** Whether the caller has a logits processor, which is sent the logits of every token: see csrc/jobs/logits_exchange.h. */
  [Private] boolean sharesLogits = false;
};

/** Why generation ended. */
enum LlamaFinishReason { "eos", "stop", "length", "context", "time", "tool-calls", "indent" };

/** How many tokens a stream read and generated. */
[Result] dictionary LlamaUsage {
  /** The number of tokens in the prompt. */
  required long promptTokens;
  /** How many of the prompt's tokens came from the cache, and so were not computed. */
  required long cachedTokens;
  /** The number of tokens in the output. */
  required long generatedTokens;
};

/** The totals that a progress bar needs while a prompt is read. The number read so far is the number of `tokens` in the prompt chunks so far. */
[Result] dictionary LlamaPromptProgress {
  /** The number of tokens in the whole prompt. */
  required long promptTokens;
  /** How many of the prompt's tokens came from the cache, and so were not computed. */
  required long cachedTokens;
};

/** How long each part of a stream took, and how well speculative decoding guessed. */
[Result] dictionary LlamaTimings {
  /** Milliseconds from the stream's creation until its first step. */
  required double queueMs;
  /** Milliseconds from the first step until the prompt had been read. */
  required double promptMs;
  /** Milliseconds from the end of the prompt until the last token. */
  required double generationMs;
  /** Milliseconds spent choosing tokens. Absent if a sampler stage sets `noPerf`. */
  double samplingMs;
  /** How many tokens speculative decoding guessed. */
  required long draftedTokens;
  /** How many of the guessed tokens were right. */
  required long acceptedTokens;
};

/** A token and its log-probability. */
[Result] dictionary LlamaScoredToken {
  /** The token's id. */
  required long token;
  /** The token's text. If the token holds only part of a character, that part shows as U+FFFD. */
  required UTF8String piece;
  /** The exact bytes of the token's text. */
  required sequence<long> utf8;
  /** The natural logarithm of the token's probability. */
  required double logprob;
};

/** The log-probability of a generated token, and those of the likeliest tokens at its position. */
[Result] dictionary LlamaTokenLogprobs : LlamaScoredToken {
  /** The likeliest tokens at this position, likeliest first. */
  required sequence<LlamaScoredToken> top;
};

/** A fragment of a streamed tool call. Joining the fragments that have the same `index` gives the whole call. */
[Result] dictionary LlamaToolCallDelta {
  /** Which of the reply's tool calls this fragment belongs to. */
  required long index;
  /** The call's id. Only the call's first fragment has it. */
  UTF8String id;
  /** The tool's name. Only the call's first fragment has it. */
  UTF8String name;
  /** The next piece of the JSON text of the call's arguments. */
  required UTF8String arguments;
};

partial dictionary LlamaChatResponse {
  /** In each chunk of the prompt phase: the prompt's length, and how much of it was cached. */
  LlamaPromptProgress progress;
  /** In the last chunk: why generation ended. */
  LlamaFinishReason finishReason;
  /** In the last chunk, if a stop string ended the stream: that string. */
  UTF8String stopString;
  /** In the last chunk: how many tokens were read and generated. */
  LlamaUsage usage;
  /** In the last chunk, if `dropOldTurns` left messages out of the prompt: how many it left out. */
  long droppedMessages;
  /** In the last chunk, unless `noPerf` is set: how long each part of the stream took. */
  LlamaTimings timings;
  /** If `topLogprobs` is set: the log-probabilities for each token in `tokens`. */
  sequence<LlamaTokenLogprobs> logprobs;
  /** In a chat stream: the next piece of a thinking model's reasoning. */
  UTF8String reasoning = "";
  /** In a chat stream: the next fragments of the model's tool calls. */
  sequence<LlamaToolCallDelta> toolCalls = [];
};

// ---- Chat

/** What a part of a message can hold. */
enum LlamaContentType { "text", "image", "audio" };

/** One part of a message's content: some text, a picture or a sound. */
dictionary LlamaContentPart {
  /** Whether the part holds text, an image or audio. */
  required LlamaContentType type;
  /** The text of a `text` part. */
  UTF8String text = "";
  /** The file contents of an `image` or `audio` part, 30 MiB at most, in base64. Python also accepts bytes. */
  [Base64, MinLength=1, MaxLength=41943040] UTF8String data;
};

/** The kinds of tool. A function is the only kind. */
enum LlamaToolType { "function" };

/** The function that an earlier tool call named, and the arguments that it passed. */
dictionary LlamaFunctionCall {
  /** The tool's name. */
  [MinLength=1, MaxLength=256] required UTF8String name;
  /** The arguments, as JSON text or as an object. */
  required (UTF8String or object) arguments;
};

/** A tool call that the assistant made earlier in the conversation. */
dictionary LlamaToolCall {
  /** The call's id. The `tool` message with the call's result gives this id as its `toolCallId`. */
  UTF8String id = "";
  /** The kind of tool. */
  LlamaToolType type = "function";
  /** The function that was called, and its arguments. */
  required LlamaFunctionCall function;
};

/** A function that the model may call. */
dictionary LlamaFunction {
  /** The name by which the model calls the function. */
  [MinLength=1, MaxLength=256] required UTF8String name;
  /** What the function does. The model reads this to decide when to call it. */
  UTF8String description = "";
  /** The JSON Schema of the function's arguments. Python also accepts a pydantic model, a dataclass or a msgspec Struct. */
  [Schema] object parameters;
  /** Refuse a `parameters` schema that cannot be enforced in full. False enforces the parts that can be. */
  boolean strict = false;
};

/** A tool that the model may call, in the format of OpenAI's API. */
dictionary LlamaTool {
  /** The kind of tool. */
  LlamaToolType type = "function";
  /** The function's name, description and parameters. */
  required LlamaFunction function;
};

/** Whether the model may call a tool (`auto`), must not (`none`) or must (`required`). */
enum LlamaToolMode { "auto", "none", "required" };

partial dictionary LlamaChatMessage {
  /** The message's text, or a list of parts that are joined in order. Only an `assistant` message may leave it out. */
  [Widens] (UTF8String or sequence<LlamaContentPart>) content;
  /** In an `assistant` message: the model's reasoning. Only some chat templates put it in the prompt. */
  [Alias=reasoningContent] UTF8String reasoning = "";
  /** In an `assistant` message: the tool calls that the model made. */
  [MaxLength=1024] sequence<LlamaToolCall> toolCalls = [];
  /** In a `tool` message: the `id` of the call whose result this is. */
  UTF8String toolCallId = "";
  /** In a `tool` message: the tool's name. */
  UTF8String name = "";
};

partial dictionary LlamaFormatChatOptions {
  /** The tools that the model may call. */
  [MaxLength=1024] sequence<LlamaTool> tools = [];
  /** Whether the model may call a tool (`auto`), must not (`none`) or must (`required`). Giving a tool instead makes the model call that tool. */
  (LlamaToolMode or LlamaTool) toolChoice = "auto";
  /** Allow several tool calls in one reply. */
  boolean parallelToolCalls = true;
  /** Extra variables for the chat template, such as `enable_thinking`. */
  object templateArgs;
  /** A chat template to use instead of the model's own: Jinja source, or the name of a format built into llama.cpp, such as `llama3`. */
  [MinLength=1, MaxLength=1048576] UTF8String chatTemplate;
};

/** Options of `createChatStream`, which generates the assistant's next message. If the last message is already the assistant's, the model continues it. */
[Includes=LlamaChatOptions, Without="prompt addAssistant"]
dictionary LlamaChatStreamOptions : LlamaFormatChatOptions {
  /** The most tokens that a thinking model may spend on reasoning. Its reasoning is then ended, so that it answers. The default is no limit. */
  unsigned long reasoningBudget;
  /** When the conversation nears `nCtx` tokens, leave its oldest turns out of the prompt. With false, a conversation that is too long is an error. */
  boolean dropOldTurns = false;
};

/** A conversation after the chat template has turned it into a prompt. */
[Result] dictionary LlamaFormattedChat {
  /** The prompt's text. Where a message spells a control token, U+FDD0 follows the first character, which keeps it ordinary text. */
  required UTF8String text;
  /** Always empty, since `text` itself marks what must not be read as control tokens. */
  required sequence<unsigned long> literalSpans;
};

// ---- Tokens and scores

/** Parameters of `tokenize`. */
[Private] dictionary LlamaTokenizeParams : LlamaTokenizationOptions {
  /** The text to turn into tokens. */
  required UTF8String text;
};

/** Parameters of `detokenize`. */
[Private] dictionary LlamaDetokenizeParams : LlamaDeTokenizationOptions {
  /** The token ids to turn into text. */
  [Min=0] required sequence<long> tokens;
};

/** Parameters of `tokenPieces`. */
[Private] dictionary LlamaTokenPiecesParams {
  /** The ids of the tokens whose bytes are wanted. */
  [Min=0] required sequence<long> tokens;
};

/** What the prompt cache needs to know of a stream: see csrc/runtime/prefix_exchange.h. */
[Private, Result] dictionary LlamaPromptPlan {
  /** The prompt. Empty if it cannot be cached on disk. */
  required sequence<long> tokens;
  /** How many of its tokens are cached in memory. */
  required long cachedTokens;
  /** All that the bytes of its state depend on, apart from the tokens. */
  required UTF8String layout;
  /** Whether a state also serves prompts that part from it before its end. */
  required boolean resumesAnywhere;
  /** Where its messages start, of those at which other prompts are likely to part from it. */
  required sequence<long> turnStarts;
};

/** Parameters of `awaitPrefix`. */
[Private] dictionary LlamaAwaitPrefixParams {
  /** How many of the next stream's tokens the state is to cover. */
  required unsigned long length;
  /** A larger state is not wanted. */
  required long long mostBytes;
};

/** Options of `saveState`, which reads a prompt and returns the model's cached state for it. */
dictionary LlamaPromptOptions {
  /** The prompt to read, as text or as token ids. */
  [Min=0] required (UTF8String or sequence<long>) prompt;
  /** How the prompt is turned into tokens. */
  LlamaTokenizationOptions tokenizationOptions = {};
};

/** The kinds of score that `evaluate` can return. */
enum LlamaEvaluation { "logits", "all-logits", "logprobs" };

/** Options of `evaluate`, which scores a prompt without generating. */
dictionary LlamaEvaluateOptions : LlamaPromptOptions {
  /** What to return. `logits` gives the logits of the token after the prompt, `all-logits` a row of logits for every position, and `logprobs` the log-probability of every prompt token but the first. */
  LlamaEvaluation output = "logits";
  /** With `all-logits` or `logprobs`: start the result at this entry. The tokens before it can then come from the cache instead of being computed. */
  unsigned long fromPosition = 0;
  /** Reuse cached prompt prefixes, and cache this prompt for later calls. False does neither. */
  boolean cachePrompt = true;
  /** The loaded LoRA adapters to apply to this call. */
  [MaxLength=64] sequence<LlamaAdapterUse> lora = [];
};

/** How the vectors of an input's tokens are combined into one embedding. */
enum LlamaPooling { "mean", "cls", "last", "none" };

/** Options of `embed`, which computes an embedding vector for each input. */
dictionary LlamaEmbedOptions {
  /** The inputs to embed, each as text or as token ids. */
  [Min=0] required sequence<(UTF8String or sequence<long>)> inputs;
  /** How the vectors of an input's tokens are combined: `mean` averages them, `cls` takes the first, `last` takes the last, and `none` returns them all. The default is the model's own method, or `mean` if it has none. */
  LlamaPooling pooling;
  /** Which of the model's own prompts to put before each text, such as `query`. The default is the model's default prompt, if it has one. `""` means no prompt. */
  UTF8String promptName;
  /** Scale each vector to length 1. The default is true, unless the model is made for comparing unscaled vectors, by dot product or by distance. */
  boolean normalize;
  /** Shorten an input that is too long for the model. With false, such an input is an error. */
  boolean truncate = false;
};

/** Options of `rerank`, which orders documents by their relevance to a query. */
dictionary LlamaRerankOptions {
  /** The question or search text that each document is compared with. */
  required UTF8String query;
  /** The texts to rank. */
  required sequence<UTF8String> documents;
  /** Return only this many of the most relevant documents. The default is all of them. */
  unsigned long topN;
  /** Shorten a document that is too long for the model. With false, such a document is an error. */
  boolean truncate = false;
};

/** One document's result from `rerank`. */
[Result] dictionary LlamaRanking {
  /** The document's index in `documents`. */
  required long index;
  /** The model's score. Higher is more relevant. */
  required double score;
};

/** The result of `rerank`. */
[Result] dictionary LlamaRankings {
  /** The documents' results, most relevant first. */
  required sequence<LlamaRanking> rankings;
  /** How many tokens the model read. */
  required long promptTokens;
};

/** The description of an array that `evaluate` or `embed` returns. The numbers are sent separately, as little-endian float32. */
[Result] dictionary LlamaArray {
  /** The array's dimensions. */
  required sequence<unsigned long> shape;
  /** How many tokens the model read. */
  required long promptTokens;
};

/** Options of `traceSamplers`. */
dictionary LlamaTraceOptions : LlamaChatOptions {
  /** Token ids to report after each stage that leaves them, however unlikely they are. */
  [Min=0, MaxLength=256] sequence<long> follow = [];
};

/** The candidate tokens that remain after one stage of a sampler stack, as `traceSamplers` reports them. */
[Result] dictionary LlamaStageTrace {
  /** The stage's index in `samplers`. -1 stands for the model's own distribution, before any stage. */
  required long index;
  /** How many candidate tokens remain. */
  required long candidates;
  /** The likeliest of the remaining tokens. */
  required sequence<LlamaScoredToken> top;
  /** The remaining tokens outside `top` that are in `follow`, or in an earlier stage's `top`. So one of those that is in neither list has been removed. */
  required sequence<LlamaScoredToken> others;
};

// ---- State and facts

/** The result of `loadState`, which puts a saved prompt back into the cache. */
[Result] dictionary LlamaLoadedState {
  /** The token ids of the saved prompt. */
  required sequence<long> tokens;
  /** True if the saved KV cache was not compatible with this runner, so that the prompt was computed again from its tokens. */
  required boolean rebuilt;
};

/** The ids of the tokens that have a special meaning. A member is absent if the model has no such token. */
[Result] dictionary LlamaSpecialTokens {
  /** The beginning-of-text token. */
  long bos;
  /** The end-of-text token. */
  long eos;
  /** The end-of-turn token. */
  long eot;
  /** The separator token. */
  long sep;
  /** The padding token. */
  long pad;
  /** The line feed token. */
  long newline;
  /** In a fill-in-the-middle prompt, marks the text before the gap. */
  long fimPrefix;
  /** In a fill-in-the-middle prompt, marks the text after the gap. */
  long fimSuffix;
  /** In a fill-in-the-middle prompt, marks where the model starts to fill the gap. */
  long fimMiddle;
  /** In a fill-in-the-middle prompt, marks a repository's name. */
  long fimRepo;
  /** In a fill-in-the-middle prompt, marks the start of another file. */
  long fimSeparator;
  /** Every token that ends generation. */
  required sequence<long> endOfGeneration;
};

/** The context settings that are in effect, as llama.cpp reports them. */
[Result] dictionary LlamaContextInfo {
  /** The context length: the most tokens that one stream can hold. */
  required long nCtx;
  /** The size in tokens of the KV cache that all streams share. */
  required long nCtxTotal;
  /** The most tokens passed to llama.cpp in one step. */
  required long nBatch;
  /** The most tokens that llama.cpp computes at once. */
  required long nUbatch;
  /** How many streams can run at once. */
  required long nSeqMax;
  /** How many threads compute a step of one token. */
  required long nThreads;
  /** How many threads compute a step of several tokens. */
  required long nThreadsBatch;
  /** Whether flash attention is used. */
  required boolean flashAttn;
  /** Whether layers that run on the GPU keep their KV cache there. */
  required boolean offloadKqv;
  /** Whether the GPU may compute operations whose weights are in the CPU's memory. */
  required boolean opOffload;
  /** Whether streams use speculative decoding by default. */
  required boolean speculation;
  /** The most tokens that speculative decoding guesses in one step. */
  required long maxDraftTokens;
  /** The fewest guessed tokens that speculative decoding checks. */
  required long minDraftTokens;
  /** The probability below which a draft model stops guessing. */
  required double minDraftProbability;
  /** The size of the KV cache. */
  required long long kvCacheBytes;
  /** Whether sliding-window layers have a full-size cache. */
  required boolean swaFull;
};

/** An estimate of the RAM that a model takes once its caches are full. Most of that RAM is not used until the caches fill. */
[Result] dictionary LlamaMemoryEstimate {
  /** The size of the weights that are copied or locked into RAM. */
  required long long weightBytes;
  /** The size of the weights that are memory-mapped. The system can drop these from RAM, and read them from the file again. */
  required long long mappedBytes;
  /** The size of the KV cache and of any recurrent layers' states. */
  required long long kvCacheBytes;
  /** The size of the working buffers for computing the largest step. */
  required long long computeBytes;
  /** The most that the RAM cache may hold, as set by `ramCacheMiB`. */
  required long long ramCacheBytes;
  /** The size of the vocabulary, the logits and bookkeeping. */
  required long long otherBytes;
  /** The sum of the weights, caches, compute buffers and other RAM. */
  required long long totalBytes;
  /** The GPU memory that the model takes, which is not part of `totalBytes`. */
  required long long gpuBytes;
  /** The RAM that was free for this model when it was loaded. 0 if that is unknown. */
  required long long freeBytes;
  /** In a `dryRun` only: the reason why loading the model would be refused, if it would be. */
  UTF8String refusal;
};

/** How llama.cpp was built, and what it can use on this machine. */
[Result] dictionary LlamaSystemInfo {
  /** The commit of llama.cpp that this build contains. */
  required UTF8String engineCommit;
  /** The instruction sets and libraries in use. */
  required UTF8String features;
  /** Which build of llama.cpp's CPU code a portable wheel chose for this machine, such as `haswell`. Other builds report `native`. */
  required UTF8String cpuVariant;
  /** The instruction set that llamarunner's own kernels use on this CPU: `avx2`, `avx_vnni`, `avx512_vnni`, `neon` or `none`. */
  required UTF8String kernels;
  /** The names of the compute devices. GPUs are not listed if `nGpuLayers` is 0. */
  required sequence<UTF8String> devices;
  /** Whether `useMmap` can take effect. */
  required boolean supportsMmap;
  /** Whether `useMlock` can take effect. */
  required boolean supportsMlock;
  /** Whether this build has a GPU back end. */
  required boolean supportsGpu;
};

/** A device that llama.cpp can compute on, such as the CPU or a GPU. */
[Result] dictionary LlamaDevice {
  /** llama.cpp's name for the device, such as `CUDA0`. */
  required UTF8String name;
  /** The manufacturer's name for the device. */
  required UTF8String description;
  /** Whether the device is a GPU, to which layers can be offloaded. */
  required boolean isGpu;
  /** The size of the device's memory. */
  required long long memoryBytes;
  /** For a GPU: how much of its memory is free. */
  required long long freeBytes;
};

/** The build and the devices of this machine, which `llamarunner inspect` shows when given no model. */
[Result] dictionary LlamaMachineInfo {
  /** How llama.cpp was built. */
  required LlamaSystemInfo system;
  /** Every device that llama.cpp can use. */
  required sequence<LlamaDevice> devices;
};

/** The memory that the model uses on one GPU. */
[Result] dictionary LlamaGpuUse {
  /** The device's name, such as `CUDA0`. */
  required UTF8String name;
  /** The size of the weights on this GPU. */
  required long long weightBytes;
  /** The size of the part of the KV cache that is on this GPU. */
  required long long kvCacheBytes;
};

/** The result of `info`: facts about the loaded model, its settings and the machine. */
[Result] dictionary LlamaInfo {
  /** The GGUF architecture, such as `llama`. */
  required UTF8String architecture;
  /** Architecture, size and quantization in a few words. */
  required UTF8String description;
  /** A hash of samples of the model's bytes. A saved state records it, to identify the model that the state belongs to. */
  required UTF8String fingerprint;
  /** The number of weights. */
  required long long nParams;
  /** The size of the weights. */
  required long long sizeBytes;
  /** The number of tokens in the vocabulary. */
  required long nVocab;
  /** The number of dimensions of an embedding. */
  required long nEmbd;
  /** The number of layers. */
  required long nLayers;
  /** The context length that the model was trained with. */
  required long long nCtxTrain;
  /** The most tokens that a text given to `embed` may have, besides those that the model puts around it. */
  required long maxInputTokens;
  /** Whether the model can generate text. False for models that only embed or rerank. */
  required boolean canGenerate;
  /** The kinds of media that the loaded projector can read. Empty if no projector is loaded. */
  required sequence<LlamaModality> modalities;
  /** Whether a beginning-of-text (BOS) token is added to prompts. */
  required boolean addsBos;
  /** The model's Jinja chat template, if it has one. */
  UTF8String chatTemplate;
  /** The ids of the tokens that have a special meaning. */
  required LlamaSpecialTokens specialTokens;
  /** The GGUF file's metadata, except for values that are arrays. */
  required record<DOMString, UTF8String> metadata;
  /** The context settings that are in effect. */
  required LlamaContextInfo context;
  /** An estimate of the RAM that the model and its context take. */
  required LlamaMemoryEstimate memory;
  /** The GPUs in use. Empty if the model runs on the CPU alone. */
  required sequence<LlamaGpuUse> gpus;
  /** How llama.cpp was built, and what it can use on this machine. */
  required LlamaSystemInfo system;
};

/** One slot of the KV cache. There are `nSeqMax` slots, and each holds the tokens of one sequence. */
[Result] dictionary LlamaSlot {
  /** Whether a stream is using the slot. */
  required boolean busy;
  /** How many tokens the slot holds. A prefix that several slots share is counted in each. */
  required long tokens;
};

/** The result of `metrics`: the runner's current load, and its totals since `initialize`. */
[Result] dictionary LlamaMetrics {
  /** How many streams are running now. */
  required long activeStreams;
  /** How many streams are being prepared or are waiting in the queue. */
  required long queuedStreams;
  /** The current use of each slot of the KV cache. */
  required sequence<LlamaSlot> slots;
  /** The size of what the RAM cache now holds: conversations evicted from the KV cache, and checkpoints. */
  required long long ramCacheBytes;
  /** The total of prompt tokens computed, including the inputs of `embed` and `rerank`. */
  required long long promptTokens;
  /** The total of prompt tokens taken from the cache. */
  required long long cachedTokens;
  /** The total of tokens generated. */
  required long long generatedTokens;
  /** How many drafts speculative decoding has checked. A draft is one stream's guessed tokens for one step. */
  required long long drafts;
  /** The total of tokens that speculative decoding guessed. */
  required long long draftedTokens;
  /** How many of the guessed tokens were right. */
  required long long acceptedTokens;
  /** How many steps (batches) have been computed. */
  required long long steps;
  /** The number of sequences in each step, summed over all steps. Dividing by `steps` gives the average per step. */
  required long long sequenceSteps;
  /** How many times a running stream had to wait because the KV cache (`nCtxTotal`) was full. */
  required long long preemptions;
  /** The total milliseconds of computation spent reading prompts. */
  required double promptMs;
  /** The total milliseconds of computation spent generating. */
  required double generationMs;
  /** For how many milliseconds the runner has had work but made no progress. This is normally less than one step, so a large value means that it is stuck. */
  required double stalledMs;
};

// `Wire` names a result's JSON form, where that differs from what Python returns.
partial interface LlamaRunner {
  [Widens, Wire=LlamaFormattedChat] Promise<UTF8String> formatChat(LlamaFormatChatOptions options);
  ReadableStream createChatStream(LlamaChatStreamOptions options);
  [Params=LlamaTokenizeParams] Promise<sequence<long>> tokenize(UTF8String text, optional LlamaTokenizationOptions options = {});
  [Params=LlamaDetokenizeParams] Promise<UTF8String> detokenize(sequence<long> tokens, optional LlamaDeTokenizationOptions options = {});
  [Wire=LlamaArray] Promise<Float32Array> evaluate(LlamaEvaluateOptions options);
  [Wire=LlamaArray] Promise<Float32Array> embed(LlamaEmbedOptions options);
  [Wire=LlamaRankings] Promise<sequence<LlamaRanking>> rerank(LlamaRerankOptions options);
  [Wire=undefined] Promise<Blob> saveState(LlamaPromptOptions options);
  Promise<LlamaLoadedState> loadState(Blob data);
  Promise<unsigned long> loadAdapter(Blob source);
  Promise<undefined> loadDraftModel(Blob source);
  Promise<undefined> loadProjector(Blob source);
  Promise<LlamaInfo> info();
  Promise<LlamaMetrics> metrics();
  [Params=LlamaTokenPiecesParams] Promise<sequence<sequence<long>>> tokenPieces(sequence<long> tokens);
  Promise<sequence<LlamaStageTrace>> traceSamplers(LlamaTraceOptions options);
};
