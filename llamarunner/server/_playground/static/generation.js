// Asks for replies, and reads their streams into the conversation.

import { ApiError, events } from "./api.js";
import {
  add,
  childrenOf,
  has,
  openChat,
  pathTo,
  persist,
  randomId,
  remove,
  show,
} from "./conversation.js";
import { announce, clearWarning, warn } from "./notices.js";
import {
  bodyOf,
  neverTakenIn,
  positionIn,
  randomSeed,
  samplingFor,
  seedOf,
  setupFor,
  unansweredIn,
} from "./requests.js";
import {
  activeSides,
  blameStack,
  check,
  faults,
  refreshFacts,
  settings,
  stackOf,
} from "./settings.js";
import { tabEvents, tellOtherTabs, watch } from "./store.js";
import { hasEndToken, transcriptOf } from "./transcript.js";
import { giveUp, waitFor } from "./waiting.js";
import { inWords } from "./wording.js";

const SAVE_EVERY_MS = 1000;
/** A reply that has not been saved for so long has lost the tab that wrote it. */
export const ABANDONED_AFTER_MS = 5 * SAVE_EVERY_MS;

/**
 * @typedef {object} Run
 * @property {AbortController} controller
 * @property {boolean} isAccepted Whether the server has begun to answer.
 * @property {boolean} [isTooLong] Whether it refused the prompt for its length.
 * @property {number} heardAt When it last sent something.
 * @property {{total: number, cache: number, processed: number}} [progress] Through the prompt.
 * @property {number} tokensPerSecond As they arrive here.
 */

/** @type {Map<import("./conversation.js").Message, Run>} This tab's, in any conversation. */
export const running = new Map();

/** By this tab, or by another. */
export const isBeingWritten = (reply) =>
  running.has(reply) ||
  (!reply.ending && Math.abs(Date.now() - reply.savedAt) < ABANDONED_AFTER_MS);

/**
 * Sends `progress` with a reply that has grown as its `detail`, `state` when one starts or ends,
 * and `refused` when the settings have to be mended first.
 */
export const generationEvents = new EventTarget();
const emit = (name, detail) => generationEvents.dispatchEvent(new CustomEvent(name, { detail }));

function stopHere(chat) {
  for (const [reply, run] of running) if (reply.chat === chat) run.controller.abort();
}

/** Ends a conversation's replies, in every tab. */
function stopReplies(chat) {
  stopHere(chat);
  tellOtherTabs("stop", chat);
}

export function stop() {
  giveUp();
  stopReplies(openChat);
}

/** Throws unless the server is there and accepts the settings. */
export async function requireValidSettings() {
  await waitFor(async (signal) => {
    await refreshFacts(signal);
    await check();
  });
  const place = [...activeSides(), "chat"].find((each) => faults[each].length);
  if (!place) return clearWarning();
  const words = inWords(faults[place][0], { stack: stackOf(place === "B" ? "B" : "A") });
  emit("refused", place);
  throw new Error(`Mend the settings first. ${words}`);
}

function save(reply) {
  reply.savedAt = Date.now();
  persist(reply);
}

async function read(reply, run, body, earlierSteps) {
  let first = null;
  let count = 0;
  for await (const batch of events("reply", body, run.controller.signal)) {
    for (const event of batch) {
      if (event.type === "start") {
        run.isAccepted = true;
        reply.steps = earlierSteps.slice(0, event.keptSteps);
        reply.setup.model = event.model; // a lone model answers to any name
      }
      if (event.type === "progress") run.progress = event.prompt_progress;
      if (event.type === "context") reply.context = event.context;
      if (event.type === "end") reply.ending = event.ending;
      if (event.type === "step") {
        reply.steps.push(event.step);
        count += event.step.tokens.length;
      }
    }
    const time = (run.heardAt = performance.now());
    if (first && time > first.time)
      run.tokensPerSecond = (1000 * (count - first.count)) / (time - first.time);
    if (count) first ??= { time, count };
    // A hidden tab's timers may wait for a minute.
    if (Date.now() - reply.savedAt > 2 * SAVE_EVERY_MS) save(reply);
    emit("progress", reply);
  }
}

const earlyEnding = (reason, { progress, tokensPerSecond }) => ({
  reason,
  promptTokens: progress?.total,
  cachedTokens: progress?.cache,
  tokensPerSecond,
});

/** @returns {Promise<Run>} Once it has ended. */
async function generate(reply, position, earlierSteps = []) {
  const controller = new AbortController();
  const run = { controller, isAccepted: false, heardAt: performance.now(), tokensPerSecond: 0 };
  const timer = setInterval(save, SAVE_EVERY_MS, reply);
  running.set(reply, run);
  emit("state", reply);
  try {
    await read(reply, run, { ...bodyOf(reply), position }, earlierSteps);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const isStopped = controller.signal.aborted;
    const stack = reply.setup.samplers;
    run.isTooLong = Boolean(error.details?.tokens);
    if (!isStopped) reply.error = inWords(error, { stack });
    if (blameStack(reply.side, stack, error)) emit("refused", reply.side);
    reply.ending ??= earlyEnding(isStopped ? "stopped" : "error", run);
  } finally {
    clearInterval(timer);
    running.delete(reply);
    save(reply);
    emit("state", reply);
  }
  announce(reply.error ?? "The reply has ended.");
  return run;
}

const addReply = (chat, fields) =>
  add({ role: "assistant", chat, steps: [], savedAt: Date.now(), ...fields });

/**
 * Starts a reply to `message`, or one for each stack. The settings must be valid.
 *
 * @returns {Promise<boolean>} False if it was refused, or stopped before the server took it. Then
 *   no reply is left, and the user has been told why.
 */
export async function answer(message, leftOut = neverTakenIn(pathTo(message))) {
  stopReplies(message.chat);
  const [seed, path] = [randomSeed(), pathTo(message)];
  const pair = settings.compare ? randomId() : undefined;
  const replies = activeSides().map((side) =>
    addReply(message.chat, {
      parent: message.id,
      side,
      pair,
      setup: setupFor(side, path, seed, leftOut),
      picked: [],
    }),
  );
  show(replies[0]);
  const runs = await Promise.all(replies.map((reply) => generate(reply)));
  if (runs.some((run) => run.isAccepted)) return true;
  remove(replies);
  const unanswered = unansweredIn(path);
  if (runs[0].isTooLong && unanswered.length > leftOut.length && has(message))
    return answer(message, unanswered);
  const failed = replies.find((reply) => reply.error);
  if (failed) warn(failed.error);
  return false;
}

/**
 * Adds a message, and asks for its reply. If none comes, `putBack` is called and the message is
 * removed, so that it cannot spoil later ones.
 */
export async function say(fields, putBack) {
  await requireValidSettings();
  const message = add(fields);
  answer(message).then((isAccepted) => {
    if (isAccepted || !has(message) || childrenOf(message).length) return;
    putBack();
    remove([message]);
  });
}

/**
 * Starts a sibling of `reply` that has the token `id` at the place `index`. It keeps the prompt,
 * and is written with the stack that is in the editor now.
 */
export function continueFrom(reply, index, id) {
  stopReplies(reply.chat);
  const sibling = addReply(reply.chat, {
    parent: reply.parent,
    side: settings.side,
    pair: settings.compare ? reply.pair : undefined,
    setup: { ...reply.setup, ...samplingFor(settings.side, seedOf(reply.setup)) },
    context: reply.context,
    picked: [...reply.picked.filter((place) => place < index), index],
  });
  generate(sibling, positionIn(reply, index, [id]), reply.steps).then(() => {
    if (transcriptOf(sibling).tokens.length > index || hasEndToken(sibling)) return;
    // It holds nothing that the earlier reply lacks.
    if (sibling.error) warn(sibling.error);
    remove([sibling]);
  });
  return sibling;
}

tabEvents.addEventListener("stop", ({ detail: chat }) => stopHere(chat));

watch((ids, isFromAnotherTab) => {
  for (const [reply, { controller }] of running) {
    if (has(reply) || controller.signal.aborted) continue;
    controller.abort();
    // Its last save may have come after the other tab's deletion.
    if (isFromAnotherTab) remove([reply]);
  }
});

addEventListener("pagehide", () => {
  for (const [reply, run] of running) {
    reply.ending ??= earlyEnding("error", run);
    save(reply);
  }
});
