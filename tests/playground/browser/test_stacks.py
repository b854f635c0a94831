"""Editing, exporting and importing a stack."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from llamarunner._fields.input_files import read_samplers
from llamarunner._options.samplers import SAMPLERS, SAMPLERS_READING
from tests.playground.parrot import KEY
from tests.support import tiny_projectors

STACK_FILE = Path(__file__).parents[2] / "cli/samples/stack.toml"
AWKWARD = "It's \"$(exit 1)\" `false` \\ é😀\nEND\n'''"


def _import(tab, file):
    with tab.page.expect_file_chooser() as chooser:
        tab.button("Import…").click()
    chooser.value.set_files(file)


def _copied(tab, name):
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    dialog = tab.page.get_by_role("dialog")
    dialog.get_by_role("tab", name=name).click()
    dialog.locator("#copy-export").click()
    shown = dialog.get_by_label("Exported text").input_value()
    assert tab.page.evaluate("navigator.clipboard.readText()") == shown
    return shown


def _output(*command, **environment):
    # A proxy that the environment names must not get these requests.
    environment = os.environ | {"no_proxy": "*"} | environment
    finished = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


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
    tab.draft.fill("hello")
    tab.draft.press("Enter")
    expect(tab.notice).to_contain_text("samplers[0].topK")
    expect(tab.draft).to_have_value("hello")

    tab.button("Reset").click()
    tab.button("Move dist up").click()
    expect(tab.card("temperature-ext")).to_contain_text("comes after dist")
    tab.button("Reset").click()

    # Only the model knows its tokens.
    tab.add_stage("logit-bias")
    biases = tab.page.get_by_label("logitBias")
    biases.fill('[{"token": 9999, "bias": 1}]')
    tab.say("hello")
    expect(biases).to_have_accessible_description(_starting("[0].token: "))
    tab.forgive("status of 400")
    tab.button("Reset").click()

    tab.configure(tools='[{"function": {}}]', seed=-4)
    tab.button("Regenerate").click()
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


def test_copied_code_gives_the_same_reply(tab):
    picture = {"name": "a.png", "mimeType": "image/png", "buffer": tiny_projectors.image(1)["data"]}
    expect(tab.draft).to_be_visible()
    tab.page.locator("#picture-files").set_input_files(picture)
    expect(tab.button("Remove picture 1")).to_be_visible()
    tab.configure(seed=2, system="Be brief.")
    tab.say(AWKWARD)
    tab.button("Tokens").click()
    text = "".join(tab.reply.locator(".token").all_text_contents()).replace("·", " ")
    tab.button("Export…").click()
    answer = json.loads(_output("sh", "-c", _copied(tab, "curl")))
    assert answer["choices"][0]["message"]["content"] == text
    printed = _output(sys.executable, "-c", _copied(tab, "Python"))
    assert printed == f"{ {'role': 'assistant', 'content': text} }\n"


def test_copied_code_holds_no_key(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/locked/")
    tab.page.get_by_label("API key", exact=True).fill(KEY)
    tab.button("Connect").click()
    tab.say(AWKWARD)
    tab.forgive("status of 401")
    tab.button("Export…").click()
    python, curl = _copied(tab, "Python"), _copied(tab, "curl")
    assert KEY[2:] not in python + curl
    answer = json.loads(_output("sh", "-c", curl, LLAMA_API_KEY=KEY))
    assert answer["choices"][0]["message"]["content"] == AWKWARD
