// Puts the page together.

import { data } from "./data.js";
import { element, notice, section } from "./dom.js";
import { findings, summary } from "./summary.js";
import { sortableTable } from "./table.js";
import { timeline } from "./timeline/timeline.js";
import { callTree } from "./tree.js";

const chart = data.timeline && timeline(data.timeline);
const noChart = notice(`There is no timeline. It needs a trace: ${data.missingTrace}.`);
const tree = data.tables.filter(({ name }) => name === "call_paths");
const sections = [
  findings(chart?.reveal),
  chart?.section ?? section("timeline", "Timeline", [], noChart),
  ...tree.map(callTree),
  ...data.tables.filter((table) => !tree.includes(table)).map((table) => sortableTable(table, chart?.lead)),
];
const links = sections.map((part) =>
  element("a", { href: `#${part.id}` }, part.querySelector("h2")?.textContent ?? ""),
);
const state = data.complete ? "complete" : "incomplete";

document.body.append(
  element(
    "header",
    {},
    element("h1", {}, element("bdi", {}, data.subject)),
    element("span", { class: `badge ${state}` }, state),
    element("span", { class: "quiet creator" }, data.creator),
  ),
  element("nav", { "aria-label": "Sections" }, ...links),
  element("main", {}, summary(), ...sections),
);
