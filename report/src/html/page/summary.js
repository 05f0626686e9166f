// The top of the page: the run in five figures, the accounting and the findings.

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

function deviceLoad() {
  if (!data.devices) return null;
  const [busy, idle] = data.devices;
  const load = percent(busy / (busy + idle || 1));
  return figure("Device busy", load, "from first to last operation");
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
    figure("Kernels", FORMATS.seconds(data.kernelSeconds), "on all queues"),
    figure("Copies", FORMATS.seconds(data.copySeconds), "on all queues"),
    deviceLoad(),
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
