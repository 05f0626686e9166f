// Fields that search for names.

import { wholeNames } from "./data.js";
import { element } from "./dom.js";
import { count } from "./format.js";

/** @typedef {(name: string) => boolean} NameTest */

/**
 * Makes the test for what a user has typed or pasted. The `…` of a cut name stands for anything, and
 * a kernel is also found by its whole name.
 * @param {string} text
 * @returns {NameTest}
 */
function nameTest(text) {
  const parts = text.trim().toLowerCase().split("…");
  /** @param {string} name */
  const has = (name) => {
    let [rest, at] = [name.toLowerCase(), 0];
    return parts.every((part) => {
      at = rest.indexOf(part);
      rest = rest.slice(at + part.length);
      return at >= 0;
    });
  };
  return (name) => has(name) || has(wholeNames.get(name) ?? name);
}

/**
 * Makes a field with a count of matches beside it.
 * @param {string} label
 * @param {(test: NameTest | null) => number} find Gets `null` for an empty field, and counts the matches.
 */
export function searchField(label, find) {
  const field = element("input", { type: "search", placeholder: label, "aria-label": label });
  const matches = element("output", { class: "matches quiet" });
  /** @param {NameTest | null} test */
  const search = (test) => {
    const found = find(test);
    matches.textContent = test ? `${count(found)} ${found === 1 ? "match" : "matches"}` : "";
  };
  field.addEventListener("input", () => search(field.value.trim() ? nameTest(field.value) : null));
  /** @param {string} wanted */
  const findExactly = (wanted) => {
    field.value = wanted;
    search((name) => name === wanted);
  };
  return { elements: [matches, field], findExactly };
}
