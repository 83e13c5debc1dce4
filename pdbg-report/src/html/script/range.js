// The range of time that every view is narrowed to, as the URL has it: `range=1000000-5000000`.

import { h } from "./dom.js";
import { report } from "./page.js";
import { route } from "./route.js";

/** @typedef {{ start_ns: number, end_ns: number }} Span */

/** Whether the report says when things happened. A merged or a passive one does not. */
export function hasPeriods() {
    return report.timeline.periods.length > 0;
}

/**
 * Nothing, if it is the whole run.
 * @returns {Span | undefined}
 */
export function chosenRange() {
    const [start_ns, end] = (route.params.get("range") ?? "").split("-").map(Number);
    const end_ns = Math.min(end, report.wall_ns);
    const isPart = start_ns < end_ns && end_ns - start_ns < report.wall_ns;
    return isPart && hasPeriods() ? { start_ns, end_ns } : undefined;
}

/**
 * The value of the parameter for a range.
 * @type {(from: number, to: number) => string}
 */
export function rangeParameter(from, to) {
    return `${Math.max(0, Math.round(from))}-${Math.round(to)}`;
}

/**
 * The share of `span` that lies in `range`.
 * @type {(span: Span, range: Span) => number}
 */
export function shareWithin({ start_ns, end_ns }, range) {
    const common = Math.min(end_ns, range.end_ns) - Math.max(start_ns, range.start_ns);
    return Math.max(0, common) / (end_ns - start_ns || 1);
}

/**
 * One of the run's equal periods. The last ends with the run.
 * @type {(number: number, length: number) => Span}
 */
export function periodAt(number, length) {
    return { start_ns: number * length, end_ns: Math.min(report.wall_ns, (number + 1) * length) };
}

/** Tells of a span whether any of it is in the chosen range. */
export function rangeFilter() {
    const range = chosenRange();
    return (/** @type {Span} */ span) => !range || shareWithin(span, range) > 0;
}

/** While a range is chosen, this marks the figures that cannot be narrowed to it. */
export function wholeRunTag() {
    const title = "The report has this only for the run as a whole";
    return chosenRange() && [" ", h("span", { class: "tag whole-run", title }, "whole run")];
}
