"""What is exported gives the text that the page shows, or says that it may not."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest
from playwright.sync_api import expect

from tests.chat.families import WEATHER
from tests.playground.parrot import KEY
from tests.server.process import serving
from tests.support import tiny_projectors
from tests.support.running import SMOL

AWKWARD = "It's \"$(exit 1)\" `false` \\ é😀\nEND\n'''"


def _copied(tab, name, button="#copy-export", label="Exported text"):
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    dialog = tab.page.get_by_role("dialog")
    dialog.get_by_role("tab", name=name).click()
    dialog.locator(button).click()
    shown = dialog.get_by_label(label).input_value()
    assert tab.page.evaluate("navigator.clipboard.readText()") == shown
    return shown


def _output(*command, cwd=None, **environment):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    # A proxy that the environment names must not get these requests.
    environment = os.environ | {"no_proxy": "*", "PATH": path} | environment
    options = {"capture_output": True, "text": True, "env": environment, "cwd": cwd}
    finished = subprocess.run(command, **options, timeout=120)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def _text(tab, reply=None):
    tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab.button("Copy", reply or tab.reply).click()
    return tab.page.evaluate("navigator.clipboard.readText()")


def _assert_every_export_gives(tab, text, folder, start=""):
    """`start` is the reply up to a chosen token."""
    tab.button("Export…").click()
    expect(tab.page.locator("#export-note")).to_have_text("Each of these gives the last reply.")
    rest = text.removeprefix(start)
    assert rest != text or not start

    (folder / "samplers.json").write_text(_copied(tab, "Sampler file"))
    command = _copied(tab, "Sampler file", "#copy-command", "this command answers")
    printed = _output("sh", "-c", command, cwd=folder)
    if "--jsonl" in command:
        assert "".join(json.loads(line).get("content", "") for line in printed.splitlines()) == rest
    else:
        assert printed.removesuffix("\n") == text.removesuffix("\n")

    printed = _output(sys.executable, "-c", _copied(tab, "Python"))
    assert printed == f"{text if start else {'role': 'assistant', 'content': text}}\n"
    (choice,) = json.loads(_output("sh", "-c", _copied(tab, "curl")))["choices"]
    assert (choice["message"]["content"] if "message" in choice else choice["text"]) == rest
    tab.button("Close").click()
    return command


def _choose_a_rival(tab, index):
    """Gives the reply up to it."""
    if not tab.reply.locator(".tokens").count():
        tab.button("Tokens", tab.reply).click()
    tab.inspect(index)
    rivals = tab.card("The model's own choice").locator(".candidate:not([aria-current])")
    tab.anew(rivals.first)
    pieces = tab.reply.locator(".token").all_text_contents()[: index + 1]
    return "".join(pieces).replace("·", " ").replace("↵", "\n")


def test_with_a_picture_and_awkward_text(tab, tmp_path):
    tab.add_picture(tiny_projectors.image(1)["data"])
    expect(tab.button("Remove picture 1")).to_be_visible()
    tab.configure(seed=2, system="Be brief.")
    tab.say(AWKWARD)
    assert "--seed 2 -n 24 --messages -" in _assert_every_export_gives(tab, _text(tab), tmp_path)


def test_with_old_turns_left_out_and_seeds_of_their_own(tab, tmp_path):
    tab.add_stage("xtc")
    tab.card("xtc").get_by_label("seed").fill("1")
    tab.card("dist").get_by_label("seed").fill("2")
    for letter in "xyz":
        tab.say(letter * 200)
    expect(tab.reply).to_contain_text("old messages")
    assert "--seed" not in _assert_every_export_gives(tab, _text(tab), tmp_path)


def test_with_options_that_have_no_flag(tab, tmp_path):
    tab.configure(seed=3, thinking="off")
    tab.say("hello")
    assert "--jsonl" in _assert_every_export_gives(tab, _text(tab), tmp_path)


def test_after_choosing_rivals(tab, tmp_path):
    tab.configure(seed=1)
    tab.say("hello")
    for index in (0, 12):
        start = _choose_a_rival(tab, index)
        _assert_every_export_gives(tab, _text(tab), tmp_path, start)


def test_an_export_that_gives_another_reply_says_so(tab):
    def assert_says(words):
        tab.button("Export…").click()
        expect(tab.page.locator("#export-note")).to_contain_text(words)
        tab.button("Close").click()

    tab.say("one")
    tab.say("two")
    tab.button("Delete").first.click()
    assert_says("The chat no longer gives the prompt")
    tab.button("Undo").click()
    assert_says("Each of these gives")
    tab.card("top-k").get_by_label("topK").fill("3")
    assert_says("The settings have changed")


def test_copied_code_holds_no_key(visit, parrot_server):
    tab = visit(f"{parrot_server.url}/locked/")
    tab.page.get_by_label("API key", exact=True).fill(KEY)
    tab.button("Connect").click()
    tab.configure(tools=json.dumps([WEATHER]))
    tab.say(AWKWARD)
    tab.forgive("status of 401")
    tab.button("Export…").click()
    python, curl = _copied(tab, "Python"), _copied(tab, "curl")
    assert KEY[2:] not in python + curl
    answer = json.loads(_output("sh", "-c", curl, LLAMA_API_KEY=KEY))
    assert answer["choices"][0]["message"]["content"] == AWKWARD


@pytest.mark.slow
def test_on_the_default_server_with_a_real_model(visit, smol, tmp_path):
    with serving(SMOL) as server:
        tab = visit(server.url)
        expect(tab.page.locator("#welcome")).to_contain_text("Q8_0")
        tab.configure(maxTokens=48)
        tab.page.get_by_label("Compare two stacks").check()

        def assert_is_true():
            left, right = (_text(tab, reply) for reply in tab.replies.all()[-2:])
            assert left == right
            assert "--messages -" in _assert_every_export_gives(tab, right, tmp_path)

        tab.say("Tell a story about a pelican.")
        assert_is_true()
        tab.anew(tab.button("Regenerate").first)
        assert_is_true()
        tab.say("Now tell it as a poem.")
        assert_is_true()

        tab.page.get_by_label("Compare two stacks").uncheck()
        tab.configure(seed=1)
        tab.button("New chat").click()
        tab.say("Describe the tide in a few sentences.")
        start = _choose_a_rival(tab, 9)
        _assert_every_export_gives(tab, _text(tab), tmp_path, start)
