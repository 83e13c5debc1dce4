// Every `await` that tasks waited at, and the code that kept them there.

import { card, h } from "./dom.js";
import { count, share, time } from "./figures.js";
import { placeLink, nameLink } from "./links.js";
import { report } from "./page.js";
import { wholeRunTag } from "./range.js";
import { barColumn, figureColumn, nameColumn, table, wide } from "./table.js";

/** @import { TaskWait } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/** Smaller causes are not listed, as in `text/requests.rs`. */
const MIN_CAUSE_SHARE = 0.02;

/**
 * Such as `mutex in app::authorize src/main.rs:7`.
 * @param {TaskWait} row
 */
export function awaitLink(row) {
    return [row.object, row.waiter !== "" && [" in ", nameLink(row.waiter)], " ", placeLink(row)];
}

/** @param {TaskWait} row */
function causesList({ causes, wait_ns }) {
    const listed = causes.filter((cause) => cause.ns > MIN_CAUSE_SHARE * wait_ns);
    const items = listed.map(({ probe, ns }) =>
        h(
            "li",
            { title: time(ns) },
            h("span", "faint", share(ns, wait_ns)),
            " ",
            h("span", "", nameLink(probe)),
        ),
    );
    return h("ul", "causes", items);
}

export function taskWaitsCard() {
    const rows = report.task_waits;
    /** @type {Column<TaskWait>[]} */
    const columns = [
        nameColumn("waited at", awaitLink),
        nameColumn("caused by", causesList),
        wide(figureColumn("waits", (row) => row.waits, count)),
        figureColumn("waited", (row) => row.wait_ns),
        wide(barColumn("sync", rows, (row) => row.wait_ns)),
    ];
    return (
        rows.length > 0 &&
        card(
            ["Where tasks waited", wholeRunTag()],
            "Summed over the traced waits of all tasks, whether or not they served a request. Awaiting a timer or a socket is not a wait.",
            table(columns, rows, { most: 10, sortKey: "order" }),
        )
    );
}
