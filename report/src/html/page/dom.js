// Builds elements. Strings only ever become text, never markup.

/** @typedef {Node | string | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== null));
  return made;
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Record<string, string>} attributes
 */
export function button(label, action, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", action);
  return made;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} tools What stands beside the title.
 * @param {Child[]} children
 */
export function section(id, title, tools, ...children) {
  const head = element("div", { class: "head" }, element("h2", {}, title), ...tools);
  return element("section", { id }, head, ...children);
}

/** @param {string} text */
export function notice(text) {
  return element("p", { class: "notice" }, text);
}

/**
 * Sizes a canvas's pixels to its size on the screen, and clears it.
 * @param {HTMLCanvasElement} canvas
 */
export function cleared(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}
