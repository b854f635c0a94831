// The box in which the user writes, with its pictures, and the buttons that send and stop.

import { readPicture, requirePictureModel } from "./attachments.js";
import { conversationEvents, messagesOf, openChat, shownPath } from "./conversation.js";
import { asMessageBox, byId, filePicker } from "./dom.js";
import { Draft } from "./drafts.js";
import { generationEvents, isBeingWritten, say, stop } from "./generation.js";
import { pictureItems } from "./message-views.js";
import { clearWarning, reporting } from "./notices.js";
import { currentModel, settingsEvents } from "./settings.js";
import { slowWaits, waitingEvents } from "./waiting.js";

const area = byId("draft");
const fit = asMessageBox(area);
let pictures = [];
let isSending = false;
/** Says, once all the pictures that are being added have been checked, whether all were taken. */
let attaching = Promise.resolve(true);

function showPictures() {
  const removeOne = (index) => {
    revise(openChat, (now) => ({ pictures: now.pictures.toSpliced(index, 1) }));
    area.focus();
  };
  byId("attachments").replaceChildren(...pictureItems(pictures, removeOne));
}

function showContents(contents) {
  if ("text" in contents && area.value !== contents.text) area.value = contents.text;
  if ("pictures" in contents) {
    pictures = contents.pictures;
    showPictures();
  }
  fit();
}

const savedContents = (chat) => ({
  text: new Draft(chat, "text").take() ?? "",
  pictures: new Draft(chat, "pictures").take() ?? [],
});

/** Changes a conversation's box, which the user may have left for another's in the meantime. */
function revise(chat, changesTo) {
  const changes = changesTo(
    chat === openChat ? { text: area.value, pictures } : savedContents(chat),
  );
  for (const [place, value] of Object.entries(changes))
    new Draft(chat, place).keep(value.length ? value : undefined);
  if (chat === openChat) showContents(changes);
}

function attach(files) {
  const chat = openChat;
  const addOne = async (file) => {
    const url = await readPicture(
      file,
      chat === openChat ? pictures : savedContents(chat).pictures,
    );
    revise(chat, (now) => ({ pictures: [...now.pictures, url] }));
    return true;
  };
  clearWarning();
  for (const file of files) {
    attaching = attaching.then(async (earlier) => (await reporting(addOne)(file)) && earlier);
  }
  // A refusal holds back only a message that was sent while it was being checked.
  const mine = attaching;
  mine.then(() => attaching === mine && (attaching = Promise.resolve(true)));
}

/** For a paste or a drop. */
function attachFrom(event, transfer) {
  if (!transfer.files.length) return;
  event.preventDefault();
  attach([...transfer.files]);
}

const isBusy = () => [...messagesOf(openChat).values()].some(isBeingWritten);

function showButtons() {
  const focused = document.activeElement;
  const canStop = isBusy() || slowWaits.size > 0;
  byId("attach").hidden = !currentModel().readsPictures;
  byId("send").hidden = canStop;
  byId("stop").hidden = !canStop;
  byId("waiting").textContent = [...slowWaits].at(-1)?.words ?? "";
  if (focused.hidden) area.focus();
}

const send = reporting(async () => {
  const chat = openChat;
  if (!(await attaching) || chat !== openChat) return;
  const [text, sent] = [area.value, pictures];
  if (!text.trim() && !sent.length) return;
  if (sent.length) requirePictureModel();
  const putBack = () =>
    revise(chat, (now) => ({
      text: [text, now.text].filter(Boolean).join("\n\n"),
      pictures: [...sent, ...now.pictures],
    }));
  await say(
    { role: "user", chat, parent: shownPath().at(-1)?.id ?? null, text, pictures: sent },
    putBack,
  );
  // The user may have gone on meanwhile.
  revise(chat, (now) => ({
    text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
    pictures: now.pictures.slice(
      sent.every((url, at) => now.pictures[at] === url) ? sent.length : 0,
    ),
  }));
});

export function startComposer() {
  const composer = byId("composer");
  composer.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSending || isBusy()) return;
    isSending = true;
    await send();
    isSending = false;
  });
  composer.addEventListener("keydown", (event) => event.key === "Escape" && stop());
  // Each takes the other's place, where it would get the second half of a double click.
  byId("stop").addEventListener("click", (event) => event.detail < 2 && stop());
  byId("send").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  area.addEventListener("input", () => revise(openChat, ({ text }) => ({ text })));

  filePicker(byId("attach"), byId("picture-files"), attach);
  area.addEventListener("paste", (event) => {
    // Office programs put a picture of the text beside the text.
    if (!event.clipboardData.getData("text/plain")) attachFrom(event, event.clipboardData);
  });
  // Anywhere on the page, or the browser would open the file.
  addEventListener(
    "dragover",
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
  addEventListener("drop", (event) => attachFrom(event, event.dataTransfer));

  conversationEvents.addEventListener("open", () => {
    composer.hidden = false;
    showContents(savedContents(openChat));
  });
  conversationEvents.addEventListener("change", showButtons);
  generationEvents.addEventListener("state", showButtons);
  settingsEvents.addEventListener("change", showButtons);
  waitingEvents.addEventListener("change", showButtons);
}
