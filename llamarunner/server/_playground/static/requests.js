// Turns the settings and the conversation into the bodies of requests.

import { parentOf, pathTo } from "./conversation.js";
import {
  activeSides,
  currentModel,
  facts,
  numberIn,
  selects,
  settings,
  stackOf,
  tools,
} from "./settings.js";
import { finishedCalls, transcriptOf } from "./transcript.js";

// Without the last sentence, small models describe a picture that they never saw.
const NO_PICTURE = "[A picture is left out here. If asked about it, say that you cannot see it.]";

/**
 * @typedef {object} Setup The settings that a reply was asked for with.
 * @property {string} model
 * @property {string} system
 * @property {string} thinking
 * @property {object[]} [tools]
 * @property {string} toolChoice
 * @property {number} [maxTokens]
 * @property {import("./settings.js").Stage[]} samplers
 * @property {number} [seed] For every stage.
 * @property {number} [spareSeed] Otherwise, for the stages that have none of their own.
 * @property {boolean} [dropsOldTurns]
 * @property {string[]} [unanswered] The ids of the messages that were left out for that reason.
 * @property {number} [picturesLeftOut] So many of the oldest.
 */

export const randomSeed = () => crypto.getRandomValues(new Uint32Array(1))[0] % 1_000_000;

const drawingSeed = (stack) => stack.find(selects)?.seed;

/** The seed that a reply's tokens were drawn with. */
export const seedOf = (/** @type {Setup} */ { seed, samplers, spareSeed }) =>
  seed ?? drawingSeed(samplers) ?? spareSeed;

/**
 * The part of a setup that leaves the prompt as it is. Every stage gets a seed, so that a reply can
 * be repeated: the one in the settings, its own, that of either stack's draw, or `otherwise`.
 */
export function samplingFor(side, otherwise = randomSeed()) {
  const samplers = stackOf(side);
  const given = numberIn(settings.seed);
  const named = [side, ...activeSides()].map((each) => drawingSeed(stackOf(each)));
  const seed = given ?? named.find((each) => each !== undefined) ?? otherwise;
  const isSpare = given === undefined && samplers.some((stage) => "seed" in stage);
  return {
    samplers,
    seed: isSpare ? undefined : seed,
    spareSeed: isSpare ? seed : undefined,
    maxTokens: numberIn(settings.maxTokens),
  };
}

/** How many characters of pictures one request may hold. The rest is for its other fields. */
export const roomForPictures = () => 0.95 * facts.maxBodyBytes;

/** A message that the server never took may be one that it cannot take. */
export function neverTakenIn(path) {
  const isBlank = (reply) => reply?.steps?.length === 0 && !reply.ending?.promptTokens;
  return path
    .filter((each, at) => each.role === "user" && isBlank(path[at + 1]))
    .map(({ id }) => id);
}

/** The user's messages that another follows directly. The server never drops one of those alone. */
export function unansweredIn(path) {
  const sent = path.filter((each) => !each.deletedAt && inOpenAiForm(each, String).length);
  const isUsers = (message) => message?.role === "user";
  return sent.filter((each, at) => isUsers(each) && isUsers(sent[at + 1])).map(({ id }) => id);
}

const sentOf = (path, { unanswered = [] }) =>
  path.filter((message) => !message.deletedAt && !unanswered.includes(message.id));

function picturesToLeaveOut(setup, path) {
  const pictures = sentOf(path, setup).flatMap((message) => message.pictures ?? []);
  if (!currentModel().readsPictures || !pictures.length) return pictures.length;
  const text = JSON.stringify(messagesFor({ ...setup, picturesLeftOut: pictures.length }, path));
  let room = roomForPictures() - new Blob([text]).size;
  return 1 + pictures.findLastIndex((url) => (room -= url.length) < 0);
}

/** @returns {Setup} For a reply to the last message of `path`. */
export function setupFor(side, path, seed, unanswered = neverTakenIn(path)) {
  const { model, system, thinking, toolChoice } = settings;
  const setup = { model, system, thinking, toolChoice, tools: tools(), ...samplingFor(side, seed) };
  Object.assign(setup, { dropsOldTurns: true, unanswered });
  return { ...setup, picturesLeftOut: picturesToLeaveOut(setup, path) };
}

function inOpenAiForm(message, partFor) {
  if (message.role === "tool") {
    return message.results.map(({ id, name, content }) => ({
      role: "tool",
      tool_call_id: id,
      name,
      content,
    }));
  }
  if (message.role === "user") {
    const { pictures, text } = message;
    return [
      {
        role: "user",
        content: pictures.length ? [...pictures.map(partFor), { type: "text", text }] : text,
      },
    ];
  }
  const { content, reasoning } = transcriptOf(message);
  const calls = finishedCalls(message);
  if (!content.text && !calls.length) return [];
  const toolCalls = calls.map(({ id, ...called }) => ({ id, type: "function", function: called }));
  return [
    {
      role: "assistant",
      content: content.text,
      reasoning_content: reasoning.text || undefined,
      tool_calls: calls.length ? toolCalls : undefined,
    },
  ];
}

/** @param {import("./conversation.js").Message[]} path */
export function messagesFor(/** @type {Setup} */ setup, path) {
  let toLeaveOut = setup.picturesLeftOut ?? 0;
  const partFor = (url) =>
    toLeaveOut-- > 0
      ? { type: "text", text: NO_PICTURE }
      : { type: "image_url", image_url: { url } };
  const system = setup.system.trim() ? [{ role: "system", content: setup.system }] : [];
  return [...system, ...sentOf(path, setup).flatMap((message) => inOpenAiForm(message, partFor))];
}

export function chatBody(/** @type {Setup} */ setup, path) {
  // A model that must call after a result too would never get to answer.
  const mayAnswer = setup.toolChoice === "required" && path.at(-1)?.role === "tool";
  return {
    model: setup.model,
    messages: messagesFor(setup, path),
    ...(setup.tools?.length && {
      tools: setup.tools,
      tool_choice: mayAnswer ? "auto" : setup.toolChoice,
    }),
    chat_template_kwargs: setup.thinking ? { enable_thinking: setup.thinking === "on" } : undefined,
    drop_old_turns: setup.dropsOldTurns,
    max_tokens: setup.maxTokens,
    samplers: setup.samplers,
    seed: setup.seed,
    spare_seed: setup.spareSeed,
  };
}

export const bodyOf = (reply) => chatBody(reply.setup, pathTo(parentOf(reply)));

/** Names the place after the first `count` tokens of a reply, and then the `further` ones. */
export function positionIn(reply, count, further = []) {
  const ids = transcriptOf(reply).tokens.map((token) => token.id);
  if (count > ids.length) throw new RangeError(`the reply has no token ${count} yet`);
  const steps = [];
  let covered = 0;
  for (const { tokens, content, reasoning, calls } of reply.steps) {
    covered += tokens.length;
    if (covered > count || calls.length) break;
    steps.push({ count: tokens.length, content, reasoning });
  }
  return { context: reply.context, tokens: [...ids.slice(0, count), ...further], steps };
}
