// The server's errors name the fields of a request. These are the page's words for them.

import { number } from "./format.js";

const SETTINGS = {
  seed: "The seed",
  max_tokens: "Most tokens in a reply",
  tools: "The tools",
  tool_choice: "Calling a tool",
  chat_template_kwargs: "Reasoning",
};

/** A fault's message, without the part of its path that the place where it is shown makes clear. */
export function wordedFor(fault, path) {
  if (!fault.message.startsWith(path)) return fault.message;
  return fault.message.slice(path.length).replace(/^(: |\.)/, "");
}

function tooLong({ tokens, limit, isExact = true }, what) {
  const size = `${isExact ? "" : "at least "}${number(tokens)} tokens`;
  return `${what} is too long for this model: the prompt would take ${size}, and its context holds ${number(limit)}.`;
}

/**
 * @param {import("./api.js").ApiError | import("./settings.js").Fault} error
 * @param {object} about
 * @param {import("./settings.js").Stage[]} [about.stack] The one that was sent.
 * @param {string} [about.picture] The name of the only picture that was sent.
 */
export function inWords(error, { stack = [], picture } = {}) {
  const path = error.path ?? "";
  const reason = wordedFor(error, path);
  if (error.details?.tokens && error.details.limit)
    return tooLong(error.details, picture ?? "This message");
  if (error.status === 413) return `${picture ?? "This message"} is too large for the server.`;
  if (/^messages.*\.data$/.test(path))
    return `${picture ?? "A picture"} cannot be used: ${reason.replace(/^is /, "it is ")}.`;
  if (path.startsWith("messages")) return `The model cannot take this conversation: ${reason}.`;
  const [stage, index] = /^samplers(?:\[(\d+)\])?/.exec(path) ?? [];
  if (stage)
    return `${stack[index] ? `The ${stack[index].type} stage` : "The stack"}: ${wordedFor(error, stage)}`;
  const [setting] = /^\w*/.exec(path);
  return setting in SETTINGS ? `${SETTINGS[setting]}: ${wordedFor(error, setting)}` : error.message;
}
