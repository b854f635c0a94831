// Exports a conversation as it is shown: to read, or to go on with elsewhere.

import { titleOf } from "./chats.js";
import { shownPath } from "./conversation.js";
import { showExport } from "./export-dialog.js";
import { counted } from "./format.js";
import { messagesFor } from "./requests.js";
import { load } from "./store.js";
import { transcriptOf } from "./transcript.js";

/** With more backticks than any run of them in the text. */
function fenced(text) {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  return ["`".repeat(longest + 1), text, "`".repeat(longest + 1)].join("\n");
}

function paragraphsOf(message) {
  if (message.role === "user") {
    const { pictures, text } = message;
    return ["## You", pictures.length && `*(${counted(pictures.length, "picture")})*`, text];
  }
  if (message.role === "tool")
    return message.results.flatMap(({ name, content }) => [
      `## Result of ${name}`,
      fenced(content),
    ]);
  const { content, reasoning, calls } = transcriptOf(message);
  return [
    `## ${message.setup.model}`,
    reasoning.text.trim() && reasoning.text.trim().replace(/^/gm, "> "),
    content.text,
    ...calls.flatMap((call) => [`Calls ${call.name}:`, fenced(call.arguments)]),
  ];
}

export async function exportChat(chat) {
  await load(`chat/${chat}`);
  const path = shownPath(chat).filter((message) => !message.deletedAt);
  if (!path.length) throw new Error("Nothing has been sent in this conversation yet.");
  const title = titleOf(chat);
  const system = path.findLast((message) => message.setup)?.setup.system ?? "";
  const paragraphs = [
    `# ${title}`,
    ...(system.trim() ? ["## System", system] : []),
    ...path.flatMap(paragraphsOf),
  ];
  showExport(`Export “${title}”`, [
    {
      name: "Markdown",
      fileName: `${title}.md`,
      hint: "The versions that are shown, to read. Pictures are left out.",
      text: `${paragraphs.filter(Boolean).join("\n\n")}\n`,
    },
    {
      name: "Messages file",
      fileName: `${title}.json`,
      hint: "The versions that are shown, with their pictures, in OpenAI's format. Go on with it by giving it to llamarunner chat --messages.",
      text: `${JSON.stringify(messagesFor({ system }, path), null, 2)}\n`,
    },
  ]);
}
