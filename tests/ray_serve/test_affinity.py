import pytest

from llamarunner.integrations.ray._affinity import conversation_of

SYSTEM = {"role": "system", "content": "Be brief. " * 500}
LATER = [{"role": "assistant", "content": "Yes."}, {"role": "user", "content": "Why?"}]


def user(content):
    return {"role": "user", "content": content}


def image(data):
    return [{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {"url": data}}]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ({"messages": [SYSTEM, user("a")]}, {"messages": [SYSTEM, user("a"), *LATER], "seed": 1}),
        (
            {"messages": [user([{"type": "text", "text": "a", "cache_control": {}}])]},
            {"messages": [user("a"), *LATER]},
        ),
        ({"input": "a"}, {"input": [user([{"type": "input_text", "text": "a"}]), *LATER]}),
        ({"prompt": "a" * 3000}, {"prompt": "a" * 3000 + "b"}),
        ({"prompt": list(range(900))}, {"prompt": list(range(999))}),
        ({"input_extra": ["x"], "input_prefix": "a"}, {"input_extra": ["x"], "input_prefix": "b"}),
        ({"prompt_cache_key": "k", "prompt": "a"}, {"prompt_cache_key": "k", "prompt": "b"}),
    ],
)
def test_turns_of_one_conversation_share_a_name(first, later):
    assert conversation_of(first) == conversation_of(later) != ""


def test_conversations_differ_whatever_they_share():
    bodies = [
        *({"messages": [SYSTEM, user(text), *LATER]} for text in ("a", "b", "\ud800")),
        *({"messages": [SYSTEM, LATER[0], user(text)]} for text in "ab"),
        *({"messages": [user(image(data))]} for data in "ab"),
        *({"messages": [SYSTEM, user("a")], "prompt_cache_key": key} for key in "kl"),
        *({"instructions": SYSTEM["content"], "input": text} for text in "ab"),
        *({"prompt": text} for text in "ab"),
    ]
    assert len(set(map(conversation_of, bodies))) == len(bodies)


@pytest.mark.parametrize("body", [None, [], {}, {"input": ["a", "b"]}, {"content": "a"}])
def test_work_without_a_cache_has_no_name(body):
    assert conversation_of(body) == ""


@pytest.mark.parametrize("field", ["messages", "input", "prompt", "prompt_cache_key"])
def test_a_malformed_body_is_left_for_the_replica_to_refuse(field):
    oddities = [7, 10**40, float("nan"), "\ud800", {"a": 1}, [None], [{}], [user([{"text": []}])]]
    assert {len(conversation_of({field: value})) for value in oddities} <= {0, 64}
