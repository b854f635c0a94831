"""Editing and importing a stack."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from llamarunner._fields.input_files import read_samplers
from llamarunner._options.samplers import SAMPLERS, SAMPLERS_READING

STACK_FILE = Path(__file__).parents[2] / "cli/samples/stack.toml"


def _import(tab, file):
    with tab.page.expect_file_chooser() as chooser:
        tab.button("Import…").click()
    chooser.value.set_files(file)


def test_every_type_has_the_fields_that_it_reads(tab, tmp_path):
    kinds = tab.page.get_by_label("Type of stage to add").locator("option")
    expect(kinds).to_have_text(list(SAMPLERS))
    for selector in (kind for kind, facts in SAMPLERS.items() if facts.selects):
        stack = [*(kind for kind, facts in SAMPLERS.items() if not facts.selects), selector]
        (file := tmp_path / "all.json").write_text(json.dumps([{"type": kind} for kind in stack]))
        _import(tab, file)
        expect(tab.page.locator(".card:not(.implied) h3").last).to_have_text(selector)
        labels = tab.page.locator(".card").evaluate_all(
            "(all) => all.map((c) => [...c.querySelectorAll('label')].map((e) => e.innerText))"
        )
        expected = [{key for key, by in SAMPLERS_READING.items() if kind in by} for kind in stack]
        assert list(map(set, labels[1:-1])) == expected
    tab.button("Explain top-k").click()
    expect(tab.card("top-k").locator(".hint")).to_be_visible()


def test_stages_are_added_moved_and_removed(tab):
    tab.add_stage("typical")
    expect(tab.card("typical").get_by_label("typP")).to_be_focused()
    tab.card("typical").locator("[type=range]").first.fill("0.5")
    tab.button("Move typical up").click()
    tab.page.keyboard.press("Enter")
    tab.button("Remove top-p").click()
    assert tab.stages() == ["top-k", "typical", "min-p", "temperature-ext", "dist"]
    with tab.page.expect_request("**/playground/reply") as sent:
        tab.say("hello")
    assert sent.value.post_data_json["samplers"][1] == {"type": "typical", "typP": 0.5}
    tab.button("Reset").click()
    assert tab.stages() == ["top-k", "top-p", "min-p", "temperature-ext", "dist"]


def test_errors_are_shown_at_their_field(tab):
    top_p, top_k = tab.page.get_by_label("topP"), tab.page.get_by_label("topK")
    top_p.fill("1.5")
    top_k.press_sequentially("1e")
    expect(top_p).to_have_accessible_description(_starting("must be from 0 to 1, got 1.5"))
    expect(top_k).to_have_accessible_description(_starting("expected an integer"))
    expect(top_p).to_have_attribute("aria-invalid", "true")
    tab.refused("hello", "The top-k stage: topK: expected an integer")

    tab.button("Reset").click()
    tab.button("Move dist up").click()
    expect(tab.card("temperature-ext")).to_contain_text("comes after dist")
    tab.button("Reset").click()

    # Only the model knows its tokens.
    tab.add_stage("logit-bias")
    biases = tab.page.get_by_label("logitBias")
    biases.fill('[{"token": 9999, "bias": 1}]')
    tab.refused("hello", "The logit-bias stage: logitBias[0].token: ")
    expect(biases).to_have_accessible_description(_starting("[0].token: "))
    tab.forgive("status of 400")
    tab.button("Reset").click()

    tab.configure(tools='[{"function": {}}]', seed=-4)
    tab.refused("hello", "The seed: ")
    expect(tab.page.locator("#tools")).to_have_accessible_description(
        "[0].function.name: is required"
    )
    expect(tab.page.get_by_label("Seed", exact=True)).to_have_attribute("aria-invalid", "true")


def _starting(text):
    return re.compile(f"^{re.escape(text)}")


def test_a_file_is_imported_and_exported(tab, tmp_path):
    _import(tab, {"name": "bad.yaml", "mimeType": "text/plain", "buffer": b"- type: topk"})
    expect(tab.notice).to_contain_text("bad.yaml: samplers[0].type")
    tab.forgive("status of 400")
    _import(tab, STACK_FILE)
    expect(tab.card("temperature").get_by_label("temp", exact=True)).to_have_value("2.5")
    tab.say("hello")
    tab.button("Export…").click()
    with tab.page.expect_download() as download:
        tab.button("Download").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert read_samplers(str(file)) == read_samplers(str(STACK_FILE))


def test_reset_and_import_can_be_undone(tab):
    tab.card("top-k").get_by_label("topK").fill("7")
    _import(tab, STACK_FILE)
    expect(tab.offer).to_contain_text("Imported stack.toml")
    tab.button("Reset").click()
    tab.button("Undo").click()
    expect(tab.card("temperature").get_by_label("temp", exact=True)).to_have_value("2.5")
    tab.button("Undo").click()
    expect(tab.offer).to_be_hidden()
    tab.reload()
    expect(tab.card("top-k").get_by_label("topK")).to_have_value("7")


def test_a_new_stage_is_on(tab):
    tab.say("hello")
    tab.button("Tokens").click()
    tab.inspect(2)
    tab.card("dist").get_by_label("seed").fill("9")
    for kind in sorted(SAMPLERS.keys() - {"dist", "logit-bias", "infill", *tab.stages()}):
        tab.add_stage(kind)
        expect(tab.card(kind).locator(".outcome")).to_have_text(re.compile(r"\d"))
        if not SAMPLERS[kind].selects:
            tab.button(f"Remove {kind}").click()
            continue
        expect(tab.page.locator(".implied")).to_be_hidden()
        expect(tab.card(kind).get_by_label("seed")).to_have_value("9")
        tab.button("Reset").click()
        tab.card("dist").get_by_label("seed").fill("9")
