// Shows an export in each of its formats, to copy or download.

import { byId, h, tabs } from "./dom.js";
import { copy } from "./notices.js";

// A text area takes seconds to lay out a few pictures in base64.
const MOST_SHOWN = 2 ** 17;

/**
 * @typedef {object} Format
 * @property {string} name
 * @property {string} fileName
 * @property {string} hint
 * @property {string} text
 * @property {string} [command] One that uses the file.
 */

/** @type {Format} */
let current;

const shortened = (text) =>
  text.length > MOST_SHOWN ? `${text.slice(0, MOST_SHOWN)}\n… (Copy gives all of it)` : text;

function showFormat(format) {
  current = format;
  byId("export-hint").textContent = format.hint;
  byId("export-text").value = shortened(format.text);
  byId("export-text").rows = format.command ? 7 : 16;
  byId("export-usage").hidden = !format.command;
  byId("export-command").value = shortened(format.command ?? "");
}

/** @param {Format[]} formats */
export function showExport(title, formats, note = "") {
  byId("export-title").textContent = title;
  byId("export-note").textContent = note;
  byId("export-note").hidden = !note;
  const attributes = { role: "tab", type: "button", "aria-controls": "export-panel" };
  const buttons = formats.map((format) => h("button", attributes, format.name));
  byId("export-tabs").replaceChildren(...buttons);
  tabs(byId("export-tabs"), (tab) => showFormat(formats[buttons.indexOf(tab)]));
  byId("export-dialog").showModal();
}

function download() {
  const href = URL.createObjectURL(new Blob([current.text]));
  h("a", { href, download: current.fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

byId("close-export").addEventListener("click", () => byId("export-dialog").close());
byId("copy-export").addEventListener("click", (event) => copy(current.text, event.currentTarget));
byId("copy-command").addEventListener("click", (event) =>
  copy(current.command, event.currentTarget),
);
byId("download").addEventListener("click", download);
