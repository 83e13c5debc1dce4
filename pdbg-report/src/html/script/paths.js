// One wait: the culprit's path and the waiter's side by side, and their difference.

import { card, h, hint } from "./dom.js";
import { largest, moment, signedTime, time } from "./figures.js";
import { objectLink, placeLink, probeLink } from "./links.js";
import { NO_PROBE, lengthOf, probesByName, threadName } from "./page.js";
import { bar, signedBar } from "./split.js";
import { nameColumn, table } from "./table.js";

/** @import { Step, Wait } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/**
 * @param {Wait} wait
 * @param {string} culprit
 */
function pathsTable({ paths, thread, start_ns, since_ns }, culprit) {
    const scale = largest(paths, (step) =>
        Math.max(step.culprit_ns, step.waiter_ns, Math.abs(step.difference_ns)),
    );
    /** @type {(name: string, size: (step: Step) => number) => Column<Step>} */
    const path = (name, size) => ({
        name,
        kind: "gauge",
        cell: (step) => [
            size(step) ? time(size(step)) : "–",
            bar([["neutral", size(step)]], scale),
        ],
    });
    /** @type {Column<Step>} */
    const difference = {
        name: "difference",
        kind: "gauge",
        cell: (step) => [
            h("strong", "", signedTime(step.difference_ns)),
            signedBar(step.difference_ns, scale),
        ],
    };
    const name = nameColumn("probe", (/** @type {Step} */ step) => probeLink(step.probe));
    const own = [path(`waiter: ${threadName(thread)}`, (step) => step.waiter_ns), difference];
    return table(
        [name, path(culprit, (step) => step.culprit_ns), ...(since_ns < start_ns ? own : [])],
        paths,
    );
}

/** @param {Wait} wait */
export function waitCard(wait) {
    const waiter = threadName(wait.thread);
    const culprit = wait.culprit && threadName(wait.culprit.thread);
    const isLock = wait.kind === "mutex" || wait.kind === "rwlock";
    const cause = probesByName.get(wait.cause);
    const title = `${waiter} waited ${time(lengthOf(wait))}${culprit === null ? "" : ` for ${culprit}`}`;
    const where = [
        "At ",
        objectLink(wait),
        " in ",
        probeLink(wait.waiter),
        `, from ${moment(wait.start_ns, lengthOf(wait) / 10)}.`,
    ];
    const meaning =
        wait.since_ns < wait.start_ns
            ? `What each ran since they last met, ${time(wait.start_ns - wait.since_ns)} before the wait. Work that both did cancels out, and the difference is the wait.`
            : `What ${isLock ? "ran under the lock" : `${culprit} ran`} during the wait.`;
    return card(
        title,
        [
            where,
            wait.idle && " It was waiting for work, which is no loss.",
            !wait.idle && wait.joining && " It was waiting for work that it had handed out.",
        ],
        h(
            "p",
            "cause",
            "Mostly because of ",
            h("strong", "", probeLink(wait.cause)),
            " ",
            cause ? placeLink(cause) : h("span", "faint", NO_PROBE.get(wait.cause)),
        ),
        culprit !== null && wait.paths.length > 0
            ? [
                  pathsTable(wait, isLock ? "the lock's holders" : `culprit: ${culprit}`),
                  hint(meaning),
              ]
            : hint("No thread was seen to end this wait, so there is no path to compare it with."),
    );
}
