// Calls the server's /playground routes. Addresses are relative, so any prefix works.

import { askForKey, currentKey, keyHeaders } from "./key.js";

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. `path` names the field at fault. */
  constructor(message, status = 0, path = null, details = null) {
    super(message);
    Object.assign(this, { status, path, details });
  }
}

const lost = () => new ApiError("The connection to the server was lost.");
const fromBody = ({ error }) => new ApiError(error.message, error.code, error.path, error.details);

async function refusal(response) {
  const body = await response.json().catch(() => null);
  if (body?.error?.message) return fromBody(body);
  return new ApiError(`The server answered with status ${response.status}.`, response.status);
}

async function request(route, body, signal) {
  const posted = body && { method: "POST", body: JSON.stringify(body) };
  for (;;) {
    const key = currentKey();
    const headers = { "Content-Type": "application/json", ...keyHeaders() };
    const response = await fetch(`playground/${route}`, { ...posted, headers, signal }).catch(
      () => {
        throw new ApiError("The server cannot be reached.");
      },
    );
    if (response.ok) return response;
    if (response.status !== 401) throw await refusal(response);
    if (key === currentKey()) await askForKey();
  }
}

/** A POST, or without a body a GET. Throws `ApiError`, even after an abort. */
export async function call(route, body, signal) {
  const response = await request(route, body, signal);
  return response.json().catch(() => {
    throw lost();
  });
}

/** Yields server-sent events in batches, as they arrive. The last has the type `end`. */
export async function* events(route, body, signal) {
  const response = await request(route, { ...body, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let hasEnded = false;
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done && hasEnded) return;
    if (done) throw lost();
    const blocks = (unfinished + value).split("\n\n");
    unfinished = blocks.pop();
    const batch = blocks
      .filter((block) => block.startsWith("data: "))
      .map((block) => JSON.parse(block.slice(6)));
    const failure = batch.find((event) => event.error);
    hasEnded ||= batch.some((event) => event.type === "end");
    yield batch.filter((event) => event !== failure);
    if (failure) throw fromBody(failure);
  }
}
