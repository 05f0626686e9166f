// The canvas's colours, which come from the style sheet and so follow the theme.

/** @import { TimelineModel } from "./model.js" */

/** Names of one category differ by at most this many degrees of hue, and percent of lightness. */
const HUE_SPREAD = { kernel: 64, other: 24 };
const LIGHTNESS_SPREAD = 10;

/**
 * Hashes a name to two numbers from -0.5 to 0.5.
 * @param {string} name
 */
function scatter(name) {
  let hash = 0x811c9dc5;
  for (const character of name) hash = Math.imul(hash ^ character.charCodeAt(0), 0x01000193);
  return [(hash >>> 24) / 255 - 0.5, ((hash >>> 8) & 255) / 255 - 0.5];
}

/** @param {TimelineModel} model */
export function paletteFor(model) {
  const style = getComputedStyle(document.documentElement);
  const value = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  /** @type {Map<string, string>} */
  const known = new Map();
  const fills = model.labels.map(({ name, category }) => {
    let fill = known.get(category + name);
    if (!fill) {
      const [hue, saturation, lightness] = (value(category) || value("command")).split(" ").map(parseFloat);
      const [a, b] = scatter(name);
      const spread = HUE_SPREAD[category === "kernel" ? category : "other"];
      fill = `hsl(${hue + a * spread} ${saturation}% ${lightness + b * LIGHTNESS_SPREAD}%)`;
      known.set(category + name, fill);
    }
    return fill;
  });
  return {
    fills,
    font: `12px ${value("font")}`,
    text: value("text"),
    quiet: value("quiet"),
    rule: value("rule"),
    card: value("card"),
    band: value("band"),
    accent: value("accent"),
    arrow: value("arrow"),
  };
}

/** @typedef {ReturnType<typeof paletteFor>} Palette */
