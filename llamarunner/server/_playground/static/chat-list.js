// The list of conversations. The address names the open one, so a tab keeps its own over a reload.

import { exportChat } from "./chat-export.js";
import { chats, removeChat, rename, titleOf } from "./chats.js";
import { conversationEvents, open, openChat, randomId } from "./conversation.js";
import { arrange, byId, h, icon, iconButton } from "./dom.js";
import { clearWarning, offerUndo, reporting, tell } from "./notices.js";
import { watch, write } from "./store.js";

// As in base.css.
const BESIDE_THE_CHAT = matchMedia("(min-width: 78rem)");

let rows = new Map();

function setOpen(isOpen) {
  byId("chats").hidden = !isOpen;
  byId("toggle-chats").setAttribute("aria-expanded", isOpen);
}

function makeWay() {
  if (!BESIDE_THE_CHAT.matches) setOpen(false);
}

/** Opens the conversation in the address, or else the latest. */
function followAddress() {
  const named = /^#([\w-]{1,64})$/.exec(location.hash)?.[1];
  const chat = named ?? chats()[0] ?? randomId();
  if (!named) history.replaceState(null, "", `#${chat}`);
  return open(chat);
}

async function newChat() {
  if (chats().includes(openChat)) history.pushState(null, "", `#${randomId()}`);
  await followAddress();
  makeWay();
  byId("draft").focus();
}

async function deleteChat(chat) {
  const [title, wasOpen] = [titleOf(chat), chat === openChat];
  const undoing = await removeChat(chat);
  if (wasOpen) history.replaceState(null, "", `#${randomId()}`);
  await followAddress();
  offerUndo(`Deleted “${title}”`, () => {
    write(undoing);
    if (wasOpen) location.hash = chat;
  }).focus();
}

function startRenaming(chat, link, button) {
  const input = h("input", { type: "text", "aria-label": "Title", maxlength: 200 });
  input.value = titleOf(chat);
  const finish = (isWanted) => {
    input.onblur = null;
    const title = input.value;
    input.replaceWith(link);
    if (isWanted && title !== titleOf(chat)) rename(chat, title);
    refresh();
  };
  input.onblur = () => finish(true);
  input.onkeydown = (event) => {
    if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    finish(event.key === "Enter");
    button.focus();
  };
  link.replaceWith(input);
  input.select();
}

function newRow(chat) {
  const link = h("a", { href: `#${chat}`, onclick: makeWay });
  const buttons = {
    Rename: iconButton("rename", "", () => startRenaming(chat, link, buttons.Rename)),
    Export: iconButton(
      "download",
      "",
      reporting(() => exportChat(chat)),
    ),
    Delete: iconButton(
      "delete",
      "",
      reporting(() => deleteChat(chat)),
    ),
  };
  return { element: h("li", {}, link, ...Object.values(buttons)), link, buttons };
}

function refresh() {
  rows = new Map(chats().map((chat) => [chat, rows.get(chat) ?? newRow(chat)]));
  for (const [chat, { link, buttons }] of rows) {
    const current = chat === openChat ? "page" : "false";
    // Each keystroke of a first message comes here.
    if (link.title === titleOf(chat) && link.ariaCurrent === current) continue;
    link.textContent = link.title = titleOf(chat);
    link.ariaCurrent = current;
    for (const [verb, button] of Object.entries(buttons)) {
      button.title = verb;
      button.setAttribute("aria-label", `${verb} ${titleOf(chat)}`);
    }
  }
  arrange(
    byId("chat-list"),
    [...rows.values()].map((row) => row.element),
  );
  byId("no-chats").hidden = rows.size > 0;
  document.title = rows.has(openChat)
    ? `${titleOf(openChat)} · llamarunner`
    : "llamarunner playground";
}

export function startChatList() {
  byId("toggle-chats").prepend(icon("list"));
  byId("new-chat").prepend(icon("plus"));
  byId("toggle-chats").addEventListener("click", () => setOpen(byId("chats").hidden));
  byId("new-chat").addEventListener("click", newChat);
  byId("toggle-panel").addEventListener("click", makeWay);
  byId("chats").addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || BESIDE_THE_CHAT.matches) return;
    setOpen(false);
    byId("toggle-chats").focus();
  });
  BESIDE_THE_CHAT.addEventListener("change", ({ matches }) => setOpen(matches));
  addEventListener("hashchange", followAddress);
  conversationEvents.addEventListener("open", clearWarning);
  conversationEvents.addEventListener("open", refresh);
  watch((ids, isFromAnotherTab) => {
    if (!ids.some((id) => /^(summaries|titles)\//.test(id))) return;
    refresh();
    const hadMessages = ids.some((id) => id.startsWith(`chat/${openChat}/messages/`));
    if (isFromAnotherTab && hadMessages && !rows.has(openChat))
      tell("This conversation was deleted in another tab.");
  });
  setOpen(BESIDE_THE_CHAT.matches);
  return followAddress();
}
