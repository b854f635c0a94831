// Lays out the conversation: a row for each turn, with two columns where stacks are compared.

import { useStackOf } from "./comparing.js";
import {
  conversationEvents,
  has,
  lastShown,
  messagesOf,
  openChat,
  parentOf,
  show,
  shownPath,
  siblingsOf,
} from "./conversation.js";
import { arrange, byId, h, iconButton, quietButton } from "./dom.js";
import {
  ABANDONED_AFTER_MS,
  answer,
  generationEvents,
  isBeingWritten,
  requireValidSettings,
  running,
} from "./generation.js";
import { DeletedView, MessageView, resultsForm } from "./message-views.js";
import { reporting } from "./notices.js";
import { ReplyView } from "./reply-view.js";
import { select, selection } from "./selection.js";
import { settingsEvents } from "./settings.js";
import { finishedCalls } from "./transcript.js";

const NEAR_THE_END_PX = 48;

/** Whatever is on the page, by a key. It is kept from one layout to the next, with its state. */
let parts = new Map();
let earlierParts = new Map();
let followsTheEnd = true;
let nextLook = 0;

function kept(key, make) {
  if (!parts.has(key)) parts.set(key, earlierParts.get(key) ?? make());
  return parts.get(key);
}

/** @returns {ReplyView | undefined} */
export const viewOf = (reply) => parts.get(reply);

/** Steps through `versions`, which are messages that stand in the same place. */
function pager(key, versions, current) {
  const element = kept(`pager ${key}`, () => {
    const step = (by) => {
      const target = element.versions[element.index + by];
      if (!target) return;
      show(target);
      // It has moved to the other version's element.
      element.children[by + 1].focus();
    };
    const buttons = [
      ["left", "Previous version", -1],
      ["right", "Next version", 1],
    ].map(([icon, label, by]) => iconButton(icon, label, () => step(by)));
    return h("span", { class: "pager" }, buttons[0], h("span"), buttons[1]);
  });
  const index = versions.indexOf(current);
  Object.assign(element, { versions, index, hidden: versions.length < 2 });
  element.children[0].setAttribute("aria-disabled", index === 0);
  element.children[1].textContent = `${index + 1} of ${versions.length}`;
  element.children[2].setAttribute("aria-disabled", index === versions.length - 1);
  return element;
}

const askFor = reporting(async (message) => {
  await requireValidSettings();
  if (!message || !has(message)) return;
  answer(message);
  byId("stop").focus();
});

function view(message) {
  return kept(message, () => {
    if (message.deletedAt) return new DeletedView();
    if (message.role !== "assistant") return new MessageView(message);
    return new ReplyView(message, () => askFor(parentOf(message)));
  });
}

function withPager(message, stepper) {
  const { element, actions } = view(message);
  if (stepper.parentNode !== actions) actions.prepend(stepper);
  return element;
}

function column(versions, followed) {
  const reply = lastShown(versions);
  const key = `${reply.pair} ${reply.side}`;
  const element = kept(`column ${key}`, () => h("div", { class: "column" }));
  const heading = kept(`heading ${reply.id}`, () =>
    h(
      "div",
      { class: "toolbar" },
      h("h2", {}, `Stack ${reply.side}`),
      quietButton("", () => show(reply)),
    ),
  );
  heading.lastChild.textContent =
    reply === followed ? "The chat goes on from here" : "Go on from this one";
  heading.lastChild.setAttribute("aria-pressed", reply === followed);
  const title = "End the comparison, and go on with the stack that wrote this reply";
  const use = () =>
    h("button", { type: "button", title, onclick: () => useStackOf(reply) }, "Use this stack");
  const offers = reply.deletedAt ? [] : [kept(`use ${reply.id}`, use)];
  element.classList.toggle("followed", reply === followed);
  arrange(element, [heading, withPager(reply, pager(key, versions, reply)), ...offers]);
  return element;
}

function row(message) {
  const siblings = siblingsOf(message);
  if (message.deletedAt && siblings.length === 1) return null;
  const groups = [...Map.groupBy(siblings, (each) => each.pair ?? each.id).values()];
  const stepper = pager(`after ${message.parent}`, groups.map(lastShown), message);
  if (!message.pair) return withPager(message, stepper);
  const compared = siblings.filter((each) => each.pair === message.pair);
  const sides = [...Map.groupBy(compared, (each) => each.side).values()];
  const element = kept(message.pair, () => h("div", { class: "comparison" }));
  arrange(element, [...sides.map((versions) => column(versions, message)), stepper]);
  return element;
}

/** What the last message is waiting for, if anything. */
function nextStep(last) {
  if (!last || last.deletedAt) return null;
  if (last.role !== "assistant") {
    const button = () =>
      h("button", { type: "button", onclick: () => askFor(last) }, "Get a reply");
    return kept(`ask ${last.id}`, () => h("div", {}, button()));
  }
  const calls = finishedCalls(last);
  return calls.length ? kept(`results ${last.id}`, () => resultsForm(last, calls)) : null;
}

function updateReplies(isWanted = () => true) {
  for (const part of parts.values()) if (part instanceof ReplyView && isWanted(part)) part.update();
}

function layOut() {
  [earlierParts, parts] = [parts, new Map()];
  const path = shownPath();
  const rows = [...path.map(row), nextStep(path.at(-1))].filter(Boolean);
  earlierParts = new Map();
  arrange(byId("thread"), rows);
  byId("welcome").hidden = path.length > 0;
  if (selection.reply && !viewOf(selection.reply)) select(null);
  updateReplies(({ reply, element }) => isBeingWritten(reply) || element.ariaBusy === "true");

  // A tab that dies says nothing, so its reply's end has to be looked for.
  clearTimeout(nextLook);
  const elsewhere = [...messagesOf(openChat).values()].find(
    (each) => isBeingWritten(each) && !running.has(each),
  );
  if (!elsewhere) return;
  const look = () => conversationEvents.dispatchEvent(new Event("change"));
  nextLook = setTimeout(look, elsewhere.savedAt + ABANDONED_AFTER_MS + 1 - Date.now());
}

function onState({ detail: reply }) {
  const view = viewOf(reply);
  view?.update();
  if (view && running.has(reply)) followsTheEnd = true;
  if (!view || !reply.error) return;
  followsTheEnd &&= !reply.pair; // on a phone, the other reply may be all that the end shows
  view.error.scrollIntoView({ block: "nearest" });
}

export function startThread() {
  conversationEvents.addEventListener("open", () => (followsTheEnd = true));
  conversationEvents.addEventListener("change", layOut);
  generationEvents.addEventListener("progress", ({ detail }) => viewOf(detail)?.updateSoon());
  generationEvents.addEventListener("state", onState);
  settingsEvents.addEventListener("facts", () => updateReplies());

  // The view follows a growing reply until the reader scrolls up, and again once they are back.
  const scroller = byId("scroller");
  let lastTop = 0;
  scroller.addEventListener("scroll", () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    const distance = scrollHeight - scrollTop - clientHeight;
    if (scrollTop < lastTop) followsTheEnd &&= distance < 2;
    else followsTheEnd ||= distance < NEAR_THE_END_PX;
    lastTop = scrollTop;
  });
  // Or opening the reasoning, say, would scroll it out of sight.
  scroller.addEventListener("click", () => (followsTheEnd &&= running.size > 0), { capture: true });
  const sizes = new ResizeObserver(() => {
    if (followsTheEnd) scroller.scrollTop = scroller.scrollHeight;
  });
  sizes.observe(byId("thread"));
  sizes.observe(scroller);
}
