// Who was still waiting when the report was made.

import { card } from "./dom.js";
import { count } from "./figures.js";
import { breakable, nameLink, placeLink, tag } from "./links.js";
import { report } from "./page.js";
import { figureColumn, nameColumn, table, wide } from "./table.js";

/** @import { Waiting } from "pdbg/report" */
/** @import { Column } from "./table.js" */

export function waitingCard() {
    /** @type {Column<Waiting>[]} */
    const columns = [
        nameColumn("who", (row) => [breakable(row.waiter), row.tasks && [" ", tag("task")]]),
        nameColumn("at", (row) => [breakable(row.object), " ", row.idle && tag("idle")]),
        nameColumn("in", (row) => [nameLink(row.function), " ", placeLink(row)]),
        wide(nameColumn("for", (row) => row.holders.join(", "))),
        wide(figureColumn("alike", (row) => row.count, count)),
        figureColumn("so far", (row) => row.waited_ns),
    ];
    return (
        report.waiting.length > 0 &&
        card(
            "Still waiting",
            "The waits that had not ended when this report was made. An idle one is for work, a timer or input.",
            table(columns, report.waiting, { most: 8 }),
        )
    );
}
