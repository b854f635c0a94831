// Opens and closes the panel: beside the chat on a wide screen, and under it on a narrow one.

import { byId, tabs } from "./dom.js";
import { generationEvents } from "./generation.js";
import { chosenElements, selection, selectionEvents } from "./selection.js";
import { change, settings } from "./settings.js";

// As in base.css.
const WIDE = "(min-width: 56rem)";

function setOpen(isOpen) {
  byId("panel").hidden = !isOpen;
  byId("toggle-panel").setAttribute("aria-expanded", isOpen);
}

export function startPanel() {
  const selectTab = tabs(byId("panel-tabs"), (tab) => {
    for (const each of byId("panel-tabs").children)
      byId(each.getAttribute("aria-controls")).hidden = each !== tab;
  });
  byId("toggle-panel").addEventListener("click", () => setOpen(byId("panel").hidden));
  selectionEvents.addEventListener("change", () => {
    if (!selection.reply) return;
    setOpen(true);
    selectTab(byId("samplers-tab"));
    chosenElements()[0]?.scrollIntoView({ block: "nearest" });
  });
  generationEvents.addEventListener("refused", ({ detail: place }) => {
    setOpen(true);
    selectTab(byId(place === "chat" ? "chat-tab" : "samplers-tab"));
    if (place !== "chat" && place !== settings.side) change({ side: place });
    // Once the banner has taken its room.
    requestAnimationFrame(() => {
      const errors = [...byId("panel").querySelectorAll(".error:not(:empty)")];
      errors.find((each) => each.checkVisibility())?.scrollIntoView({ block: "nearest" });
    });
  });
  setOpen(matchMedia(WIDE).matches);
}
