// What the user has written and not sent. Each tab keeps its own draft of a place. A tab that has
// none takes over the latest of another's, which may be closed. If it is not, it saves its own again.

import { conversationEvents, openChat, randomId } from "./conversation.js";
import { folder, valueAt, watch, write } from "./store.js";
import { recall, remember } from "./tab-memory.js";

const TAB = recall("tab") ?? remember("tab", randomId());

/** This tab's drafts that are on the page, by id. */
const onThePage = new Map();
/** By the id of this tab's draft, the `id` and `savedAt` of the one that it began as a copy of. */
const takenOver = new Map();

export class Draft {
  /** @param {string} place `text`, `pictures`, or a message's id and the name of its form. */
  constructor(chat, place) {
    Object.assign(this, { chat, place, id: `chat/${chat}/drafts/${place} ${TAB}` });
  }

  /** The id and the record of this tab's draft, or else of the latest. */
  find() {
    if (valueAt(this.id)) return [this.id, valueAt(this.id)];
    const path = `chat/${this.chat}/drafts`;
    const [name, record] =
      [...folder(path)]
        .filter(([name]) => name.startsWith(`${this.place} `))
        .sort(([, one], [, other]) => other.savedAt - one.savedAt)[0] ?? [];
    return [record && `${path}/${name}`, record];
  }

  /** The value to put on the page, or undefined. */
  take() {
    const [id, record] = this.find();
    if (id === this.id) onThePage.set(id, record);
    else if (id) takenOver.set(this.id, { id, savedAt: record.savedAt });
    return record?.value;
  }

  /** Undefined deletes it. */
  keep(value) {
    const record = value === undefined ? undefined : { value, savedAt: Date.now() };
    const source = takenOver.get(this.id);
    // If its own tab has written on since, it holds text that this one lacks.
    const replaced = source && valueAt(source.id)?.savedAt === source.savedAt && source.id;
    takenOver.delete(this.id);
    if (this.chat === openChat) onThePage.set(this.id, record);
    if (!record && !replaced && !valueAt(this.id)) return;
    write({ ...(replaced && { [replaced]: undefined }), [this.id]: record });
  }
}

conversationEvents.addEventListener("open", () => onThePage.clear());

watch((ids, isFromAnotherTab) => {
  for (const id of isFromAnotherTab ? ids : []) {
    if (onThePage.get(id) && !valueAt(id)) write({ [id]: onThePage.get(id) });
  }
});
