"""Every history and field that the installed SDKs' types allow. A new type is tried at once."""

import json
import re
from base64 import b64decode

import pytest
from anthropic.types import message_create_params as messages
from anthropic.types.beta import message_create_params as beta_messages
from ollama import _types as ollama
from openai.types import completion_create_params as completions
from openai.types.beta import response_create_params as beta_responses
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses

from tests.chat.families import FAMILIES
from tests.chat.scripted import Stage
from tests.server.conftest import FIM_TOKENS, TOOL_TEMPLATE
from tests.server.process import HELLO
from tests.server.recording import recording
from tests.server.sdk_types import Maker, fields_of
from tests.support import tiny_models

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
HISTORIES = {
    "chat": (CHAT, chat.CompletionCreateParamsBase, "messages"),
    "responses": (RESPONSES, responses.ResponseCreateParamsBase, "input"),
    "beta responses": (RESPONSES, beta_responses.ResponseCreateParamsBase, "input"),
    "messages": (MESSAGES, messages.MessageCreateParamsBase, "messages"),
    "beta messages": (MESSAGES, beta_messages.MessageCreateParamsBase, "messages"),
    "ollama": ("/api/chat", ollama.ChatRequest, "messages"),
}
REQUESTS = HISTORIES | {
    "completions": ("/v1/completions", completions.CompletionCreateParamsBase, "prompt"),
    "generate": ("/api/generate", ollama.GenerateRequest, "prompt"),
}
# Fields whose strings are no words for a model: ids, secrets, and a provider's own records.
NOT_WORDS = re.compile(r"(.*_)?ids?|encrypted_.*|signature|fingerprint|token|agent_name|type")


def maker_of_json():
    """For the fields whose types say too little, or are not what the SDK sends."""
    allowed = {"mode": "auto", "tools": [{"type": "function", "function": {"name": "f"}}]}
    return Maker(
        schema=[{"type": "null"}],
        properties=[{}],
        logit_bias=[{"40": 1}],
        images=[["AAAA"]],
        allowed_tools=[allowed],
    )


def words_in(value):
    text = json.dumps(value)
    files = "".join(b64decode(each).decode() for each in re.findall(r";base64,([^\"]*)", text))
    return set(re.findall(r"w\d+w", text + files))


def unshown_on_purpose(value):
    """The words of what steers a request, and of what only a provider could read or run."""
    if isinstance(value, list):
        return set().union(*map(unshown_on_purpose, value))
    if not isinstance(value, dict):
        return set()
    kind, role = value.get("type"), value.get("role")
    if value.get("clear_at") == "next_user_message" or kind in (
        *("configuration_update", "additional_tools", "tool_addition", "tool_removal"),
        *("tool_search_output", "redacted_thinking", "fallback", "base64"),
    ):
        return words_in(value)
    skipped = ["summary"] if kind == "reasoning" else []  # the reasoning itself is shown
    skipped += ["result"] if kind == "image_generation_call" else []
    # The name of a result or of the assistant is the template's to show.
    is_users = role == "user" or not (role or kind == "function_call_output")
    skipped += [] if is_users else ["name", "namespace", "tool_name"]
    skipped += ["input_audio"] + ["toolset_name"] * (kind == "tool_result")
    found = words_in([value.get(name) for name in skipped])
    return found | unshown_on_purpose(list(value.values()))


def items_of(maker, kind, field):
    made = maker.values(fields_of(kind)[field], field)
    return [
        each[0] for each in made if isinstance(each, list) and each[0].keys() != {"description"}
    ]


@pytest.fixture(scope="module")
def shows_all(tmp_path_factory):
    template = TOOL_TEMPLATE.replace(
        "{{- message.content", "{{- message.reasoning_content or '' }}{{- message.content"
    )
    path = tmp_path_factory.mktemp("shows_all") / "model.gguf"
    return tiny_models.write_llama(path, chat_template=template, extra_control_tokens=FIM_TOKENS)


@pytest.mark.parametrize("name", HISTORIES)
async def test_every_item_is_answered_and_its_text_reaches_the_prompt(
    start, shows_all, caplog, name
):
    (path, kind, field), maker = HISTORIES[name], maker_of_json()
    items, lost = items_of(maker, kind, field), {}
    assert items
    async with recording(await start(shows_all, nCtx=8192)) as server:
        for item in items:
            history = {field: [*HELLO, item, *HELLO]}
            prompt = await server.shown(path, **history, max_duration_ms=0)
            for word in words_in(item) - unshown_on_purpose(item) - words_in(prompt):
                if not NOT_WORDS.fullmatch(maker.words[word]):
                    lost[item.get("type"), maker.words[word]] = item
    assert not lost, "\n".join(map(str, lost.items()))
    assert not re.findall("ignoring.*", caplog.text)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
async def test_and_with_any_familys_template_wherever_the_item_stands(start, tmp_path, family):
    async with recording(await Stage(start, tmp_path).runner(FAMILIES[family])) as server:
        for name in ("chat", "beta responses", "beta messages", "ollama"):
            path, kind, field = HISTORIES[name]
            items = items_of(maker_of_json(), kind, field)
            by_shape = {
                re.sub(r"\d+", "", str(sorted(each)) + str(each)[:90]): each for each in items
            }
            for item in by_shape.values():
                for history in ([item, *HELLO], [*HELLO, item, *HELLO], [*HELLO, item]):
                    if history[-1].get("type") != "compaction_trigger":
                        await server.answer(path, **{field: history}, max_duration_ms=0)


# These cannot change what the model writes, or not alone.
WITHOUT_EFFECT = {
    *("metadata", "user", "safety_identifier", "service_tier", "store", "prediction", "speed"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "cache_control"),
    *("stream_options", "access_programs", "storage_routing", "max_tool_calls", "image", "betas"),
    *("billing_policy", "diagnostics", "fallback_credit_token", "fallbacks", "inference_geo"),
    *("server_timeout_minutes", "user_profile_id", "workspace_id", "keep_alive"),
    *("options.numa", "options.num_ctx", "options.num_batch", "options.num_gpu"),
    *("options.main_gpu", "options.low_vram", "options.f16_kv", "options.logits_all"),
    *("options.vocab_only", "options.use_mmap", "options.use_mlock", "options.embedding_only"),
    *("options.num_thread", "options.penalize_newline", "options.mirostat_tau"),
    *("options.mirostat_eta", "options.repeat_last_n"),
}


def settings_of(kind, but):
    """Each field's name, and request bodies that set it."""
    maker = maker_of_json()
    for name, each in fields_of(kind).items():
        if name == "options":
            for option, inner in fields_of(ollama.Options).items():
                yield f"options.{option}", [{name: {option: one}} for one in maker.values(inner)]
        elif name not in (but, "model", "stream"):
            yield name, [{name: value} for value in maker.values(each, name)]


@pytest.mark.filterwarnings("ignore:.*cannot be enforced")
@pytest.mark.parametrize("name", REQUESTS)
async def test_every_field_takes_effect_or_is_refused_by_name(start, shows_all, caplog, name):
    path, kind, field = REQUESTS[name]
    plain = {field: "hello" if field == "prompt" else HELLO, "stream": False, "max_duration_ms": 0}
    faults = []
    async with recording(await start(shows_all, nCtx=8192)) as server:

        async def outcome(body):
            response = await server.send(path, **plain | body)
            reply = response.json()
            if response.status_code != 200:
                return response.status_code, str(reply["error"])
            texts = [each.get("text") for each in reply.get("choices", ())]
            return 200, (server.options, texts)

        usual = await outcome({})
        for setting, bodies in settings_of(kind, field):
            outcomes = [await outcome(body) for body in bodies]
            spelling = setting.removeprefix("options.").replace("_", "")
            for body, (status, said) in zip(bodies, outcomes, strict=True):
                if status != 200 and (
                    status != 400 or spelling not in re.sub("_", "", said.lower())
                ):
                    faults.append((body, said))
            if all(each == usual for each in outcomes) and setting not in WITHOUT_EFFECT:
                faults.append((setting, "changes nothing"))
    assert not faults, "\n".join(map(str, faults))
    assert not re.findall("ignoring the unknown.*", caplog.text)
