// The account: what the cores did, over the whole run and in each period of it.

import { card, h, hint } from "./dom.js";
import { share, time } from "./figures.js";
import { placeLink, probeLink } from "./links.js";
import { page, report } from "./page.js";
import { bar, swatch } from "./split.js";
import { figureColumn, nameColumn, table, wide } from "./table.js";

/** @import { Capacity } from "pdbg/report" */

const CAUSES_OF_A_USE = 3;

/** @param {Capacity} row */
function colourOf(row) {
    return `use-${row.use}`;
}

/** @param {Capacity} row */
function tracedTo({ causes, ns }) {
    const named = causes.filter((cause) => !cause.probe.startsWith("(") && cause.ns > ns / 20);
    return named
        .slice(0, CAUSES_OF_A_USE)
        .map((cause) => h("div", "", probeLink(cause.probe), " ", placeLink(cause)));
}

/** One column for each period, in which the uses are stacked. */
function periodsChart() {
    const { capacity, capacity_period_ns: period } = report;
    const column = (/** @type {number} */ _, /** @type {number} */ at) => {
        const all = capacity.reduce((sum, row) => sum + (row.periods[at] ?? 0), 0);
        const used = capacity.filter((row) => row.periods[at] > 0);
        const uses = used.map((row) => `${row.use} ${share(row.periods[at], all)}`);
        return h(
            "span",
            { style: `flex:${all}`, title: `From ${time(at * period)}: ${uses.join(", ")}` },
            used.map((row) =>
                h("span", { class: colourOf(row), style: `flex:${row.periods[at]}` }),
            ),
        );
    };
    const { periods } = capacity[0];
    const traits = { class: "periods", role: "img", "aria-label": "The cores' uses over time" };
    return (
        periods.length > 1 && [
            h("div", traits, periods.map(column)),
            hint(`The same over time, from the start to ${time(report.wall_ns)}.`),
        ]
    );
}

/** Nothing, for a report that has no account. */
export function accountCard() {
    const whole = report.wall_ns * report.cores;
    const rows = report.capacity.filter((row) => share(row.ns, whole) !== "0%");
    const meaning = (/** @type {Capacity} */ row) => page.uses[report.capacity.indexOf(row)];
    const columns = [
        nameColumn("use", (/** @type {Capacity} */ row) =>
            h("span", { title: meaning(row) }, swatch(colourOf(row)), row.use),
        ),
        figureColumn(
            "share",
            (/** @type {Capacity} */ row) => row.ns,
            (ns) => share(ns, whole),
        ),
        wide(figureColumn("time", (/** @type {Capacity} */ row) => row.ns)),
        figureColumn("lost", (/** @type {Capacity} */ row) => row.lost_ns || null),
        nameColumn("traced to", tracedTo),
    ];
    return (
        rows.length > 0 &&
        card(
            "What the cores did",
            `All ${time(whole)} of it. Lost time is what the program could have used for its work.`,
            bar(
                rows.map((row) => [colourOf(row), row.ns, `${row.use} ${share(row.ns, whole)}`]),
                whole,
            ),
            table(columns, rows),
            periodsChart(),
        )
    );
}
