"""Tabs share what is saved, and none overwrites another's work."""

import json

from playwright.sync_api import expect

from tests.playground.parrot import PAUSE
from tests.server.process import serving_several, wait_for


def test_a_new_chat_in_one_tab_leaves_the_other_alone(parrot):
    parrot.say("One")
    other = parrot.another()
    expect(other.content).to_have_text("One")
    other.button("New chat").click()
    other.say("Elsewhere")
    parrot.say("Two")
    for tab, texts in ((parrot, ["One", "Two"]), (other, ["Elsewhere"])):
        expect(tab.chats).to_have_text(["One", "Elsewhere"])
        tab.reload()
        expect(tab.page.locator(".passage")).to_have_text(texts)


def test_two_tabs_go_on_in_one_conversation(parrot):
    parrot.say("One")
    other = parrot.another()
    parrot.say("Two")
    expect(other.content).to_have_text("Two")
    other.settle()
    assert other.history_at("Three") == ["One", "One", "Two", "Two", "Three"]
    expect(parrot.content).to_have_text("Three")


def test_each_setting_is_saved_by_itself(parrot):
    other = parrot.another()
    parrot.configure(system="Be brief.")
    parrot.page.get_by_label("topK").fill("7")
    other.configure(maxTokens=5)
    for _ in range(2):
        for tab in (parrot, other):
            for box, text in (("#system", "Be brief."), ("#maxTokens", "5"), ("[name=topK]", "7")):
                expect(tab.page.locator(box)).to_have_value(text)
            tab.reload()


def test_each_tab_keeps_its_model(visit, tiny):
    with serving_several({"a": tiny, "b": tiny}, "-c", 256) as server:
        tab = visit(server.url)
        other = tab.another()
        other.page.locator("#model").select_option("b")
        other.configure(seed=1)
        expect(tab.page.locator("#seed")).to_have_value("1")
        for _ in range(2):
            expect(tab.page.locator("#model")).to_have_value("a")
            tab.reload()
        expect(tab.another().page.locator("#model")).to_have_value("b")


def test_a_tab_that_opens_during_a_reply_does_not_cut_it_short(parrot, parrot_server):
    parrot.start(f"One{PAUSE} two")
    parrot_server.http.post("/release")
    parrot.settle()
    parrot.button("Regenerate").click()
    expect(parrot.content).to_have_text("One")
    other = parrot.another()
    expect(other.content).to_have_text("One")
    expect(other.reply).to_contain_text("being written in another tab")
    parrot_server.http.post("/release")
    expect(other.content).to_have_text("One two")
    for name in ("Previous version", "Next version"):
        other.button(name).last.click()
    for tab in (parrot, other):
        tab.reload()
        expect(tab.page.locator(".pager:visible")).to_have_text("2 of 2")
        expect(tab.content).to_have_text("One two")


def test_either_tab_can_stop_a_reply(parrot):
    parrot.start(f"One{PAUSE} two")
    expect(parrot.content).to_have_text("One")
    other = parrot.another()
    other.button("Stop").click()
    for tab in (parrot, other):
        expect(tab.reply.locator(".figures")).to_contain_text("stopped")


def test_a_tab_that_dies_holds_up_no_other(parrot):
    other = parrot.another()
    other.page.goto(parrot.page.url)
    # As in a crash, it has no last words.
    other.page.add_init_script('addEventListener("pagehide", (e) => e.stopImmediatePropagation())')
    other.reload()
    other.start(f"One{PAUSE} two")
    expect(parrot.content).to_have_text("One")
    other.page.close()
    expect(parrot.reply.locator(".figures")).to_contain_text("interrupted")
    assert parrot.history_at("Three")[1:] == ["One", "Three"]


def test_each_tab_keeps_its_draft(parrot):
    parrot.say("One")
    parrot.draft.fill("Mine")
    other = parrot.another()
    expect(other.draft).to_have_value("Mine")
    other.draft.fill("Yours")
    wait_for(lambda: sum("/drafts/" in record["id"] for record in other.records()) == 2)
    for tab, text in ((parrot, "Mine"), (other, "Yours")):
        tab.reload()
        expect(tab.draft).to_have_value(text)


def test_a_closed_tabs_draft_is_taken_over(parrot):
    first = parrot.another()
    first.draft.fill("Unsent")
    expect(parrot.chats).to_have_text(["Draft: Unsent"])
    first.page.close()
    second = parrot.another()
    second.button("Send").click()
    expect(second.content).to_have_text("Unsent")
    expect(parrot.another().draft).to_have_value("")


def test_a_draft_that_grew_after_it_was_taken_over_is_kept(parrot):
    first = parrot.another()
    first.draft.fill("Begun")
    expect(parrot.chats).to_have_text(["Draft: Begun"])
    second = parrot.another()
    expect(second.draft).to_have_value("Begun")
    first.draft.fill("Begun and finished")
    expect(second.chats).to_have_text(["Draft: Begun and finished"])
    first.page.close()
    second.say("Something else")
    assert "Begun and finished" in json.dumps(second.records())
    second.reload()
    expect(second.draft).to_have_value("Begun and finished")


def test_deleting_a_conversation_that_another_tab_writes_in(parrot):
    parrot.start(f"One{PAUSE} two")
    expect(parrot.content).to_have_text("One")
    other = parrot.another()
    expect(other.content).to_have_text("One")
    other.page.get_by_role("navigation").get_by_role("button", name="Delete").click()
    expect(parrot.offer).to_contain_text("deleted in another tab")
    expect(parrot.button("Send")).to_be_visible()
    wait_for(lambda: len(parrot.records()) == 1)
    other.button("Undo").click()
    expect(parrot.content).to_have_text("One")
