// A conversation is a tree. Editing, regenerating and continuing from a rival each add a sibling,
// and change nothing that is there. So the messages above a reply are those that it answered,
// unless one has been deleted since.

import { folder, idsUnder, load, watch, write } from "./store.js";

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string} chat The id of its conversation.
 * @property {string | null} parent
 * @property {"user" | "assistant" | "tool"} role
 * @property {number} createdAt
 * @property {number} [deletedAt] It has lost its content, and only keeps later turns in place.
 * @property {string} [text] The user's.
 * @property {string[]} [pictures] The user's, as data URLs.
 * @property {{id: string, name: string, content: string}[]} [results] Of all of a reply's calls.
 * @property {import("./requests.js").Setup} [setup] From here on: a reply's.
 * @property {object} [context] The prompt's ids, and whatever else the server needs to return to it.
 * @property {import("./transcript.js").Step[]} [steps]
 * @property {number} [savedAt] When the tab that writes it last saved it.
 * @property {object} [ending] Why it ended, its speed and its prompt's token counts.
 * @property {string} [error]
 * @property {import("./settings.js").Side} [side] The stack that wrote it.
 * @property {string} [pair] Shared by the replies of one comparison.
 * @property {number[]} [picked] The places of the tokens that the user chose.
 */

/** The id of the conversation that is on the page. */
export let openChat = "";
let wantedChat = "";
let latest = 0;

/** Sends `open` when another conversation is on the page, and `change` when its messages change. */
export const conversationEvents = new EventTarget();
const emit = (name) => conversationEvents.dispatchEvent(new Event(name));

// It never repeats or goes back, whatever the clock does.
const now = (after = 0) => (latest = Math.max(Date.now(), latest + 1, after + 1));

export const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

/** @returns {Map<string, Message>} */
export const messagesOf = (chat) => folder(`chat/${chat}/messages`);

const recordOf = (message, kind = "messages") => `chat/${message.chat}/${kind}/${message.id}`;

export async function open(chat) {
  wantedChat = chat;
  await load(`chat/${chat}`);
  if (wantedChat !== chat || openChat === chat) return;
  openChat = chat;
  emit("open");
  emit("change");
}

export const has = (message) => messagesOf(message.chat).get(message.id) === message;

/** Undefined for a first message, and for one whose parent another tab deleted as it was made. */
export const parentOf = (message) => messagesOf(message.chat).get(message.parent);

function under(chat, parent) {
  const messages = messagesOf(chat);
  return [...messages.values()]
    .filter((each) => messages.get(each.parent) === parent)
    .sort((one, other) => one.createdAt - other.createdAt);
}

export const childrenOf = (message) => under(message.chat, message);
export const siblingsOf = (message) => under(message.chat, parentOf(message));

const shownAt = (message) => folder(`chat/${message.chat}/shown`).get(message.id) ?? 0;

/** @param {Message[]} siblings */
export const lastShown = (siblings) =>
  siblings.reduce((best, each) => (shownAt(each) > shownAt(best) ? each : best), siblings[0]);

/** The messages on the page, oldest first. Of two that are compared, the one that the chat follows. */
export function shownPath(chat = openChat) {
  const path = [];
  for (let next; (next = lastShown(under(chat, path.at(-1))));) path.push(next);
  return path;
}

export function pathTo(message) {
  const path = [];
  for (let each = message; each; each = parentOf(each)) path.unshift(each);
  return path;
}

const showing = (message) => ({
  [recordOf(message, "shown")]: now(Math.max(0, ...siblingsOf(message).map(shownAt))),
});

export const show = (message) => write(showing(message));

/** @returns {Message} */
export function add(fields) {
  const message = { id: randomId(), createdAt: now(), ...fields };
  write({ [recordOf(message)]: message, ...showing(message) });
  return message;
}

/** A reply may still be ending after it was deleted. */
export function persist(message) {
  if (has(message)) write({ [recordOf(message)]: message });
}

/** A message's records include the drafts of its forms, which are named after it. */
function erasing(messages) {
  const isOwn = (message) => (id) => id.includes(`/${message.id}`);
  const ids = messages.flatMap((each) => [
    recordOf(each),
    ...idsUnder(`chat/${each.chat}`).filter(isOwn(each)),
  ]);
  return Object.fromEntries(ids.map((id) => [id, undefined]));
}

/** They must have no children. */
export const remove = (messages) => write(erasing(messages));

/** Deletes a message with all that answers it. Later turns stay. Gives the changes that undo it. */
export function removeWithAnswers(message) {
  const doomed = [message];
  for (const each of doomed) doomed.push(...childrenOf(each).filter(({ role }) => role !== "user"));
  const gone = [];
  const emptied = {};
  const leadsNowhere = (each) => childrenOf(each).every((child) => gone.includes(child));
  for (const each of doomed.toReversed()) {
    const { id, chat, parent, role, createdAt, side, pair } = each;
    if (leadsNowhere(each)) gone.push(each);
    else
      emptied[recordOf(each)] = { id, chat, parent, role, createdAt, side, pair, deletedAt: now() };
  }
  for (let up = parentOf(message); up?.deletedAt && leadsNowhere(up); up = parentOf(up))
    gone.push(up);
  return write({ ...erasing(gone), ...emptied });
}

watch((ids) => {
  const isOnThePage = (id) => id.startsWith(`chat/${openChat}/`) && !id.includes("/drafts/");
  if (ids.some(isOnThePage)) emit("change");
});
