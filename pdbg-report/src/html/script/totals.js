// The tables of each probe's and each function's own time, over the run or the chosen range.

import { h } from "./dom.js";
import { count, largest } from "./figures.js";
import { nameLink, placeLink } from "./links.js";
import { UNPROBED, framesByName, probesByName, report } from "./page.js";
import { chosenRange } from "./range.js";
import { addTime, noTime, total } from "./split.js";
import { samplesIn, stackTree } from "./stacks.js";
import { figureColumn, nameColumn, splitColumns, table, wide } from "./table.js";
import { branchesFrom, lineOf } from "./tree.js";

/** @import { Time } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/**
 * @typedef {object} CodeRow
 * @property {string} name
 * @property {string} file
 * @property {number} line
 * @property {Time} total
 * @property {Time} self
 * @property {string} [origin]
 * @property {number} [calls]
 * @property {number} [self_samples]
 * @property {number} [kernel_ns]
 */

/** Whether a range is chosen, and the stacks can say what ran in it. */
export function isNarrowed() {
    return chosenRange() !== undefined && report.stacks.period_ns > 0;
}

/**
 * The rows of the code on the stacks. A wait or a system call is the time of the code above it.
 * @param {"all" | "probes"} frames
 */
function sampledRows(frames) {
    /** @type {Map<string, CodeRow>} */
    const rows = new Map();
    /** @param {string} name */
    const rowOf = (name) => {
        const [frame, probe] = [framesByName.get(name), probesByName.get(name)];
        const { file = "", line = 0 } = (frames === "probes" ? probe : frame) ?? {};
        const origin = frame?.origin;
        const row = rows.get(name) ?? { name, file, line, origin, total: noTime(), self: noTime() };
        rows.set(name, row);
        return row;
    };
    for (const branch of branchesFrom(stackTree(frames)).filter(({ own }) => total(own) > 0)) {
        const code = lineOf(branch).filter(({ frame }) =>
            frames === "probes" ? frame?.probe : frame?.kind === "function",
        );
        const names = code.length > 0 ? code.map(({ name }) => name) : [UNPROBED];
        addTime(rowOf(names[names.length - 1]).self, branch.own);
        new Set(names).forEach((name) => addTime(rowOf(name).total, branch.own));
    }
    return [...rows.values()].sort((a, b) => total(b.self) - total(a.self));
}

/**
 * With one for the time outside probes, so that they add up to the whole.
 * @returns {CodeRow[]}
 */
export function probeRows() {
    if (isNarrowed()) return sampledRows("probes");
    const outside = report.call_tree
        .slice(0, 1)
        .map(({ self }) => ({ name: UNPROBED, file: "", line: 0, total: self, self }));
    return [...report.probes, ...outside].sort((a, b) => total(b.self) - total(a.self));
}

/** @returns {CodeRow[]} */
export function functionRows() {
    return isNarrowed() ? sampledRows("all") : report.functions;
}

/**
 * @param {string} title
 * @param {Column<CodeRow>[]} more
 * @param {CodeRow[]} rows
 * @param {string} sortKey
 */
function codeTable(title, more, rows, sortKey) {
    const name = (/** @type {CodeRow} */ row) => [
        nameLink(row.name),
        " ",
        h("span", "wide", row.origin !== "system" && placeLink(row)),
    ];
    const timeOf = (/** @type {CodeRow} */ { self, self_samples }) => ({
        split: self,
        samples: self_samples ?? samplesIn(self),
    });
    const longest = largest(rows, (row) => total(row.self));
    const known = more.filter((column) => rows.some((row) => column.cell(row)));
    const columns = [
        nameColumn(title, name),
        ...known.map(wide),
        ...splitColumns("self", longest, timeOf),
    ];
    return table(columns, rows, { most: 40, sortKey });
}

/** @param {CodeRow[]} rows */
export function probesTable(rows) {
    return codeTable(
        "probe",
        [figureColumn("calls", (row) => row.calls ?? null, count)],
        rows,
        "order",
    );
}

/** @param {CodeRow[]} rows */
export function functionsTable(rows) {
    /** @type {Column<CodeRow>[]} */
    const columns = [
        figureColumn("total", (row) => total(row.total)),
        figureColumn("kernel", (row) => row.kernel_ns ?? null),
    ];
    return codeTable("function", columns, rows, "functions");
}
