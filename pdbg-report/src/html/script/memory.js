// Stalls on memory: which data, in which code, and over which indexes.

import { cacheLineCard } from "./cache.js";
import { SCROLL_TARGET_CLASS, card, h, heading, hint } from "./dom.js";
import { count, counted, extent, largest, share, sum, time } from "./figures.js";
import { breakable, codeLink, placeLink, nameLink, tag } from "./links.js";
import { report } from "./page.js";
import { wholeRunTag } from "./range.js";
import { changing, linkTo, numberIn, route } from "./route.js";
import { ENOUGH_SAMPLES } from "./split.js";
import { barColumn, figureColumn, matrix, nameColumn, table, wide } from "./table.js";

/** @import { Data, DataCode, DataThread, Probe, SourceLine } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/** The most rows of code in the matrix, and the most columns of data. */
const MAX_MATRIX_SIZE = [14, 8];
/** The cache lines that show at first, and with each request for more. */
const CACHE_LINES_AT_ONCE = 12;
const TOO_FEW_SAMPLES = "too few samples";

const PATTERNS = {
    private: "One thread uses it, or each has a part of its own.",
    "write-once": "It is written, and after that only read.",
    "read-mostly": "Several threads read it, and it is hardly written.",
    "producer-consumer": "One thread writes it while others read it.",
    migratory: "Threads write it in turns.",
    "write-many": "Threads write it at the same time.",
};

/**
 * @template {{ samples: number, memory_ns: number }} T
 * @param {T[]} rows
 * @returns {Column<T>[]}
 */
function stallColumns(rows) {
    const isSure = (/** @type {T} */ row) => row.samples >= ENOUGH_SAMPLES;
    return [
        wide(figureColumn("samples", (row) => row.samples, count)),
        {
            name: "stalled",
            kind: "figure",
            cell: (row) =>
                isSure(row)
                    ? time(row.memory_ns)
                    : h("span", { class: "faint", title: TOO_FEW_SAMPLES }, "?"),
        },
        barColumn("memory", rows, (row) => (isSure(row) ? row.memory_ns : 0)),
    ];
}

/**
 * @param {Data[]} rows
 * @param {Data} [chosen]
 */
export function dataTable(rows, chosen) {
    const name = (/** @type {Data} */ data) => [
        h(
            "a",
            { href: linkTo("memory", { data: data.name }), "aria-current": data === chosen },
            breakable(data.name),
        ),
        " ",
        data.samples >= ENOUGH_SAMPLES && tag(data.pattern),
    ];
    return table([nameColumn("data", name), ...stallColumns(rows)], rows, { most: 10 });
}

function dataAgainstCode() {
    const sure = report.data.filter((row) => row.samples >= ENOUGH_SAMPLES);
    const data = sure.slice(0, MAX_MATRIX_SIZE[1]);
    const keyOf = (/** @type {DataCode} */ code) => JSON.stringify(code.location);
    const uses = data.flatMap((row) => row.code).filter((code) => code.memory_ns > 0);
    const byKey = new Map(
        uses.sort((a, b) => b.memory_ns - a.memory_ns).map((code) => [keyOf(code), code]),
    );
    const [keys, code] = [[...byKey.keys()], [...byKey.values()].slice(0, MAX_MATRIX_SIZE[0])];
    /** @type {(row: number, column: number) => number} */
    const stalled = (row, column) =>
        sum(data[column].code, (use) => (keyOf(use) === keys[row] ? use.memory_ns : 0));
    const grid = matrix(
        "code \\ data",
        code.map((it) => codeLink(it.location)),
        data.map((it) => breakable(it.name)),
        stalled,
        time,
    );
    return (
        code.length > 0 &&
        card(
            "Data against code",
            [
                "How long each piece of code stalled on each of the costliest data.",
                keys.length > code.length &&
                    ` It leaves out ${counted(keys.length - code.length, "more line")}.`,
                sure.length > data.length &&
                    ` The table above has ${count(sure.length - data.length)} more data.`,
            ],
            grid,
        )
    );
}

/** @param {Data} data */
function dataCard(data) {
    const ends = data.threads.flatMap((thread) => thread.ranges);
    const items = data.items ?? largest(ends, (range) => range.last + 1);
    const strip = (/** @type {DataThread} */ { ranges, writes }) => {
        const names = ranges.map(({ first, last }) =>
            first === last ? `[${first}]` : `[${first}..=${last}]`,
        );
        const pieces = ranges.map(({ first, last }, at) => {
            const style = `left:${extent(first, items)};width:${extent(last + 1 - first, items)}`;
            return h("span", { class: writes ? "more" : "less", style, title: names[at] });
        });
        const text = `${writes ? "writes" : "reads"} ${names.slice(0, 3).join(" ")}${names.length > 3 ? " …" : ""}`;
        return [ranges.length > 0 && h("span", "ranges", pieces), h("small", "", text)];
    };
    /** @type {Column<DataThread>[]} */
    const columns = [
        { name: "thread", cell: (thread) => thread.thread },
        {
            name: ends.length > 0 ? `indexes used, of ${count(items)}` : "use",
            kind: "strip",
            cell: strip,
        },
        figureColumn("stalled", (thread) => thread.memory_ns),
    ];
    const isSure = data.samples >= ENOUGH_SAMPLES;
    return card(
        `Who used ${data.name}`,
        [
            isSure
                ? PATTERNS[data.pattern]
                : `With only ${counted(data.samples, "sample")}, these figures are rough.`,
            " ",
            placeLink(data),
        ],
        table(columns, data.threads, { most: 16 }),
        hint(
            ends.length > 0
                ? "A range is what that thread's samples span."
                : "Name a slice with pdbg::watch to see which indexes each thread used.",
        ),
    );
}

function linesCard() {
    const lines = report.lines.filter((line) => line.memory_ns > 0);
    const part = (
        /** @type {SourceLine} */ {
            memory_ns,
            running_ns,
            memory_interval: { low, high },
            samples,
        },
    ) =>
        samples < ENOUGH_SAMPLES
            ? ""
            : `${share(memory_ns, running_ns)} (${share(low, 1)} to ${share(high, 1)})`;
    /** @type {Column<SourceLine>[]} */
    const columns = [
        nameColumn("code", (line) => codeLink(line.location)),
        { name: "of its running time", kind: "figure wide", cell: part },
        ...stallColumns(lines),
    ];
    return lines.length > 0 && card("Stalls by line", "", table(columns, lines, { most: 10 }));
}

export function allocatingProbes() {
    return report.probes.filter((probe) => probe.allocations);
}

function allocationsCard() {
    const probes = allocatingProbes().sort(
        (a, b) => (b.self_allocations ?? 0) - (a.self_allocations ?? 0),
    );
    /** @type {Column<Probe>[]} */
    const columns = [
        nameColumn("probe", (probe) => nameLink(probe.name)),
        figureColumn("self", (probe) => probe.self_allocations, count),
        wide(figureColumn("total", (probe) => probe.allocations, count)),
        figureColumn("total bytes", (probe) => probe.allocated_bytes, count),
    ];
    return (
        probes.length > 0 &&
        card("Allocations", "Exact counts.", table(columns, probes, { most: 10, sortKey: "sort" }))
    );
}

export function memoryView() {
    const named = report.data.find((data) => data.name === route.params.get("data"));
    const [data, wanted] = [named ?? report.data[0], numberIn("cache")];
    const users = data && dataCard(data);
    if (named) users.classList.add(SCROLL_TARGET_CLASS);
    const most = Math.max(CACHE_LINES_AT_ONCE, numberIn("lines") ?? 0, (wanted ?? 0) + 1);
    const lines = report.cache_lines.slice(0, most).map(cacheLineCard);
    const left = report.cache_lines.length - lines.length;
    const more = changing({ lines: most + CACHE_LINES_AT_ONCE, cache: undefined, data: undefined });
    lines[wanted ?? -1]?.classList.add(SCROLL_TARGET_CLASS);
    return [
        heading(
            ["Memory", wholeRunTag()],
            `Time in which threads ran, but were stalled on memory. It is an estimate from ${counted(report.memory.samples, "sample")}.`,
        ),
        data && [
            card("Data", "Choose one to see who used it.", dataTable(report.data, data)),
            users,
            dataAgainstCode(),
        ],
        lines,
        left > 0 &&
            h(
                "p",
                "actions",
                h("a", { class: "button", ...more }, counted(left, "more cache line")),
            ),
        linesCard(),
        allocationsCard(),
    ];
}
