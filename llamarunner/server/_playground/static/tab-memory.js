// Text that belongs to this tab, and lasts until it is closed.

// Several servers may be mounted on one origin.
const keyOf = (name) => `llamarunner ${name} ${location.pathname}`;

export function recall(name) {
  try {
    return sessionStorage.getItem(keyOf(name));
  } catch {
    return null; // storage is blocked
  }
}

export function remember(name, text) {
  try {
    sessionStorage.setItem(keyOf(name), text);
  } catch {
    // Storage is blocked, so it lasts only until a reload.
  }
  return text;
}
