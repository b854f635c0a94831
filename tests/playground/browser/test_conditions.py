"""Hostile text, keys, prefixes, servers that come and go, phones and keyboards."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.playground.browser.driver import NARROW, WIDE
from tests.playground.parrot import KEY, NAME_IN_METADATA, PAUSE
from tests.server.process import serving, serving_several

HTML = "<img src=x onerror=console.error(1)><script>console.error(2)</script><b>b</b>"
_OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(
    "#scroller, #stack-scroller, #chat-settings, dialog")].filter(
    (each) => each.scrollWidth > each.clientWidth).map((each) => each.id || each.tagName)"""


def _assert_is_all_text(tab):
    expect(tab.page.locator("body").locator("script, b, img:not(h1 img)")).to_have_count(0)


def test_html_in_the_models_output_stays_text(parrot):
    links = "![a](http://127.0.0.1/a.png) [b](javascript:console.error(3)) [c](/props)"
    parrot.say(f"<think>\n{HTML}\n</think>\n\n{HTML}\n\n{links}\n\n```\n{HTML}\n```")
    expect(parrot.content.locator("p, pre")).to_have_text([HTML, "!a" + links[28:], HTML])
    expect(parrot.reply.locator(".reasoning .passage")).to_have_text(HTML)
    expect(parrot.content.get_by_role("link")).to_have_text(["a"])
    _assert_is_all_text(parrot)
    parrot.button("Tokens").click()
    _assert_is_all_text(parrot)


def test_html_in_the_models_metadata_stays_text(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/unnamed/")
    expect(tab.page.get_by_label("Model", exact=True)).to_have_text(NAME_IN_METADATA)
    expect(tab.page.locator("#welcome h2")).to_have_text(NAME_IN_METADATA)
    _assert_is_all_text(tab)


def test_the_policy_forbids_writing_markup(parrot):
    outcome = parrot.page.evaluate("""() => {
        try { document.body.innerHTML = "<b>b</b>"; } catch (error) { return error.name; }
    }""")
    assert outcome == "TypeError"
    expect(parrot.draft).to_be_visible()
    parrot.forgive("TrustedHTML")
    parrot.forgive("violated require-trusted-types-for")


def test_several_models_with_html_in_their_names(visit, tiny, recurrent):
    with serving_several({"plain": tiny, HTML: recurrent}, "-n", 8, "-c", 256) as server:
        tab = visit(server.url)
        picker = tab.page.get_by_label("Model", exact=True)
        expect(picker.locator("option")).to_have_text(["plain", HTML])
        picker.select_option(index=1)
        expect(tab.page.locator("#welcome")).to_contain_text("mamba")
        tab.say("hello")
        expect(tab.reply.locator(".figures")).to_contain_text(f"{HTML} · 8 tokens")
        assert server.loaded() == [HTML]
        _assert_is_all_text(tab)

        # A reply is inspected with the model that wrote it.
        picker.select_option("plain")
        tab.button("Tokens").click()
        tab.inspect(3)
        expect(tab.page.locator("[aria-current]").first).to_be_visible()
        assert server.loaded() == [HTML]


def test_a_server_that_goes_away_mid_reply(visit, tiny):
    grammar = 'root ::= "**Bold**\\n\\none\\n\\ntwo\\n\\n*open " [a-z]+'
    with serving(tiny, "--grammar", grammar, "--ignore-eos", "-c", 2**16) as server:
        tab = visit(server.url)
        tab.start("hello")
        expect(tab.content).to_contain_text(re.compile(r"\*open [a-z]{30}"))
        server.process.kill()
    expect(tab.reply.locator(".failure")).to_have_text("The connection to the server was lost.")
    tab.settle()
    expect(tab.content.locator("strong")).to_have_text("Bold")
    shown = tab.content.inner_text().rpartition("*open ")[2]
    tab.button("Tokens").click()
    assert shown == "".join(tab.reply.locator(".token").all_text_contents()).rpartition("·")[2]

    tab.inspect(0)
    expect(tab.page.locator("#token-notes")).to_contain_text("cannot be reached")
    tab.draft.fill("Are you there?")
    tab.draft.press("Enter")
    expect(tab.notice).to_contain_text("The server cannot be reached.")
    expect(tab.draft).to_have_value("Are you there?")
    tab.forgive("Failed to load resource: net::ERR_")


def test_text_that_cannot_be_parsed_is_shown_plainly(parrot):
    parrot.say(text := "> " * 50 + "deep")
    assert parrot.content.inner_text() == text
    parrot.forgive("status of 400")


def test_the_key_is_asked_for_and_kept_for_the_tab(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/locked/")
    key = tab.page.get_by_label("API key", exact=True)
    key.fill("wrong")
    key.press("Enter")
    expect(key).to_have_accessible_description("The server refused that key.")
    key.press("Escape")
    key.fill(KEY)
    key.press("Enter")
    tab.say("Open")
    tab.forgive("status of 401")
    tab.page.reload()
    expect(tab.content).to_have_text("Open")
    assert KEY in tab.page.evaluate("Object.values(sessionStorage)")
    assert tab.page.evaluate("localStorage.length") == 0
    assert KEY[2:] not in json.dumps(tab.records())


def test_a_prefix_needs_no_last_slash(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/my/llm")
    tab.say("Hi")
    expect(tab.content).to_have_text("Hi")
    assert all(url.startswith(f"{parrot_server.url}/my/llm") for url in tab.requests)


def test_it_waits_for_a_model(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/unloaded/")
    expect(tab.page.get_by_role("heading", name="Waiting for the model…")).to_be_visible()
    tab.page.route(
        "**/facts",
        lambda route: route.continue_(url=f"{parrot_server.url}/my/llm/playground/facts"),
    )
    expect(tab.page.get_by_role("heading", name="parrot")).to_be_visible()
    tab.page.close()
    tab.forgive("status of 503")


def test_on_a_phone_in_the_dark(visit, parrot_server):
    options = {"color_scheme": "dark", "has_touch": True, "is_mobile": True}
    tab = visit(f"{parrot_server.url}/my/llm/", NARROW, **options)
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(23, 25, 24)")
    tab.draft.fill(f"Hi {'w' * 80}\n\n|{'wide|' * 12}\n|{'-|' * 12}\n\n```\n{'x' * 80}\n```")
    tab.button("Send").tap()
    expect(tab.content.locator("pre")).to_have_text("x" * 80)
    tab.settle()
    assert tab.page.evaluate(_OVERFLOWING) == []

    tab.token(0).tap()
    expect(tab.page.locator(".candidate").first).to_be_in_viewport()
    expect(tab.token(0)).to_be_in_viewport()
    assert tab.page.evaluate(_OVERFLOWING) == []
    tab.button("Export…").tap()
    expect(tab.button("Download")).to_be_in_viewport()
    assert tab.page.evaluate(_OVERFLOWING) == []
    tab.button("Close").tap()
    tab.button("Tune").tap()
    expect(tab.draft).to_be_in_viewport()


def test_a_phone_tells_models_apart(visit, tiny):
    names = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "360M")]
    names[2] += ":Q4_K_M"
    with serving_several(dict.fromkeys(names, tiny), "-c", 256) as server:
        tab = visit(server.url, NARROW, has_touch=True, is_mobile=True)
        picker = tab.page.get_by_label("Model", exact=True)
        shown = ["SmolLM2-135M-Instruct", "…Instruct", "…Instruct:Q4_K_M"]
        expect(picker.locator("option")).to_have_text(shown)
        assert picker.bounding_box()["width"] > 200
        tab.page.set_viewport_size(WIDE)
        expect(picker.locator("option")).to_have_text(names)


def test_on_a_phone_an_error_is_in_sight(visit, tiny):
    with serving(tiny, "--ignore-eos", "--grammar", 'root ::= ("a\\n\\n")+', "-c", 2**16) as server:
        tab = visit(server.url, NARROW, has_touch=True, is_mobile=True)
        tab.draft.fill("hello")
        tab.button("Tune").tap()
        (temperature := tab.page.get_by_label("dynatempRange")).fill("1e99")
        tab.page.get_by_label("topK").scroll_into_view_if_needed()
        tab.button("Tune").tap()
        tab.button("Send").tap()
        expect(tab.notice).to_be_in_viewport(ratio=1)
        expect(tab.card("temperature-ext").locator(".error:not(:empty)")).to_be_in_viewport()

        temperature.fill("")
        tab.button("Tune").tap()
        tab.button("Send").tap()
        expect(tab.content.locator("p").nth(40)).to_be_attached()
        tab.bubbles.scroll_into_view_if_needed()
        server.process.kill()
    expect(tab.reply.locator(".failure")).to_be_in_viewport()
    tab.settle()
    expect(tab.reply.locator(".failure")).to_be_in_viewport()
    tab.forgive("Failed to load resource: net::ERR_")


@pytest.mark.parametrize("route", ["facts", "check", "reply"])
def test_a_hung_server_is_waited_for_until_stop(parrot, route):
    parrot.say("One")
    parrot.page.route(f"**/playground/{route}", lambda _: None)
    parrot.draft.fill("Two")
    parrot.draft.press("Enter")
    expect(parrot.page.get_by_text("Waiting for the")).to_be_in_viewport()
    parrot.button("Stop").click()
    expect(parrot.button("Send")).to_be_visible()
    expect(parrot.draft).to_have_value("Two")
    expect(parrot.notice).to_be_hidden()
    parrot.page.unroute_all(behavior="ignoreErrors")
    assert parrot.history_at("Three") == ["One", "One", "Three"]


def test_a_form_takes_no_text_while_it_waits_to_be_sent(parrot):
    parrot.say("One")
    parrot.button("Edit").click()
    (box := parrot.page.get_by_label("Edited message")).fill("Two")
    parrot.page.route("**/playground/facts", lambda _: None)
    box.press("Enter")
    expect(box).not_to_be_editable()
    parrot.button("Stop").click()
    expect(box).to_be_editable()
    expect(box).to_have_value("Two")
    parrot.page.unroute_all(behavior="ignoreErrors")


def test_a_reply_that_falls_silent_says_so(parrot):
    parrot.page.clock.install()
    parrot.reload()
    parrot.start(f"One{PAUSE} two")
    expect(parrot.content).to_have_text("One")
    parrot.page.clock.fast_forward(6000)
    expect(parrot.reply).to_contain_text("Waiting for the model…")


def test_a_server_that_is_started_again_with_another_model(visit, tiny, recurrent):
    with serving(tiny, "-a", "old", "-n", 8, "-c", 256) as server:
        tab = visit(server.url)
        tab.say("hello")
        port = server.address[1]
    with serving(recurrent, "-a", "new", "-n", 8, "-c", 256, "--port", port):
        tab.say("again")
        expect(tab.page.get_by_label("Model", exact=True)).to_have_text("new")
        expect(tab.offer).to_contain_text("Replies now come from new")
        for _ in range(2):
            figures = [re.compile("^old · 8 tokens"), re.compile("^8 tokens")]
            expect(tab.page.locator(".figures")).to_have_text(figures)
            tab.reload()
        tab.button("Export…").click()
        expect(tab.page.get_by_label("this command answers")).to_have_value(re.compile("recurrent"))


def test_by_keyboard_alone(parrot):
    keyboard, focused = parrot.page.keyboard, parrot.page.locator(":focus")

    def tab_to(target, key="Tab"):
        for _ in range(20):
            keyboard.press(key)
            if target.evaluate("(element) => element === document.activeElement"):
                return
        pytest.fail(f"{key} does not reach {target}")

    expect(parrot.draft).to_be_focused()
    keyboard.type("a **b** c\n")
    expect(parrot.content).to_have_text("a b c")
    parrot.settle()
    tab_to(parrot.content, "Shift+Tab")
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        keyboard.press(key)
    expect(focused).to_have_accessible_name(re.compile(r"b, .*%"))
    keyboard.press("Enter")
    expect(focused).to_contain_text("b token 5")
    keyboard.press("Escape")
    expect(focused).to_have_text("b")
    keyboard.press("Enter")

    rivals = parrot.card("The model's own choice").get_by_role("button")
    expect(rivals.first).to_be_visible()
    tab_to(rivals.first)
    keyboard.press("ArrowDown")
    piece = rivals.nth(1).locator("code").inner_text()
    keyboard.press("Enter")
    expect(focused).to_contain_text(f"{piece} token 5")
    parrot.settle()

    tab_to(parrot.button("Move top-k down"))
    keyboard.press("Space")
    assert parrot.stages()[:2] == ["top-p", "top-k"]
    tab_to(parrot.page.get_by_role("tab", name="Samplers"), "Shift+Tab")
    keyboard.press("ArrowRight")
    keyboard.press("Tab")
    expect(focused).to_have_accessible_name("System message")


def test_every_control_has_a_name(parrot):
    parrot.page.get_by_label("Compare two stacks").check()
    parrot.say("Hi")
    parrot.inspect(0)
    for name in ("Samplers", "Chat settings"):
        parrot.page.get_by_role("tab", name=name).click()
        outline = parrot.page.locator("body").aria_snapshot()
        controls = re.findall(
            r"- '?(?:button|textbox|spinbutton|combobox|checkbox|slider)(.*)", outline
        )
        assert len(controls) > 10
        assert [rest for rest in controls if not rest.startswith(' "')] == []
