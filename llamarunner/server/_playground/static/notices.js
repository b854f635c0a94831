// Tells the user what happened: in a banner, in a bar that offers to undo it, or only to a screen reader.

import { byId, h } from "./dom.js";

export function warn(text) {
  byId("notice-text").textContent = text;
  byId("notice").hidden = false;
}

export function clearWarning() {
  byId("notice").hidden = true;
}

/** It stays for as long as it is true, which empty text ends. */
export function warnOfStorage(text) {
  if (byId("storage-warning").textContent !== text) byId("storage-warning").textContent = text;
}

/** The latest is shown. Once it is taken up, the one before it is, so each can be undone in turn. */
let offers = [];

function showOffer() {
  const { text = "", label } = offers.at(-1) ?? {};
  byId("offer").hidden = !text;
  byId("offer-text").textContent = text;
  byId("take-offer").textContent = label ?? "";
  byId("take-offer").hidden = !label;
  announce(text);
}

/** Returns the button. */
export function offer(text, label, action) {
  offers = [...offers.filter((each) => each.label === "Undo"), { text, label, action }];
  showOffer();
  return byId("take-offer");
}

export const offerUndo = (text, undo) => offer(text, "Undo", undo);

export const tell = (text) => offer(text);

export function announce(text) {
  byId("announcer").textContent = text;
}

/** Wraps a listener so that its failure reaches the banner. */
export const reporting =
  (work) =>
  async (...given) => {
    try {
      return await work(...given);
    } catch (error) {
      if (error instanceof TypeError || error instanceof ReferenceError) throw error; // a bug
      if (error.name !== "AbortError") warn(error.message);
    }
  };

export async function copy(text, button) {
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Over plain HTTP, only loopback has the clipboard API.
    const area = h("textarea", { class: "unseen" }, text);
    button.after(area);
    area.select();
    isCopied = document.execCommand("copy");
    area.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = isCopied ? "Copied" : "The browser refused";
  announce(button.textContent);
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

byId("dismiss-notice").addEventListener("click", clearWarning);
byId("take-offer").addEventListener("click", () => {
  const { action } = offers.pop();
  showOffer();
  action();
});
byId("dismiss-offer").addEventListener("click", () => {
  // What only informs may hide an offer to undo, which the user has not dismissed.
  offers = offers.pop().label === "Undo" ? [] : offers;
  showOffer();
});
