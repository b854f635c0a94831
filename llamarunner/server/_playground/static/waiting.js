// Calls that the user is waiting for. One that is slow shows on the page, and Stop ends it.

const SLOW_MS = 400;

let controller = new AbortController();

/** What the slow ones are waiting for. */
export const slowWaits = new Set();

/** Sends `change`. */
export const waitingEvents = new EventTarget();
const changed = () => waitingEvents.dispatchEvent(new Event("change"));

/** Aborted by the next `giveUp`. */
export const untilGivenUp = () => controller.signal;

export function giveUp() {
  controller.abort();
  controller = new AbortController();
}

/**
 * Throws an `AbortError` if the user gives up.
 *
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} work
 * @returns {Promise<T>}
 */
export function waitFor(work, words = "Waiting for the server…") {
  const { signal } = controller;
  const wait = { words };
  const timer = setTimeout(() => slowWaits.add(wait) && changed(), SLOW_MS);
  let onAbort;
  return new Promise((resolve, reject) => {
    onAbort = () => reject(signal.reason);
    signal.addEventListener("abort", onAbort);
    work(signal).then(resolve, reject);
  }).finally(() => {
    signal.removeEventListener("abort", onAbort);
    clearTimeout(timer);
    if (slowWaits.delete(wait)) changed();
  });
}
