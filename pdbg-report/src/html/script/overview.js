// The first view: the account, the findings, and where each thread's time went.

import { accountCard } from "./account.js";
import { card, facts, h, heading, hint } from "./dom.js";
import { count, counted, largest, share, time } from "./figures.js";
import { findingCard } from "./findings.js";
import { nameLink } from "./links.js";
import { threadsWithin, timeWithin } from "./narrowed.js";
import { lengthOf, page, report, rowName } from "./page.js";
import { chosenRange, wholeRunTag } from "./range.js";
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
import { restIn } from "./calls.js";
import { waitingCard } from "./waiting.js";

/** @import { Term, Time } from "pdbg/report" */
/**
 * @typedef {object} ThreadRow
 * @property {string} name
 * @property {number} [index] In the report's `threads`.
 * @property {number} count
 * @property {Time} split
 * @property {number} samples
 * @property {number} rest
 */

/**
 * The measures of the POP centre count a sleep as useful, so they say little of threads that mostly
 * sleep or are idle.
 * @returns {[string, import("./dom.js").Child, string?][]}
 */
function efficiencyFacts() {
    const { efficiency, time: split, idle_ns } = report;
    if (!efficiency || running(split) < split.blocked_ns + idle_ns) return [];
    const useful = "The mean time that a thread was not kept waiting";
    return [
        [
            "Parallel efficiency",
            share(efficiency.parallel, 1),
            `${useful}, over the wall time. If the share of the cores that were busy is higher, that.`,
        ],
        [
            "Load balance",
            share(efficiency.load_balance, 1),
            `${useful}, over the longest such time`,
        ],
    ];
}

/** @returns {[string, string]} */
function lengthFact() {
    const [{ wall_ns, window_start_ns }, range] = [report, chosenRange()];
    if (range) return ["Range", `${time(lengthOf(range))} of ${time(wall_ns)}`];
    if (!window_start_ns) return ["Wall time", time(wall_ns)];
    return ["Window", `The last ${time(wall_ns)} of ${time(window_start_ns + wall_ns)}`];
}

function verdict() {
    const [{ memory }, range] = [report, chosenRange()];
    const { split, rest } = range
        ? timeWithin(report.timeline.periods, range)
        : { split: report.time, rest: report.idle_ns };
    const parts = partsOf(split, memory.samples);
    const part = (/** @type {import("./split.js").Part} */ name) => {
        const size = parts[name];
        const idle = name === "sync" && share(rest, total(split));
        const unmeasured = memory.unavailable === null ? UNKNOWN_MEMORY_HINT : "Not measured";
        const unknown = range ? "Known only for the whole run" : unmeasured;
        const meaning = size === null ? unknown : PART_DESCRIPTIONS[name];
        return h(
            "li",
            { "data-part": name },
            h("span", "", swatch(name), name),
            h("strong", "", size === null ? "?" : share(size, total(split))),
            h("small", "", meaning),
            idle &&
                idle !== "0%" &&
                h(
                    "small",
                    "",
                    swatch("rest"),
                    `${idle} of all is ${range ? "idle or joining" : "idle"}, and no loss`,
                ),
        );
    };
    const busy = running(split) / (range ? lengthOf(range) : report.wall_ns || 1);
    const figures = facts([
        lengthFact(),
        ["Cores busy", `${busy.toFixed(1)} of ${report.cores}`],
        ...(range ? [] : efficiencyFacts()),
    ]);
    return h(
        "section",
        "card verdict",
        figures,
        hint(`The threads' time, ${time(total(split))} in all:`),
        splitBar(split, memory.samples, total(split), rest),
        h("ul", "parts", PARTS.map(part)),
    );
}

/** @returns {ThreadRow[]} */
export function threadRows() {
    return report.threads.map(({ count, time, samples, call_tree }, index) => ({
        ...{ name: rowName(index), index, count },
        ...{ split: time, samples, rest: restIn(call_tree) },
    }));
}

/** @param {ThreadRow[]} rows */
export function threadsTable(rows) {
    const name = (/** @type {ThreadRow} */ { name, index, count }) => [
        index === undefined ? name : h("a", { href: linkTo("profile", { thread: index }) }, name),
        count > 1 && ` (${counted(count, "thread")})`,
    ];
    const longest = largest(rows, (row) => total(row.split));
    const times = splitColumns("life", longest, (/** @type {ThreadRow} */ row) => row);
    return table([nameColumn("thread", name), ...times], rows, { most: 16, sortKey: "sort" });
}

function threadsCard() {
    const range = chosenRange();
    return card(
        "Threads",
        [
            range ? "The timeline's threads, within the range." : "Each from its start to its end.",
            " Hatched waiting was for work, or for other threads to finish theirs.",
        ],
        threadsTable(range ? threadsWithin(range) : threadRows()),
    );
}

function criticalPathCard() {
    const terms = report.critical_path;
    const size = (/** @type {Term} */ term) => term.ns;
    const columns = [
        nameColumn("probe", (/** @type {Term} */ term) => nameLink(term.probe)),
        figureColumn("time", size),
        figureColumn("share", size, (nanos) => share(nanos, report.wall_ns)),
        barColumn("neutral", terms, size, report.wall_ns),
    ];
    const meaning = "What the run's length was made of. Only speeding these up can shorten it.";
    return (
        terms.length > 0 &&
        card(["Critical path", wholeRunTag()], meaning, table(columns, terms, { most: 8 }))
    );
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
        h("div", "pair even", accountCard(), verdict()),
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
        waitingCard(),
        threadsCard(),
        h("div", "pair", criticalPathCard(), notesCard()),
    ];
}
