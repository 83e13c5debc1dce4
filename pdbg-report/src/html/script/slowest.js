// The slowest requests of one kind, each with its steps.

import { DELAYS, delayLink, delayPiece, delaysLegend } from "./delays.js";
import { card, h } from "./dom.js";
import { extent, largest, moment, time } from "./figures.js";
import { action, breakable } from "./links.js";
import { rankedSuspensions, report } from "./page.js";
import { rangeFilter } from "./range.js";
import { bar } from "./split.js";
import { figureColumn, nameColumn, table, wide } from "./table.js";

/** @import { Request, RequestStep, SlowRequest } from "pdbg/report" */
/** @import { Column } from "./table.js" */
/** @typedef {RequestStep & { offset_ns: number }} PlacedStep With its start since the request's. */

/** The steps that the text report would list are set in bold. */
const MIN_NOTABLE_STEP_SHARE = 0.02;

/** @param {RequestStep[]} steps */
function placedSteps(steps) {
    let end = 0;
    return steps.map((step) => {
        end += step.ns;
        return { ...step, offset_ns: end - step.ns };
    });
}

/**
 * @param {PlacedStep[]} steps
 * @param {number} latency
 */
function requestStepsTable(steps, latency) {
    const name = (/** @type {PlacedStep} */ { how, probe, at }) => [
        delayLink(how, probe),
        at !== null && h("span", "faint", ", at the ", breakable(at)),
    ];
    const length = (/** @type {PlacedStep} */ { ns }) =>
        ns > MIN_NOTABLE_STEP_SHARE * latency
            ? h("strong", "", time(ns))
            : h("span", "faint", time(ns));
    const chart = (/** @type {PlacedStep} */ { how, offset_ns, ns }) => {
        const width = extent(Math.min(ns, latency - offset_ns), latency);
        const style = `left:${extent(offset_ns, latency)};width:${width}`;
        return h("span", "ranges", h("span", { class: DELAYS[how].colour, style }));
    };
    /** @type {Column<PlacedStep>[]} */
    const columns = [
        nameColumn("step", name),
        wide(figureColumn("after", (step) => step.offset_ns)),
        { name: "time", kind: "figure", cell: length },
        { name: "", kind: "chart", cell: chart },
    ];
    return table(columns, steps);
}

/**
 * Leads to the request's stretch of the timeline, and to its longest wait if that was kept.
 * @param {SlowRequest} slow
 * @param {PlacedStep[]} steps
 */
function timelineAction({ start_ns, ns }, steps) {
    // A request does not name its task, but its waits begin at the very nanosecond that a step does.
    const starts = new Set(steps.map((step) => start_ns + step.offset_ns));
    const task = rankedSuspensions.find(({ wait }) => starts.has(wait.start_ns))?.index;
    const margin = Math.round(ns / 4);
    const place = { from: Math.max(0, start_ns - margin), to: start_ns + ns + margin, task };
    return h("p", "actions", action("In the timeline", "timeline", place));
}

/** @param {Request} request */
export function slowestCard({ name, slowest: all }) {
    const isInRange = rangeFilter();
    const slowest = all.filter(({ start_ns, ns }) =>
        isInRange({ start_ns, end_ns: start_ns + ns }),
    );
    const longest = largest(slowest, (slow) => slow.ns);
    const details = (/** @type {SlowRequest} */ slow, /** @type {number} */ at) => {
        const steps = placedSteps(slow.steps);
        const summary = h(
            "summary",
            "",
            h("strong", "", time(slow.ns)),
            " ",
            h("span", "label", breakable(slow.label ?? name)),
            " ",
            h("span", "faint", `from ${moment(slow.start_ns, slow.ns / 10)}`),
            bar(steps.map(delayPiece), longest),
        );
        return h(
            "details",
            { class: "slow", open: at === 0 || undefined },
            summary,
            requestStepsTable(steps, slow.ns),
            report.timeline.tracks.length > 0 && timelineAction(slow, steps),
        );
    };
    return (
        slowest.length > 0 &&
        card(
            "Slowest requests",
            "Each from its start to its end. Open one to see its steps.",
            slowest.map(details),
            delaysLegend(slowest.flatMap((slow) => slow.steps)),
        )
    );
}
