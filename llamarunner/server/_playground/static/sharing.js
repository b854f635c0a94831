// Exports the stack as a file or as code, and imports one from a file.

import { call } from "./api.js";
import { lastShown, shownPath, siblingsOf } from "./conversation.js";
import { byId, filePicker, readFile } from "./dom.js";
import { showExport } from "./export-dialog.js";
import { requireValidSettings } from "./generation.js";
import { clearWarning, reporting } from "./notices.js";
import { bodyOf, chatBody, positionIn, seedOf, setupFor } from "./requests.js";
import { replaceStack, settings } from "./settings.js";
import { transcriptOf } from "./transcript.js";
import { waitFor } from "./waiting.js";

const DIFFERENCES = {
  settings: "The settings have changed since the last reply, so these may give another.",
  model: "Another model wrote the last reply, so these will give another.",
  prompt: "The chat no longer gives the prompt of the last reply, so these may give another.",
  tokens:
    "These cannot go on from your chosen token exactly as the page did, so they may give another reply.",
};

/** The last reply. Of two that are compared, the one whose stack is in the editor. */
function lastReply(path) {
  const last = path.at(-1);
  if (!last?.steps) return undefined;
  const isOfThisSide = (each) =>
    each.steps && each.pair === last.pair && each.side === settings.side;
  return (
    (settings.compare && last.pair && lastShown(siblingsOf(last).filter(isOfThisSide))) || last
  );
}

function noteOn(reply, difference) {
  if (difference) return DIFFERENCES[difference];
  if (!reply?.context) return "";
  // No request can hold the token that ends a reply.
  if (reply.picked.includes(transcriptOf(reply).tokens.length)) return DIFFERENCES.tokens;
  const isCutShort = ["stopped", "error", undefined].includes(reply.ending?.reason);
  return `Each of these gives the last reply${isCutShort ? ", and goes on past its end" : ""}.`;
}

// An older page did not ask for old turns to be dropped. The server checks the prompt anyway.
const spelledOut = (body) => JSON.stringify({ ...body, drop_old_turns: undefined });

async function openExport() {
  await requireValidSettings();
  const path = shownPath();
  const reply = lastReply(path);
  if (reply) path.pop();
  if (!path.length) path.push({ role: "user", text: "Hello", pictures: [] });
  const setup = setupFor(
    settings.side,
    path,
    reply && seedOf(reply.setup),
    reply?.setup.unanswered,
  );
  const body = chatBody(setup, path);
  const written = reply ? transcriptOf(reply).tokens.length : 0;
  const chosen = 1 + (reply?.picked.findLast((place) => place < written) ?? -1);
  const position = reply?.context && positionIn(reply, chosen);
  const url = new URL(".", location.origin + location.pathname).href;
  const texts = await waitFor((signal) => call("export", { ...body, position, url }, signal));

  const isChanged = reply && spelledOut(body) !== spelledOut(bodyOf(reply));
  const rest = chosen
    ? " The request holds the reply up to your chosen token, and the answer is the rest."
    : "";
  const formats = [
    {
      name: "Sampler file",
      fileName: "samplers.json",
      hint: "The stack alone. Give the file to --samplers, or its path to samplers= in Python.",
      text: texts.file,
      command: texts.command,
    },
    {
      name: "Python",
      fileName: "chat.py",
      hint: "Answers your last message with this stack, in Python and without a server.",
      text: texts.python,
    },
    {
      name: "curl",
      fileName: "chat.sh",
      hint: `Asks this server to answer your last message with this stack.${rest}`,
      text: texts.curl,
    },
  ];
  const difference = isChanged && texts.difference !== "model" ? "settings" : texts.difference;
  const title = settings.compare ? `Export stack ${settings.side}` : "Export";
  showExport(title, formats, noteOn(reply, difference));
}

async function importFile([file]) {
  // The server names the limit. This much is enough for it to see that the file is over it.
  const url = await readFile(file.slice(0, 2 ** 20));
  const body = { name: file.name, data: url.split(",")[1] ?? "" };
  const { samplers } = await waitFor((signal) => call("import", body, signal));
  clearWarning();
  replaceStack(samplers, `Imported ${file.name}.`);
}

export function startSharing() {
  byId("export").addEventListener("click", reporting(openExport));
  filePicker(byId("import"), byId("stack-file"), reporting(importFile));
}
