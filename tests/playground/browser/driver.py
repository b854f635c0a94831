"""Chromium, and the playground in one of its tabs."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

WIDE = {"width": 1280, "height": 800}
NARROW = {"width": 375, "height": 720}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--no-pings"]
# A violation is logged anyway, but this does not depend on the log's level.
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation",
    (event) => console.error("violated", event.violatedDirective))"""

# The page draws one number for a reply's seed. These differ as those do, but repeat between runs.
_COUNT_SEEDS = """{
    const random = crypto.getRandomValues.bind(crypto);
    let seed = 100;
    crypto.getRandomValues = (array) => (array.length === 1 ? array.fill(seed++) : random(array));
}"""
_WITH_STORE = """new Promise((resolve) => {
    const opening = indexedDB.open(`llamarunner playground ${location.pathname}`);
    opening.onsuccess = () =>
        resolve(opening.result.transaction("records", "readwrite").objectStore("records"));
})"""
_PUT_RECORDS = f"""async (records) => {{
    const store = await {_WITH_STORE};
    store.clear();
    for (const record of records) store.put(record);
    await new Promise((resolve) => (store.transaction.oncomplete = resolve));
}}"""
_GET_RECORDS = f"""async () => {{
    const reading = (await {_WITH_STORE}).getAll();
    return new Promise((resolve) => (reading.onsuccess = () => resolve(reading.result)));
}}"""


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    def __init__(self, page, url):
        self.page = page
        self.errors = []
        self.requests = []
        self.others = []
        page.add_init_script(_REPORT_VIOLATIONS)
        page.add_init_script(_COUNT_SEEDS)
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(url)
        self.draft = page.get_by_role("textbox", name="Message", exact=True)
        self.replies = page.locator(".reply")
        self.reply = self.replies.last
        self.content = self.reply.get_by_role("group", name="Reply", exact=True)
        self.notice = page.locator("#notice")
        self.offer = page.locator("#offer")
        self.bubbles = page.locator(".bubble")
        self.chats = page.get_by_role("navigation").get_by_role("link")

    def another(self):
        """Opens the playground in another tab of the same browser, as its address is typed."""
        self.others.append(Tab(self.page.context.new_page(), self.page.url.partition("#")[0]))
        expect(self.others[-1].draft).to_be_visible()
        return self.others[-1]

    def reload(self):
        self.page.reload()
        expect(self.draft).to_be_visible()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def card(self, title):
        return self.page.get_by_role("group", name=title, exact=True)

    def settle(self):
        """Waits until no reply, Markdown or trace is on its way."""
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def start(self, text):
        self.draft.fill(text)
        self.draft.press("Enter")
        expect(self.draft).to_have_value("")

    def say(self, text):
        self.start(text)
        self.settle()

    def refused(self, text, why):
        """Sends a message that must come back."""
        self.draft.fill(text)
        self.draft.press("Enter")
        expect(self.notice).to_contain_text(why)
        expect(self.draft).to_have_value(text)

    def body_sent_by(self, action):
        with self.page.expect_request("**/playground/reply") as sent:
            action()
        self.settle()
        return sent.value.post_data_json

    def history_at(self, text):
        """Says it, and gives the contents of the messages that were sent."""
        return [each["content"] for each in self.body_sent_by(lambda: self.start(text))["messages"]]

    def add_picture(self, data, name="a.png", kind="image/png"):
        expect(self.draft).to_be_visible()
        file = {"name": name, "mimeType": kind, "buffer": data}
        self.page.locator("#picture-files").set_input_files(file)

    def put_records(self, records):
        """Makes them all that the browser has stored, and reloads."""
        expect(self.draft).to_be_visible()
        self.page.evaluate(_PUT_RECORDS, records)
        self.page.goto(self.page.url.partition("#")[0])
        expect(self.draft).to_be_visible()

    def records(self):
        return self.page.evaluate(_GET_RECORDS)

    def anew(self, button):
        """Presses a button that replaces the last reply, and waits for the new one."""
        old = self.reply.get_attribute("data-reply")
        button.click()
        expect(self.reply).not_to_have_attribute("data-reply", old)
        self.settle()

    def configure(self, **values):
        """By the ids of the chat's settings."""
        self.page.get_by_role("tab", name="Chat settings").click()
        for name, value in values.items():
            control = self.page.locator(f"#{name}")
            is_menu = name in ("thinking", "toolChoice")
            (control.select_option if is_menu else control.fill)(str(value))
        self.page.get_by_role("tab", name="Samplers").click()

    def add_stage(self, kind):
        self.page.get_by_label("Type of stage to add").select_option(kind)
        self.button("Add stage").click()

    def stages(self):
        return self.page.locator(".card:not(.implied) h3").all_text_contents()[1:]

    def token(self, index, within=None):
        return (within or self.reply).locator(f'[data-token="{index}"]').first

    def inspect(self, index, within=None):
        self.token(index, within).click()
        expect(self.page.locator("#inspected")).to_contain_text(f"token {index + 1}")
        self.settle()

    def forgive(self, cause):
        """Chromium logs every request that fails, even one that the page expects to."""
        assert any(cause in error for error in self.errors), self.errors
        self.errors = [error for error in self.errors if cause not in error]
