// The table of the objects that threads waited at, over the run or the chosen range.

import { h } from "./dom.js";
import { count, largest, sum } from "./figures.js";
import { objectLink, tag } from "./links.js";
import { isRest, report, waitFrame } from "./page.js";
import { bar } from "./split.js";
import { figureColumn, nameColumn, table, wide } from "./table.js";
import { isNarrowed } from "./totals.js";
import { whereaboutsOf } from "./whereabouts.js";

/** @import { Object as Shared } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/**
 * @typedef {object} ObjectRow
 * @property {Shared} object
 * @property {number} waited
 * @property {number} lost The part of that which was neither idle nor a join.
 */

/**
 * The largest loss first.
 * @returns {ObjectRow[]}
 */
export function objectRows() {
    /** @type {Map<string, number>} */
    const rests = new Map();
    for (const { kind, object, wait_ns } of report.waits.filter(isRest))
        rests.set(`${kind} ${object}`, (rests.get(`${kind} ${object}`) ?? 0) + wait_ns);
    const placed = isNarrowed() && whereaboutsOf((frame) => frame.kind === "wait").waits;
    const rows = report.objects.map((object) => {
        const { name, kind, wait_ns } = object;
        const rest = kind === "join" ? wait_ns : (rests.get(`${kind} ${name}`) ?? 0);
        // Objects of one name share a frame.
        const inFrame = () => sum(report.objects, (it) => (it.name === name ? it.wait_ns : 0));
        const part = placed ? (placed.get(waitFrame(name)) ?? 0) / (inFrame() || 1) : 1;
        return { object, waited: part * wait_ns, lost: part * Math.max(0, wait_ns - rest) };
    });
    return rows.sort((a, b) => b.lost - a.lost || b.waited - a.waited);
}

/**
 * @param {ObjectRow[]} rows
 * @param {Shared[]} chosen
 */
export function objectsTable(rows, chosen = []) {
    const longest = largest(rows, (row) => row.waited);
    const name = (/** @type {ObjectRow} */ { object, waited, lost }) =>
        h(
            "span",
            { "aria-current": chosen.includes(object) },
            objectLink({ object: object.name, kind: object.kind }),
            lost < waited / 100 && [" ", tag("no loss", "These waits were idle, or joins")],
        );
    const chart = (/** @type {ObjectRow} */ { waited, lost }) =>
        bar(
            [
                ["sync", lost],
                ["rest", waited - lost],
            ],
            longest,
        );
    /** @type {Column<ObjectRow>[]} */
    const counts = [
        wide(figureColumn("operations", (row) => row.object.operations, count)),
        wide(figureColumn("waits", (row) => row.object.waits, count)),
    ];
    /** @type {Column<ObjectRow>[]} */
    const columns = [
        nameColumn("object", name),
        ...(isNarrowed() ? [] : counts),
        wide(figureColumn("waited", (row) => row.waited)),
        figureColumn("lost", (row) => row.lost),
        { name: "", kind: "chart", cell: chart },
    ];
    const most = Math.max(10, rows.findIndex((row) => chosen.includes(row.object)) + 1);
    return table(columns, rows, { most, sortKey: "sort" });
}
