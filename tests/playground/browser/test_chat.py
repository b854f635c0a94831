"""Chatting."""

import json
import re

from playwright.sync_api import expect

from tests.chat.families import FAMILIES, WEATHER
from tests.playground.parrot import PAUSE
from tests.support import tiny_projectors

MARKDOWN = """\
# Title

Some **bold** and `code`, with a [link](https://a.example/).

1. one
2. two

| a | b |
|---|--:|
| c | d |

```python
print("hi")
```"""


def test_markdown_is_rendered_while_it_streams(parrot, parrot_server):
    parrot.start(MARKDOWN.replace("2. two", f"2. t{PAUSE}wo"))
    expect(parrot.content.locator("li")).to_have_text(["one", "t"])
    expect(parrot.content.locator("strong")).to_have_text("bold")
    expect(parrot.button("Stop")).to_be_visible()
    with parrot.page.expect_request("**/playground/markdown") as tail:
        parrot_server.http.post("/release")
    assert "Title" not in tail.value.post_data_json["text"]
    parrot.settle()
    expect(parrot.content.locator("li")).to_have_text(["one", "two"])
    expect(parrot.content.get_by_role("heading")).to_have_text("Title")
    expect(parrot.content.get_by_role("link")).to_have_attribute("href", "https://a.example/")
    expect(parrot.content.get_by_role("cell").last).to_have_css("text-align", "right")
    expect(parrot.content.locator("pre")).to_have_text('print("hi")')

    streamed = parrot.content.inner_text()
    parrot.page.reload()
    expect(parrot.content.locator("pre")).to_be_visible()
    assert parrot.content.inner_text() == streamed


def test_reasoning_is_folded(parrot):
    parrot.say("<think>\nLet me see.\n</think>\n\nSeven.")
    expect(parrot.content).to_have_text("Seven.")
    expect(parrot.reply.get_by_text("Let me see.")).to_be_hidden()
    parrot.reply.locator("summary").click()
    expect(parrot.reply.get_by_text("Let me see.")).to_be_visible()

    parrot.configure(thinking="off", system="Be brief.")
    body = parrot.body_sent_by(lambda: parrot.start("Eight."))
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert body["messages"][2]["reasoning_content"].strip() == "Let me see."


def test_a_tool_is_called_and_gets_its_result(parrot):
    parrot.configure(tools=json.dumps([WEATHER]), toolChoice="required")
    parrot.say(FAMILIES["qwen3"].write([("weather", {"city": "Oslo", "days": 2})]))
    expect(parrot.reply.locator(".call")).to_have_text('Calls weather{"city": "Oslo", "days": 2}')
    parrot.page.get_by_label("Result of weather").fill("It rains.")
    body = parrot.body_sent_by(parrot.button("Send results").click)
    _, called, result = body["messages"]
    assert result["tool_call_id"] == called["tool_calls"][0]["id"]
    expect(parrot.content).to_have_text("It rains.")

    parrot.button("Edit").last.click()
    parrot.page.get_by_label("Result of weather").fill("It snows.")
    parrot.anew(parrot.button("Send results"))
    expect(parrot.content).to_have_text("It snows.")

    parrot.button("Tokens").first.click()
    parrot.inspect(5, parrot.replies.first)
    expect(parrot.page.locator("#token-notes")).to_contain_text("a grammar removes candidates")


def test_a_picture_reaches_the_model(tab):
    def attach(name, data):
        with tab.page.expect_file_chooser() as chooser:
            tab.button("Add picture").click()
        chooser.value.set_files({"name": name, "mimeType": "image/png", "buffer": data})

    tab.configure(seed=1)
    attach("notes.png", b"no picture")
    expect(tab.notice).to_contain_text("notes.png is not a picture")
    attach("noise.png", tiny_projectors.image(1)["data"])
    expect(tab.button("Remove picture 1")).to_be_visible()
    tab.say("what")
    seen = tab.content.inner_text()
    tab.page.reload()
    expect(tab.page.locator("#thread").get_by_alt_text("Picture 1")).to_be_visible()

    tab.button("Tokens").click()
    tab.inspect(3)
    streamed = tab.page.locator("#inspected small").inner_text().split(" · ")[1]
    written = tab.card("The model's own choice").locator("[aria-current] .share")
    expect(written).to_have_text(streamed)

    tab.button("Edit").click()
    tab.button("Remove picture 1").click()
    tab.anew(tab.button("Send again"))
    assert tab.content.inner_text() != seen


def test_stop_regenerate_and_edit(parrot):
    parrot.start(f"One{PAUSE} two")
    expect(parrot.content).to_have_text("One")
    parrot.button("Stop").click()
    expect(parrot.reply.locator(".figures")).to_contain_text("stopped")

    parrot.button("Edit").click()
    parrot.page.get_by_label("Edited message").fill("Three")
    parrot.anew(parrot.button("Send again"))
    expect(parrot.content).to_have_text("Three")
    parrot.anew(parrot.button("Regenerate"))
    expect(parrot.page.locator(".pager:visible")).to_have_text(["2 of 2", "2 of 2"])

    parrot.button("Previous version").first.click()
    expect(parrot.content).to_have_text("One")
    body = parrot.body_sent_by(lambda: parrot.start("Four"))
    assert [message["content"] for message in body["messages"]][1:] == ["One", "Four"]


def test_progress_speed_and_cached_tokens(parrot, parrot_server):
    expect(parrot.button("Add picture")).to_be_hidden()
    parrot.configure(system="A long prompt. " * 100)
    parrot.start(f"{PAUSE}Hi")
    progress = r"Reading the prompt: 1,\d{3} of 1,\d{3} tokens"
    expect(parrot.reply.locator(".progress")).to_have_text(re.compile(progress))
    expect(parrot.page.get_by_role("progressbar")).to_be_visible()
    parrot_server.http.post("/release")
    parrot.settle()
    parrot.say("Hello again")
    figures = r"\d+ tokens · [\d.]+ tokens/s · 1,\d{3} of 1,\d{3} prompt tokens cached · seed \d+"
    expect(parrot.reply.locator(".figures")).to_have_text(re.compile(figures))


def test_formulas_keep_their_backslashes(parrot):
    parrot.say(text := r"It is \( \pi r^2 \), or $a_1 * b_2 * \{c\}$.")
    expect(parrot.content).to_have_text(text)


def test_a_double_click_neither_stops_nor_sends_again(parrot, parrot_server):
    parrot.draft.fill(f"One{PAUSE} two")
    parrot.button("Send").hover()
    parrot.page.mouse.down()
    parrot.page.mouse.up()
    expect(parrot.content).to_have_text("One")
    parrot.button("Stop").hover()
    parrot.page.mouse.down(click_count=2)
    parrot.page.mouse.up(click_count=2)
    parrot_server.http.post("/release")
    expect(parrot.content).to_have_text("One two")

    parrot.settle()
    parrot.draft.fill("Not yet")
    parrot.button("Send").hover()
    parrot.page.mouse.down(click_count=2)
    parrot.page.mouse.up(click_count=2)
    assert parrot.history_at("Three") == [f"One{PAUSE} two", "One two", "Three"]


def test_a_picture_may_be_dropped_anywhere(tab):
    tab.say("hello")
    data = list(tiny_projectors.image(1)["data"])
    are_handled = tab.reply.evaluate(
        """(target, data) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(data)], "a.png", {type: "image/png"}));
            const options = {dataTransfer, bubbles: true, cancelable: true};
            const events = ["dragover", "drop"].map((name) => new DragEvent(name, options));
            return events.map((event) => !target.dispatchEvent(event));
        }""",
        data,
    )
    assert are_handled == [True, True]
    expect(tab.button("Remove picture 1")).to_be_visible()


def test_a_call_that_was_cut_short_takes_no_result(parrot):
    parrot.configure(tools=json.dumps([WEATHER]), maxTokens=44)
    parrot.say(call := FAMILIES["qwen3"].write([("weather", {"city": "Oslo", "days": 2})]))
    expect(parrot.reply.locator(".call")).to_contain_text("Calls weather")
    expect(parrot.reply).to_contain_text("The call was cut short")
    expect(parrot.button("Send results")).to_have_count(0)
    assert parrot.history_at("Never mind") == [call, "Never mind"]
    expect(parrot.content).to_have_text("Never mind")
