// The API key, and the dialog that asks for it.

import { byId } from "./dom.js";
import { recall, remember } from "./tab-memory.js";

let key = recall("key") ?? "";
let asking = null;

export const currentKey = () => key;

/** A header holds bytes, and the server compares them with its keys in UTF-8. */
export const keyHeaders = () =>
  key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};

/** @returns {Promise<void>} Settles once the user has given a key. */
export function askForKey() {
  return (asking ??= new Promise((resolve) => {
    const dialog = byId("key-dialog");
    byId("key-error").textContent = key ? "The server refused that key." : "";
    byId("key").value = "";
    // Nothing works without a key, so Escape does not close it.
    dialog.onclose = () => asking && !dialog.open && dialog.showModal();
    byId("key-form").onsubmit = (event) => {
      event.preventDefault();
      key = remember("key", byId("key").value.trim());
      asking = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  }));
}
