"""No chat template can crash or hang the process, or hold up another call."""

import asyncio
import time

import anyio
import jinja2
import pytest

from llamarunner import InvalidStateError, OptionError
from tests.chat.scripted import engine_templates
from tests.support.platforms import SANDBOX
from tests.support.running import generate, starter

from .work import chat_of, cpu_until_quiet, until_busy

# Honest work that takes minutes on `LONG_CHAT`.
SLOW = "{% for a in messages %}{% for b in messages %}{{ '' }}{% endfor %}{% endfor %}"
LONG_CHAT = {"messages": chat_of(9001), "chatTemplate": SLOW}

LOOP = (
    "{% set ns = namespace(x=START) %}{% for i in range(COUNT) %}{% set ns.x = STEP %}{% endfor %}"
)
BIG = "{% set big = 'x' * 1000 %}{% set big = big | replace('x', big) %}"


def looping(start, step, count=200):
    return LOOP.replace("START", start).replace("STEP", step).replace("COUNT", str(count))


SHOWN = "{{ messages[0].content }}"
RUNAWAYS = {
    "list in itself": "{% set a = [] %}{% set _ = a.append(a) %}{{ a | string }}",
    "list printed in itself": "{% set a = [] %}{% set _ = a.append(a) %}{{ a }}",
    "object in itself": "{% set a = namespace() %}{% set a.a = a %}{{ a | string }}",
    "object and list": "{% set a = namespace(l=[]) %}{% set _ = a.l.append(a) %}{{ 'x' ~ a }}",
    "method in its list": "{% set a = [] %}{% set _ = a.append(a.append) %}{{ 'x' ~ a }}",
    "deep objects": looping("1", "{'a': ns.x}", 100_000) + "{{ 'x' ~ ns.x }}",
    "deep tuples": looping("1", "(ns.x,)", 100_000) + "{{ {ns.x: 1} }}",
    "doubling lists": looping("[]", "[ns.x, ns.x]", 100) + "{{ ns.x }}",
    "doubling tuples": looping("1", "(ns.x, ns.x)", 100) + "{{ ns.x == ns.x }}",
    "doubling objects": looping("1", "{'a': ns.x, 'b': ns.x}", 100) + "{{ ns.x | tojson }}",
    "doubling text": looping("'x'", "ns.x ~ ns.x"),
    "doubling sums": looping("[1]", "ns.x + ns.x"),
    "hoarding": BIG + looping("[]", "ns.x + [{'a': big ~ i}]", 5000),
    "printing": BIG + "{% for i in range(100000) %}{{ big }}{% endfor %}",
    "replacing": BIG + "{{ big | replace('x', big) }}",
    "replacing nothing": BIG + "{{ big | replace('', big) }}",
    "joining": BIG + "{{ range(100000) | join(big) }}",
    "splitting": BIG + "{{ (big * 20).split('x') | length }}",
    "indenting": "{{ 'a\\nb' | indent(2000000000) }}",
    "indenting JSON": "{{ [[1]] | tojson(indent=2000000000) }}",
    "comparing": "{{ range(500000) | unique | length }}",
    "deep calls": "{% macro f(n) %}{{ f(n)" + " | trim" * 1000 + " }}{% endmacro %}{{ f(1) }}",
}


@pytest.mark.parametrize("name", RUNAWAYS)
async def test_a_runaway_is_refused_though_only_the_real_conversation_starts_it(start, name):
    runner = await start()
    template = "{% if messages[0].content == 'm0' %}" + RUNAWAYS[name] + "{% endif %}" + SHOWN
    with pytest.raises(OptionError, match="the chat template failed") as caught:
        await runner.formatChat({"messages": chat_of(1), "chatTemplate": template})
    assert caught.value.path in ("chatTemplate", "messages")
    assert "m0" in await runner.formatChat({"messages": chat_of(1)})


@pytest.mark.parametrize(
    "template",
    [
        looping("1", "{'a': ns.x}", 50_000),
        "{% set a = namespace() %}{% set a.a = a %}{% set l = [] %}{% set _ = l.append(k=a) %}"
        "{{ '' if l == l else '' }}",
    ],
    ids=["deep", "keyword argument"],
)
async def test_values_that_are_never_printed_may_have_any_shape(start, template):
    template = "{% if messages[0].content == 'm0' %}" + template + "{% endif %}" + SHOWN
    assert (
        await (await start()).formatChat({"messages": chat_of(1), "chatTemplate": template}) == "m0"
    )


@pytest.mark.parametrize(
    "body",
    [
        "{% if not ns.done %}{{ i }}{% set ns.done = i > 1 %}{% endif %}",
        "{% if ns.done %}{% elif i > 1 %}{% set ns.done = true %}{% else %}{{ i }}{% endif %}",
        "{% if not ns.done %}{% set ns.done = true %}{% else %}{{ i }}{% endif %}",
        "{% if not ns.done %}{% set ns.done = true %}{% endif %}{{ i }}",
        "{% if loop.last %}{{ i }}{% endif %}",
    ],
)
async def test_ending_a_spent_search_early_changes_no_output(start, body):
    template = (
        "{% set ns = namespace(done=false) %}{% for i in range(6) %}" + body + "{% endfor %}."
    )
    prompt = await (await start()).formatChat({"messages": chat_of(1), "chatTemplate": template})
    assert prompt == jinja2.Template(template).render()


async def test_gemma_4_formats_a_long_chat_as_jinja2_does_and_about_as_fast(start):
    runner = await start()
    source = (engine_templates() / "google-gemma-4-31B-it.jinja").read_text("utf-8")
    options = {"chatTemplate": source, "templateArgs": {"enable_thinking": False}}
    reference = jinja2.Template(source, trim_blocks=True, lstrip_blocks=True)
    await runner.formatChat({"messages": chat_of(1)} | options)
    messages = chat_of(1501)

    began = time.process_time()
    prompt = await runner.formatChat({"messages": messages} | options)
    middle = time.process_time()
    assert prompt == reference.render(
        messages=messages, add_generation_prompt=True, bos_token="<|begin|>"
    )
    # It was 30 times as much.
    assert middle - began < 6 * (time.process_time() - middle)


@pytest.mark.parametrize("sandbox", [False, SANDBOX])
async def test_other_calls_go_on_beside_slow_templates(tiny, sandbox):
    async with starter(tiny, sandbox=sandbox) as start:
        runner = await start()
        slow = [asyncio.ensure_future(runner.formatChat(LONG_CHAT)) for _ in range(6)]
        await anyio.sleep(0.5)
        assert (await runner.info()).canGenerate
        assert "m0" in await runner.formatChat({"messages": chat_of(1)})
        assert len((await generate(runner)).tokens) == 16
        assert not any(call.done() for call in slow)
        await runner.aclose()
        outcomes = await asyncio.gather(*slow, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {InvalidStateError}


async def test_cancelling_stops_a_template(start):
    runner = await start()
    stream = runner.createChatStream(LONG_CHAT)
    await until_busy(1)
    stream.cancel()
    assert await cpu_until_quiet() < 0.5
