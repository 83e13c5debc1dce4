// Lays the timeline out in rows, and finds what lies at a point of it.

import { sum } from "./figures.js";
import { rankedSuspensions, report } from "./page.js";

/** @import { Leg, Slice, State, Suspension, Track, Wait } from "pdbg/report" */

/**
 * @typedef {object} Row One thread.
 * @property {Track} track
 * @property {number} top
 * @property {number} height
 * @property {Slice[][]} calls By depth.
 * @property {Slice[]} holds
 * @property {Leg[]} legs
 * @property {{ wait: Wait, index: number }[]} waits
 *
 * @typedef {object} TaskRow The waits of the tasks that have one outermost probe.
 * @property {string} name
 * @property {number} top
 * @property {number} height
 * @property {number} pitch The height of a lane.
 * @property {Suspension[][]} lanes Waits that overlap are in different lanes.
 *
 * @typedef {{ tasks: TaskRow[], threads: Row[], height: number }} Layout
 * @typedef {{ from: number, to: number }} Window The part of the run that is shown.
 * @typedef {{ row?: Row, state?: State, call?: Slice, hold?: Slice, wait?: number, task?: number }} Hit
 */

/** The heights in a row, from its top: the critical path, the states, and each lane of calls. */
export const CRITICAL_PATH_PX = 6;
export const STATES_PX = 20;
export const LANE_PX = 17;
export const GAP_PX = 4;
/** A row of tasks thins its lanes to stay about this high. */
const TASK_LANES_PX = 140;
const MIN_TASK_LANE_PX = 4;
/** Calls that lie deeper than this are not drawn. */
const MAX_CALL_DEPTH = 12;

/** @param {Slice[]} calls In the order that they began. */
function lanesOf(calls) {
    /** @type {Slice[][]} */
    const lanes = [];
    /** @type {Slice[]} */
    const open = [];
    for (const call of calls) {
        while ((open.at(-1)?.end_ns ?? Infinity) <= call.start_ns) open.pop();
        if (open.length < MAX_CALL_DEPTH) (lanes[open.length] ??= []).push(call);
        open.push(call);
    }
    return lanes;
}

function taskRows() {
    /** @type {Map<string, Suspension[][]>} */
    const lanesByName = new Map(rankedSuspensions.map(({ wait }) => [wait.name, []]));
    for (const wait of report.timeline.tasks) {
        const lanes = lanesByName.get(wait.name) ?? [];
        const free = lanes.find((lane) => lane[lane.length - 1].end_ns <= wait.start_ns);
        if (free) free.push(wait);
        else lanes.push([wait]);
    }
    let top = 0;
    return [...lanesByName].map(([name, lanes]) => {
        const fitted = Math.floor(TASK_LANES_PX / lanes.length);
        const pitch = Math.max(MIN_TASK_LANE_PX, Math.min(LANE_PX, fitted));
        // The gutter has two lines of text.
        const height = Math.max(2 * LANE_PX, 2 * GAP_PX + pitch * lanes.length);
        /** @type {TaskRow} */
        const row = { name, top, height, pitch, lanes };
        top += height;
        return row;
    });
}

/**
 * @param {(number | null | undefined)[]} pinned The threads that come first, with their calls.
 * @param {boolean} hasCalls Whether the others have theirs.
 * @returns {Layout}
 */
export function layOut(pinned, hasCalls) {
    const tasks = taskRows();
    const { tracks, calls, holds, waits, critical } = report.timeline;
    const first = tracks.filter((track) => pinned.includes(track.thread));
    const numbered = waits.map((wait, index) => ({ wait, index }));
    let top = sum(tasks, (row) => row.height);
    const threads = [...new Set([...first, ...tracks])].map((track) => {
        const isOwn = (/** @type {{ thread: number }} */ mark) => mark.thread === track.thread;
        const shown = (/** @type {Slice[]} */ all) =>
            hasCalls || first.includes(track) ? all.filter(isOwn) : [];
        const [lanes, held] = [lanesOf(shown(calls)), shown(holds)];
        const height =
            CRITICAL_PATH_PX +
            STATES_PX +
            LANE_PX * (lanes.length + Math.sign(held.length)) +
            GAP_PX;
        const own = numbered.filter(({ wait }) => isOwn(wait));
        /** @type {Row} */
        const row = {
            track,
            top,
            height,
            calls: lanes,
            holds: held,
            legs: critical.filter(isOwn),
            waits: own,
        };
        top += height;
        return row;
    });
    return { tasks, threads, height: top };
}

/**
 * The top and the height of the band that a wait is drawn in, if it has one.
 * @param {Layout} layout
 * @param {Wait | Suspension} wait
 */
export function bandOf({ tasks, threads }, wait) {
    if ("thread" in wait) {
        const row = threads.find(({ track }) => track.thread === wait.thread);
        return row && { top: row.top + CRITICAL_PATH_PX, height: STATES_PX };
    }
    const row = tasks.find(({ name }) => name === wait.name);
    const lane = row?.lanes.findIndex((waits) => waits.includes(wait)) ?? 0;
    return row && { top: row.top + GAP_PX + lane * row.pitch, height: row.pitch - 1 };
}

/**
 * @param {Layout} layout
 * @param {number} y
 * @param {number} at
 * @param {number} slack How far off a pointer may be, in nanoseconds.
 * @returns {Hit | undefined}
 */
export function hitAt({ tasks, threads }, y, at, slack) {
    const isUnder = (/** @type {Row | TaskRow} */ { top, height }) => y >= top && y < top + height;
    const [row, taskRow] = [threads.find(isUnder), tasks.find(isUnder)];
    /** @type {(within: number) => (span: { start_ns: number, end_ns: number }) => boolean} */
    const isNear = (within) => (span) => span.start_ns - within <= at && at < span.end_ns + within;
    if (taskRow) {
        const waits = taskRow.lanes[Math.floor((y - taskRow.top - GAP_PX) / taskRow.pitch)] ?? [];
        const wait = waits.find(isNear(0)) ?? waits.find(isNear(slack));
        return wait && { task: report.timeline.tasks.indexOf(wait) };
    }
    if (!row) return undefined;
    const lane = Math.floor((y - row.top - CRITICAL_PATH_PX - STATES_PX) / LANE_PX);
    if (lane === row.calls.length) return { row, hold: row.holds.find(isNear(slack)) };
    if (lane >= 0) return { row, call: row.calls[lane]?.find(isNear(slack)) };
    const [exact, near] = [0, slack].map((within) =>
        row.waits.find(({ wait }) => isNear(within)(wait)),
    );
    return { row, wait: (exact ?? near)?.index, state: row.track.states.find(isNear(0)) };
}

/**
 * The nearest window that lies in the run.
 * @param {number} from
 * @param {number} to
 * @returns {Window}
 */
export function windowOf(from, to) {
    const whole = Math.max(report.wall_ns, 1);
    // In a shorter window, a float could not tell one moment from the next. Whole nanoseconds are
    // what the URL holds.
    const length = Math.round(Math.min(whole, Math.max(to - from, 1000, whole / 1e12)));
    const start = Math.round(Math.min(whole - length, Math.max(0, (from + to - length) / 2)));
    return { from: start, to: start + length };
}
