// A card for each stage of the stack, between one for the model and one for the final draw.
// The inspector fills each card's `.outcome` and `.bars`.

import { setComparing } from "./comparing.js";
import { byId, h, iconButton } from "./dom.js";
import { field } from "./fields.js";
import { announce } from "./notices.js";
import {
  activeSides,
  change,
  facts,
  faults,
  isWithin,
  replaceStack,
  selects,
  setStack,
  settings,
  settingsEvents,
  stackOf,
} from "./settings.js";
import { wordedFor } from "./wording.js";

// With their defaults these types do nothing, which is not what adding one is for.
const STARTING_VALUES = {
  penalties: { penaltyRepeat: 1.1 },
  dry: { dryMultiplier: 0.8 },
  "top-n-sigma": { topNSigma: 1 },
  typical: { typP: 0.9 },
  "tail-free": { tfsZ: 0.95 },
  xtc: { xtcProbability: 0.5 },
  mirostat: { mirostat: 2 },
  "adaptive-p": { adaptiveTarget: 0.5 },
};

/** The stack that the cards show. */
let drawn = null;
let drawnSide = null;

/** The cards. Each has the `data-index` of the trace that it shows: -1 is the model's own. */
export const cards = () => [...byId("stack").querySelectorAll(".card")];

function card(index, title, buttons, ...parts) {
  const heading = h(
    "div",
    { class: "card-head" },
    h("h3", {}, title),
    h("span", { class: "outcome" }),
    ...buttons,
  );
  const attributes = { class: "card", "data-index": index, role: "group", "aria-label": title };
  return h("div", attributes, heading, ...parts, h("div", { class: "bars" }));
}

function setValue(index, key, value) {
  const stage = { ...drawn[index], [key]: value };
  if (value === undefined) delete stage[key];
  // The cards show this already, and drawing them again would take the focus from the input.
  drawn = drawn.with(index, stage);
  setStack(drawn);
}

const cardAt = (index) => byId("stack").querySelector(`.card[data-index="${index}"]`);

function move(index, by, event) {
  const target = index + by;
  if (!drawn[target]) return;
  const { value } = event.currentTarget;
  setStack(drawn.with(index, drawn[target]).with(target, drawn[index]));
  cardAt(target).querySelector(`button[value=${value}]`).focus();
  announce(`${drawn[target].type} is now stage ${target + 1} of ${drawn.length}.`);
}

function removeStage(index) {
  announce(`Removed ${drawn[index].type}.`);
  setStack(drawn.toSpliced(index, 1));
  (cardAt(index)?.querySelector("button[value=remove]") ?? byId("new-stage")).focus();
}

function addStage(type) {
  const { stages } = facts.forms;
  // Nothing may follow the stage that chooses the token. A new one of those replaces `dist`.
  const selector = drawn.findIndex((stage) => stages[stage.type].selects);
  const index = selector < 0 ? drawn.length : selector;
  const replaced = stages[type].selects && drawn[index]?.type === "dist" ? 1 : 0;
  const seed = replaced ? drawn[index].seed : undefined;
  const stage = { type, ...STARTING_VALUES[type], ...(seed !== undefined && { seed }) };
  setStack(drawn.toSpliced(index, replaced, stage));
  const added = cardAt(index);
  (added.querySelector("[name]") ?? added.querySelector("button")).focus();
  announce(`Added ${type} as stage ${index + 1}.`);
}

function stageCard(stage, index) {
  const { keys, stages } = facts.forms;
  const read = stages[stage.type].keys;
  // An imported stage may have keys that its type does not read.
  const others = Object.keys(stage).filter((key) => key !== "type" && !read.includes(key));
  const fields = [...read, ...others].map((key) =>
    field(key, keys[key], stage[key], (value) => setValue(index, key, value)),
  );
  const explain = ({ currentTarget }) =>
    currentTarget.setAttribute("aria-pressed", element.classList.toggle("explained"));
  const mover = (direction, by) =>
    iconButton(direction, `Move ${stage.type} ${direction}`, (event) => move(index, by, event), {
      value: direction,
      "aria-disabled": String(!drawn[index + by]),
    });
  const unread = others.filter((key) => key !== "noPerf");
  const element = card(
    index,
    stage.type,
    [
      fields.length > 0 &&
        iconButton("help", `Explain ${stage.type}`, explain, { "aria-pressed": "false" }),
      mover("up", -1),
      mover("down", 1),
      iconButton("close", `Remove ${stage.type}`, () => removeStage(index), { value: "remove" }),
    ],
    h("p", { class: "error", "aria-live": "polite" }),
    unread.length > 0 &&
      h("p", { class: "note" }, `This type of stage does not read ${unread.join(" or ")}.`),
    ...fields,
  );
  return element;
}

/** The stage that ends a stack in which none chooses the token. */
function impliedCard() {
  const [title, hint] = drawn.length
    ? ["dist (implied)", "No stage chooses the token, so one is drawn from what is left."]
    : ["greedy", "With no stages, the likeliest token is always chosen."];
  const element = card(drawn.length, title, [], h("p", { class: "hint" }, hint));
  element.classList.add("implied");
  return element;
}

function showFaults() {
  let left = faults[settings.side];
  const claim = (path, line) => {
    const own = left.filter((fault) => isWithin(fault, path));
    left = left.filter((fault) => !own.includes(fault));
    line.textContent = own.map((fault) => wordedFor(fault, path)).join("\n");
    return own.length > 0;
  };
  drawn.forEach((_, index) => {
    const element = cardAt(index);
    for (const input of element.querySelectorAll("[name]")) {
      const line = input.parentNode.querySelector(".error");
      input.setAttribute("aria-invalid", claim(`samplers[${index}].${input.name}`, line));
    }
    claim(`samplers[${index}]`, element.querySelector(":scope > .error"));
  });
  claim("samplers", byId("stack").querySelector(":scope > .error"));
  for (const button of byId("sides").children) {
    button.classList.toggle(
      "faulty",
      activeSides().includes(button.value) && faults[button.value].length > 0,
    );
  }
}

function refresh() {
  byId("compare").checked = settings.compare;
  byId("sides").hidden = !settings.compare;
  for (const button of byId("sides").children)
    button.setAttribute("aria-pressed", button.value === settings.side);
  if (drawn !== stackOf() || drawnSide !== settings.side) {
    [drawn, drawnSide] = [stackOf(), settings.side];
    const error = h("p", { class: "error", "aria-live": "polite" });
    const model = card(-1, "The model's own choice", []);
    byId("stack").style.minHeight = "";
    byId("stack").replaceChildren(error, model, ...drawn.map(stageCard), impliedCard());
  }
  cardAt(drawn.length).hidden = drawn.some(selects);
}

export function startStackEditor() {
  byId("new-stage").append(...Object.keys(facts.forms.stages).map((type) => h("option", {}, type)));
  byId("add-stage").addEventListener("click", () => addStage(byId("new-stage").value));
  byId("reset-stack").addEventListener("click", () =>
    replaceStack(null, "The stack is the server's default again."),
  );
  byId("compare").addEventListener("change", ({ target }) => setComparing(target.checked));
  // Bars and notes that shrink during a drag would scroll the slider from under the pointer.
  const scroller = byId("stack-scroller");
  scroller.addEventListener("pointerdown", ({ target }) => {
    if (target.type !== "range") return;
    const room = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
    const spare = Math.max(0, byId("token-notes").offsetHeight - room);
    byId("stack").style.minHeight = `${byId("stack").offsetHeight + spare + 1}px`; // both are rounded
  });
  scroller.addEventListener("pointerleave", () => (byId("stack").style.minHeight = ""));
  for (const button of byId("sides").children) {
    button.addEventListener("click", () => change({ side: button.value }));
  }
  settingsEvents.addEventListener("change", refresh);
  settingsEvents.addEventListener("faults", showFaults);
  refresh();
}
