// The call tree: a table whose rows open and close, and sort among their siblings.

import { data } from "./data.js";
import { button, element } from "./dom.js";
import { count } from "./format.js";
import { searchField } from "./search.js";
import { cellMaker, headings, pagedBody, tableSection } from "./table.js";

/** @import { Column, PageTable } from "./data.js" */

const FIRST_PATHS = 16;
/** The tree opens on so many paths of the host, and on as many of the devices. */
const HOT_PATHS = 8;
const LEAST_SHARE = 0.01;
const DEEPEST_INDENT = 30;

/**
 * Finds the rows with the most time of their own.
 * @param {Column} column
 * @param {(number | undefined)[]} above The parent of each row.
 */
function hotRows({ cells }, above) {
  const own = cells.map(Number);
  above.forEach((parent, row) => parent === undefined || (own[parent] -= Number(cells[row])));
  const least = LEAST_SHARE * own.reduce((sum, time) => sum + time, 0);
  const rows = [...own.keys()].filter((row) => own[row] > least);
  return rows.sort((a, b) => own[b] - own[a]).slice(0, HOT_PATHS);
}

/** @param {PageTable} table */
export function callTree(table) {
  const [indices, parents, names, kinds, ...numbers] = table.columns;
  const [files, lines] = numbers.splice(-2);
  const rowOf = new Map(indices.cells.map((index, row) => [index, row]));
  const above = parents.cells.map((parent, row) => [rowOf.get(parent) ?? row].find((it) => it < row));
  const children = above.map(() => /** @type {number[]} */ ([]));
  const roots = /** @type {number[]} */ ([]);
  const depths = above.map(() => 0);
  above.forEach((parent, row) => {
    (parent === undefined ? roots : children[parent]).push(row);
    depths[row] = parent === undefined ? 0 : depths[parent] + 1;
  });
  const hot = numbers.filter(({ unit }) => unit === "seconds").flatMap((column) => hotRows(column, above));
  /** Whether each row is listed if its parent is. */
  const isListed = above.map(() => false);

  const [makeName, ...makers] = [names, ...numbers].map(cellMaker);
  const rows = pagedBody(FIRST_PATHS, (row) => {
    const name = makeName(row);
    const kind = data.texts[Number(kinds.cells[row])];
    const mark = element("span", { class: `mark ${kind}`, title: kind });
    const line = element("div", { class: "path" }, toggle(row), mark, ...name.childNodes, remark(row));
    line.style.setProperty("--depth", String(Math.min(depths[row], DEEPEST_INDENT)));
    name.append(line);
    return element("tr", {}, name, ...makers.map((make) => make(row)));
  });

  /** @param {number} row */
  function unlisted(row) {
    return children[row].filter((child) => !isListed[child]).length;
  }

  /**
   * Tells a row's place in the source, and how many of its children are missing if some are there.
   * @param {number} row
   */
  function remark(row) {
    const [file, hidden] = [data.texts[files.cells[row] ?? -1], unlisted(row)];
    const place = file && `${file.split("/").pop()}:${lines.cells[row]}`;
    const more = hidden > 0 && hidden < children[row].length && `${count(hidden)} more below`;
    return element("span", { class: "remark quiet", title: file ?? "" }, [place, more].filter(Boolean).join(" · "));
  }

  /** @param {number} row */
  function toggle(row) {
    if (!children[row].length) return element("span", { class: "toggle" });
    const [id, isOpen] = [`path-${row}`, unlisted(row) === 0];
    const flip = () => {
      for (const child of children[row]) isListed[child] = !isOpen;
      update();
      document.getElementById(id)?.focus();
    };
    return button("", flip, { id, class: "toggle", "aria-expanded": String(isOpen), "aria-label": "Paths below" });
  }

  /** @param {number[]} wanted Rows that have to be in view, if there is room. */
  function update(wanted = []) {
    const [listed, pending] = [/** @type {number[]} */ ([]), [...roots].reverse()];
    for (let row; (row = pending.pop()) !== undefined; ) {
      if (!isListed[row]) continue;
      listed.push(row);
      pending.push(...[...children[row]].reverse());
    }
    rows.show(listed, Math.max(0, ...wanted.map((row) => listed.indexOf(row) + 1)));
  }

  /**
   * Lists only some rows and the paths to them.
   * @param {number[]} wanted
   */
  function listOnly(wanted) {
    isListed.fill(false);
    for (const row of wanted) {
      for (let on = /** @type {number | undefined} */ (row); on !== undefined && !isListed[on]; on = above[on]) {
        isListed[on] = true;
      }
    }
  }

  function openLargest() {
    listOnly([...roots, ...hot]);
    update(hot);
  }

  const head = headings([names, ...numbers], (order) => {
    for (const siblings of [roots, ...children]) siblings.sort(order);
    update();
  });
  const search = searchField("Search", (test) => {
    const found = [...above.keys()].filter((row) => test?.(data.texts[Number(names.cells[row])]));
    listOnly(found);
    if (test) update(found.slice(0, FIRST_PATHS));
    else openLargest();
    return found.length;
  });
  /** @param {number[]} wanted */
  const only = (wanted) => () => {
    listOnly(wanted);
    update();
  };
  openLargest();
  const tools = [...search.elements, button("Open all", only([...above.keys()])), button("Close all", only(roots))];
  return tableSection(table, tools, head, rows);
}
