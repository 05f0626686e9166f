// The call tree: a table whose rows open and close, and sort among their siblings.

import { data } from "./data.js";
import { button, element } from "./dom.js";
import { cellMaker, headings, pagedBody, tableSection } from "./table.js";

/** @import { PageTable } from "./data.js" */

const FIRST_PATHS = 16;
/** A path is open at first if a child has this share of the host's or the devices' time. */
const HOT_SHARE = 0.05;
const DEEPEST_INDENT = 30;

/** @param {PageTable} table */
export function callTree(table) {
  const [indices, parents, names, kinds, ...numbers] = table.columns;
  const rowOf = new Map(indices.cells.map((index, row) => [index, row]));
  const children = indices.cells.map(() => /** @type {number[]} */ ([]));
  const roots = /** @type {number[]} */ ([]);
  const depths = indices.cells.map(() => 0);
  parents.cells.forEach((parent, row) => {
    const above = rowOf.get(parent) ?? row;
    (above < row ? children[above] : roots).push(row);
    depths[row] = above < row ? depths[above] + 1 : 0;
  });

  const isOpen = children.map(() => false);
  for (const { cells } of numbers.filter(({ unit }) => unit === "seconds")) {
    const hot = HOT_SHARE * roots.reduce((sum, row) => sum + Number(cells[row]), 0);
    children.forEach((below, row) => {
      isOpen[row] ||= below.some((child) => Number(cells[child]) > hot);
    });
  }

  const [makeName, ...makers] = [names, ...numbers].map(cellMaker);
  const rows = pagedBody(FIRST_PATHS, (row) => {
    const name = makeName(row);
    const kind = data.texts[Number(kinds.cells[row])];
    const mark = element("span", { class: `mark ${kind}`, title: kind });
    const line = element("div", { class: "path" }, toggle(row), mark, ...name.childNodes);
    line.style.setProperty("--depth", String(Math.min(depths[row], DEEPEST_INDENT)));
    name.append(line);
    return element("tr", {}, name, ...makers.map((make) => make(row)));
  });

  /** @param {number} row */
  function toggle(row) {
    if (!children[row].length) return element("span", { class: "toggle" });
    const id = `path-${row}`;
    const flip = () => {
      isOpen[row] = !isOpen[row];
      update();
      document.getElementById(id)?.focus();
    };
    const state = { "aria-expanded": String(isOpen[row]), "aria-label": "Paths below" };
    return button("", flip, { id, class: "toggle", ...state });
  }

  function update() {
    const [listed, pending] = [/** @type {number[]} */ ([]), [...roots].reverse()];
    for (let row; (row = pending.pop()) !== undefined; ) {
      listed.push(row);
      if (isOpen[row]) pending.push(...[...children[row]].reverse());
    }
    rows.show(listed);
  }

  const head = headings([names, ...numbers], (order) => {
    for (const siblings of [roots, ...children]) siblings.sort(order);
    update();
  });
  /** @param {boolean} open */
  const setAll = (open) => () => {
    isOpen.fill(open);
    update();
  };
  update();
  const tools = [button("Open all", setAll(true)), button("Close all", setAll(false))];
  return tableSection(table, tools, head, rows);
}
