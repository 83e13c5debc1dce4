// The report's figures within a range of time. What a period holds is spread evenly over it.

import { sum } from "./figures.js";
import { isRest, lengthOf, report, rowsOfTracks, threadName, waitFrame } from "./page.js";
import { periodAt, shareWithin } from "./range.js";
import { addTime, noTime, running, total } from "./split.js";

/** @import { Capacity, Period, StackNode, Time } from "pdbg/report" */
/** @import { Span } from "./range.js" */

/**
 * The time of some periods, and the part of it that was idle or joining. They do not tell memory
 * from compute.
 * @type {(periods: Period[], range: Span) => { split: Time, rest: number }}
 */
export function timeWithin(periods, range) {
    const part = (/** @type {keyof Period} */ field) =>
        sum(periods, (period) => period[field] * shareWithin(period, range));
    const split = {
        compute_ns: part("running_ns"),
        memory_ns: null,
        sync_ns: part("sync_ns"),
        blocked_ns: part("blocked_ns"),
        preempted_ns: part("preempted_ns"),
    };
    return { split, rest: part("resting_ns") };
}

/**
 * The timeline's threads that lived in `range`.
 * @param {Span} range
 */
export function threadsWithin(range) {
    const rows = report.timeline.tracks.map(({ thread, states }) => ({
        ...{ name: threadName(thread), index: rowsOfTracks.get(thread), count: 1, samples: 0 },
        ...timeWithin(states, range),
    }));
    return rows.filter((row) => total(row.split) > 0);
}

/**
 * The account, less its losses and its causes.
 * @type {(range: Span) => Capacity[]}
 */
export function accountWithin(range) {
    const part = (/** @type {number} */ ns, /** @type {number} */ at) =>
        ns * shareWithin(periodAt(at, report.capacity_period_ns), range);
    return report.capacity.map((row) => ({
        ...{ ...row, lost_ns: 0, causes: [] },
        ns: sum(row.periods.map(part), (ns) => ns),
    }));
}

/**
 * A node's own time. What no sample places is spread over the run.
 * @type {(node: StackNode, range: Span) => ?Time}
 */
function sampledWithin({ self, periods }, range) {
    if (!self) return null;
    const factor = (/** @type {"running_ns" | "off_cpu_ns"} */ field) => {
        const within = (/** @type {StackNode["periods"][number]} */ it) =>
            it[field] * shareWithin(periodAt(it.period, report.stacks.period_ns), range);
        const placed = sum(periods, (it) => it[field]);
        return placed > 0 ? sum(periods, within) / placed : lengthOf(range) / report.wall_ns;
    };
    const [on, off] = [factor("running_ns"), factor("off_cpu_ns")];
    const time = {
        compute_ns: on * self.compute_ns,
        memory_ns: self.memory_ns && on * self.memory_ns,
        sync_ns: off * self.sync_ns,
        blocked_ns: off * self.blocked_ns,
        preempted_ns: off * self.preempted_ns,
    };
    return total(time) >= 1 ? time : null;
}

/** By the name of a wait's frame, the share of that waiting which was no loss. */
export function restShares() {
    /** @type {Map<string, { rest: number, all: number }>} */
    const waits = new Map();
    for (const row of report.waits) {
        const name = waitFrame(row.object);
        const { rest, all } = waits.get(name) ?? { rest: 0, all: 0 };
        waits.set(name, { rest: rest + (isRest(row) ? row.wait_ns : 0), all: all + row.wait_ns });
    }
    return new Map([...waits].map(([name, { rest, all }]) => [name, rest / (all || 1)]));
}

/**
 * The own time of each node of the stacks. Within a range, samples say only roughly how much running
 * and waiting there was, so their sums are scaled to what the threads' clocks measured.
 * @param {Span | undefined} range
 * @returns {(?Time)[]}
 */
export function ownTimes(range) {
    const { frames, nodes } = report.stacks;
    if (!range) return nodes.map((node) => node.self);
    const [times, rests] = [nodes.map((node) => sampledWithin(node, range)), restShares()];
    const restOf = (/** @type {number} */ at) => rests.get(frames[nodes[at].frame].name) ?? 0;
    const sampled = { split: noTime(), rest: 0 };
    times.forEach((time, at) => {
        if (time) addTime(sampled.split, time);
        sampled.rest += (time?.sync_ns ?? 0) * restOf(at);
    });
    const measured = timeWithin(report.timeline.periods, range);
    const ratio = (/** @type {(time: typeof sampled) => number} */ part) =>
        part(measured) / (part(sampled) || 1);
    const [on, rest, lost, blocked, preempted] = [
        ratio((it) => running(it.split)),
        ratio((it) => it.rest),
        ratio((it) => it.split.sync_ns - it.rest),
        ratio((it) => it.split.blocked_ns),
        ratio((it) => it.split.preempted_ns),
    ];
    return times.map(
        (time, at) =>
            time && {
                compute_ns: on * time.compute_ns,
                memory_ns: time.memory_ns && on * time.memory_ns,
                sync_ns: (rest * restOf(at) + lost * (1 - restOf(at))) * time.sync_ns,
                blocked_ns: blocked * time.blocked_ns,
                preempted_ns: preempted * time.preempted_ns,
            },
    );
}
