// What the user has chosen, what the server offers, and what it finds wrong with the choice.

import { call } from "./api.js";
import { offerUndo, tell } from "./notices.js";
import { coalesced } from "./pacing.js";
import { folder, load, watch, write } from "./store.js";
import { recall, remember } from "./tab-memory.js";
import { untilGivenUp } from "./waiting.js";

/**
 * @typedef {"A" | "B"} Side One of the two stacks that can be compared.
 * @typedef {{type: string, [key: string]: any}} Stage
 * @typedef {{path: string | null, message: string}} Fault
 */

/** From the server: its models, the schema of each sampler's keys, and the largest request. */
export const facts = { models: [], forms: { keys: {}, stages: {} }, maxBodyBytes: 0 };

/** All tabs share these, but for the model: a new tab only starts with the last one chosen. */
export const settings = {
  model: "",
  /** @type {?Stage[]} Null follows the model's default stack. */
  stackA: null,
  stackB: null,
  /** @type {Side} The one in the editor. */
  side: "A",
  compare: false,
  system: "",
  seed: "",
  maxTokens: "",
  thinking: "",
  toolChoice: "auto",
  tools: "",
  tints: true,
  rows: 5,
};

/** @type {Record<Side | "chat", Fault[]>} */
export const faults = { A: [], B: [], chat: [] };

/**
 * Sends `change` after every change, `elsewhere` before that if another tab made it, `facts` when
 * those have changed, and `faults` whenever those are known anew.
 */
export const settingsEvents = new EventTarget();
const emit = (name, detail) => settingsEvents.dispatchEvent(new CustomEvent(name, { detail }));

export const currentModel = () => facts.models.find((model) => model.name === settings.model);

/** @returns {Side[]} */
export const activeSides = () => (settings.compare ? ["A", "B"] : ["A"]);

/** @returns {Stage[]} */
export const stackOf = (side = settings.side) =>
  settings[`stack${side}`] ?? currentModel().samplers;

/** Whether this stage chooses the token. */
export function selects(stage) {
  const { selects, selectsWith } = facts.forms.stages[stage.type];
  return selects && (!selectsWith || stage[selectsWith] > 0);
}

function changed() {
  emit("change");
  // A server that is gone is reported by whatever the user asks of it next.
  check().catch(() => {});
}

export function change(changes) {
  Object.assign(settings, changes);
  if (changes.model) remember("model", changes.model);
  write(Object.fromEntries(Object.entries(changes).map(([name, to]) => [`settings/${name}`, to])));
  changed();
}

export function changeWithUndo(changes, words) {
  const before = Object.fromEntries(Object.keys(changes).map((name) => [name, settings[name]]));
  change(changes);
  offerUndo(words, () => change(before));
}

/** A stack is replaced and never changed in place, so a reply can keep the one that wrote it. */
export const setStack = (stack) => change({ [`stack${settings.side}`]: stack });

export const replaceStack = (stack, words) =>
  changeWithUndo({ [`stack${settings.side}`]: stack }, words);

/** The server may have been started again since the page last asked. Throws if none can chat. */
export function learn(known) {
  if (JSON.stringify(known) === JSON.stringify(facts)) return;
  const usable = known.models.filter((model) => model.canGenerate).map((model) => model.name);
  if (!usable.length) {
    const names = known.models.map((model) => model.name).join(", ");
    throw new Error(`These models only embed or rerank: ${names}`);
  }
  if (!usable.includes(settings.model)) {
    if (facts.models.length)
      tell(`The server no longer has ${settings.model}. Replies now come from ${usable[0]}.`);
    settings.model = usable[0];
  }
  Object.assign(facts, known);
  remember("model", settings.model);
  emit("facts");
  changed();
}

export const refreshFacts = async (signal) => learn(await call("facts", undefined, signal));

export async function loadSettings() {
  await load("settings");
  Object.assign(settings, Object.fromEntries(folder("settings")));
  settings.model = recall("model") ?? settings.model;
  watch((ids, isFromAnotherTab) => {
    const isChanged = (name) => name !== "model" && ids.includes(`settings/${name}`);
    const names = isFromAnotherTab ? Object.keys(settings).filter(isChanged) : [];
    for (const name of names) settings[name] = folder("settings").get(name);
    if (!names.length || !currentModel()) return;
    emit("elsewhere", names);
    changed();
  });
}

/** Text that is no number is passed on as it is, for the server to refuse. */
export function numberIn(text) {
  if (text === "") return undefined;
  return text.trim() !== "" && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** Throws a `SyntaxError`. */
export const tools = () => (settings.tools.trim() ? JSON.parse(settings.tools) : undefined);

/** Brings `faults` up to date, and gives the stacks that they are about. */
export const check = coalesced(async () => {
  const found = { A: [], B: [], chat: [] };
  const chat = { seed: numberIn(settings.seed), max_tokens: numberIn(settings.maxTokens) };
  try {
    chat.tools = tools();
  } catch (error) {
    found.chat.push({ path: "tools", message: `tools: not valid JSON: ${error.message}` });
  }
  const stacks = Object.fromEntries(activeSides().map((side) => [side, stackOf(side)]));
  for (const [side, samplers] of Object.entries(stacks)) {
    const { errors } = await call("check", { samplers, ...(side === "A" && chat) }, untilGivenUp());
    for (const fault of errors)
      found[fault.path?.startsWith("samplers") ? side : "chat"].push(fault);
  }
  Object.assign(faults, found);
  emit("faults");
  return stacks;
});

/** For what only the model can tell, such as a token id that it lacks. True if a stack is at fault. */
export function blameStack(side, stack, error) {
  if (!error.path?.startsWith("samplers") || stack !== stackOf(side)) return false;
  faults[side] = [{ path: error.path, message: error.message }];
  emit("faults");
  return true;
}

/** Whether a fault is at this path or inside it. */
export const isWithin = (fault, path) =>
  fault.path === path || [".", "["].some((joint) => fault.path?.startsWith(path + joint));
