// Version 1 kept one conversation, with a record for each message, and one record of all settings.

import { summaryOf } from "./chats.js";

// Always the same, as a tab with the older page in it may add to its conversation later.
const CHAT = "first";

/** @returns {import("./store.js").Changes} */
export function upgraded(records) {
  const changes = {};
  const messages = [];
  for (const { version, id, shownAt, stacks, ...fields } of records) {
    if (id === "settings") {
      const settings = { ...fields, stackA: stacks.A, stackB: stacks.B };
      for (const [name, value] of Object.entries(settings)) changes[`settings/${name}`] = value;
    } else {
      messages.push({ id, chat: CHAT, ...fields });
      changes[`chat/${CHAT}/messages/${id}`] = messages.at(-1);
      changes[`chat/${CHAT}/shown/${id}`] = shownAt;
    }
  }
  if (messages.length) changes[`summaries/${CHAT}`] = summaryOf(messages);
  return changes;
}
