"""The list of conversations, and what the browser keeps of them."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from llamarunner._fields.input_files import read_messages
from tests.chat.families import FAMILIES, WEATHER
from tests.playground.browser.driver import NARROW
from tests.playground.parrot import PAUSE
from tests.support import tiny_projectors

SAMPLES = Path(__file__).parents[1] / "samples"
CALL = FAMILIES["qwen3"].write([("weather", {"city": "Oslo", "days": 2})])
_FILL_THE_DISK = """() => {
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (record) {
        if (window.isFull) throw new DOMException("", "QuotaExceededError");
        return put.call(this, record);
    };
    window.isFull = true;
}"""


def _sample(name):
    return json.loads((SAMPLES / f"{name}.json").read_text(encoding="utf-8"))


def _press(tab, verb, title):
    tab.chats.filter(has_text=title).hover()
    tab.button(f"{verb} {title}").click()


def test_a_new_chat_keeps_the_old_one(parrot):
    parrot.say("One")
    parrot.button("New chat").click()
    expect(parrot.replies).to_have_count(0)
    parrot.reload()
    assert parrot.history_at("<b>Two</b>") == ["<b>Two</b>"]
    expect(parrot.chats).to_have_text(["<b>Two</b>", "One"])

    parrot.chats.last.click()
    expect(parrot.content).to_have_text("One")
    expect(parrot.page).to_have_title("One · llamarunner")
    assert parrot.history_at("Three") == ["One", "One", "Three"]
    expect(parrot.chats).to_have_text(["One", "<b>Two</b>"])
    parrot.page.go_back()
    expect(parrot.bubbles).to_have_text(["<b>Two</b>"])


def test_a_reply_goes_on_in_a_conversation_that_is_left(parrot, parrot_server):
    parrot.start(f"One{PAUSE} two")
    expect(parrot.content).to_have_text("One")
    parrot.button("New chat").click()
    parrot.say("Three")
    parrot_server.http.post("/release")
    parrot.chats.last.click()
    expect(parrot.content).to_have_text("One two")


def test_renaming(parrot):
    parrot.say("One")
    for title, key in (("Mine", "Enter"), ("Not this", "Escape")):
        parrot.page.get_by_role("button", name="Rename").click()
        parrot.page.get_by_label("Title").fill(title)
        parrot.page.keyboard.press(key)
        expect(parrot.chats).to_have_text(["Mine"])
    parrot.say("Two")
    parrot.reload()
    expect(parrot.chats).to_have_text(["Mine"])


def test_deleting_leaves_nothing_and_can_be_undone(parrot):
    for text in ("One", "Two"):
        parrot.button("New chat").click()
        parrot.say(text)
    parrot.draft.fill("Unsent")
    parrot.reload()
    before = parrot.records()
    for title in ("One", "Two"):
        _press(parrot, "Delete", title)
        expect(parrot.offer).to_contain_text(f"Deleted “{title}”")
    expect(parrot.replies).to_have_count(0)
    assert [record["id"] for record in parrot.records()] == ["format"]

    for _ in range(2):
        parrot.button("Undo").click()
    expect(parrot.draft).to_have_value("Unsent")
    expect(parrot.chats).to_have_text(["Two", "One"])
    assert parrot.records() == before


def test_a_conversation_is_exported(tab, tmp_path):
    tab.configure(system="Be brief.")
    tab.add_picture(tiny_projectors.image(1)["data"])
    tab.say("What is it?")
    tab.button("New chat").click()
    tab.reload()
    _press(tab, "Export", "What is it?")
    for name in ("Markdown", "Messages file"):
        tab.page.get_by_role("tab", name=name).click()
        with tab.page.expect_download() as download:
            tab.button("Download").click()
        download.value.save_as(tmp_path / f"chat{Path(download.value.suggested_filename).suffix}")

    system, question, answer = read_messages(str(tmp_path / "chat.json"))
    assert system["content"] == "Be brief."
    assert [part["type"] for part in question["content"]] == ["image", "text"]
    markdown = (tmp_path / "chat.md").read_text(encoding="utf-8")
    assert "Be brief.\n\n## You\n\n*(1 picture)*\n\nWhat is it?" in markdown
    assert markdown.endswith(f"{answer['content']}\n")


def test_on_a_phone_the_list_makes_way(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/my/llm/", NARROW)
    tab.say("One")
    tab.button("New chat").click()
    tab.button("Chats").click()
    tab.chats.click()
    expect(tab.page.get_by_role("navigation")).to_be_hidden()
    expect(tab.content).to_have_text("One")


def test_a_reload_keeps_a_reply_that_it_cuts_short(parrot):
    parrot.card("top-k").get_by_label("topK").fill("7")
    parrot.say("One")
    parrot.start(f"Two{PAUSE} three")
    expect(parrot.content).to_have_text("Two")
    parrot.reload()
    expect(parrot.page.locator(".passage")).to_have_text(["One", "Two"])
    expect(parrot.reply.locator(".figures")).to_contain_text("interrupted")
    expect(parrot.card("top-k").get_by_label("topK")).to_have_value("7")


def test_a_reload_keeps_what_was_not_sent(parrot):
    parrot.configure(tools=json.dumps([WEATHER]))
    parrot.say(CALL)
    parrot.button("Edit").click()
    boxes = [parrot.page.get_by_label(name) for name in ("Edited message", "Result of weather")]
    texts = dict(zip([*boxes, parrot.draft], ["Edited", "It rains.", "Unsent"], strict=True))
    for box, text in texts.items():
        box.fill(text)
    parrot.reload()
    for box, text in texts.items():
        expect(box).to_have_value(text)

    parrot.button("Cancel").click()
    parrot.anew(parrot.button("Send results"))
    parrot.say("Sent")
    assert [record for record in parrot.records() if "/drafts/" in record["id"]] == []


def test_a_conversation_that_is_only_a_draft(tab):
    tab.add_picture(tiny_projectors.image(1)["data"])
    expect(tab.button("Remove picture 1")).to_be_visible()
    tab.draft.fill("Unsent")
    tab.button("New chat").click()
    expect(tab.draft).to_have_value("")
    tab.reload()
    expect(tab.chats).to_have_text(["Draft: Unsent"])
    tab.chats.click()
    tab.button("Remove picture 1").click()
    tab.draft.fill("")
    expect(tab.chats).to_have_count(0)


def test_without_storage_the_warning_stays_and_the_page_works(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/my/llm/")
    tab.page.add_init_script("IDBFactory.prototype.open = () => { throw new DOMException(); }")
    tab.reload()
    tab.say("One")
    tab.button("New chat").click()
    tab.chats.click()
    expect(tab.content).to_have_text("One")
    expect(tab.page.get_by_role("alert")).to_contain_text("cannot save your work")


def test_what_a_full_disk_refused_is_saved_once_there_is_room(parrot):
    parrot.say("Old")
    parrot.button("New chat").click()
    parrot.page.evaluate(_FILL_THE_DISK)
    parrot.say("One")
    parrot.say("Two")
    expect(parrot.page.get_by_role("alert")).to_contain_text("storage is full")
    parrot.page.evaluate("window.isFull = false")
    _press(parrot, "Delete", "Old")
    expect(parrot.page.get_by_role("alert")).to_have_count(0)
    parrot.reload()
    expect(parrot.page.locator(".passage")).to_have_text(["One", "Two"])


@pytest.mark.parametrize("name", ["version-1", "version-2"])
def test_what_each_version_saved_still_opens(parrot, name):
    parrot.put_records(_sample(name))
    for _ in range(2):
        expect(parrot.chats).to_have_count(1)
        expect(parrot.page.locator(".call").first).to_contain_text("Oslo")
        expect(parrot.page.locator(".column .passage strong")).to_have_text(["é", "é"])
        assert parrot.stages() == ["top-k", "dist"]
        parrot.reload()
    assert parrot.records() == _sample("version-2")
    body = parrot.body_sent_by(lambda: parrot.start("Thanks"))
    roles = " ".join(message["role"] for message in body["messages"])
    assert roles == "system user assistant tool assistant user"


def test_version_1s_dead_end_is_one_no_more(tab):
    """It has a picture, an edited message, an SVG, and then a paste that is too long."""
    tab.put_records(_sample("version-1-dead-end"))
    expect(tab.page.locator("#thread img")).to_have_count(2)
    expect(tab.page.locator(".pager:visible")).to_have_text(["2 of 2"])
    expect(tab.reply.locator(".failure")).to_be_visible()
    tab.say("hello")
    expect(tab.reply.locator(".figures")).to_contain_text("tokens/s")
    expect(tab.reply).to_contain_text("1 message that got no answer")


def test_what_a_newer_version_saved_is_left_alone(parrot):
    parrot.put_records(records := [{"id": "format", "version": 3}])
    parrot.say("One")
    expect(parrot.page.get_by_role("alert")).to_contain_text("A newer llamarunner")
    assert parrot.records() == records
