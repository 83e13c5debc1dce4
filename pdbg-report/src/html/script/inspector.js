// The panel beside a view, with a probe's figures or the source around a place.

import { awaitLink } from "./awaits.js";
import { facts, h, hint } from "./dom.js";
import { count, largest, time } from "./figures.js";
import { action, breakable, objectLink } from "./links.js";
import { probesByName, report } from "./page.js";
import { INSPECTOR_PARAMETERS, changing, numberIn, route } from "./route.js";
import { snippetOrReason } from "./source.js";
import { partsLegend, splitBar, total } from "./split.js";
import { figureColumn, nameColumn, percentileColumns, table } from "./table.js";

/** @import { Percentiles, Probe, TaskWait, WaitClass, Worker } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/** @param {Probe} probe */
function causedTable(probe) {
    const rows = report.waits.flatMap((row) =>
        row.causes
            .filter((cause) => cause.probe === probe.name && !row.idle)
            .map(({ ns }) => ({ row, ns })),
    );
    /** @type {Column<{ row: WaitClass, ns: number }>[]} */
    const columns = [
        nameColumn("kept others waiting at", ({ row }) => objectLink(row)),
        figureColumn("for", ({ ns }) => ns),
    ];
    return rows.length > 0 && table(columns, rows, { most: 5 });
}

/** @param {Probe} probe */
function delayedTasksTable(probe) {
    const rows = report.task_waits.flatMap((row) =>
        row.causes.filter((cause) => cause.probe === probe.name).map(({ ns }) => ({ row, ns })),
    );
    /** @type {Column<{ row: TaskWait, ns: number }>[]} */
    const columns = [
        nameColumn("kept tasks waiting at", ({ row }) => awaitLink(row)),
        figureColumn("for", ({ ns }) => ns),
    ];
    rows.sort((a, b) => b.ns - a.ns);
    return rows.length > 0 && table(columns, rows, { most: 5 });
}

/**
 * Async code's whole calls beside its polls. A report of format 1 has only the polls.
 * @param {Probe} probe
 */
function asyncLengths({ percentiles, polls }) {
    /** @typedef {[string, ?Percentiles]} Lengths */
    const rows = Object.entries({ "whole call": percentiles, "one poll": polls });
    const columns = [
        nameColumn("length of", (/** @type {Lengths} */ [name]) => name),
        ...percentileColumns((/** @type {Lengths} */ [, lengths]) => lengths),
    ];
    return [
        table(
            columns,
            rows.filter(([, lengths]) => lengths !== null),
        ),
        percentiles &&
            hint("A whole call includes the time that it was suspended. Total and Self do not."),
    ];
}

/** @param {Worker[]} workers */
function workersTable(workers) {
    const longest = largest(workers, (worker) => total(worker.time));
    /** @type {Column<Worker>[]} */
    const columns = [
        nameColumn("launched work on", (worker) => worker.thread),
        figureColumn("time", (worker) => total(worker.time)),
        {
            name: "",
            kind: "chart",
            cell: (worker) => splitBar(worker.time, worker.samples, longest),
        },
    ];
    return workers.length > 0 && table(columns, workers, { most: 8 });
}

/** @param {Probe} probe */
function probeDetail(probe) {
    const { polls, iterations, allocations, suspended_ns } = probe;
    const percentiles = polls ? null : probe.percentiles;
    const about = probe.percentiles?.sampled || polls?.sampled ? "~" : "";
    return [
        probe.unreliable &&
            h(
                "p",
                "warning",
                "It was left out of order or on another thread, so its times may be wrong.",
            ),
        facts([
            ["Total", time(total(probe.total))],
            ["Self", time(total(probe.self))],
            ["Calls", count(probe.calls)],
            ["Iterations", iterations !== null && count(iterations)],
            ["Median call", percentiles && about + time(percentiles.p50_ns)],
            ["99th percentile", percentiles && about + time(percentiles.p99_ns)],
            ["Longest", percentiles && about + time(percentiles.max_ns)],
            ["Suspended", suspended_ns > 0 && time(suspended_ns)],
            ["Allocations", allocations !== null && count(allocations)],
        ]),
        polls && asyncLengths(probe),
        about && hint("~ rests on a sample of the calls."),
        splitBar(probe.total, probe.samples, total(probe.total)),
        partsLegend(),
        snippetOrReason(probe),
        delayedTasksTable(probe),
        causedTable(probe),
        workersTable(probe.workers),
        h(
            "p",
            "actions",
            report.requests.some(({ name }) => name === probe.name) &&
                action("See the requests", "requests", { request: probe.name }),
            action("In the profile", "profile", { at: probe.name }),
            action("In the flame graph", "flame", { q: probe.name }),
        ),
    ];
}

/** What the URL asks to inspect, if anything. */
export function inspected() {
    const probe = probesByName.get(route.params.get("probe") ?? "");
    const [file, line] = [
        probe?.file ?? route.params.get("file"),
        probe?.line ?? numberIn("line") ?? 0,
    ];
    if (file === null) return null;
    const close = h(
        "a",
        {
            class: "button",
            "aria-label": "Close",
            title: "Close (Esc)",
            ...changing(INSPECTOR_PARAMETERS),
        },
        "✕",
    );
    const place = breakable(`${file}:${line}`);
    return [
        h("header", "", h("h2", "", probe ? breakable(probe.name) : place), close),
        probe
            ? [hint(`${probe.kind} at `, place), probeDetail(probe)]
            : snippetOrReason({ file, line }),
    ];
}
