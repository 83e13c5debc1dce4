// Finds in the timeline the moment that shows a name best, within the chosen range.

import { sum } from "./figures.js";
import { action } from "./links.js";
import { isRest, lengthOf, rankedSuspensions, rankedWaits, report } from "./page.js";
import { periodAt, rangeFilter } from "./range.js";

/** @import { StackNode, Wait } from "pdbg/report" */

/**
 * The timeline's waits that pass `test`: the losses first, and the longest of those first.
 * @param {(wait: Wait) => boolean} test
 */
export function waitsWhere(test) {
    const isInRange = rangeFilter();
    return rankedWaits.filter(({ wait }) => isInRange(wait) && test(wait));
}

/**
 * The number of the first wait to pass the first of `tests` that any passes.
 * @param {...((wait: Wait) => boolean)} tests
 */
export function worstWait(...tests) {
    return tests.flatMap(waitsWhere).at(0)?.index;
}

/**
 * The period in which some nodes of the stacks had the most time.
 * @param {StackNode[]} nodes
 */
function busiestPeriod(nodes) {
    /** @type {number[]} */
    const times = [];
    for (const { period, running_ns, off_cpu_ns } of nodes.flatMap((node) => node.periods))
        times[period] = (times[period] ?? 0) + running_ns + off_cpu_ns;
    const periods = times.flatMap((ns, at) => ({ ns, ...periodAt(at, report.stacks.period_ns) }));
    const within = periods.filter(rangeFilter()).sort((a, b) => b.ns - a.ns);
    return sum(within, (period) => period.ns) > 0 ? within[0] : undefined;
}

/** @param {{ start_ns: number, end_ns: number }} span */
function around(span) {
    const margin = Math.round(lengthOf(span) / 4);
    return { from: Math.max(0, span.start_ns - margin), to: span.end_ns + margin };
}

/**
 * Links to the longest wait that a probe or function caused, and to its longest call or busiest time.
 * @param {string} name
 * @param {StackNode[]} nodes Those of the stacks that are in it.
 */
export function momentActions(name, nodes) {
    const isInRange = rangeFilter();
    const wait = worstWait((it) => it.cause === name && !isRest(it));
    const task = rankedSuspensions.find(
        (it) => it.wait.cause === name && isInRange(it.wait),
    )?.index;
    const calls = report.timeline.calls.filter((call) => call.name === name && isInRange(call));
    const call = calls.sort((a, b) => lengthOf(b) - lengthOf(a)).at(0);
    const period = report.timeline.tracks.length > 0 && busiestPeriod(nodes);
    const caused = task === undefined ? { wait } : { task };
    return [
        (wait ?? task) !== undefined && action("The longest wait it caused", "timeline", caused),
        call && action("Its longest call", "timeline", { ...around(call), track: call.thread }),
        !call && period && action("When it was busiest", "timeline", around(period)),
    ];
}
