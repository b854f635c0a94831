// Builds elements. Strings only ever become text nodes and attribute values, never markup.

export const byId = (id) => document.getElementById(id);

/**
 * @param {string} tag
 * @param {Record<string, any>} attributes Those that start with `on` are listeners. False, null
 *   and undefined leave one out.
 * @param {...(Node | string | false | null | undefined)} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

const ICONS = {
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  left: "M10 4L6 8l4 4",
  right: "M6 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  list: "M2.5 4h11M2.5 8h11M2.5 12h11",
  rename: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  download: "M8 2.5v7.5M5 7.3l3 3 3-3M3 13.2h10",
  delete: "M3 4.5h10M6.3 4.3V2.7h3.4v1.6M4.3 4.7l.6 8.6h6.2l.6-8.6",
  help: "M5.7 5.8a2.3 2.3 0 1 1 3.4 2C8.4 8.2 8 8.7 8 9.5M8 12.3v.1",
};

export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function iconButton(name, label, onclick, attributes = {}) {
  const own = { type: "button", class: "icon", title: label, "aria-label": label, onclick };
  return h("button", { ...own, ...attributes }, icon(name));
}

export const quietButton = (text, onclick, attributes = {}) =>
  h("button", { type: "button", class: "quiet", onclick, ...attributes }, text);

/** As `replaceChildren`, but what stays is not touched, and so keeps its focus and scrolling. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const old of [...parent.children]) if (!wanted.has(old)) old.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** Where an arrow key, Home or End leads among `count` items. Undefined for any other key. */
export function moved(event, index, count, back = "ArrowLeft", forth = "ArrowRight") {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || !count) return undefined;
  const target = { [back]: index - 1, [forth]: index + 1, Home: 0, End: count - 1 }[event.key];
  if (target === undefined) return undefined;
  event.preventDefault();
  return Math.max(0, Math.min(count - 1, target));
}

/** Makes a tab list work, and selects its first tab. Returns the function that selects one. */
export function tabs(list, onSelect) {
  const all = [...list.children];
  const select = (tab) => {
    for (const each of all) {
      each.setAttribute("aria-selected", each === tab);
      each.tabIndex = each === tab ? 0 : -1;
    }
    onSelect(tab);
  };
  all.forEach((tab, index) => {
    tab.addEventListener("click", () => select(tab));
    tab.addEventListener("keydown", (event) => {
      const next = all[moved(event, index, all.length)];
      next?.focus();
      next?.click();
    });
  });
  select(all[0]);
  return select;
}

/** A text area that grows with its text, and where Enter submits its form. */
export function asMessageBox(area) {
  const fit = () => {
    area.style.height = "auto";
    area.style.height = `${area.scrollHeight + area.offsetHeight - area.clientHeight}px`;
  };
  area.addEventListener("input", fit);
  area.addEventListener("keydown", (event) => {
    // A touch keyboard has no Shift+Enter, so there Enter starts a line.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    if (matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    area.form.requestSubmit();
  });
  return fit;
}

/** @returns {Promise<string>} A data URL. */
export const readFile = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () =>
      reject(new Error(`${file.name} cannot be read: ${reader.error.message}`));
    reader.readAsDataURL(file);
  });

/** Calls `onFiles` with what the user picks after pressing the button. */
export function filePicker(button, input, onFiles) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // or picking the same file again would be no change
    if (files.length) onFiles(files);
  });
}
