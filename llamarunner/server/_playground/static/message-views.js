// What the user writes into the conversation: messages, and the results of tool calls.

import { parentOf, removeWithAnswers } from "./conversation.js";
import { asMessageBox, byId, h, iconButton, quietButton } from "./dom.js";
import { Draft } from "./drafts.js";
import { say } from "./generation.js";
import { offerUndo, reporting } from "./notices.js";
import { write } from "./store.js";

/** With `onRemove`, each has a button that calls it with its index. */
export const pictureItems = (urls, onRemove) =>
  urls.map((src, index) =>
    h(
      "li",
      {},
      h("img", { src, alt: `Picture ${index + 1}` }),
      onRemove && iconButton("close", `Remove picture ${index + 1}`, () => onRemove(index)),
    ),
  );

export function deleteButton(message) {
  const isReply = message.role === "assistant";
  const onclick = () => {
    const undoing = removeWithAnswers(message);
    const words = isReply ? "Deleted the reply." : "Deleted the message, with what answered it.";
    offerUndo(words, () => write(undoing)).focus({ preventScroll: true });
  };
  return quietButton("Delete", onclick);
}

/**
 * @param {Draft} draft
 * @param {() => object} contents What to keep in the draft.
 * @param {() => ?object} fields The message's, or nothing if it is not ready.
 */
function form({ parts, label, draft, contents, fields, onClose }) {
  let isSending = false;
  const close = () => {
    draft.keep(undefined);
    onClose?.();
  };
  const send = reporting(async () => {
    const [message, written] = [fields(), contents()];
    if (!message) return;
    await say(message, () => draft.keep(written));
    close();
    byId("draft").focus();
  });
  return h(
    "form",
    {
      class: "inline-form",
      oninput: () => draft.keep(contents()),
      onkeydown: (event) => event.key === "Escape" && onClose && close(),
      onsubmit: async (event) => {
        event.preventDefault();
        if (isSending) return;
        const areas = event.currentTarget.querySelectorAll("textarea");
        const setSending = (isOn) => {
          isSending = isOn;
          // What was typed while a slow server is waited for would close with the form.
          for (const area of areas) area.readOnly = isOn;
        };
        setSending(true);
        await send();
        setSending(false);
      },
    },
    ...parts,
    h(
      "div",
      { class: "toolbar end" },
      onClose && quietButton("Cancel", close),
      h("button", { type: "submit", class: "primary" }, label),
    ),
  );
}

function messageForm(message, draft, onClose) {
  // Pictures by their places in the message, so that no keystroke saves them again.
  let { text, kept } = draft.take() ?? { text: message.text, kept: [...message.pictures.keys()] };
  const pictures = () => kept.map((index) => message.pictures[index]);
  const contents = () => ({ text: area.value, kept });
  const list = h("ul", { class: "pictures" });
  const showPictures = () =>
    list.replaceChildren(
      ...pictureItems(pictures(), (index) => {
        kept = kept.toSpliced(index, 1);
        draft.keep(contents());
        showPictures();
        area.focus();
      }),
    );
  const area = h("textarea", { "aria-label": "Edited message", rows: 2 }, text);
  requestAnimationFrame(asMessageBox(area));
  showPictures();
  const { chat, parent } = message;
  const fields = () =>
    (area.value.trim() || kept.length) && {
      role: "user",
      chat,
      parent,
      text: area.value,
      pictures: pictures(),
    };
  return form({ parts: [list, area], label: "Send again", draft, contents, fields, onClose });
}

/** @param {{id: string, name: string, content?: string}[]} calls Those of `reply`. */
export function resultsForm(
  reply,
  calls,
  draft = new Draft(reply.chat, `${reply.id} results`),
  onClose,
) {
  const texts = draft.take() ?? calls.map((call) => call.content);
  const areas = texts.map((text) => h("textarea", { class: "code", rows: 2 }, text));
  const parts = calls.map((call, at) =>
    h("label", {}, "Result of ", h("code", {}, call.name), areas[at]),
  );
  const contents = () => areas.map((area) => area.value);
  const results = () => calls.map(({ id, name }, at) => ({ id, name, content: areas[at].value }));
  const fields = () => ({ role: "tool", chat: reply.chat, parent: reply.id, results: results() });
  return form({ parts, label: "Send results", draft, contents, fields, onClose });
}

function said(message) {
  if (message.role === "user") {
    const pictures = h("ul", { class: "pictures" }, ...pictureItems(message.pictures));
    return [pictures, message.text && h("p", { class: "bubble" }, message.text)];
  }
  return message.results.map(({ name, content }) =>
    h(
      "figure",
      { class: "call" },
      h("figcaption", {}, "Result of ", h("code", {}, name)),
      h("pre", {}, content),
    ),
  );
}

export class MessageView {
  constructor(message) {
    const isUsers = message.role === "user";
    const draft = new Draft(message.chat, `${message.id} edit`);
    const close = () => {
      this.element.replaceChildren(shown);
      edit.focus();
    };
    const showEditor = () =>
      this.element.replaceChildren(
        isUsers
          ? messageForm(message, draft, close)
          : resultsForm(parentOf(message), message.results, draft, close),
      );
    const edit = quietButton("Edit", () => {
      showEditor();
      this.element.querySelector("textarea").focus();
    });
    this.actions = h("div", { class: "actions" }, edit, deleteButton(message));
    const shown = h("div", { class: "said" }, ...said(message), this.actions);
    const label = isUsers ? "Your message" : "Results of the calls";
    this.element = h("article", { class: message.role, "aria-label": label }, shown);
    if (draft.find()[0]) showEditor();
  }
}

/** Stands for a deleted message among its other versions. */
export class DeletedView {
  constructor() {
    this.actions = h("div", { class: "actions" });
    const words = h("p", { class: "hint" }, "This version was deleted.");
    this.element = h("article", { class: "toolbar deleted" }, words, this.actions);
  }
}
