// The form of the settings that are not part of a stack.

import { byId } from "./dom.js";
import { textIn } from "./fields.js";
import { change, faults, isWithin, settings, settingsEvents } from "./settings.js";
import { wordedFor } from "./wording.js";

const FIELDS = ["system", "seed", "maxTokens", "thinking", "toolChoice", "tools"];
const EXAMPLE_TOOL = {
  type: "function",
  function: {
    name: "get_weather",
    description: "Gives the weather in a city.",
    parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  },
};

function showFaults() {
  for (const input of byId("chat-settings").querySelectorAll("[data-path]")) {
    const { path } = input.dataset;
    const own = faults.chat.filter((fault) => isWithin(fault, path));
    byId(`${input.id}-error`).textContent = own.map((fault) => wordedFor(fault, path)).join("\n");
    input.setAttribute("aria-invalid", own.length > 0);
  }
  byId("chat-tab").classList.toggle("faulty", faults.chat.length > 0);
}

function refresh() {
  byId("tints").checked = settings.tints;
  document.body.classList.toggle("tinted", settings.tints);
  byId("example-tool").hidden = settings.tools.trim() !== "";
}

export function startChatSettings() {
  const fill = (names) => names.forEach((name) => (byId(name).value = settings[name]));
  fill(FIELDS);
  settingsEvents.addEventListener("elsewhere", ({ detail: names }) =>
    fill(FIELDS.filter((name) => names.includes(name))),
  );
  for (const name of FIELDS) {
    byId(name).addEventListener("input", ({ target }) => change({ [name]: textIn(target) }));
  }
  byId("tints").addEventListener("change", ({ target }) => change({ tints: target.checked }));
  byId("example-tool").addEventListener("click", () => {
    byId("tools").value = JSON.stringify([EXAMPLE_TOOL], null, 2);
    byId("tools").focus();
    change({ tools: byId("tools").value });
  });
  settingsEvents.addEventListener("change", refresh);
  settingsEvents.addEventListener("faults", showFaults);
  refresh();
}
