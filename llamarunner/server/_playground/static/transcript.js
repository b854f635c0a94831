// Joins a reply's steps into its content, reasoning and calls, and works out which token wrote each
// character. The engine may hold text back for a few tokens, and leaves tags such as <think> out, so
// each new piece is looked up in the *raw text*: that of all the tokens so far.

/**
 * @typedef {object} Step
 * @property {import("./format.js").Token[]} tokens
 * @property {string} content
 * @property {string} reasoning
 * @property {{index: number, id: ?string, name: ?string, arguments: string}[]} calls
 *
 * @typedef {{text: string, owners: number[]}} Passage `owners` has a token's place for each UTF-16
 *   unit, or -1. A character that several tokens wrote belongs to the first of them.
 */

const encoder = new TextEncoder();

export class Transcript {
  /** @type {import("./format.js").Token[]} */
  tokens = [];
  /** @type {Passage} */
  content = { text: "", owners: [] };
  /** @type {Passage} */
  reasoning = { text: "", owners: [] };
  /** @type {{id: string, name: string, arguments: string}[]} */
  calls = [];

  #stepCount = 0;
  #raw = { text: "", owners: [] };
  #found = 0; // where in the raw text the last piece ended
  #lastPassage = null;
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #missingBytes = 0; // of an unfinished character
  #startedBy = 0; // the token that began it

  /** @param {Step[]} steps All so far. */
  catchUp(steps) {
    for (const step of steps.slice(this.#stepCount)) {
      for (const token of step.tokens) this.#addToken(token);
      this.#addText(this.reasoning, step.reasoning);
      this.#addText(this.content, step.content);
      for (const delta of step.calls) {
        this.calls[delta.index] ??= { id: delta.id, name: delta.name, arguments: "" };
        this.calls[delta.index].arguments += delta.arguments;
      }
    }
    this.#stepCount = steps.length;
    return this;
  }

  #addToken(token) {
    const place = this.tokens.push(token) - 1;
    const bytes = token.bytes ? Uint8Array.from(token.bytes) : encoder.encode(token.text);
    let owner = this.#missingBytes ? this.#startedBy : place;
    for (const character of this.#decoder.decode(bytes, { stream: true })) {
      this.#raw.text += character;
      while (this.#raw.owners.length < this.#raw.text.length) this.#raw.owners.push(owner);
      owner = place;
    }
    for (const byte of bytes) {
      if (this.#missingBytes && byte >> 6 === 2) {
        this.#missingBytes -= 1;
      } else {
        this.#missingBytes = byte > 0xf4 ? 0 : (byte >= 0xc2) + (byte >= 0xe0) + (byte >= 0xf0);
        this.#startedBy = place;
      }
    }
  }

  #addText(passage, piece) {
    if (!piece) return;
    const unread = this.#raw.text.slice(this.#found);
    const goesOn = passage === this.#lastPassage && unread.startsWith(piece);
    const skipped = goesOn ? 0 : unread.lastIndexOf(piece);
    for (let at = 0; at < piece.length; at++) {
      passage.owners.push(skipped < 0 ? -1 : this.#raw.owners[this.#found + skipped + at]);
    }
    if (skipped >= 0) this.#found += skipped + piece.length;
    passage.text += piece;
    this.#lastPassage = passage;
  }
}

const transcripts = new WeakMap();

/** @returns {Transcript} */
export function transcriptOf(reply) {
  if (!transcripts.has(reply)) transcripts.set(reply, new Transcript());
  return transcripts.get(reply).catchUp(reply.steps);
}

/** Whether the model ended it with a token of its own, which the stream does not hold. */
export const hasEndToken = (reply) => ["eos", "tool-calls"].includes(reply.ending?.reason);

/** None if the reply was cut short, as its last call then is too. */
export const finishedCalls = (reply) => (hasEndToken(reply) ? transcriptOf(reply).calls : []);
