// Finds probes, functions, objects, threads, data and transactions by name or by file.

import { transactionsTable } from "./conflicts.js";
import { card, heading } from "./dom.js";
import { counted } from "./figures.js";
import { dataTable } from "./memory.js";
import { threadsTable } from "./overview.js";
import { report } from "./page.js";
import { probesTable } from "./profile.js";
import { functionsTable, unprobedFunctions } from "./stacks.js";
import { route } from "./route.js";
import { objectsTable } from "./waits.js";

export function searchView() {
    const words = (route.params.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    let found = 0;
    /**
     * @template {{ name: string, file?: string }} T
     * @param {string} title
     * @param {T[]} rows
     * @param {(rows: T[]) => HTMLElement} tableOf
     */
    const section = (title, rows, tableOf) => {
        const matching = rows.filter(({ name, file = "" }) =>
            words.every((word) => `${name} ${file}`.toLowerCase().includes(word)),
        );
        found += matching.length;
        return matching.length > 0 && card(title, "", tableOf(matching));
    };
    const sections = [
        section("Probes", report.probes, probesTable),
        section("Functions", unprobedFunctions(), functionsTable),
        section("Objects", report.objects, objectsTable),
        section("Threads", report.threads, threadsTable),
        section("Data", report.data, dataTable),
        section("Transactions", report.transactions, transactionsTable),
    ];
    return [
        heading(
            counted(found, "result"),
            "Among the names and files of probes, functions, objects, threads, data and transactions.",
        ),
        sections,
    ];
}
