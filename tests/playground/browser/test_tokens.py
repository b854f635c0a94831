"""Tints, bars, rivals and comparisons."""

import json
import math
import re

import pytest
from playwright.sync_api import expect

from tests.server.process import HELLO

MODEL = "The model's own choice"
_TOKENS = """(area) => [...area.querySelectorAll(".token")].map((each) =>
    [Number(each.dataset.token), each.textContent])"""


def _listed(tab, reply=None):
    """The reply's tokens, which it goes on showing."""
    reply = reply or tab.reply
    tab.button("Tokens", reply).click()
    return reply.locator(".tokens .token").all_text_contents()


def test_tints_and_bars_are_the_models_probabilities(tab, server):
    tab.configure(seed=4)
    tab.say("hello")
    body = {"messages": HELLO, "seed": 4, "logprobs": True, "top_logprobs": 5}
    scores = server.post("/v1/chat/completions", **body)["choices"][0]["logprobs"]["content"]
    assert _listed(tab) == [each["token"].replace(" ", "·") for each in scores]
    tints = tab.reply.locator(".token").evaluate_all(
        "(all) => all.map((each) => getComputedStyle(each).backgroundColor)"
    )
    alphas = [float(re.findall(r"[\d.]+", tint)[3]) for tint in tints]
    expected = [0.03 + 0.42 * (1 - math.exp(each["logprob"])) ** 2 for each in scores]
    assert alphas == pytest.approx(expected, abs=0.01)

    tab.inspect(7)
    rows = tab.card(MODEL).get_by_role("button").all()[:5]
    rivals = scores[7]["top_logprobs"]
    assert [int(row.get_attribute("data-id")) for row in rows] == [each["id"] for each in rivals]
    widths = [row.locator(".bar").bounding_box()["width"] for row in rows[:2]]
    ratio = math.exp(rivals[1]["logprob"] - rivals[0]["logprob"])
    assert widths[1] == pytest.approx(max(2, widths[0] * ratio), abs=0.5)


def test_bars_follow_the_editor(tab):
    tab.say("hello")
    tab.button("Tokens").click()
    tab.inspect(2)
    top_k = tab.card("top-k")
    expect(top_k.locator(".outcome")).to_have_text("288 → 40")
    top_k.get_by_label("topK").fill("2")
    expect(top_k.locator(".outcome")).to_have_text("288 → 2")
    expect(top_k.locator(".kept")).to_have_count(2)
    expect(top_k.locator(".removed").first).to_contain_text("removed")
    expect(tab.page.locator("#token-notes")).to_contain_text("The stack has changed")

    tab.card("top-p").get_by_label("topP").fill("1")
    expect(tab.card("top-p").locator(".outcome")).to_have_text("does nothing")
    tab.button("Remove top-k").click()
    expect(tab.card("min-p").locator(".outcome")).to_contain_text("288 →")

    # Bars for a stack that is not the one in the editor would mislead.
    tab.card("min-p").get_by_label("minP").fill("5")
    expect(tab.page.locator(".candidate")).to_have_count(0)
    tab.card("min-p").get_by_label("minP").fill("0.01")
    tab.add_stage("mirostat")
    expect(tab.card("mirostat").locator(".note")).to_contain_text("as at a reply's start")


def test_a_rival_continues_the_reply(tab):
    tab.say("hello")
    before = _listed(tab)
    tab.inspect(6)
    rival = tab.card(MODEL).locator(".candidate:not([aria-current])").first
    piece, share = rival.locator("code").inner_text(), rival.locator(".share").inner_text()
    tab.anew(rival)
    expect(tab.page.locator("#inspected")).to_have_text(f"{piece} token 7 · {share}")
    expect(tab.page.locator("#token-notes")).to_contain_text("You chose this token")
    after = tab.reply.locator(".tokens .token").all_text_contents()
    assert (after[:7], len(after)) == ([*before[:6], piece], 24)

    tab.button("Previous version").click()
    assert _listed(tab) == before


def test_a_rival_continues_inside_reasoning(parrot):
    parrot.say("<think>\nI am not sure\n</think>\n\nYes")
    parrot.reply.locator("summary").click()
    parrot.inspect(2)
    rival = parrot.card(MODEL).locator(".candidate:not([aria-current])").first
    piece = rival.locator("code").inner_text().replace("·", " ")
    parrot.anew(rival)
    expect(parrot.reply.locator(".reasoning .passage")).to_have_text(f"{piece} am not sure")
    expect(parrot.reply.locator(".reasoning .picked")).to_be_visible()
    expect(parrot.content).to_have_text("Yes")


def test_a_rival_that_cannot_be_written_loses_nothing(tab):
    tab.say("hello")
    before = _listed(tab)
    tab.inspect(3)
    rival = tab.card(MODEL).locator(".candidate:not([aria-current])").first
    token = rival.get_attribute("data-id")
    tab.add_stage("logit-bias")
    tab.page.get_by_label("logitBias").fill(f'[{{"token": {token}, "bias": "-inf"}}]')
    expect(tab.card("logit-bias").locator(".outcome")).not_to_have_text(re.compile("^$|nothing"))
    tab.settle()
    rival.click()
    expect(tab.notice).to_contain_text("the stack bans it")
    expect(tab.page.locator(".pager:visible")).to_have_count(0)
    assert _listed(tab) == before


def test_rendered_text_belongs_to_the_tokens_that_wrote_it(parrot):
    parrot.say("<think>\nt\n</think>\n\nt **b** 😀 <t\n\n1. 1")
    reasoning = parrot.reply.locator(".reasoning .passage").evaluate(_TOKENS)
    content = parrot.content.evaluate(_TOKENS)
    listed = _listed(parrot)
    assert reasoning[0] == [2, "t"]
    assert "".join(text for _, text in content) == "t b 😀 <t1"
    for index, text in content:
        assert listed[index] == {" ": "·", "😀": r"\xF0"}.get(text, text)
    assert (content[0][0], content[-1][0], listed[-1]) == (7, len(listed) - 2, "end")

    # The later bytes of a character can be reached too.
    parrot.button("Tokens").click()
    parrot.inspect(listed.index(r"\xF0"))
    parrot.button("Next token").click()
    expect(parrot.reply.locator(".chosen")).to_have_text(r"\x9F")
    expect(parrot.card(MODEL).locator("[aria-current] code")).to_have_text(r"\x9F")
    parrot.inspect(len(listed) - 1)
    expect(parrot.page.locator("#inspected")).to_contain_text("The reply's end")
    expect(parrot.card(MODEL).get_by_role("button")).to_have_count(5)


def test_two_stacks_are_compared_on_one_seed(tab):
    tab.page.get_by_label("Compare two stacks").check()
    tab.say("hello")
    left, right = tab.replies.all()
    assert _listed(tab, left) == _listed(tab, right)
    assert left.bounding_box()["y"] == right.bounding_box()["y"]

    tab.card("temperature-ext").get_by_label("temp", exact=True).fill("5")
    tab.button("Remove min-p").click()
    tab.anew(tab.button("Regenerate").first)
    seeds = [text.split("seed ")[1] for text in tab.page.locator(".figures").all_text_contents()]
    assert seeds[0] == seeds[1]
    assert _listed(tab, left) != (hot := _listed(tab, right))

    tab.inspect(1, left)
    assert "min-p" in tab.stages()
    tab.inspect(1, right)
    assert "min-p" not in tab.stages()
    tab.button("Go on from this one").click()
    with tab.page.expect_request("**/playground/reply") as sent:
        tab.say("more")
    assert sent.value.post_data_json["messages"][1]["content"].replace(" ", "·") == "".join(hot)


def test_the_stack_that_was_picked_can_be_kept(tab):
    compare, top_k = tab.page.get_by_label("Compare two stacks"), tab.page.get_by_label("topK")
    top_k.fill("9")
    compare.check()
    top_k.fill("3")
    tab.say("hello")
    tab.button("Go on from this one").click()
    compare.uncheck()
    expect(tab.offer).to_contain_text("the chat now uses stack A")
    expect(top_k).to_have_value("9")
    tab.button("Use stack B").click()
    expect(top_k).to_have_value("3")
    assert tab.body_sent_by(lambda: tab.start("more"))["samplers"][0]["topK"] == 3

    tab.button("Use this stack").first.click()
    expect(top_k).to_have_value("9")
    expect(tab.page.locator(".followed h2")).to_have_text("Stack A")
    compare.check()
    expect(top_k).to_have_value("3")


def _seeds(tab):
    figures = tab.page.locator(".figures").all_text_contents()
    return [re.search(r"seed (\d+)", text)[1] for text in figures]


def test_a_seed_on_xtc_alone_leaves_nothing_to_chance(tab):
    tab.add_stage("xtc")
    tab.card("xtc").get_by_label("seed").fill("5")
    tab.say("hello")
    first, (seed,) = _listed(tab), _seeds(tab)
    tab.card("dist").get_by_label("seed").fill(seed)
    tab.anew(tab.button("Regenerate"))
    assert _listed(tab) == first


def test_a_comparison_keeps_the_seed_of_the_draw(tab):
    tab.card("dist").get_by_label("seed").fill("5")
    tab.say("hello")
    alone = _listed(tab)
    tab.page.get_by_label("Compare two stacks").check()
    for seed in ("5", "", "6"):
        tab.card("dist").get_by_label("seed").fill(seed)
        tab.anew(tab.button("Regenerate").first)
        assert _seeds(tab) == ["5", seed or "5"]
        assert [_listed(tab, reply) == alone for reply in tab.replies.all()] == [True, seed != "6"]


def test_a_removed_token_names_the_stage(parrot):
    """The parrot's tokens are far from the model's likeliest."""
    parrot.say("Hi")
    parrot.inspect(0)
    written = parrot.page.locator(".card [aria-current] .share")
    expect(written.first).to_have_text(re.compile("%"))
    expect(written.last).to_have_text("removed by top-k")

    rival = parrot.card(MODEL).locator(".candidate").first.get_attribute("data-id")
    own = parrot.card(MODEL).locator("[aria-current]").get_attribute("data-id")
    for kind in ("top-k", "top-p", "min-p"):
        parrot.button(f"Remove {kind}").click()
    expect(written.last).to_have_text(re.compile("%"))
    parrot.add_stage("logit-bias")
    bans = [{"token": int(token), "bias": "-inf"} for token in (rival, own)]
    parrot.page.get_by_label("logitBias").fill(json.dumps(bans))
    removed = parrot.card("logit-bias").locator(".removed .share")
    expect(removed).to_have_text(["removed by logit-bias"] * 2)


@pytest.mark.parametrize("scrolled", [0, 10_000])
def test_a_slider_stays_under_the_pointer(tab, scrolled):
    tab.say("hello")
    tab.button("Tokens").click()
    tab.inspect(2)
    tab.page.locator("#stack-scroller").evaluate(f"(each) => each.scrollTop = {scrolled}")
    slider = tab.card("temperature-ext" if scrolled else "top-k").locator("[type=range]").first
    box = slider.bounding_box()
    slider.hover()
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + 1, box["y"] + box["height"] / 2)
    expect(tab.page.locator("#token-notes")).to_contain_text("The stack has changed")
    tab.settle()
    assert slider.bounding_box() == box


def test_redrawn_bars_keep_the_focus(tab):
    tab.say("hello")
    tab.button("Tokens").click()
    tab.inspect(2)
    held = []
    tab.page.route("**/trace", lambda route: held.append(route))
    with tab.page.expect_request("**/trace"):
        tab.page.get_by_label("topK").fill("30")
    (bar := tab.card(MODEL).locator(".candidate").nth(2)).focus()
    held[0].continue_()
    expect(tab.card("top-k").locator(".outcome")).to_have_text("288 → 30")
    expect(bar).to_be_focused()
