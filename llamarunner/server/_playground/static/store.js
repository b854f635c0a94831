// What the page keeps: records in IndexedDB, which has room for pictures and for a probability for
// every token. Every tab has a copy of those that it has loaded, and hears of the others' changes.
//
// A record's id is a path. Each holds one thing that a user changes by itself, so that no tab ever
// writes back an old copy of another's work:
//
//   settings/<name>                  One setting.
//   summaries/<chat>, titles/<chat>  A line in the list, and the name that the user gave it.
//   chat/<chat>/messages/<message>   Written only by the tab that made it, until it is deleted.
//   chat/<chat>/shown/<message>      When that version was last turned to.
//   chat/<chat>/drafts/<name>        What one tab has not sent yet.
//   format                           Nothing. Its `version` is that of them all.

import { warnOfStorage } from "./notices.js";

const VERSION = 2;
const STORE = "records";
// Several servers may be mounted on one origin.
const NAME = `llamarunner playground ${location.pathname}`;

/** @typedef {Record<string, any>} Changes New values by id. Undefined deletes a record. */

/** @type {IDBDatabase | null} */
let database = null;
const channel = new BroadcastChannel(NAME);
/** @type {Map<string, Map<string, any>>} */
const folders = new Map();
const loads = new Map();
const watchers = [];
/** The ids of the changes that the browser refused to save. */
const unsaved = new Set();

const outcome = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const records = () => database.transaction(STORE).objectStore(STORE);

const cannotSave = (error) =>
  warnOfStorage(
    error?.name === "QuotaExceededError"
      ? "This browser's storage is full, so a reload will lose your latest work. Delete a conversation to make room."
      : `This browser cannot save your work (${error?.name}), so a reload will lose it. Export what you want to keep.`,
  );

/** The values in a folder, by name. Only `write` changes them. */
export function folder(path) {
  if (!folders.has(path)) folders.set(path, new Map());
  return folders.get(path);
}

function placeOf(id) {
  const slash = id.lastIndexOf("/");
  return [folder(id.slice(0, slash)), id.slice(slash + 1)];
}

export function valueAt(id) {
  const [values, name] = placeOf(id);
  return values.get(name);
}

/** The ids of the loaded records that lie anywhere under a path. */
export const idsUnder = (path) =>
  [...folders]
    .filter(([each]) => `${each}/`.startsWith(`${path}/`))
    .flatMap(([each, values]) => [...values.keys()].map((name) => `${each}/${name}`));

/** @param {(ids: string[], isFromAnotherTab: boolean) => void} watcher */
export const watch = (watcher) => watchers.push(watcher);

function apply(changes, isFromAnotherTab) {
  for (const [id, value] of Object.entries(changes)) {
    const [values, name] = placeOf(id);
    // A reply grows in place, as its view holds on to it.
    if (value?.steps && values.get(name)?.steps) Object.assign(values.get(name), value);
    else if (value === undefined) values.delete(name);
    else values.set(name, value);
  }
  for (const watcher of watchers) watcher(Object.keys(changes), isFromAnotherTab);
}

function save(changes) {
  if (!database) return;
  const ids = Object.keys(changes);
  const fail = (error) => {
    for (const id of ids) unsaved.add(id);
    cannotSave(error);
  };
  const succeed = () => {
    channel.postMessage({ changes });
    for (const id of ids) unsaved.delete(id);
    if (!unsaved.size) return warnOfStorage("");
    const hasMadeRoom = Object.values(changes).includes(undefined);
    if (hasMadeRoom) save(Object.fromEntries([...unsaved].map((id) => [id, valueAt(id)])));
  };
  let transaction;
  try {
    transaction = database.transaction(STORE, "readwrite");
    for (const [id, value] of Object.entries(changes)) {
      if (value === undefined) transaction.objectStore(STORE).delete(id);
      else transaction.objectStore(STORE).put({ id, version: VERSION, value });
    }
    transaction.onabort = () => fail(transaction.error);
    transaction.oncomplete = succeed;
    transaction.commit(); // at once, as the page may be closing
  } catch (error) {
    transaction?.abort();
    fail(error);
  }
}

/**
 * Saves all of the changes or none. Without storage they still last until a reload.
 *
 * @param {Changes} changes
 * @returns {Changes} Those that undo them.
 */
export function write(changes) {
  const before = Object.fromEntries(Object.keys(changes).map((id) => [id, valueAt(id)]));
  save(changes);
  apply(changes, false);
  return before;
}

async function read(path) {
  const range = IDBKeyRange.bound(`${path}/`, `${path}/\uffff`);
  for (const { id, value } of await outcome(records().getAll(range))) {
    const [values, name] = placeOf(id);
    if (!values.has(name)) values.set(name, value);
  }
}

/** Settles once everything under a path is in its folder. */
export function load(path) {
  if (database && !loads.has(path)) loads.set(path, read(path).catch(cannotSave));
  return loads.get(path);
}

/** @param {(records: object[]) => Changes} upgraded Gets the records of version 1, if any. */
export async function open(upgraded) {
  try {
    // The database's own version stays 1: a tab with the older page in it would block any other.
    const opening = indexedDB.open(NAME, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE, { keyPath: "id" });
    database = await outcome(opening);
    const ids = (await outcome(records().getAllKeys())).filter((id) => !id.includes("/"));
    const loose = await Promise.all(ids.map((id) => outcome(records().get(id))));
    if (loose.some((record) => record?.version > VERSION)) {
      database = null;
      return warnOfStorage(
        "A newer llamarunner saved your work here. It is left as it is, and nothing more is saved.",
      );
    }
    const old = loose.filter((record) => record?.version === 1);
    if (old.length || !ids.includes("format")) {
      const gone = Object.fromEntries(old.map((record) => [record.id, undefined]));
      write({ ...gone, ...upgraded(old), format: null });
    }
  } catch (error) {
    database = null;
    cannotSave(error);
  }
}

/** What tabs ask of each other. An event's `detail` is what came with it. */
export const tabEvents = new EventTarget();
export const tellOtherTabs = (name, detail) => channel.postMessage({ name, detail });

channel.onmessage = ({ data: { changes, name, detail } }) =>
  changes ? apply(changes, true) : tabEvents.dispatchEvent(new CustomEvent(name, { detail }));
