// One stage's candidates for a token, as bars. Each is a button that continues the reply from it.

import { h, moved } from "./dom.js";
import { counted, number, percent, spelled, spoken } from "./format.js";

/**
 * @typedef {object} Trace
 * @property {number} index
 * @property {number} candidates
 * @property {import("./format.js").Token[]} top
 * @property {import("./format.js").Token[]} others Those that are left of the earlier stages' `top`
 *   and the written token.
 */

/** Undefined if this stage or an earlier one removed it. */
export const leftIn = (trace, id) =>
  [...trace.top, ...trace.others].find((token) => token.id === id);

/** Such as "40 → 12 candidates". */
export function outcomeOf(trace, before) {
  const left = counted(trace.candidates, "candidate");
  return before && before.candidates !== trace.candidates
    ? `${number(before.candidates)} → ${number(trace.candidates)}`
    : left;
}

/**
 * The likeliest that the stage leaves, then those that it takes away from the rows before it.
 * The token that was written always has a row.
 */
function rowsOf(trace, before, written, count) {
  const rows = trace.top.slice(0, count).map((token) => ({ token, fate: "kept" }));
  const earlier = before?.top.slice(0, count) ?? [];
  for (const token of [...earlier, written]) {
    if (!token || rows.some((row) => row.token.id === token.id)) continue;
    const own = leftIn(trace, token.id);
    rows.push(own ? { token: own, fate: "kept" } : { token, fate: "removed" });
  }
  const rank = (row) => (row.fate === "kept" ? row.token.logprob : -Number.MAX_VALUE);
  return rows.sort((one, other) => rank(other) - rank(one));
}

/**
 * @param {Trace} trace
 * @param {Trace | undefined} before
 * @param {(id: number) => string} removerOf The type of the stage that removed a token.
 * @param {(id: number) => void} onPick
 */
export function bars(trace, before, written, count, removerOf, onPick) {
  const buttons = rowsOf(trace, before, written, count).map(({ token, fate }, at) => {
    const words = fate === "kept" ? percent(token.logprob) : `removed by ${removerOf(token.id)}`;
    const bar = h("span", { class: "bar" });
    if (fate === "kept") bar.style.setProperty("--share", Math.exp(token.logprob));
    const isWritten = token.id === written?.id;
    const name = fate === "kept" ? spoken(token) : `${spelled(token)}, ${words}`;
    const attributes = {
      type: "button",
      class: `candidate ${fate}`,
      tabindex: at ? -1 : 0,
      "data-id": token.id,
      "aria-current": isWritten && "true",
      "aria-label": `Continue from ${name}`,
      title: `Continue from ${spelled(token)} (token ${token.id})`,
      onclick: () => onPick(token.id),
      onkeydown: (event) =>
        buttons[moved(event, at, buttons.length, "ArrowUp", "ArrowDown")]?.focus(),
    };
    return h(
      "button",
      attributes,
      h("code", {}, spelled(token)),
      bar,
      h("span", { class: "share" }, words),
    );
  });
  return buttons;
}
