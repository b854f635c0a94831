// The line that names the inspected token, with the buttons that lead to its neighbours.

import { byId, h, iconButton } from "./dom.js";
import { number, percent, spelled } from "./format.js";
import { chosenElements, chosenToken, focusToken, select, selection } from "./selection.js";
import { change, settings, settingsEvents } from "./settings.js";
import { viewOf } from "./thread.js";
import { hasEndToken, transcriptOf } from "./transcript.js";

function step(by) {
  const { reply, index } = selection;
  const count = transcriptOf(reply).tokens.length + hasEndToken(reply);
  if (index + by < 0 || index + by >= count) return;
  select(reply, index + by);
  // Markup, tags and the later bytes of a character have no place in the rendered reply.
  if (!chosenElements().length) viewOf(reply).showTokens(true);
  chosenElements()[0]?.scrollIntoView({ block: "nearest" });
}

export function stopInspecting() {
  const [element] = chosenElements();
  const { reply } = selection;
  select(null);
  if (element) focusToken(reply, element);
}

export function tokenHeading() {
  const rows = h(
    "select",
    { "aria-label": "Candidates to show for each stage" },
    ...[5, 10, 20].map((n) => h("option", { value: n }, `Top ${n}`)),
  );
  rows.value = settings.rows;
  settingsEvents.addEventListener("elsewhere", () => (rows.value = settings.rows));
  rows.addEventListener("change", () => change({ rows: Number(rows.value) }));
  return h(
    "div",
    { class: "inspected" },
    h("h2", { id: "inspected", tabindex: -1, "aria-live": "polite" }),
    rows,
    iconButton("left", "Previous token", () => step(-1)),
    iconButton("right", "Next token", () => step(1)),
    iconButton("close", "Stop inspecting", stopInspecting),
  );
}

export function showTitle() {
  const { reply, index } = selection;
  const token = chosenToken();
  const name = token ? h("code", {}, spelled(token)) : hasEndToken(reply) ? "The reply's end" : "…";
  const details = `token ${number(index + 1)}${token ? ` · ${percent(token.logprob)}` : ""}`;
  byId("inspected").replaceChildren(name, " ", h("small", {}, details));
}
