// The top of the page: where the time went, the accounting and the findings.

import { data } from "./data.js";
import { button, element, notice, section } from "./dom.js";
import { FORMATS, count, percent } from "./format.js";

/**
 * @param {string} label
 * @param {string} value
 * @param {string} remark
 */
function figure(label, value, remark) {
  const parts = [element("dd", {}, value), element("dd", { class: "quiet" }, remark)];
  return element("div", {}, element("dt", {}, label), ...parts);
}

/** @param {typeof data.time[number]} time */
function timeSpent({ side, count: of, parts }) {
  const used = parts.filter(([, seconds]) => seconds > 0).sort((a, b) => b[1] - a[1]);
  return used.map(([name, seconds, share]) => {
    const mean = of > 1 ? `, mean of ${count(of)}` : "";
    return figure(`${side}: ${name}`, percent(share), `${FORMATS.seconds(seconds)}${mean}`);
  });
}

function accounting() {
  const { submitted, recorded, filtered, lost, late, adjusted } = data.operations;
  const flaws = late + adjusted > 0 ? ` (${count(late)} late, ${count(adjusted)} adjusted)` : "";
  const parts = `${count(recorded)} recorded${flaws}, ${count(filtered)} filtered, ${count(lost)} lost`;
  return figure("Device operations", count(submitted), parts);
}

export function summary() {
  const figures = element(
    "dl",
    { class: "figures" },
    figure("Run time", FORMATS.seconds(data.seconds), "from start to exit"),
    ...data.time.flatMap(timeSpent),
    accounting(),
  );
  return element("section", { id: "summary" }, figures, ...data.remarks.map(notice));
}

/** @param {((from: number, to: number) => void) | undefined} reveal Shows nanoseconds in the timeline. */
export function findings(reveal) {
  const items = data.advice.map(({ share, title, text, at_seconds: at }) => {
    const show = at && reveal ? button("Show", () => reveal(at[0] * 1e9, at[1] * 1e9)) : null;
    const unbroken = text.replace(/(?<=\d) (?=(%|[nµm]?s|[KMGT]iB)(?!\w))/g, "\u00a0");
    const words = element("div", {}, element("h3", {}, title), element("p", {}, unbroken));
    return element("li", {}, element("span", { class: "share" }, percent(share)), words, show);
  });
  const list = items.length
    ? element("ol", { class: "card" }, ...items)
    : element("p", { class: "quiet" }, "Nothing stands out in what was examined.");
  return section("findings", "What to look at", [], list, ...data.limits.map(notice));
}
