// Transactions, and which aborted which.

import { card, h, heading } from "./dom.js";
import { count, largest, share, sum } from "./figures.js";
import { placeLink } from "./links.js";
import { page, report } from "./page.js";
import { wholeRunTag } from "./range.js";
import { bar } from "./split.js";
import { figureColumn, matrix, nameColumn, table, wide } from "./table.js";

/** @import { Conflict, Transactions } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/** The most losers in the matrix, and the most winners. */
const MAX_MATRIX_NAMES = 16;

/** @param {Transactions[]} rows */
export function transactionsTable(rows) {
    const most = largest(rows, (row) => row.commits + row.aborts);
    const chart = (/** @type {Transactions} */ { commits, aborts }) =>
        bar(
            [
                ["less", commits, `${count(commits)} committed`],
                ["more", aborts, `${count(aborts)} aborted`],
            ],
            most,
        );
    /** @type {Column<Transactions>[]} */
    const columns = [
        nameColumn("transaction", (row) => [row.name, " ", h("span", "wide", placeLink(row))]),
        {
            ...figureColumn("commits", (/** @type {Transactions} */ row) => row.commits, count),
            colour: "less",
        },
        {
            ...figureColumn("aborts", (/** @type {Transactions} */ row) => row.aborts, count),
            colour: "more",
        },
        { name: "", kind: "chart wide", cell: chart },
        wide(
            figureColumn(
                "abort rate",
                (row) => row.aborts / (row.commits + row.aborts || 1),
                (rate) => share(rate, 1),
            ),
        ),
        figureColumn("lost", (row) => row.lost_ns),
    ];
    return table(columns, rows, { sortKey: "sort" });
}

function conflictMatrix() {
    const { conflicts } = report;
    const [losers, winners] = [
        conflicts.map((row) => row.aborted),
        conflicts.map((row) => row.by),
    ].map((names) => [...new Set(names)]);
    /** @type {(loser: number, winner: number) => number} */
    const aborts = (loser, winner) =>
        sum(conflicts, (row) =>
            row.aborted === losers[loser] && row.by === winners[winner] ? row.aborts : 0,
        );
    const cut =
        Math.max(losers.length, winners.length) > MAX_MATRIX_NAMES
            ? ` Only the first ${MAX_MATRIX_NAMES} of each are here.`
            : "";
    const grid = matrix(
        "aborted \\ by",
        losers.slice(0, MAX_MATRIX_NAMES),
        winners.slice(0, MAX_MATRIX_NAMES),
        aborts,
        count,
    );
    return card(
        "Who aborted whom",
        `How often the transaction of each row was aborted by that of each column.${cut}`,
        grid,
    );
}

function keysCard() {
    const rows = report.conflicts.map((conflict, at) => ({ ...conflict, digits: page.keys[at] }));
    /** @type {Column<Conflict & { digits: ?string }>[]} */
    const columns = [
        nameColumn("aborted", (row) => [row.aborted, h("small", "", placeLink(row.aborted_at))]),
        nameColumn("by", (row) => [row.by, row.by_at && h("small", "", placeLink(row.by_at))]),
        nameColumn(
            "on",
            (row) =>
                row.by_at &&
                `${row.resource}, ${row.digits === null ? "other keys" : `key ${row.digits}`}`,
        ),
        figureColumn("aborts", (row) => row.aborts, count),
        wide(figureColumn("lost", (row) => row.lost_ns)),
    ];
    return card(
        "On which keys",
        "With the lines where the loser touched the key, and where the winner wrote it.",
        table(columns, rows),
    );
}

export function transactionsView() {
    return [
        heading(
            ["Transactions", wholeRunTag()],
            "The time of a transaction that aborts is lost. The counts are exact.",
        ),
        h("section", "card", transactionsTable(report.transactions)),
        report.conflicts.length > 0
            ? [conflictMatrix(), keysCard()]
            : card("No conflicts", "No transaction aborted."),
    ];
}
