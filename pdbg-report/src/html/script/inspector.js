// The panel beside a view, with all that is known of a probe or a function, or the source around a place.

import { awaitLink } from "./awaits.js";
import { chosenThread } from "./chosen.js";
import { facts, h, hint } from "./dom.js";
import { count, largest, sum, time } from "./figures.js";
import { action, breakable, objectLink } from "./links.js";
import { momentActions } from "./moments.js";
import { framesByName, probesByName, report, rowName, waitFrame } from "./page.js";
import { wholeRunTag } from "./range.js";
import { INSPECTOR_PARAMETERS, changing, numberIn, route } from "./route.js";
import { snippetOrReason } from "./source.js";
import { addTime, noTime, partsLegend, splitBar, total } from "./split.js";
import { samplesIn } from "./stacks.js";
import { figureColumn, nameColumn, percentileColumns, table } from "./table.js";
import { isNarrowed } from "./totals.js";
import { usualStack, whereaboutsOf } from "./whereabouts.js";

/** @import { Call, Percentiles, Probe, StackFrame, TaskWait, WaitClass, Worker } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/** @param {string} name */
function causedTable(name) {
    const rows = report.waits.flatMap((row) =>
        row.causes
            .filter((cause) => [cause.probe, cause.function?.name].includes(name) && !row.idle)
            .map(({ ns }) => ({ row, ns })),
    );
    /** @type {Column<{ row: WaitClass, ns: number }>[]} */
    const columns = [
        nameColumn("kept others waiting at", ({ row }) => objectLink(row)),
        figureColumn("for", ({ ns }) => ns),
    ];
    return rows.length > 0 && table(columns, rows, { most: 5 });
}

/** @param {string} name */
function delayedTasksTable(name) {
    const rows = report.task_waits.flatMap((row) =>
        row.causes.filter((cause) => cause.probe === name).map(({ ns }) => ({ row, ns })),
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

/**
 * The calls of a probe in a tree, and all below them. One inside another counts once.
 * @param {Call[]} tree
 * @param {string} name
 */
function callsWithin(tree, name) {
    let depth = Infinity;
    const below = tree.flatMap((call) => {
        const isOutermost = call.depth <= depth && call.probe === name;
        if (call.depth <= depth) depth = isOutermost ? call.depth : Infinity;
        return call.depth >= depth ? [{ ...call, isOutermost }] : [];
    });
    return { below, own: below.filter((call) => call.probe === name) };
}

/**
 * A probe's figures on one thread. The lengths of its calls are known only for all together.
 * @param {Probe} probe
 * @param {Call[]} tree
 * @returns {Probe}
 */
function onThread(probe, tree) {
    const { own } = callsWithin(tree, probe.name);
    const [split, self, outermost] = [noTime(), noTime(), own.filter((call) => call.isOutermost)];
    outermost.forEach((call) => addTime(split, call.total));
    own.forEach((call) => addTime(self, call.self));
    return {
        ...{ ...probe, percentiles: null, polls: null, allocations: null, suspended_ns: 0 },
        ...{ total: split, self, samples: sum(outermost, (call) => call.samples) },
        calls: sum(own, (call) => call.calls),
        iterations: probe.iterations && sum(own, (call) => call.iterations ?? 0),
    };
}

/** @param {{ object: string, kind: string, ns: number }[]} uses */
function waitedTable(uses) {
    /** @type {Map<string, (typeof uses)[number]>} */
    const sums = new Map();
    for (const { object, kind, ns } of uses.filter((use) => use.ns > 0)) {
        const key = `${kind} ${object}`;
        sums.set(key, { object, kind, ns: ns + (sums.get(key)?.ns ?? 0) });
    }
    /** @type {Column<(typeof uses)[number]>[]} */
    const columns = [nameColumn("waited at", objectLink), figureColumn("for", ({ ns }) => ns)];
    const rows = [...sums.values()].sort((a, b) => b.ns - a.ns);
    return rows.length > 0 && table(columns, rows, { most: 5 });
}

/** @param {Probe} probe */
function probeFigures(probe) {
    const { polls, iterations, allocations, suspended_ns } = probe;
    const percentiles = polls ? null : probe.percentiles;
    const about = probe.percentiles?.sampled || polls?.sampled ? "~" : "";
    return [
        facts([
            ["Total", time(total(probe.total))],
            ["Self", time(total(probe.self))],
            ["Calls", count(probe.calls)],
            ["Iterations", iterations !== null && count(iterations)],
            ["Median call", percentiles && about + time(percentiles.p50_ns)],
            ["99th percentile", percentiles && about + time(percentiles.p99_ns)],
            [about ? "Longest timed" : "Longest", percentiles && time(percentiles.max_ns)],
            ["Suspended", suspended_ns > 0 && time(suspended_ns)],
            ["Allocations", allocations !== null && count(allocations)],
        ]),
        polls && asyncLengths(probe),
        about && hint("~ rests on a sample of the calls."),
        splitBar(probe.total, probe.samples, total(probe.total)),
        partsLegend(),
    ];
}

/** @param {Probe} probe */
function probeDetail(probe) {
    const { name } = probe;
    const thread = chosenThread();
    const tree = report.threads[thread ?? -1]?.call_tree;
    const found = whereaboutsOf((frame) => frame.probe === name);
    const uses = callsWithin(tree ?? report.call_tree, name).below.flatMap((call) => call.objects);
    const doubt = "It was left out of order or on another thread, so its times may be wrong.";
    return [
        probe.unreliable && h("p", "warning", doubt),
        hint(thread === undefined ? "On all threads" : `On ${rowName(thread)}`, wholeRunTag()),
        probeFigures(tree ? onThread(probe, tree) : probe),
        isNarrowed() && facts([["In the range, on all threads", time(total(found.split))]]),
        h(
            "p",
            "actions",
            report.requests.some((request) => request.name === name) &&
                action("See the requests", "requests", { request: name }),
            action("In the profile", "profile", { at: name, thread }),
            action("In the flame graph", "flame", { q: name, thread }),
            momentActions(name, found.nodes),
        ),
        snippetOrReason(probe),
        waitedTable(uses.map((use) => ({ ...use, ns: use.wait_ns }))),
        tree && hint("The rest is of all threads."),
        delayedTasksTable(name),
        causedTable(name),
        workersTable(probe.workers),
        usualStack(found),
    ];
}

/** @param {StackFrame} frame */
function functionDetail(frame) {
    const { name, origin } = frame;
    const found = whereaboutsOf((other) => other.name === name);
    const frames = origin === "system" ? "all" : "stacks";
    const waitedAt = (/** @type {import("pdbg/report").Object} */ { name, kind }) => ({
        ...{ object: name, kind },
        ns: found.waits.get(waitFrame(name)) ?? 0,
    });
    return [
        facts([[isNarrowed() ? "Total in the range" : "Total", time(total(found.split))]]),
        splitBar(found.split, samplesIn(found.split), total(found.split)),
        partsLegend(),
        h(
            "p",
            "actions",
            action("In the profile", "profile", { tree: 1, frames, at: name }),
            action("In the flame graph", "flame", { frames, q: name }),
            momentActions(name, found.nodes),
        ),
        frame.file !== "" && snippetOrReason(frame),
        waitedTable(report.objects.map(waitedAt)),
        delayedTasksTable(name),
        causedTable(name),
        usualStack(found),
    ];
}

/** What the URL asks to inspect, if anything. */
export function inspected() {
    const probe = probesByName.get(route.params.get("probe") ?? "");
    const frame = framesByName.get(route.params.get("function") ?? "");
    const code = probe ?? frame;
    if (!code) return route.params.has("file") && placePanel();
    return [
        panelHead(code.name),
        hint(code.kind, code.file !== "" && [" at ", breakable(`${code.file}:${code.line}`)]),
        probe ? probeDetail(probe) : frame && functionDetail(frame),
    ];
}

function placePanel() {
    const [file, line] = [route.params.get("file") ?? "", numberIn("line") ?? 0];
    return [panelHead(`${file}:${line}`), snippetOrReason({ file, line })];
}

/** @param {string} title */
function panelHead(title) {
    const close = { class: "button", "aria-label": "Close", title: "Close (Esc)" };
    return h(
        "header",
        "",
        h("h2", "", breakable(title)),
        h("a", { ...close, ...changing(INSPECTOR_PARAMETERS) }, "✕"),
    );
}
