// One wait of a task in the timeline, and its cause.

import { card, h, hint } from "./dom.js";
import { moment, time } from "./figures.js";
import { action, placeLink, nameLink } from "./links.js";
import { NO_PROBE, lengthOf, probesByName, report } from "./page.js";
import { snippet } from "./source.js";

/** @import { Suspension } from "pdbg/report" */

/** @param {Suspension} wait */
export function suspensionCard(wait) {
    const isReady = wait.how === "ready";
    const cause = probesByName.get(wait.cause);
    const isRequest = report.requests.some(({ name }) => name === wait.name);
    const meaning = isReady
        ? "The task was ready, and its worker was in that code."
        : "The task waited for another task or a thread, which was in that code.";
    return card(
        `A task waited ${time(lengthOf(wait))}${isReady ? " for a worker" : ""}`,
        ["In ", nameLink(wait.name), `, from ${moment(wait.start_ns, lengthOf(wait) / 10)}.`],
        h(
            "p",
            "cause",
            "Mostly because of ",
            h("strong", "", nameLink(wait.cause)),
            " ",
            cause ? placeLink(cause) : h("span", "faint", NO_PROBE.get(wait.cause)),
        ),
        !NO_PROBE.has(wait.cause) && hint(meaning),
        cause && snippet(cause, 1, 6),
        (isRequest || report.task_waits.length > 0) &&
            h(
                "p",
                "actions",
                isRequest
                    ? action("See the requests", "requests", { request: wait.name })
                    : action("All waits of tasks", "requests"),
            ),
    );
}
