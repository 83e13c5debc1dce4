// From `cargo pdbg scale`: the speed-up curve, and where the rest of the speed-up went.

import { card, h, heading, hint, svg } from "./dom.js";
import { count, counted, largest, roundStep, share, signedTime, sum, time } from "./figures.js";
import { findingCard } from "./findings.js";
import { objectLink, nameLink } from "./links.js";
import { NO_PROBE, isRest, page, report } from "./page.js";
import { bar, legend } from "./split.js";
import { barColumn, figureColumn, nameColumn, table } from "./table.js";

/** @import { ScalingStep } from "pdbg/report" */
/** @import { Child } from "./dom.js" */
/** @import { Column } from "./table.js" */

/** @type {[string, string, string, (step: ScalingStep) => number][]} Name, colour, meaning and size. */
const LOSSES = [
    ["extra work", "memory", "Ran for longer in all", (step) => step.extra_work_ns],
    ["waiting", "sync", "Waited for each other", (step) => step.waiting_ns],
    ["blocked", "blocked", "Slept or did I/O", (step) => step.blocked_ns],
    ["preempted", "preempted", "Lacked a core", (step) => step.preempted_ns],
    ["unused", "rest", "Had no work, or had not started or had ended", (step) => step.unused_ns],
];

const speedup = (/** @type {ScalingStep} */ step) =>
    report.scaling[0].wall_ns / (step.wall_ns || 1);
const ideal = (/** @type {ScalingStep} */ { threads, ideal_ns }) =>
    ideal_ns ? report.scaling[0].wall_ns / ideal_ns : threads / (report.scaling[0].threads || 1);
const times = (/** @type {number} */ ratio) => `${ratio.toFixed(2)}x`;

/** @param {ScalingStep[]} steps */
function curve(steps) {
    const [width, height, left, right, top, bottom] = [440, 270, 40, 24, 22, 40];
    const highest = largest(steps, (step) => Math.max(speedup(step), ideal(step))) || 1;
    const most = largest(steps, (step) => step.threads) || 1;
    const x = (/** @type {ScalingStep} */ step) =>
        left + ((width - left - right) * step.threads) / most;
    const y = (/** @type {number} */ ratio) =>
        height - bottom - ((height - top - bottom) * ratio) / highest;
    /** @type {(name: string, size: (step: ScalingStep) => number) => Element} */
    const line = (name, size) =>
        svg("polyline", {
            class: name,
            points: steps.map((step) => `${x(step)},${y(size(step))}`).join(" "),
        });
    const gap = roundStep(highest / 5);
    const levels = Array.from({ length: Math.floor(highest / gap) + 1 }, (_, at) => [
        svg("line", { x1: left, x2: width - right, y1: y(at * gap), y2: y(at * gap) }),
        svg(
            "text",
            { x: left - 6, y: y(at * gap) + 4, "text-anchor": "end" },
            `${count(at * gap)}x`,
        ),
    ]);
    let labelled = Infinity;
    // From the right, where counts that double have most room.
    const points = [...steps].reverse().map((step) => {
        const hasRoom = labelled - x(step) > 36;
        if (hasRoom) labelled = x(step);
        return [
            svg("circle", { cx: x(step), cy: y(speedup(step)), r: 4 }),
            hasRoom && svg("text", { x: x(step), y: height - bottom + 16 }, String(step.threads)),
            hasRoom &&
                svg(
                    "text",
                    { class: "value", x: x(step), y: y(speedup(step)) + 18 },
                    times(speedup(step)),
                ),
        ];
    });
    const axis = svg("text", { x: (left + width - right) / 2, y: height - 4 }, "threads");
    const traits = {
        class: "curve",
        viewBox: `0 0 ${width} ${height}`,
        role: "img",
        "aria-label": "Speed-up by thread count, as in the table",
    };
    return [
        svg("svg", traits, levels, line("ideal", ideal), line("measured", speedup), points, axis),
        legend([
            ["memory", "measured"],
            ["dashed", "ideal"],
        ]),
    ];
}

/** @param {ScalingStep[]} steps */
function stepsTable(steps) {
    const longest = largest(steps, (step) => step.wall_ns);
    const chart = (/** @type {ScalingStep} */ step) => {
        const lost = LOSSES.map(([, , , size]) => Math.max(0, size(step)));
        // A gain has no room in a bar, so the losses are scaled to their net sum.
        const net = Math.max(
            0,
            sum(LOSSES, ([, , , size]) => size(step)),
        );
        const scale = net / (sum(lost, (size) => size) || 1);
        /** @type {[string, number, string][]} */
        const pieces = LOSSES.map(([name, colour], at) => [
            colour,
            lost[at] * scale,
            `${name} ${time(lost[at])}`,
        ]);
        return bar([["compute", step.wall_ns - net, time(step.wall_ns - net)], ...pieces], longest);
    };
    /** @type {Column<ScalingStep>[]} */
    const losses = LOSSES.map(([name, colour, title, size]) => ({
        name,
        colour,
        title,
        kind: "figure wide",
        cell: (step) => step !== steps[0] && share(size(step), step.wall_ns),
    }));
    /** @type {Column<ScalingStep>[]} */
    const columns = [
        figureColumn("threads", (step) => step.threads, count),
        figureColumn("time", (step) => step.wall_ns),
        figureColumn("speed-up", speedup, times),
        { name: "", kind: "chart", cell: chart },
    ];
    return table(report.recorded ? [...columns, ...losses] : columns, steps);
}

/**
 * The code that caused most of the waiting at an object, with the most threads.
 * @param {import("pdbg/report").Link} link
 */
function mainCause({ object, kind }) {
    const classes = report.waits.filter(
        (it) => it.object === object && it.kind === kind && !isRest(it),
    );
    const causes = classes.flatMap((row) => row.causes).sort((a, b) => b.ns - a.ns);
    const name = causes.map((it) => it.function?.name ?? it.probe).find((it) => !NO_PROBE.has(it));
    return name && h("small", "", "mostly for ", nameLink(name));
}

/** @param {ScalingStep} last */
function growthCard({ probes, functions, objects }) {
    /** @type {{ name: Child, ns: number }[]} */
    const rows = [
        ...[...probes, ...functions].map(({ probe, ns }) => ({
            name: ["running in ", nameLink(probe)],
            ns,
        })),
        ...objects.map((link) => ({
            name: ["waiting at ", objectLink(link), mainCause(link)],
            ns: link.ns,
        })),
    ];
    /** @type {Column<(typeof rows)[number]>[]} */
    const columns = [
        nameColumn("what", (row) => row.name),
        figureColumn("by", (row) => row.ns, signedTime),
        barColumn("more", rows, (row) => row.ns),
    ];
    const none = report.recorded
        ? "No code ran for longer, and no waiting grew."
        : "The program wrote no pdbg report, so only its times are known.";
    return card(
        "What grew",
        "From the fewest threads to the most, summed over all threads.",
        rows.length > 0 ? table(columns, rows) : h("p", "", none),
    );
}

export function scalingView() {
    const steps = report.scaling;
    const [first, last] = [steps[0], steps[steps.length - 1]];
    const verdict = `From ${first.threads} to ${last.threads} threads: ${times(speedup(last))} as fast, of an ideal ${times(ideal(last))}`;
    /** @type {[string, string][]} */
    const key = LOSSES.map(([name, colour, meaning]) => [
        colour,
        `${name}: ${meaning.toLowerCase().replace("i/o", "I/O")}`,
    ]);
    const isCapped = ideal(last) < (0.99 * last.threads) / first.threads;
    return [
        heading(verdict, [
            isCapped && `The ideal is what ${counted(report.cores, "core")} can give. `,
            report.recorded && `The other views are of the run with ${last.threads} threads.`,
        ]),
        h("div", "pair", card("Speed-up", "", curve(steps)), growthCard(last)),
        report.findings.slice(0, 1).map((finding) => findingCard(finding, page.findings[0], 0)),
        card(
            report.recorded ? "Where the rest went" : "Times",
            "",
            stepsTable(steps),
            report.recorded && [
                legend([["compute", "what perfect scaling would take"], ...key]),
                hint("A share is negative where the program gained."),
            ],
        ),
    ];
}
