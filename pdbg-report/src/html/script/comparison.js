// From `cargo pdbg compare`: the verdict, and what moved.

import { differenceCard } from "./difference.js";
import { card, h, hint } from "./dom.js";
import { count, extent, largest, signedTime, time } from "./figures.js";
import { findingCard } from "./findings.js";
import { breakable } from "./links.js";
import { page } from "./page.js";
import { bar, legend } from "./split.js";
import { figureColumn, nameColumn, table, wide } from "./table.js";

/** @import { Change, Workload } from "./page.js" */
/** @import { Column } from "./table.js" */

/** @type {[string, string, string[]][]} Each table's title, meaning and measures. */
const TABLES = [
    [
        "Latency",
        "Of one request. Below a p99 is the code that the slowest 1% spent more or less time on.",
        ["median", "p99"],
    ],
    [
        "Critical path",
        "With those too small to list, these changes add up to that of the run.",
        ["critical-path"],
    ],
    ["Each probe's own time", "Running or blocked, over all threads.", ["own-time"]],
    [
        "Each function's time",
        "Running or blocked, with the libraries that it calls. Those with probes are left out.",
        ["function-time"],
    ],
    ["Suspended", "Async code's time between its polls, over all calls.", ["suspended"]],
    ["Waiting", "At each object, and the code that caused it.", ["waiting"]],
    ["Counts", "", ["calls", "iterations", "allocations", "operations"]],
];
/** The measures whose rows have causes below them, and the measure of those. */
const CAUSE_MEASURES = new Map([
    ["p99", "tail"],
    ["waiting", "waiting-for"],
]);

/** @param {number} ratio */
function percent(ratio) {
    return `${ratio < 1 ? "−" : "+"}${Math.abs(100 * (ratio - 1)).toFixed(1)}%`;
}

/**
 * Where the change lies, beside no change and the threshold.
 * @param {Workload} workload
 * @param {number} threshold
 */
function gauge({ ratio, interval }, threshold) {
    const [low, high] = interval ?? [ratio, ratio];
    const [least, most] = [Math.min(1, low), Math.max(1 + threshold, high)];
    const [from, span] = [least - 0.15 * (most - least), 1.3 * (most - least)];
    /** @type {(name: string, at: number, label: string) => HTMLElement} */
    const mark = (name, at, label) =>
        h("span", { class: name, style: `left:${extent(at - from, span)}` }, h("small", "", label));
    const range = h("span", {
        class: "interval",
        style: `left:${extent(low - from, span)};width:${extent(high - low, span)}`,
    });
    const marks = [
        mark("zero", 1, "same"),
        mark("limit", 1 + threshold, "threshold"),
        mark("found", ratio, percent(ratio)),
    ];
    return h("div", { class: "scale", "aria-hidden": true }, range, marks);
}

/**
 * @param {Change[]} changes
 * @param {boolean} areCounts
 */
function changesTable(changes, areCounts) {
    const longest = largest(changes, (change) => Math.max(change.base, change.new));
    const written = areCounts ? count : (/** @type {number} */ nanos) => time(Math.round(nanos));
    const name = (/** @type {Change} */ { measure, probe, object }) => {
        const subject = breakable(probe ?? object ?? "");
        if ([...CAUSE_MEASURES.values()].includes(measure))
            return h("span", "nested", "caused by ", subject);
        const isNamed = areCounts || measure === "median" || measure === "p99";
        return [isNamed && `${measure} of `, subject];
    };
    const moved = (/** @type {Change} */ { base, new: now, within_noise }) => {
        const by = !areCounts
            ? signedTime(Math.round(now - base))
            : base
              ? percent(now / base)
              : "from none";
        return h("strong", within_noise ? "faint" : "", within_noise && "~", by);
    };
    const chart = (/** @type {Change} */ { base, new: now }) => {
        const scale = areCounts ? Math.max(base, now) : longest;
        return h(
            "span",
            "twin",
            bar([["blocked", base]], scale),
            bar([[now > base ? "more" : "less", now]], scale),
        );
    };
    /** @type {Column<Change>[]} */
    const columns = [
        nameColumn("what", name),
        wide(figureColumn("base", (change) => change.base, written)),
        figureColumn("new", (change) => change.new, written),
        { name: "change", kind: "figure", cell: moved },
        { name: "", kind: "chart", cell: chart },
    ];
    return table(columns, changes, { most: 12 });
}

/** @param {Change[]} changes */
function movedCards(changes) {
    const withCauses = (/** @type {Change} */ row) => {
        const measure = CAUSE_MEASURES.get(row.measure);
        return [row, ...changes.filter((it) => it.measure === measure && it.object === row.object)];
    };
    return TABLES.map(([title, meaning, measures]) => {
        const rows = changes
            .filter((change) => measures.includes(change.measure))
            .flatMap(withCauses);
        return (
            rows.length > 0 && card(title, meaning, changesTable(rows, measures.includes("calls")))
        );
    });
}

/**
 * Names both programs, and says which is slower.
 * @param {Workload[]} workloads
 */
function outcome(workloads) {
    const [base, now] = page.sides.map((side, at) => [
        h("code", "", breakable(side)),
        at ? " (new)" : " (base)",
    ]);
    const slower = workloads.filter(({ verdict }) => verdict === "slower");
    const isFaster = (/** @type {Workload} */ { interval }) => interval !== null && interval[1] < 1;
    const among = (/** @type {Workload[]} */ some) =>
        workloads.length > 1 && ` in ${some.length} of ${workloads.length} benchmarks`;
    if (slower.length > 0) return [now, " is slower than ", base, among(slower)];
    if (workloads.some(({ verdict }) => verdict !== "pass"))
        return ["It is not clear whether ", now, " is slower than ", base];
    const faster = workloads.filter(isFaster);
    if (faster.length > 0) return [now, " is faster than ", base, among(faster)];
    return [now, " is not slower than ", base, " by more than the threshold"];
}

export function comparisonView() {
    const { workloads = [], threshold = 0, notes = [] } = page.comparison ?? {};
    const section = (/** @type {Workload} */ workload, /** @type {number} */ at) => {
        const { headline, account, findings } = page.verdicts[at];
        const { changes, verdict, new_findings } = workload;
        const words = h(
            "div",
            "",
            h("h2", "", headline),
            account.split("\n").map((line) => h("p", "", line)),
        );
        const key = legend([
            ["blocked", "base"],
            ["more", "new, where it rose"],
            ["less", "new, where it fell"],
        ]);
        const noise =
            changes.some((change) => change.within_noise) &&
            hint("~ is within this figure's noise from run to run.");
        return [
            h(
                "section",
                `card outcome ${verdict}`,
                h("div", "pair", words, gauge(workload, threshold)),
            ),
            new_findings.length > 0 && h("h2", "between", "New findings"),
            new_findings.map((finding, index) => findingCard(finding, findings[index], index)),
            differenceCard(workload.stacks, at),
            changes.length > 0 && [
                h("div", "toolbar top", h("h2", "between", "What moved"), key),
                movedCards(changes),
                noise,
            ],
        ];
    };
    return [
        h("h1", "", outcome(workloads)),
        notes.map((note) => h("p", "warning", note)),
        workloads.map(section),
    ];
}
