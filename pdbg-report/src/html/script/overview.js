// The first view: the verdict, the findings, and where each thread's time went.

import { accountCard } from "./account.js";
import { card, facts, h, heading, hint } from "./dom.js";
import { count, counted, largest, share, time } from "./figures.js";
import { findingCard } from "./findings.js";
import { probeLink } from "./links.js";
import { page, report } from "./page.js";
import { requestsLead } from "./requests.js";
import { linkTo } from "./route.js";
import {
    PART_DESCRIPTIONS,
    PARTS,
    UNKNOWN_MEMORY_HINT,
    partsOf,
    running,
    splitBar,
    swatch,
    total,
} from "./split.js";
import { barColumn, figureColumn, nameColumn, splitColumns, table } from "./table.js";
import { restIn } from "./tree.js";
import { waitingCard } from "./waiting.js";

/** @import { Term, Thread } from "pdbg/report" */

function verdict() {
    const { time: split, efficiency, idle_ns, memory } = report;
    const parts = partsOf(split, memory.samples);
    const part = (/** @type {import("./split.js").Part} */ name) => {
        const size = parts[name];
        const idle = name === "sync" && share(idle_ns, total(split));
        const meaning =
            size === null
                ? memory.unavailable === null
                    ? UNKNOWN_MEMORY_HINT
                    : "Not measured"
                : PART_DESCRIPTIONS[name];
        return h(
            "li",
            { "data-part": name },
            h("span", "", swatch(name), name),
            h("strong", "", size === null ? "?" : share(size, total(split))),
            h("small", "", meaning),
            idle &&
                idle !== "0%" &&
                h("small", "", swatch("rest"), `${idle} of all is idle, and no loss`),
        );
    };
    const busy = running(split) / (report.wall_ns || 1);
    const figures = facts([
        report.window_start_ns
            ? [
                  "Window",
                  `The last ${time(report.wall_ns)} of ${time(report.window_start_ns + report.wall_ns)}`,
              ]
            : ["Wall time", time(report.wall_ns)],
        ["Cores busy", `${busy.toFixed(1)} of ${report.cores}`],
        [
            "Parallel efficiency",
            efficiency && share(efficiency.parallel, 1),
            "The mean useful time of a thread, over the wall time",
        ],
        [
            "Load balance",
            efficiency && share(efficiency.load_balance, 1),
            "The mean useful time of a thread, over the largest",
        ],
        ["Time of all threads", time(total(split))],
    ]);
    const chart = splitBar(split, memory.samples, total(split), idle_ns);
    return h("section", "card verdict", figures, chart, h("ul", "parts", PARTS.map(part)));
}

/** @param {Thread[]} threads */
export function threadsTable(threads) {
    const rows = threads.map((thread) => ({ thread, rest: restIn(thread.call_tree) }));
    /** @typedef {{ thread: Thread, rest: number }} Row */
    const name = (/** @type {Row} */ { thread }) => [
        h(
            "a",
            { href: linkTo("profile", { thread: report.threads.indexOf(thread) }) },
            thread.name,
        ),
        thread.count > 1 && ` (${counted(thread.count, "thread")})`,
    ];
    const timeOf = (/** @type {Row} */ { thread, rest }) => ({
        split: thread.time,
        samples: thread.samples,
        rest,
    });
    const longest = largest(threads, (thread) => total(thread.time));
    const columns = [nameColumn("thread", name), ...splitColumns("life", longest, timeOf)];
    return table(columns, rows, { most: 16, sortKey: "sort" });
}

function criticalPathCard() {
    const terms = report.critical_path;
    const size = (/** @type {Term} */ term) => term.ns;
    const columns = [
        nameColumn("probe", (/** @type {Term} */ term) => probeLink(term.probe)),
        figureColumn("time", size),
        figureColumn("share", size, (nanos) => share(nanos, report.wall_ns)),
        barColumn("neutral", terms, size, report.wall_ns),
    ];
    const meaning = "What the run's length was made of. Only speeding these up can shorten it.";
    return terms.length > 0 && card("Critical path", meaning, table(columns, terms, { most: 8 }));
}

function notesCard() {
    const { estimated_ns, lost_events } = report.overhead;
    const unseen = report.notes.filter((note) => note.kind === "unseen");
    const notes = [
        ...unseen.map((note) => `Not seen: ${note.message}`),
        ...page.left_out,
        estimated_ns > 0 && `Recording cost about ${time(estimated_ns)}, by estimate.`,
        report.memory.samples > 0 &&
            `The memory share rests on ${counted(report.memory.samples, "sample")}.`,
        lost_events > 0 &&
            `${count(lost_events)} events were lost. Counts and the lengths of waits are still exact.`,
    ];
    return (
        notes.some(Boolean) &&
        card(
            "About this run",
            "",
            h(
                "ul",
                "notes",
                notes.map((note) => note && h("li", "", note)),
            ),
        )
    );
}

export function overviewView() {
    if (!report.recorded) {
        return heading(
            "Nothing was recorded",
            "Build with --features pdbg/enabled, or use cargo pdbg run.",
        );
    }
    const warnings = report.notes.filter((note) => note.kind === "warning");
    const findings = report.findings.map((finding, at) =>
        findingCard(finding, page.findings[at], at),
    );
    const noProbes =
        "No probe ran. Put #[pdbg::probe] on functions and loops to see where the time goes.";
    const sampled = "The profile and the flame graph show where the time went, by function.";
    return [
        h("h1", "unseen", "Overview"),
        warnings.map((note) => h("p", "warning", note.message)),
        requestsLead(),
        verdict(),
        h("h2", "unseen", "Findings"),
        findings.length > 0
            ? findings
            : h(
                  "section",
                  "card",
                  h("p", "health", page.health),
                  report.probes.length === 0 &&
                      hint(report.functions.length > 0 ? sampled : noProbes),
              ),
        accountCard(),
        waitingCard(),
        card(
            "Threads",
            "Each from its start to its end. Hatched waiting was for work, or for other threads to finish theirs.",
            threadsTable(report.threads),
        ),
        h("div", "pair", criticalPathCard(), notesCard()),
    ];
}
