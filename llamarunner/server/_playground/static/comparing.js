// Starts and ends a comparison. Without one, the chat uses stack A.

import { has, show, shownPath } from "./conversation.js";
import { offer } from "./notices.js";
import { change, changeWithUndo, settings, stackOf } from "./settings.js";

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Ends the comparison, and goes on from this reply with the stack that wrote it. */
export function useStackOf(reply) {
  const { samplers } = reply.setup;
  const changes = { compare: false, side: "A" };
  // The one that it replaces is B in the next comparison.
  if (!isSame(samplers, stackOf("A")))
    Object.assign(changes, { stackA: samplers, stackB: settings.stackA ?? stackOf("A") });
  if (has(reply)) show(reply);
  changeWithUndo(changes, `The chat goes on with the stack that wrote reply ${reply.side}.`);
}

export function setComparing(isOn) {
  // The second stack starts as a copy of the first, and is the one to change.
  if (isOn) return change({ compare: true, side: "B", stackB: settings.stackB ?? settings.stackA });
  change({ compare: false, side: "A" });
  const followed = shownPath().findLast((message) => message.setup);
  if (followed?.side !== "B" || isSame(followed.setup.samplers, stackOf("A"))) return;
  offer("You picked the reply of stack B, but the chat now uses stack A.", "Use stack B", () =>
    useStackOf(followed),
  );
}
