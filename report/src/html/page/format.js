// Quantities to three digits, as in the text report.

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  const size = Math.abs(value);
  return `${value.toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0)} ${units[unit]}`;
}

/** @param {number} nanos */
export function duration(nanos) {
  return nanos === 0 ? "0 s" : scaled(nanos, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * Formats a point in time, with the digits that tell it from one `step` away.
 * @param {number} nanos
 * @param {number} step
 * @param {number} largest The largest of the times that are to have the same unit.
 */
export function moment(nanos, step, largest = nanos) {
  const unit = Math.min(3, Math.floor(Math.log10(Math.max(largest, 1)) / 3));
  const digits = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(step, 1))));
  return `${(nanos / 1000 ** unit).toFixed(digits)} ${["ns", "µs", "ms", "s"][unit]}`;
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en-US");
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.005 ? "<1 %" : `${Math.round(100 * share)} %`;
}

/**
 * @param {number} value
 * @param {string} unit The unit, as the device names it.
 */
export function quantity(value, unit) {
  if (value !== 0 && Math.abs(value) < 1) return `${value.toPrecision(3)} ${unit}`.trim();
  // The unit may have a prefix of its own, as in 1600 MHz.
  const prefixes = Math.abs(value) < 1e5 ? [""] : ["", "k", "M", "G", "T", "P"];
  const number = scaled(value, 1000, prefixes);
  return `${number.trim()} ${unit}`.trim();
}

/** @type {Record<Exclude<import("./data.js").Unit, "text">, (value: number) => string>} */
export const FORMATS = {
  id: String,
  count,
  seconds: (value) => duration(value * 1e9),
  bytes: (value) =>
    value < 1000 ? `${value} B` : scaled(value / 1024, 1024, ["KiB", "MiB", "GiB", "TiB"]),
  bandwidth: (value) => scaled(value, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
  share: percent,
  number: (value) => quantity(value, ""),
};

/**
 * Cuts a name to `width`. It keeps both ends, since C++ names often differ only in the last.
 * @param {string} name
 * @param {number} width
 */
export function elided(name, width) {
  if (name.length <= width) return name;
  const half = Math.floor(width / 2);
  return `${name.slice(0, half)}…${name.slice(name.length - half + 1)}`;
}
