// usage: node query.mjs ENGINE_FOLDER TRACE QUERY...
//
// Loads a trace into Perfetto's trace processor, and prints a line for each query. A query has to
// give one value.

import { readFileSync } from "node:fs";
import { runInThisContext } from "node:vm";

const [folder, trace, ...queries] = process.argv.slice(2);
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

function varint(number) {
  return number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)];
}

/** Encodes a field of a protocol buffer that has bytes. */
function field(tag, bytes) {
  return Buffer.concat([Buffer.from([...varint(8 * tag + 2), ...varint(bytes.length)]), bytes]);
}

// The engine is written to run in a web worker, and answers before a request returns.
let answers = [];
const port = { postMessage: (bytes) => answers.push(bytes) };
Object.assign(globalThis, {
  process: undefined,
  self: globalThis,
  location: { href: "file:///" },
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    open(_, name) {
      this.response = readFileSync(`${folder}/${name}`);
    }
    send() {}
  },
});
// The engine reports its progress as warnings. Its findings are in the table `stats`.
console.warn = () => {};
runInThisContext(readFileSync(`${folder}/engine_bundle.js`, "utf8"));
await new Promise((resolve) => setTimeout(resolve));
globalThis.onmessage({ data: port });

function request(method, argument = Buffer.alloc(0)) {
  answers = [];
  port.onmessage({ data: field(1, Buffer.concat([Buffer.from([16, method]), argument])) });
  return Buffer.concat(answers).toString();
}

request(APPEND, field(101, readFileSync(trace)));
request(FINALIZE);
for (const query of queries) {
  const marked = `SELECT char(171) || ifnull((${query}), '') || char(187) AS value`;
  const answer = request(QUERY, field(103, field(1, Buffer.from(marked))));
  const [, value] = /«([^]*)»/.exec(answer) ?? [];
  if (value === undefined) throw new Error(answer);
  console.log(value);
}
