// Restores what was saved, connects to the server, and starts each part of the page.

import { ApiError, call } from "./api.js";
import { startChatList } from "./chat-list.js";
import { startChatSettings } from "./chat-settings.js";
import { loadChats } from "./chats.js";
import { startComposer } from "./composer.js";
import { byId } from "./dom.js";
import { startInspector } from "./inspector.js";
import { greet, startModelPicker } from "./model-picker.js";
import { sleep } from "./pacing.js";
import { startPanel } from "./panel.js";
import { learn, loadSettings, refreshFacts } from "./settings.js";
import { startSharing } from "./sharing.js";
import { startStackEditor } from "./stack-editor.js";
import { open } from "./store.js";
import { startThread } from "./thread.js";
import { upgraded } from "./upgrade.js";

const RETRY_MS = 1000;

async function connect() {
  for (;;) {
    try {
      return await call("facts");
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      greet(
        error.status === 503 ? "Waiting for the model…" : "Waiting for the server…",
        error.message,
      );
      await sleep(RETRY_MS);
    }
  }
}

async function start() {
  await open(upgraded);
  await Promise.all([loadSettings(), loadChats()]);
  const known = await connect();
  try {
    learn(known);
  } catch (error) {
    return greet("No model here can chat", error.message);
  }

  startModelPicker();
  startThread();
  startComposer();
  // The panel has to be open before the inspector puts the focus into it.
  startPanel();
  startStackEditor();
  startInspector();
  startChatSettings();
  startSharing();
  await startChatList();
  for (const control of document.querySelectorAll("body > header :disabled:not(option)"))
    control.disabled = false;
  byId("draft").focus();
  // The user may be back from starting the server with another model. Send reports any failure.
  addEventListener("focus", () => refreshFacts().catch(() => {}));
}

start();
