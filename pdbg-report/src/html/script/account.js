// The account: what the cores did, over the whole run or the chosen range.

import { card, h } from "./dom.js";
import { share, time } from "./figures.js";
import { placeLink, nameLink } from "./links.js";
import { accountWithin } from "./narrowed.js";
import { lengthOf, page, report } from "./page.js";
import { chosenRange } from "./range.js";
import { bar, swatch } from "./split.js";
import { figureColumn, nameColumn, table, wide } from "./table.js";

/** @import { Capacity } from "pdbg/report" */

const CAUSES_OF_A_USE = 2;

/** @param {Capacity} row */
function colourOf(row) {
    return `use-${row.use}`;
}

/** @param {Capacity} row */
function tracedTo({ causes, ns }) {
    const named = causes.filter((cause) => !cause.probe.startsWith("(") && cause.ns > ns / 20);
    return named
        .slice(0, CAUSES_OF_A_USE)
        .map((cause) => h("div", "", nameLink(cause.probe), " ", placeLink(cause)));
}

/** Nothing, for a report that has no account. */
export function accountCard() {
    const range = chosenRange();
    const whole = (range ? lengthOf(range) : report.wall_ns) * report.cores;
    const all = range ? accountWithin(range) : report.capacity;
    const rows = all.filter((row) => share(row.ns, whole) !== "0%");
    const meaning = (/** @type {Capacity} */ row) => page.uses[all.indexOf(row)];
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
    ];
    const ofWholeRun = [
        figureColumn("lost", (/** @type {Capacity} */ row) => row.lost_ns || null),
        nameColumn("traced to", tracedTo),
    ];
    return (
        rows.length > 0 &&
        card(
            "What the cores did",
            range
                ? `All ${time(whole)} of it in the range. The profile has the code that ran then.`
                : `All ${time(whole)} of it. Lost time is what the program could have used for its work.`,
            bar(
                rows.map((row) => [colourOf(row), row.ns, `${row.use} ${share(row.ns, whole)}`]),
                whole,
            ),
            table(range ? columns : [...columns, ...ofWholeRun], rows),
        )
    );
}
