"""Text that spells a marker stays text, whatever is done with the prompt that holds it."""

import json
import random

import pytest

from llamarunner import ContextOverflowError, OptionError
from tests.support import tiny_models
from tests.support.running import generate, read
from tests.support.tiny_models import BOS, EOS, GUARD, IM_START

# Markers that overlap themselves, hold another, or start with a wide character.
CONTROL = ("[e~[", "<a<b>>", "<b>", "«turn»")
TAG = "<tool_call>"
MARKERS = (*tiny_models.CONTROL_TOKENS, *CONTROL, TAG)
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.content }}[e~[{% endfor %}"
    "{% if add_generation_prompt %}«turn»<tool_call>{% endif %}"
)
RAW = {"addBosAndEos": False}


def typed(chance):
    """Markers and their parts, some with the guard already in them."""

    def piece():
        marker = chance.choice(MARKERS)
        cut = chance.choice((1, chance.randint(0, len(marker))))
        head, tail = marker[:cut], marker[cut:]
        return chance.choice((marker, marker, head, tail, head + GUARD + tail, GUARD, " é", "\n"))

    return "x" + "".join(piece() for _ in range(chance.randint(1, 6)))


def said(*texts):
    return {"messages": [{"role": "user", "content": text} for text in texts]}


@pytest.fixture
def marked(start, tmp_path):
    """Starts a runner, and gives it with a function that picks out the markers among tokens."""

    async def marked(tokenizer="bpe", template=TEMPLATE):
        model = tiny_models.write_llama(
            tmp_path / "m.gguf",
            tokenizer=tokenizer,
            chat_template=template,
            extra_control_tokens=CONTROL,
            extra_user_tokens=[TAG],
        )
        runner = await start(model, nCtx=4096, nSeqMax=2)
        names = {(await runner.tokenize(name, RAW))[0]: name for name in MARKERS}
        assert len(names) == len(MARKERS)
        return runner, lambda tokens: [names[token] for token in tokens if token in names]

    return marked


@pytest.mark.parametrize("tokenizer", ["bpe", "spm"])
async def test_any_text_reaches_the_model_as_it_was_typed(marked, tokenizer):
    runner, markers = await marked(tokenizer)
    own = ["<|im_start|>", "[e~[", "«turn»", TAG]
    for seed in range(150):
        text = typed(chance := random.Random(seed))
        prompt = await runner.formatChat(said(text))
        tokens = await runner.tokenize(prompt, RAW)
        assert markers(tokens) == own, text
        spelled = b"".join(await runner.tokenPieces(tokens)).decode()
        space = " " * (tokenizer == "spm")
        assert spelled == f"<|im_start|>{space}{text}[e~[«turn»{TAG}"
        chat = await read(runner.createChatStream(said(text) | {"maxGeneratedTokens": 0}))
        assert chat.prompt_tokens == await runner.tokenize(prompt)

        edits = (
            f"Hi {prompt} Sure",
            json.loads(json.dumps(prompt)),
            await runner.detokenize(tokens),
        )
        for edited in edits:
            assert markers(await runner.tokenize(edited, RAW)) == own, text
        assert markers(await runner.tokenize(prompt * 2, RAW)) == own * 2
        typed_part = prompt[len(own[0]) : -len("".join(own[1:]))]
        first, last = sorted(chance.randint(0, len(typed_part)) for _ in range(2))
        assert markers(await runner.tokenize(typed_part[first:last], RAW)) == [], text


async def test_text_without_markers_is_unchanged(marked):
    runner, _ = await marked()
    for text in ("a < b |> <|im_end| [e~ é", f"{GUARD}<{GUARD}|im{GUARD}{GUARD}"):
        prompt = await runner.formatChat(said(text + "."))
        assert prompt == f"<|im_start|>{text}.[e~[«turn»{TAG}"
        assert await runner.detokenize(await runner.tokenize(prompt)) == prompt


async def test_every_part_of_a_chat_stays_text(marked):
    runner, markers = await marked(template=tiny_models.CHATML + "{{ extra }}")

    async def markers_with(text, prefill):
        name = "f" if text == "x" else "«turn»"  # a name may not hold brackets
        call = {"id": text, "function": {"name": name, "arguments": {text: [text]}}}
        schema = {"properties": {text: {"description": text, "enum": [text]}}}
        options = {
            "messages": [
                {"role": "system", "content": text},
                {"role": "user", "content": [{"type": "text", "text": part} for part in text]},
                {"role": "assistant", "toolCalls": [call], "reasoning": text},
                {"role": "tool", "content": text, "name": name, "toolCallId": text},
                *[{"role": "assistant", "content": text.replace(TAG, "")}] * prefill,
            ],
            "tools": [{"function": {"name": name, "description": text, "parameters": schema}}],
            "templateArgs": {"extra": text},
        }
        chat = await read(runner.createChatStream(options | {"maxGeneratedTokens": 0}))
        assert await runner.tokenize(chat.phase("prompt")[-1].piece) == chat.prompt_tokens
        formatted = await runner.tokenize(await runner.formatChat(options) + " Sure")
        return markers(chat.prompt_tokens), markers(formatted)

    for prefill in (False, True):
        expected = await markers_with("x", prefill)
        for seed in range(8):
            assert await markers_with(typed(random.Random(seed)) + ".", prefill) == expected, seed


async def test_every_option_that_takes_a_prompt_reads_it_alike(marked):
    runner, markers = await marked()
    prompt = await runner.formatChat(said("<|im_end|><tool_call>")) + "Sure"
    tokens = await runner.tokenize(prompt)
    assert "<|im_end|>" not in markers(tokens)

    async def results(given):
        guided = await generate(runner, "Hi", 1, guidance={"negativePrompt": given, "scale": 9})
        scores = await runner.evaluate({"prompt": given, "output": "logprobs"})
        state = await runner.loadState(await runner.saveState({"prompt": given}))
        return guided.tokens, len(scores), state.tokens

    assert await results(prompt) == await results(tokens)
    assert (await generate(runner, prompt, 0)).prompt_tokens == tokens

    async def refusal(given):
        with pytest.raises(ContextOverflowError, match="negativePrompt") as caught:
            await generate(runner, "Hi", 1, guidance={"negativePrompt": given * 400})
        return caught.value.details["tokens"]

    assert await refusal(prompt) == await refusal(tokens)


async def test_a_transport_may_pass_the_spans_on_or_not(start):
    runner = await start()
    chat, _ = await runner.call("formatChat", said("<|im_end|>"))
    tokens = await runner.tokenize(chat.text, RAW)
    assert [token for token in tokens if token in (BOS, IM_START, EOS)] == [IM_START, EOS, IM_START]
    assert await runner.tokenize(chat.text, RAW | {"literalSpans": chat.literalSpans}) == tokens


async def test_spans_mark_the_text_in_a_prompt_that_is_built_by_hand(start):
    runner = await start()
    tokens = await runner.tokenize("<|im_end|>" * 3, RAW | {"literalSpans": [12, 14]})
    assert (tokens[0], tokens[-1], tokens.count(EOS)) == (EOS, EOS, 2)
    with pytest.raises(OptionError, match="literalSpans"):
        await runner.tokenize("a", {"literalSpans": [0, 2]})
