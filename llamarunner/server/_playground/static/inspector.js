// Shows what the stack in the editor does to the candidates for the chosen token.

import { ApiError, call } from "./api.js";
import { bars, leftIn, outcomeOf } from "./bars.js";
import { byId, h } from "./dom.js";
import { number, percent } from "./format.js";
import {
  continueFrom,
  generationEvents,
  isBeingWritten,
  requireValidSettings,
} from "./generation.js";
import { reporting } from "./notices.js";
import { coalesced } from "./pacing.js";
import { bodyOf, positionIn } from "./requests.js";
import { chosenToken, select, selection, selectionEvents } from "./selection.js";
import {
  blameStack,
  change,
  check,
  faults,
  settings,
  settingsEvents,
  stackOf,
} from "./settings.js";
import { cards } from "./stack-editor.js";
import { viewOf } from "./thread.js";
import { showTitle, stopInspecting, tokenHeading } from "./token-heading.js";
import { hasEndToken, transcriptOf } from "./transcript.js";
import { inWords } from "./wording.js";

const adapts = () =>
  "This stage adapts as a reply goes on. The bars show it as at a reply's start, and " +
  "continuing from a rival does not restore its state.";
const STAGE_NOTES = {
  mirostat: adapts,
  "adaptive-p": adapts,
  xtc: ({ xtcProbability }) =>
    `The bars show what it does when it acts: at ${percent(Math.log(xtcProbability))} of tokens.`,
};

let controller = new AbortController();
/** @type {?{stages: import("./bars.js").Trace[], stack: object[], firstCard: Element}} */
let traced = null;
/** A reply that goes on from a rival is chosen at once, but takes a while to get there. */
let isAwaitingToken = false;

/** Only our own CPU kernels give the same logits every time. */
function hasDrifted() {
  const written = chosenToken();
  const again = traced && leftIn(traced.stages[0], written?.id);
  return again && Math.abs(Math.exp(again.logprob) - Math.exp(written.logprob)) > 0.005;
}

/** The ways in which the bars may differ from what happened. */
function notes() {
  const { reply, index } = selection;
  const { content, reasoning } = transcriptOf(reply);
  const isProse = content.owners.includes(index) || reasoning.owners.includes(index);
  const choice = bodyOf(reply).tool_choice;
  return [
    JSON.stringify(reply.setup.samplers) !== JSON.stringify(stackOf()) &&
      "The stack has changed since this reply. The bars show what it would do now.",
    reply.picked.includes(index) && "You chose this token; the stack did not.",
    hasDrifted() &&
      "Computed again, the probabilities differ a little: a GPU and llama.cpp's kernels round differently each time.",
    reply.context.isConstrained &&
      "The server's default grammar or guidance also steered this reply. The bars leave that out.",
    (choice === "required" || (choice === "auto" && !isProse)) &&
      "In a tool call, a grammar removes candidates before the first stage, and the server's default stack takes the likeliest. The bars leave that out.",
  ].filter(Boolean);
}

const pick = reporting(async (id) => {
  const { reply, index } = selection;
  await requireValidSettings();
  const earlierView = viewOf(reply);
  const sibling = continueFrom(reply, index, id);
  if (earlierView) viewOf(sibling)?.imitate(earlierView);
  select(sibling, index, true);
});

/** The focus stays on the same token's bar, or else on the first. */
function replaceBars(holder, children) {
  const focused = holder.contains(document.activeElement) && document.activeElement.dataset.id;
  holder.replaceChildren(...children);
  holder.inert = false;
  if (!focused) return;
  const heir = holder.querySelector(`[data-id="${focused}"]`) ?? holder.querySelector("button");
  (heir ?? byId("inspected")).focus({ preventScroll: true });
}

function drawBars(stages, stack) {
  const removerOf = (id) =>
    stack[stages.find((each) => !leftIn(each, id)).index]?.type ?? "the model";
  let before;
  for (const card of cards()) {
    const index = Number(card.dataset.index);
    const trace =
      index < stack.length ? stages?.find((each) => each.index === index) : stages?.at(-1);
    const { type } = stack[index] ?? { type: stack.length ? "dist" : "" };
    // It changes no probability, so the bars above it say all there is.
    const onlyDraws = trace && index >= 0 && type === "dist";
    const note = trace && STAGE_NOTES[type]?.(stack[index]);
    const rows =
      trace && !onlyDraws ? bars(trace, before, chosenToken(), settings.rows, removerOf, pick) : [];
    const outcome = onlyDraws
      ? `draws 1 of ${number(trace.candidates)}`
      : trace && outcomeOf(trace, before);
    card.querySelector(".outcome").textContent = outcome ?? (stages ? "does nothing" : "");
    replaceBars(card.querySelector(".bars"), [
      ...rows,
      ...(note ? [h("p", { class: "note" }, note)] : []),
    ]);
    before = trace ?? before;
  }
}

function draw(failure) {
  const lines = selection.reply ? notes().map((text) => h("p", { class: "note" }, text)) : [];
  byId("token-notes").replaceChildren(
    ...(failure ? [h("p", { class: "failure" }, failure)] : []),
    ...lines,
  );
  drawBars(traced?.stages, traced?.stack ?? []);
  byId("stack").setAttribute("aria-busy", Boolean(traced && traced.stack !== stackOf()));
}

// xtc tosses a coin at each token, and bars that flickered with it would tell nothing.
const steady = (stage) =>
  stage.type === "xtc" && stage.xtcProbability > 0 ? { ...stage, xtcProbability: 1 } : stage;

/** Null if the stack is at fault, which its fields then show. */
async function stagesOf(side, stack, signal) {
  if (faults[side].length) return null;
  const { reply, index } = selection;
  const body = {
    ...bodyOf(reply),
    samplers: stack.map(steady),
    position: positionIn(reply, index),
    follow: chosenToken() && [chosenToken().id],
  };
  try {
    return (await call("trace", body, signal)).stages;
  } catch (error) {
    if (blameStack(side, stack, error)) return null;
    throw error;
  }
}

const trace = coalesced(async () => {
  if (!selection.reply || isAwaitingToken) return;
  const { signal } = controller;
  const [firstCard] = cards();
  // Once stages are added, moved or removed, the cards are others, and another run is on its way.
  const isOutdated = () => signal.aborted || firstCard !== cards()[0];
  try {
    const stack = (await check())[settings.side];
    if (isOutdated()) return;
    const stages = await stagesOf(settings.side, stack, signal);
    if (isOutdated()) return;
    traced = stages && { stages, stack, firstCard };
    draw();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (isOutdated()) return;
    traced = null;
    draw(inWords(error, { stack: stackOf() }));
  }
});

function refresh() {
  if (!selection.reply) return;
  if (traced?.stack === stackOf() && traced.firstCard === cards()[0]) return draw();
  byId("stack").setAttribute("aria-busy", true);
  trace();
}

function onSelection(takesFocus) {
  const { reply } = selection;
  controller.abort();
  controller = new AbortController();
  traced = null;
  if (!reply) return draw();
  isAwaitingToken = !chosenToken() && !hasEndToken(reply);
  // The last token's bars stay until the new ones come, so that nothing jumps, but they are dead.
  for (const card of cards()) card.querySelector(".bars").inert = true;
  showTitle();
  if (takesFocus) byId("inspected").focus();
  if (settings.compare && reply.side !== settings.side) change({ side: reply.side });
  refresh();
}

function onReplyNews({ detail: reply }) {
  if (!isAwaitingToken || reply !== selection.reply) return;
  if (chosenToken() || hasEndToken(reply)) select(reply, selection.index);
  else if (!isBeingWritten(reply)) select(null);
}

export function startInspector() {
  const invitation = h(
    "div",
    { class: "invitation" },
    h("p", {}, "Choose a token in a reply to see what each stage did to its rivals."),
    h("span", { class: "scale" }, "likely", h("span"), "unlikely"),
  );
  const heading = tokenHeading();
  heading.hidden = true;
  byId("inspector").append(invitation, heading);

  selectionEvents.addEventListener("change", ({ detail: takesFocus }) => {
    invitation.hidden = Boolean(selection.reply);
    heading.hidden = !selection.reply;
    onSelection(takesFocus);
  });
  settingsEvents.addEventListener("change", refresh);
  generationEvents.addEventListener("progress", onReplyNews);
  generationEvents.addEventListener("state", onReplyNews);
  byId("panel").addEventListener("keydown", (event) => {
    if (event.key === "Escape" && selection.reply) stopInspecting();
  });
}
