// Finds code, objects, threads, data and transactions by name or by file, and a line as `lu.rs:83`.

import { transactionsTable } from "./conflicts.js";
import { card, h, heading } from "./dom.js";
import { counted } from "./figures.js";
import { findingCard } from "./findings.js";
import { placeLink } from "./links.js";
import { dataTable } from "./memory.js";
import { objectRows, objectsTable } from "./objects.js";
import { threadRows, threadsTable } from "./overview.js";
import { UNPROBED, framesByName, page, probesByName, report } from "./page.js";
import { route } from "./route.js";
import { snippet } from "./source.js";
import { frameLink } from "./stacks.js";
import { nameColumn, table } from "./table.js";
import { functionRows, functionsTable, probeRows, probesTable } from "./totals.js";

/** @typedef {{ name?: string, file?: string, line?: number }} Findable */

const MAX_FOUND_FINDINGS = 10;

/**
 * A word that ends in a line's number matches only that line.
 * @param {string} word
 * @returns {(row: Findable) => boolean}
 */
function matcherOf(word) {
    const [, file, line] = /^\(?(.+):(\d+)(?::\d+)?\)?$/.exec(word) ?? [];
    return (row) =>
        row.name?.toLowerCase().includes(word) ||
        (line === undefined
            ? (row.file ?? "").toLowerCase().includes(word)
            : (row.file ?? "").toLowerCase().endsWith(file) && row.line === Number(line));
}

export function searchView() {
    const words = (route.params.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const matchers = words.map(matcherOf);
    const isMatch = (/** @type {Findable} */ row) => matchers.every((matches) => matches(row));
    let found = 0;
    /**
     * @template T
     * @param {string} title
     * @param {T[]} rows Those that match.
     * @param {(rows: T[]) => import("./dom.js").Child} draw
     */
    const section = (title, rows, draw) => {
        found += rows.length;
        return rows.length > 0 && card(title, "", draw(rows));
    };
    const line = Number(/:(\d+)/.exec(words.join(" "))?.[1]);
    const lines = (page.source?.files ?? [])
        .map(({ file }) => ({ file, line }))
        .filter((place) => isMatch(place) && snippet(place));
    const findings = report.findings.flatMap((finding, at) =>
        line > 0 && isMatch(finding) ? [at] : [],
    );
    found += findings.length;
    const isUnprobed = (/** @type {{ name: string }} */ { name }) =>
        name !== UNPROBED && !probesByName.has(name) && !framesByName.get(name)?.probe;
    const functions = functionRows().filter(isUnprobed).filter(isMatch);
    // The report lists only the costliest functions, and the stacks have more.
    const listed = new Set(functions.map(({ name }) => name));
    const frames = [...framesByName.values()].filter(
        (frame) => !listed.has(frame.name) && isUnprobed(frame) && isMatch(frame),
    );
    const objects = objectRows().filter((row) => isMatch(row.object));
    const sections = [
        section("Source", lines, (all) =>
            all.map((it) => [h("p", "", placeLink(it)), snippet(it)]),
        ),
        findings
            .slice(0, MAX_FOUND_FINDINGS)
            .map((at) => findingCard(report.findings[at], page.findings[at], at)),
        section("Probes", probeRows().filter(isMatch), probesTable),
        section("Functions", functions, functionsTable),
        section("Lesser functions", frames, (all) =>
            table([nameColumn("function", frameLink)], all),
        ),
        section("Objects", objects, objectsTable),
        section("Threads", threadRows().filter(isMatch), threadsTable),
        section("Data", report.data.filter(isMatch), dataTable),
        section("Transactions", report.transactions.filter(isMatch), transactionsTable),
    ];
    return [
        heading(
            counted(found, "result"),
            "Among the names and files of probes, functions, objects, threads, data and transactions. A line is found as lu.rs:83.",
        ),
        sections,
    ];
}
