// The conversations that there are. Each has a summary, so that listing them loads none.

import { messagesOf } from "./conversation.js";
import { Draft } from "./drafts.js";
import { folder, idsUnder, load, valueAt, watch, write } from "./store.js";

const OPENING_LENGTH = 80;

/** @typedef {{opening: string, usedAt: number}} Summary */

const openingOf = (text) =>
  [
    ...text
      .trim()
      .slice(0, 2 * OPENING_LENGTH)
      .replace(/\s+/g, " "),
  ]
    .slice(0, OPENING_LENGTH)
    .join("");

/** @returns {Summary} */
export function summaryOf(messages) {
  const sorted = messages.toSorted((one, other) => one.createdAt - other.createdAt);
  const opening = openingOf(sorted.find((each) => each.text?.trim())?.text ?? "");
  return { opening, usedAt: sorted.at(-1).createdAt };
}

/** Undefined for a conversation with nothing in it. */
function currentSummary(chat) {
  const messages = [...messagesOf(chat).values()];
  if (messages.length) return summaryOf(messages);
  const [text, pictures] = ["text", "pictures"].map((place) => new Draft(chat, place).find()[1]);
  const draft = text ?? pictures;
  return (
    draft && { opening: `Draft: ${openingOf(text?.value ?? "a picture")}`, usedAt: draft.savedAt }
  );
}

/** Their ids, the one that was used last first. */
export const chats = () =>
  [...folder("summaries")]
    .sort(([, one], [, other]) => other.usedAt - one.usedAt)
    .map(([id]) => id);

export const titleOf = (chat) =>
  valueAt(`titles/${chat}`) ?? (valueAt(`summaries/${chat}`)?.opening || "Untitled");

/** With no title, it is named after its first words again. */
export const rename = (chat, title) => write({ [`titles/${chat}`]: title.trim() || undefined });

/** Gives the changes that undo it. */
export async function removeChat(chat) {
  await load(`chat/${chat}`);
  const ids = [`summaries/${chat}`, `titles/${chat}`, ...idsUnder(`chat/${chat}`)];
  return write(Object.fromEntries(ids.map((id) => [id, undefined])));
}

/** Loads the summaries, and keeps them up to date from then on. */
export async function loadChats() {
  await Promise.all([load("summaries"), load("titles")]);
  watch((ids, isFromAnotherTab) => {
    const own = isFromAnotherTab ? [] : ids.filter((id) => id.startsWith("chat/"));
    for (const chat of new Set(own.map((id) => id.split("/")[1]))) {
      const [id, summary] = [`summaries/${chat}`, currentSummary(chat)];
      if (JSON.stringify(summary) !== JSON.stringify(valueAt(id))) write({ [id]: summary });
    }
  });
}
