// The sampled call stacks: as a tree for the flame graph, as a table of functions, and as evidence.

import { h } from "./dom.js";
import { largest, time } from "./figures.js";
import { breakable, placeLink, probeLink, tag } from "./links.js";
import { isRest, probesByName, report } from "./page.js";
import { running, total, waiting } from "./split.js";
import { figureColumn, nameColumn, splitColumns, table, wide } from "./table.js";

/** @import { Finding, FunctionTime, StackFrame, Time } from "pdbg/report" */
/** @import { Branch } from "./tree.js" */

/**
 * @param {Time} into
 * @param {Time} more
 */
function addTime(into, more) {
    into.compute_ns += more.compute_ns;
    into.memory_ns =
        report.time.memory_ns === null ? null : (into.memory_ns ?? 0) + (more.memory_ns ?? 0);
    into.sync_ns += more.sync_ns;
    into.blocked_ns += more.blocked_ns;
    into.preempted_ns += more.preempted_ns;
}

/**
 * The number of samples that some running time rests on, by its share of all.
 * @param {Time} split
 */
function samplesIn(split) {
    return (report.memory.samples * running(split)) / (running(report.time) || 1);
}

/** The share of the waiting that was no loss, by the name of a wait's frame. */
function restShares() {
    /** @type {Map<string, { rest: number, all: number }>} */
    const waits = new Map();
    for (const row of report.waits) {
        const name = `[wait at ${row.object}]`;
        const { rest, all } = waits.get(name) ?? { rest: 0, all: 0 };
        waits.set(name, { rest: rest + (isRest(row) ? row.wait_ns : 0), all: all + row.wait_ns });
    }
    return waits;
}

/**
 * All the nodes of the stacks, each after its parent.
 * @param {boolean} showsAll If not, the system's functions are left out unless they are innermost.
 */
export function stackBranches(showsAll) {
    /** @type {Branch[]} */
    const all = [];
    /** @type {Map<string, Branch>} */
    const known = new Map();
    /** @type {(parent: ?Branch, name: string, frame?: StackFrame) => Branch} */
    const add = (parent, name, frame) => {
        const [id, depth] = [all.length, (parent?.depth ?? -1) + 1];
        const figures = { calls: 0, iterations: null, split: waiting(0), samples: 0, rest: 0 };
        all.push({ id, name, frame, use: null, parent, children: [], depth, ...figures });
        parent?.children.push(all[id]);
        return all[id];
    };
    const [above, waits] = [[add(null, report.program)], restShares()];
    /** @type {(parent: Branch, index: number) => Branch} */
    const child = (parent, index) => {
        const [key, frame] = [`${parent.id} ${index}`, report.stacks.frames[index]];
        const branch = known.get(key) ?? add(parent, frame.name, frame);
        known.set(key, branch);
        return branch;
    };
    for (const { frame: index, depth, self } of report.stacks.nodes) {
        const { kind, origin, name } = report.stacks.frames[index];
        const isShown = showsAll || kind !== "function" || origin !== "system";
        above[depth + 1] = isShown ? child(above[depth], index) : above[depth];
        if (!self) continue;
        const [own, wait] = [child(above[depth], index), waits.get(name)];
        addTime(own.split, self);
        own.rest += wait?.all ? (self.sync_ns * wait.rest) / wait.all : 0;
    }
    for (const branch of [...all].reverse()) {
        branch.samples = samplesIn(branch.split);
        if (!branch.parent) continue;
        addTime(branch.parent.split, branch.split);
        branch.parent.rest += branch.rest;
    }
    return all;
}

/**
 * A frame's name, its line and its probe.
 * @param {StackFrame} frame
 */
export function frameLink(frame) {
    const name = frame.probe ? [probeLink(frame.probe), " ", tag("probe")] : breakable(frame.name);
    return [name, " ", placeLink(frame)];
}

/** The functions that the table of probes does not have. */
export function unprobedFunctions() {
    const probed = new Set(
        report.stacks.frames.flatMap(({ name, probe }) => (probe ? [name] : [])),
    );
    return report.functions.filter(({ name }) => !probed.has(name) && !probesByName.has(name));
}

/** @param {FunctionTime[]} functions */
export function functionsTable(functions) {
    const name = (/** @type {FunctionTime} */ row) => [
        breakable(row.name),
        " ",
        h("span", "wide", row.origin !== "system" && placeLink(row)),
    ];
    const columns = [
        nameColumn("function", name),
        wide(figureColumn("total", (/** @type {FunctionTime} */ row) => total(row.total), time)),
        wide(figureColumn("kernel", (/** @type {FunctionTime} */ row) => row.kernel_ns, time)),
        ...splitColumns(
            "self",
            largest(functions, (row) => total(row.self)),
            (/** @type {FunctionTime} */ { self }) => ({ split: self, samples: samplesIn(self) }),
        ),
    ];
    return table(columns, functions, { most: 40, sortKey: "functions" });
}

/**
 * The frames from a finding's line down to its evidence.
 * @param {Finding} finding
 */
export function evidenceStack({ stack }) {
    const frames = stack.map((frame) => h("li", "", breakable(frame.name), " ", placeLink(frame)));
    return stack.length > 1 && h("details", "", h("summary", "", "Stack"), h("ol", "", frames));
}
