// The menu of models, and the greeting that describes the chosen one.

import { byId, h } from "./dom.js";
import { change, currentModel, facts, settings, settingsEvents } from "./settings.js";

// As in base.css.
const NARROW = matchMedia("(max-width: 34rem)");
// A phone's menu shows about twice as many characters.
const LONGEST_SHARED_START = 10;

export function greet(title, text = "") {
  byId("welcome-title").textContent = title;
  byId("welcome-text").textContent = text;
}

function sharedLength(one, other) {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

/** A phone shows only the start of a name, so that has to be what tells it from the others. */
function shortened(name) {
  const lastPart = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path;
  const others = facts.models.map((model) => model.name).filter((each) => each !== name);
  const partOf = others.map(lastPart).includes(lastPart(name)) ? (whole) => whole : lastPart;
  const own = partOf(name);
  const shared = Math.max(0, ...others.map((other) => sharedLength(own, partOf(other))));
  if (shared <= LONGEST_SHARED_START) return own;
  const word = /[a-z\d_]*$/i.exec(own.slice(0, shared))[0].slice(-LONGEST_SHARED_START);
  return `…${own.slice(shared - word.length)}`;
}

function introduce() {
  byId("model").value = byId("model").title = settings.model;
  greet(settings.model, currentModel().description);
}

function list() {
  const options = facts.models.map(({ name, canGenerate }) => {
    const text = (NARROW.matches ? shortened(name) : name) + (canGenerate ? "" : " (cannot chat)");
    return h("option", { value: name, disabled: !canGenerate }, text);
  });
  byId("model").replaceChildren(...options);
  introduce();
}

export function startModelPicker() {
  byId("model").addEventListener("change", ({ target }) => {
    change({ model: target.value });
    introduce();
  });
  settingsEvents.addEventListener("facts", list);
  NARROW.addEventListener("change", list);
  list();
}
