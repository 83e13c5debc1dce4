// One wait: the culprit's path and the waiter's side by side, and their difference.

import { card, h, hint } from "./dom.js";
import { largest, moment, share, signedTime, time } from "./figures.js";
import { nameLink, objectLink, placeLink, threadLink } from "./links.js";
import { NO_PROBE, isLock, lengthOf, probesByName, threadName } from "./page.js";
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
    const name = nameColumn("probe", (/** @type {Step} */ step) => nameLink(step.probe));
    const own = [path(`waiter: ${threadName(thread)}`, (step) => step.waiter_ns), difference];
    return table(
        [name, path(culprit, (step) => step.culprit_ns), ...(since_ns < start_ns ? own : [])],
        paths,
    );
}

/**
 * Such as `For 80% of this, worker-1 was itself waiting: through the mutex journal, held by worker-2.`
 * @param {Wait} wait
 */
function chainSentence(wait) {
    const { chain, culprit } = wait;
    if (chain.length === 0 || !culprit) return null;
    const links = chain.map((link, at) => [
        at > 0 && ", and in turn",
        ` through the ${link.kind === "hidden" ? "wait at" : link.kind} `,
        objectLink(link)[0],
        link.thread !== null && [isLock(link) ? ", held by " : ", for ", threadLink(link.thread)],
    ]);
    return h(
        "p",
        "chain",
        `For ${share(chain[0].ns, lengthOf(wait))} of this, `,
        isLock(wait) ? "the lock's holder" : threadLink(culprit.thread),
        " was itself kept waiting:",
        links,
        ".",
    );
}

/** @param {Wait} wait */
export function waitCard(wait) {
    const waiter = threadName(wait.thread);
    const culprit = wait.culprit && threadName(wait.culprit.thread);
    const others = wait.chain.length > 0 ? ", and those that it waited for" : "";
    const cause = probesByName.get(wait.cause);
    const title = `${waiter} waited ${time(lengthOf(wait))}${culprit === null ? "" : ` for ${culprit}`}`;
    const where = [
        threadLink(wait.thread),
        " at ",
        objectLink(wait),
        " in ",
        nameLink(wait.waiter),
        `, from ${moment(wait.start_ns, lengthOf(wait) / 10)}.`,
    ];
    const meaning =
        wait.since_ns < wait.start_ns
            ? `What each ran since they last met, ${time(wait.start_ns - wait.since_ns)} before the wait. Work that both did cancels out, and the difference is the wait.`
            : `What ${isLock(wait) ? "ran under the lock" : `${culprit}${others && `${others},`} ran`} during the wait.`;
    return card(
        title,
        [
            where,
            wait.idle && " It was waiting for work, which is no loss.",
            !wait.idle &&
                wait.joining &&
                " It was waiting for work that it had handed out, which is no loss.",
        ],
        h(
            "p",
            "cause",
            "Mostly because of ",
            h("strong", "", nameLink(wait.cause)),
            " ",
            cause ? placeLink(cause) : h("span", "faint", NO_PROBE.get(wait.cause)),
        ),
        chainSentence(wait),
        culprit !== null && wait.paths.length > 0
            ? [
                  pathsTable(
                      wait,
                      isLock(wait) ? "the lock's holders" : `culprit: ${culprit}${others}`,
                  ),
                  hint(meaning),
              ]
            : hint("No thread was seen to end this wait, so there is no path to compare it with."),
    );
}
