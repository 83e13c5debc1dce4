// Reads a trace with the engine of Chrome DevTools, and prints as JSON what that made of it:
// each thread's slices, and each arrow's two ends.

import { readFileSync } from "node:fs";
import { Handlers, TraceModel } from "@paulirish/trace_engine";

/** @typedef {import("@paulirish/trace_engine").Types.Events.Event} Event */

// The engine expects a browser's.
Object.assign(globalThis, { DOMRect: class {} });

/** @type {{ traceEvents: Event[] }} */
const { traceEvents } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const model = TraceModel.Model.createWithAllHandlers();
await model.parse(traceEvents);
const data = model.parsedTrace()?.data;
if (!data) {
    throw new Error("the engine found no trace");
}

const threads = Handlers.Threads.threadsInTrace(data);
/** @param {Event} event */
const threadOf = (event) => threads.find((thread) => thread.tid === event.tid)?.name;
// A slice that does not nest has no place in its thread's tree.
const placed = threads.flatMap((thread) =>
    thread.entries.filter((entry) => entry.ph === "X" && thread.entryToNode.has(entry)),
);
console.log(
    JSON.stringify({
        slices: placed.map((slice) => slice.name),
        arrows: data.Flows.flows.map((ends) => ends.map(threadOf)),
    }),
);
