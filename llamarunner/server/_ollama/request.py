"""Ollama's requests as stream options."""

from typing import Any

from ..._errors import refusal
from ..._options.messages import as_parts
from ..._options.rules import Either, Integer, List, OneOf
from .._http.exchange import Exchange
from .._http.fields import COUNT, FLAG, OBJECT, TEXT, Fields
from .._pool.spec import Duration
from .._requests.attachments import MOST_FILES, media
from .._requests.conversation import chat_options, function_tool
from .._requests.infill import infill_prompt
from .._requests.transcript import past_call
from .truncation import truncates

Json = dict[str, Any]

_IMAGES = List(TEXT, 0, 2**16)
_ROLES = ("system", "developer", "user", "assistant", "tool")
_THINK = Either(FLAG, OneOf("low", "medium", "high", "max"))
_FORMAT = Either(OneOf("", "json"), OBJECT)
_PENALTIES = {"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
# Ollama loads the model again when one of these changes. Here they are the owner's to choose.
_LOAD_OPTIONS = (
    *("num_ctx", "num_batch", "num_gpu", "main_gpu", "num_thread", "draft_num_predict", "numa"),
    *("use_mmap", "use_mlock", "low_vram", "f16_kv", "logits_all", "vocab_only", "embedding_only"),
)


def read_keep_alive(exchange: Exchange) -> float | None:
    seconds: float | None = exchange.body.get("keep_alive", Duration())
    return seconds


async def open_model(exchange: Exchange) -> None:
    seconds = read_keep_alive(exchange)
    for name in exchange.body.nested("options").pick(*_LOAD_OPTIONS):
        exchange.service.warn_once(f"ignoring options.{name}: the server's flags set up its models")
    await exchange.open_model()
    if seconds is not None:
        exchange.service.pool.keep_for(exchange.model, seconds)


def _images(exchange: Exchange, holder: Fields) -> list[Json]:
    images = holder.get("images", _IMAGES, [])
    return [
        media(exchange, holder.path(f"images[{at}]"), "image", data, is_url=False)
        for at, data in enumerate(images)
    ]


def _content(exchange: Exchange, holder: Fields, name: str) -> Any:
    text, images = holder.get(name, TEXT, ""), _images(exchange, holder)
    return [*images, *as_parts(text)] if images else text


def _call(call: Fields) -> Json:
    function = call.nested("function")
    call.get("type")
    function.get("index")  # left over from the reply that the call came in
    made = past_call(function.get("name"), function.get("arguments", default={}))
    return call.pick("id") | {"function": made}


def _message(exchange: Exchange, message: Fields) -> Json:
    role, content = message.require("role", TEXT).lower(), _content(exchange, message, "content")
    template = exchange.model.chat_template or ""
    # Any role is allowed, and a template may refuse one that it does not name.
    if role not in _ROLES and f"'{role}'" not in template.replace('"', "'"):
        role, content = "user", as_parts(f"{role}: ") + as_parts(content)
    return message.pick("tool_call_id") | {
        "role": role,
        "content": content,
        "reasoning": message.get("thinking", TEXT),
        "name": message.get("tool_name", TEXT, message.get("name", TEXT)),
        "tool_calls": [_call(call) for call in message.nested_list("tool_calls")],
    }


def _chat(exchange: Exchange, messages: list[Json]) -> Json:
    think = exchange.body.get("think", _THINK)
    chat = chat_options(exchange, messages, think if isinstance(think, str) else None)
    if think is not None:
        chat["templateArgs"] = (chat["templateArgs"] or {}) | {"enable_thinking": bool(think)}
    return chat | {"dropOldTurns": truncates(exchange)}


def read_chat(exchange: Exchange) -> Json:
    body = exchange.body
    messages = [_message(exchange, message) for message in body.nested_list("messages")]
    tools = [function_tool(tool) for tool in body.nested_list("tools")]
    return _chat(exchange, messages) | {"tools": tools}


def _raw(exchange: Exchange) -> Json:
    body = exchange.body
    for name in ("system", "context", "think"):
        body.refuse_if_set(name, "a raw prompt has no template")
    prompt, files = body.require("prompt", TEXT), []
    for at, image in reversed(list(enumerate(_images(exchange, body)))):
        files.append(image | {"marker": (marker := f"[img-{at}]")})
        prompt = prompt if marker in prompt else marker + prompt
    return {"prompt": prompt, "promptMedia": files}


def _question(exchange: Exchange) -> Json:
    system = exchange.body.get("system", TEXT)
    messages = [{"role": "user", "content": _content(exchange, exchange.body, "prompt")}]
    return _chat(exchange, [{"role": "system", "content": system}] * bool(system) + messages)


async def _after_context(exchange: Exchange, context: list[int]) -> Json:
    """`context` is the tokens of an earlier reply and its prompt."""
    for name in ("images", "think"):
        exchange.body.refuse_if_set(name, "to have it in a conversation, use /api/chat")
    chat: Any = await exchange.read(_question)
    del chat["dropOldTurns"]
    chat["templateArgs"] = (chat["templateArgs"] or {}) | {"enable_thinking": False}
    prompt = await exchange.runner.formatChat(chat)
    return {"prompt": context + await exchange.runner.tokenize(prompt, {"addBosAndEos": False})}


def _require_readable_images(exchange: Exchange) -> None:
    """A prompt is not sent again as a history is, so an error helps more than a note."""
    if exchange.body.get("images") and "image" not in exchange.info.modalities:
        raise refusal("images", "image input is not supported by this model; it may need --mmproj")
    if len(_images(exchange, exchange.body)) > MOST_FILES or exchange.replaced_parts:
        raise refusal("images", f"must be at most {MOST_FILES} inline pictures; nothing is fetched")


async def read_prompt(exchange: Exchange) -> Json:
    body = exchange.body
    await exchange.read(_require_readable_images)
    for name in ("width", "height", "steps"):
        body.refuse_if_set(name, "the model writes only text")
    body.refuse_if_set("template", "it would be Go's kind; send the whole prompt with raw")
    if body.get("suffix", TEXT):
        for name in ("system", "context", "images", "think"):
            body.refuse_if_set(name, "a prompt with a suffix has no template")
        return {"prompt": await infill_prompt(exchange, "prompt", "suffix")}
    if body.get("raw", FLAG):
        return await exchange.read(_raw)
    tokens = List(Integer(0, exchange.info.nVocab - 1), 0, 2**20)
    if context := await exchange.read(lambda _: body.get("context", tokens)):
        return await _after_context(exchange, context)
    return await exchange.read(_question)


def read_generation_fields(body: Fields) -> Json:
    for name in ("n", "n_cmpl"):
        body.refuse_if_set(name, "a request has one reply", 1)
    body.get("truncate", FLAG)
    body.refuse_if_set("_debug_render_only", "use /apply-template")
    options = body.nested("options")
    penalizes = any(options.get(name) not in (None, off) for name, off in _PENALTIES.items())
    if not options.get("penalize_newline", FLAG, True) and penalizes:
        raise refusal("options.penalize_newline", "must be true; penalties apply to every token")
    fields: Json = {"n_keep": options.get("num_keep", Integer(-1, 2**31 - 1))}
    if (budget := options.get("num_predict", Integer(-(2**31), 2**31 - 1))) is not None:
        fields["max_tokens"] = budget if budget > 0 else -1
    if (wanted := body.get("format", _FORMAT, "")) != "":
        fields["json_schema"] = {} if wanted == "json" else wanted
    if (shifts := body.get("shift", FLAG)) is not None:
        fields["context_overflow"] = "shift" if shifts else "stop"
    rivals = body.get("top_logprobs", COUNT, 0)
    if body.get("logprobs", FLAG):
        fields["topLogprobs"] = rivals
    elif rivals:
        raise refusal("top_logprobs", "needs logprobs to be true")
    given = {name: value for name, value in fields.items() if value is not None}
    return options.pick_unread() | options.pick(*_PENALTIES) | given
