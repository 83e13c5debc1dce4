// The page's data, unpacked, and look-ups into it.

/** @import { CacheLine, Finding, Report } from "pdbg/report" */

/**
 * @typedef {{ title: string, gain: string }} Wording
 * @typedef {{ file: string, is_newer: boolean, lines: [number, string][] }} Excerpt
 * @typedef {{ measure: string, probe: ?string, object: ?string, base: number, new: number,
 *     within_noise: boolean }} Change
 * @typedef {{ name: string, depth: number, ns: [number, number] }} StackChange
 * @typedef {{ verdict: string, base_ns: number, new_ns: number, ratio: number,
 *     interval: ?[number, number], changes: Change[], new_findings: Finding[],
 *     stacks: StackChange[] }} Workload
 * @typedef {{ verdict: string, threshold: number, workloads: Workload[], notes: string[] }} Comparison
 *
 * @typedef {object} Page As `Page` in `html/mod.rs`.
 * @property {?Report} report
 * @property {(?string)[]} keys
 * @property {Wording[]} findings
 * @property {string} health
 * @property {string[]} uses
 * @property {string[]} left_out
 * @property {?Comparison} comparison
 * @property {string[]} sides
 * @property {{ headline: string, account: string, findings: Wording[] }[]} verdicts
 * @property {?{ files: Excerpt[], is_cut: boolean }} source
 */

/**
 * Undoes `packed` in `json.rs`.
 * @param {{ value: unknown, texts: string[], shapes: Record<string, string[]> }} packed
 */
function unpack({ value, texts, shapes }) {
    /** @type {(part: any) => any} */
    const unpacked = (part) => {
        if (typeof part === "string") return texts[Number(part)];
        if (typeof part !== "object" || part === null) return part;
        if (Array.isArray(part)) return part.map(unpacked);
        /** @type {Record<string, unknown>} */
        const struct = {};
        for (const shape in part) {
            shapes[shape].forEach((field, at) => (struct[field] = unpacked(part[shape][at])));
        }
        return struct;
    };
    return unpacked(value);
}

/** @type {Page} */
export const page = unpack(JSON.parse(document.getElementById("data")?.textContent ?? ""));
/** A comparison's page has none, and no view that reads it. */
export const report = /** @type {Report} */ (page.report);

export const UNPROBED = "(unprobed)";
/** What the names mean that stand where a probe's would. */
export const NO_PROBE = new Map([
    [UNPROBED, "Time outside every probe"],
    ["(wake-up)", "From a signal or release until the waiter ran again"],
    ["(preempted)", "Time in which the task's thread had no core"],
    ["(other)", "Terms that were too small to keep"],
    ["(unexplained)", "Time whose cause was not seen"],
]);

export const probesByName = new Map(page.report?.probes.map((probe) => [probe.name, probe]));
export const tracksByThread = new Map(page.report?.timeline.tracks.map((it) => [it.thread, it]));

/** The functions that were on sampled stacks. */
export const framesByName = new Map(
    page.report?.stacks.frames.filter((it) => it.kind === "function").map((it) => [it.name, it]),
);

/**
 * The indexes of the rows that have each name.
 * @param {{ name: string }[]} [rows]
 */
function namesakesIn(rows = []) {
    /** @type {Map<string, number[]>} */
    const groups = new Map(rows.map(({ name }) => [name, []]));
    rows.forEach(({ name }, at) => groups.get(name)?.push(at));
    return groups;
}

const [namesakeRows, namesakeTracks] = [page.report?.threads, page.report?.timeline.tracks].map(
    namesakesIn,
);

/**
 * By a thread's number, the index of its row of `threads`. Both are in the order of starting, so
 * threads of one name can be paired where none of them is missing.
 */
export const rowsOfTracks = new Map(
    [...namesakeTracks].flatMap(([name, tracks]) => {
        const rows = namesakeRows.get(name) ?? [];
        const paired = rows.length === tracks.length ? rows : [];
        return paired.map((row, at) => [report.timeline.tracks[tracks[at]].thread, row]);
    }),
);
export const tracksOfRows = new Map([...rowsOfTracks].map(([thread, row]) => [row, thread]));

/**
 * With its number if others have the same name, as a pool's workers do. Findings word it so too.
 * @param {number} thread
 */
export function threadName(thread) {
    const name = tracksByThread.get(thread)?.name ?? `thread-${thread}`;
    const isShared = [namesakeRows, namesakeTracks].some((all) => all.get(name)?.[1] !== undefined);
    return isShared ? `${name} (thread-${thread})` : name;
}

/**
 * The same for a row of `threads`. One whose number is not known has its place among its namesakes.
 * @param {number} index
 */
export function rowName(index) {
    const [{ name }, thread] = [report.threads[index], tracksOfRows.get(index)];
    if (thread !== undefined) return threadName(thread);
    const rows = namesakeRows.get(name) ?? [];
    return rows.length > 1 ? `${name} (${rows.indexOf(index) + 1} of ${rows.length})` : name;
}

/** @param {{ start_ns: number, end_ns: number }} span */
export function lengthOf(span) {
    return span.end_ns - span.start_ns;
}

/**
 * Whether waiting was no loss in itself: it was for work that had not come, or that it had handed out.
 * @param {{ idle: boolean, joining: boolean }} wait
 */
export function isRest(wait) {
    return wait.idle || wait.joining;
}

/** @param {{ kind: string }} object */
export function isLock({ kind }) {
    return kind === "mutex" || kind === "rwlock";
}

/**
 * Such as `wait at journal`. The name of a join says as much by itself.
 * @param {string} object
 */
export function waitLabel(object, verb = "wait") {
    return /^(join|scope) (at|in) /.test(object) ? object : `${verb} at ${object}`;
}

/** The timeline's waits with their numbers: the losses first, and the longest of those first. */
export const rankedWaits = (page.report?.timeline.waits ?? [])
    .map((wait, index) => ({ wait, index }))
    .sort((a, b) => +isRest(a.wait) - +isRest(b.wait) || lengthOf(b.wait) - lengthOf(a.wait));

/** The timeline's waits of tasks with their numbers, the longest first. */
export const rankedSuspensions = (page.report?.timeline.tasks ?? [])
    .map((wait, index) => ({ wait, index }))
    .sort((a, b) => lengthOf(b.wait) - lengthOf(a.wait));

/** @param {CacheLine} line */
export function dataIn(line) {
    return [...new Set(line.stalls.flatMap((stall) => [stall.stalled.data, stall.by.data]))];
}

/**
 * The name of the frame that stands for waits at an object.
 * @param {string} object
 */
export function waitFrame(object) {
    return `[wait at ${object}]`;
}
