"""Whatever goes wrong with one message, the next one works."""

import io
import json
import random
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.chat.families import FAMILIES, WEATHER
from tests.server.process import serving
from tests.support import tiny_projectors

SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"></svg>'


def _noise(width, height, seed=0):
    file = io.BytesIO()
    pixels = random.Random(seed).randbytes(3 * width * height)
    Image.frombytes("RGB", (width, height), pixels).save(file, "PNG", compress_level=0)
    return file.getvalue()


def _assert_is_answered(tab, text="hello"):
    tab.say(text)
    expect(tab.bubbles.last).to_have_text(text)
    expect(tab.reply.locator(".figures")).to_contain_text("tokens/s")
    expect(tab.notice).to_be_hidden()


def test_a_full_context_leaves_out_old_turns(tab):
    for letter in "xyz":
        _assert_is_answered(tab, letter * 200)
    expect(tab.reply).to_contain_text(re.compile(r"not shown \d old messages that no longer fit"))
    expect(tab.bubbles).to_have_count(3)
    tab.button("Tokens").last.click()
    tab.inspect(3)
    tab.anew(tab.page.locator(".candidate:not([aria-current])").first)
    expect(tab.reply.locator(".picked")).to_be_visible()


def test_a_message_with_no_answer_is_left_out_only_if_it_must_be(tab):
    tab.say("x" * 300)
    tab.button("Delete", tab.reply).click()
    assert tab.history_at("y") == ["x" * 300, "y"]
    tab.button("Delete", tab.reply).click()
    _assert_is_answered(tab, "z" * 300)
    expect(tab.reply).to_contain_text("2 messages that got no answer")
    tab.forgive("status of 400")


def test_a_paste_that_is_too_long_comes_back_with_its_picture(tab):
    _assert_is_answered(tab)
    tab.add_picture(tiny_projectors.image(1)["data"])
    tab.refused("x" * 600, "This message is too long for this model")
    expect(tab.notice).to_contain_text("its context holds 512")
    tab.reload()
    expect(tab.draft).to_have_value("x" * 600)
    expect(tab.button("Remove picture 1")).to_be_visible()
    expect(tab.bubbles).to_have_text(["hello"])
    _assert_is_answered(tab, "shorter")
    tab.forgive("status of 400")


def test_a_refused_edit_or_result_comes_back_to_its_form(parrot):
    parrot.configure(tools=json.dumps([WEATHER]))
    parrot.say(FAMILIES["qwen3"].write([("weather", {"city": "Oslo", "days": 2})]))
    parrot.button("Edit").click()
    for label, button in (("Edited message", "Send again"), ("Result of weather", "Send results")):
        parrot.page.get_by_label(label).fill("x" * 20_000)
        parrot.button(button).click()
        expect(parrot.notice).to_contain_text("too long")
        expect(parrot.page.get_by_label(label)).to_have_value("x" * 20_000)
        parrot.button("Dismiss").click()
    expect(parrot.page.locator(".pager:visible")).to_have_count(0)
    parrot.forgive("status of 400")


@pytest.mark.parametrize(
    ("name", "make", "why"),
    [
        ("a.svg", lambda: SVG, "a.svg cannot be used: it is not a PNG, JPEG"),
        ("a.png", lambda: _noise(3000, 3000), "it is 27.0 MB, and the server takes 23.9 MB"),
        ("a.png", lambda: _noise(900, 2), "a.png cannot be used: it is 900 by 2"),
    ],
    ids=["svg", "large", "thin"],
)
def test_a_bad_picture_is_refused_when_it_is_added(tab, name, make, why):
    tab.add_picture(make(), name, "image/svg+xml" if name == "a.svg" else "image/png")
    expect(tab.notice).to_contain_text(why)
    expect(tab.button("Remove picture 1")).to_have_count(0)
    _assert_is_answered(tab)
    if "cannot be used" in why:
        tab.forgive("status of 400")


def test_pictures_that_the_server_or_the_model_cannot_take_are_left_out(visit, tiny, projector):
    flags = ("-c", 2048, "-n", 4, "--max-body-mib", 1)
    with serving(tiny, "--mmproj", projector, *flags) as server:
        tab = visit(server.url)
        for seed in range(2):
            tab.add_picture(_noise(400, 400, seed))
            expect(tab.button("Remove picture 1")).to_be_visible()
            tab.add_picture(_noise(400, 400))
            expect(tab.notice).to_contain_text("this message has room for")
            _assert_is_answered(tab)
        expect(tab.reply).to_contain_text("The model was not shown 1 picture.")
        port = server.address[1]
    with serving(tiny, *flags, "--port", port):
        _assert_is_answered(tab)
        expect(tab.reply).to_contain_text("The model was not shown 2 pictures.")
        expect(tab.button("Add picture")).to_be_hidden()


def test_a_message_is_deleted_with_its_answers_and_later_turns_stay(parrot):
    for text in ("One", "Two", "Three"):
        parrot.say(text)
    parrot.button("Delete", parrot.page.locator(".user").nth(1)).click()
    expect(parrot.page.locator(".passage")).to_have_text(["One", "Three"])
    assert "Two" not in json.dumps(parrot.records())
    parrot.button("Undo").click()
    expect(parrot.page.locator(".passage")).to_have_text(["One", "Two", "Three"])

    parrot.button("Delete").first.click()
    parrot.reload()
    expect(parrot.chats).to_have_text(["Two"])
    assert parrot.history_at("Four") == ["Two", "Two", "Three", "Three", "Four"]
    for _ in range(3):
        parrot.button("Delete").first.click()
    expect(parrot.chats).to_have_count(0)
    assert len(parrot.records()) == 1


def test_a_deleted_reply_can_be_asked_for_again(parrot):
    parrot.say("One")
    parrot.anew(parrot.button("Regenerate"))
    parrot.say("Two")
    parrot.button("Delete", parrot.replies.first).click()
    expect(parrot.page.locator(".deleted")).to_contain_text("2 of 2")
    parrot.button("Previous version").click()
    parrot.button("Delete", parrot.reply).click()
    expect(parrot.bubbles).to_have_text(["One", "Two"])

    parrot.button("Delete", parrot.reply).click()
    parrot.button("Get a reply").click()
    expect(parrot.content).to_contain_text("Two")
