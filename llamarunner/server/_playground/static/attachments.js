// Reads a picture that the user adds, and refuses one that the model could not be sent.

import { ApiError, call } from "./api.js";
import { readFile } from "./dom.js";
import { roomForPictures } from "./requests.js";
import { currentModel, refreshFacts, settings } from "./settings.js";
import { waitFor } from "./waiting.js";
import { inWords } from "./wording.js";

// In base64, four characters hold three bytes.
const BYTES_IN_A_CHARACTER = 3 / 4;

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

export function requirePictureModel() {
  if (!currentModel().readsPictures) throw new Error(`${settings.model} does not read pictures.`);
}

/** Gives its data URL. `others` are those that go in the same message. */
export async function readPicture(file, others) {
  await waitFor(refreshFacts);
  requirePictureModel();
  const taken = others.reduce((sum, url) => sum + url.length, 0);
  const room = BYTES_IN_A_CHARACTER * (roomForPictures() - taken);
  if (file.size > room) {
    const limit = `${others.length ? "this message has room for" : "the server takes"} ${megabytes(room)}`;
    throw new Error(`${file.name} is too large: it is ${megabytes(file.size)}, and ${limit}.`);
  }
  const picture = new Image();
  picture.src = await readFile(file);
  await picture.decode().catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  });
  const body = { model: settings.model, data: picture.src.split(",")[1] };
  await waitFor((signal) => call("picture", body, signal), `Checking ${file.name}…`).catch(
    (error) => {
      throw error instanceof ApiError ? new Error(inWords(error, { picture: file.name })) : error;
    },
  );
  return picture.src;
}
