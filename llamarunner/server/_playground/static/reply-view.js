// One reply: its reasoning, content, calls or bare tokens, and the figures under it.

import { arrange, h, quietButton } from "./dom.js";
import { counted, number, spelled } from "./format.js";
import { isBeingWritten, running } from "./generation.js";
import { deleteButton } from "./message-views.js";
import { copy } from "./notices.js";
import { MarkdownPassage, PlainPassage } from "./passage.js";
import { seedOf } from "./requests.js";
import { markChosen, tokenArea, tokenElement } from "./selection.js";
import { facts } from "./settings.js";
import { hasEndToken, transcriptOf } from "./transcript.js";

const REASONS = {
  stopped: "stopped",
  error: "interrupted",
  length: "reached the token limit",
  context: "filled the context",
  time: "ran out of time",
};

const SILENT_FOR_LONG_MS = 5000;

/** What of the conversation the model was not shown. */
function omissionsOf({ setup, ending }) {
  const pictures = (setup.picturesLeftOut ?? 0) + (ending?.droppedPictures ?? 0);
  const omissions = [
    ending?.droppedMessages &&
      `${counted(ending.droppedMessages, "old message")} that no longer fit its context`,
    setup.unanswered?.length && `${counted(setup.unanswered.length, "message")} that got no answer`,
    pictures && counted(pictures, "picture"),
  ].filter(Boolean);
  return omissions.length
    ? `The model was not shown ${new Intl.ListFormat("en").format(omissions)}.`
    : "";
}

function figuresOf(reply) {
  const run = running.get(reply);
  const { progress, tokensPerSecond } = run ?? reply.ending ?? {};
  const {
    reason,
    promptTokens = progress?.total,
    cachedTokens = progress?.cache,
  } = reply.ending ?? {};
  const seed = seedOf(reply.setup);
  const isLone = facts.models.length === 1 && facts.models[0].name === reply.setup.model;
  return [
    !isLone && reply.setup.model,
    counted(transcriptOf(reply).tokens.length, "token"),
    tokensPerSecond && `${tokensPerSecond.toFixed(1)} tokens/s`,
    promptTokens && `${number(cachedTokens)} of ${counted(promptTokens, "prompt token")} cached`,
    seed !== undefined && `seed ${seed}`,
    !run && (isBeingWritten(reply) ? "being written in another tab" : REASONS[reason ?? "error"]),
  ].filter(Boolean);
}

export class ReplyView {
  #showsTokens = false;
  #calls = [];
  #listedTokens = 0;
  #frame = 0;

  constructor(reply, onRegenerate) {
    const transcript = transcriptOf(reply);
    this.reply = reply;
    this.content = new MarkdownPassage(reply, transcript.content, "Reply");
    this.reasoning = new PlainPassage(reply, transcript.reasoning, "Reasoning");
    this.summary = h("summary");
    this.fold = h("details", { class: "reasoning" }, this.summary, this.reasoning.element);
    this.tokens = tokenArea(reply, "tokens", "Every token of the reply");
    this.bar = h("progress", { "aria-label": "Progress through the prompt" });
    this.status = h("span");
    this.progress = h("div", { class: "progress" }, this.bar, this.status);
    this.error = h("p", { class: "failure" });
    this.cutShort = h(
      "p",
      { class: "note" },
      "The call was cut short, so it takes no result. Regenerate, or write on.",
    );
    this.omissions = h("p", { class: "note omissions" });
    this.figures = h("p", { class: "figures" });
    this.body = h("div", { class: "reply-body" });
    this.toggle = quietButton("Tokens", () => this.showTokens(!this.#showsTokens), {
      "aria-pressed": "false",
      title: "Show every token, as the model wrote it",
    });
    /** Others add to it. */
    this.actions = h(
      "div",
      { class: "actions" },
      quietButton("Regenerate", onRegenerate),
      quietButton("Copy", (event) => copy(transcript.content.text, event.currentTarget)),
      this.toggle,
      deleteButton(reply),
    );
    const attributes = {
      class: "reply",
      "data-reply": reply.id,
      "aria-label": "The model's reply",
    };
    this.element = h("article", attributes, this.body, h("footer", {}, this.figures, this.actions));
    this.update();
  }

  showTokens(isOn) {
    this.#showsTokens = isOn;
    this.toggle.setAttribute("aria-pressed", isOn);
    this.update();
    markChosen();
  }

  /** Opens what is open in another reply's view. */
  imitate(other) {
    this.fold.open = other.fold.open;
    this.showTokens(other.#showsTokens);
  }

  /** Tokens may come faster than frames. */
  updateSoon() {
    this.#frame ||= requestAnimationFrame(() => this.update());
  }

  update() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const { reply } = this;
    const transcript = transcriptOf(reply);
    const run = running.get(reply);
    const isUnderWay = isBeingWritten(reply);
    const isSilent = run && performance.now() - run.heardAt > SILENT_FOR_LONG_MS;
    const isWaiting = isUnderWay && (isSilent || !transcript.tokens.length);
    const parts = this.#showsTokens
      ? [this.#tokenList(transcript)]
      : this.#rendered(transcript, isUnderWay);
    if (isWaiting) this.#showProgress(transcript.tokens.length ? null : run?.progress);
    this.omissions.textContent = omissionsOf(reply);
    this.error.textContent = reply.error ?? "";
    arrange(
      this.body,
      [
        ...parts,
        isWaiting && this.progress,
        reply.error && this.error,
        this.omissions.textContent && this.omissions,
      ].filter(Boolean),
    );
    const hasFigures = transcript.tokens.length || !(isUnderWay || reply.error);
    this.figures.textContent = hasFigures ? figuresOf(reply).join(" · ") : "";
    this.element.setAttribute("aria-busy", isUnderWay);
  }

  #showProgress(progress) {
    if (!progress) {
      this.bar.removeAttribute("value");
      this.status.textContent = "Waiting for the model…";
      return;
    }
    this.bar.max = progress.total;
    this.bar.value = progress.processed;
    this.status.textContent = `Reading the prompt: ${number(progress.processed)} of ${counted(progress.total, "token")}`;
  }

  #rendered({ content, reasoning, calls }, isUnderWay) {
    this.content.update();
    if (reasoning.text) this.reasoning.update();
    this.summary.textContent =
      isUnderWay && !content.text && !calls.length ? "Reasoning…" : "Reasoning";
    calls.forEach((call, index) => {
      const heading = () => h("figcaption", {}, "Calls ", h("code", {}, call.name));
      this.#calls[index] ??= h("figure", { class: "call" }, heading(), h("pre"));
      this.#calls[index].lastChild.textContent = call.arguments;
    });
    const isCutShort = calls.length && !isUnderWay && !hasEndToken(this.reply);
    return [
      reasoning.text && this.fold,
      content.text && this.content.element,
      ...this.#calls,
      isCutShort && this.cutShort,
    ];
  }

  #tokenList({ tokens }) {
    for (; this.#listedTokens < tokens.length; this.#listedTokens++) {
      const token = tokens[this.#listedTokens];
      this.tokens.append(tokenElement(this.reply, this.#listedTokens, spelled(token)), h("wbr"));
      if (token.text?.endsWith("\n")) this.tokens.append(h("br"));
    }
    if (hasEndToken(this.reply) && this.#listedTokens === tokens.length) {
      const end = tokenElement(this.reply, this.#listedTokens++, "end");
      end.classList.add("end");
      this.tokens.append(end);
    }
    return this.tokens;
  }
}
