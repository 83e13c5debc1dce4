// A finding, with links to its evidence.

import { h } from "./dom.js";
import { action, placeLink } from "./links.js";
import { worstWait } from "./moments.js";
import { dataIn, isLock, isRest, page, probesByName, rankedSuspensions, report } from "./page.js";
import { prose } from "./prose.js";
import { wholeRunTag } from "./range.js";
import { snippet } from "./source.js";
import { stackList } from "./whereabouts.js";

/** @import { Finding } from "pdbg/report" */

const ABOUT_DATA = ["false-sharing", "true-sharing", "memory-bound"];
const ABOUT_RUNNING = ["transaction-conflict", "extra-work", "system-overhead"];
const ABOUT_WAITS = [
    "load-imbalance",
    "serial-section",
    "lock-contention",
    "slow-stage",
    "inappropriate-sync",
];
const ABOUT_TASKS = ["pool-exhaustion", "stalled-runtime"];

/**
 * The longest wait at its object, or if its subject is no object, the longest that its code caused.
 * @param {Finding} finding
 */
function waitOf({ kind, subject, probe }) {
    if (!ABOUT_WAITS.includes(kind)) return undefined;
    const kinds = objectsOf({ kind, subject }).map((object) => object.kind);
    return worstWait(
        (wait) => wait.object === subject && kinds.includes(wait.kind) && !isRest(wait),
        (wait) => wait.cause === probe && !wait.idle,
    );
}

/**
 * The object that it is about. Where a lock and another have the same name, its kind tells which.
 * @param {Pick<Finding, "kind" | "subject">} finding
 */
function objectsOf({ kind, subject }) {
    const named = report.objects.filter((object) => object.name === subject);
    const fitting = named.filter((object) => isLock(object) === (kind === "lock-contention"));
    return fitting.length > 0 && kind !== "inappropriate-sync" ? fitting : named;
}

/**
 * Whether it was tasks that waited, and not threads. A lock or a channel may be of either sort.
 * @param {Finding} finding
 */
function isOfTasks({ kind, subject, probe }) {
    if (!ABOUT_WAITS.includes(kind)) return ABOUT_TASKS.includes(kind);
    return (
        !report.objects.some((object) => object.name === subject) &&
        report.task_waits.some(
            ({ object, causes }) =>
                subject.startsWith(`${object} `) && causes.some((cause) => cause.probe === probe),
        )
    );
}

/**
 * The kind of request that it delays.
 * @param {Finding} finding
 */
function requestOf({ subject, probe, p99_ns }) {
    const { requests } = report;
    if (p99_ns === null) return undefined;
    return (
        requests.find(({ name }) => name === subject) ??
        requests.find(({ percentiles }) => percentiles?.p99_ns === p99_ns[0]) ??
        requests.find(({ tail }) => tail.some((term) => term.probe === probe)) ??
        requests[0]
    );
}

/** @param {Finding} finding */
function evidence(finding) {
    const { kind, subject, probe } = finding;
    const [request, isTasks] = [requestOf(finding), isOfTasks(finding)];
    const wait = isTasks ? undefined : waitOf(finding);
    const task = isTasks
        ? rankedSuspensions.find((it) => it.wait.cause === probe)?.index
        : undefined;
    const names = ABOUT_DATA.includes(kind) ? [subject, ...subject.split(" + ")] : [];
    const data = names.find((name) => report.data.some((row) => row.name === name));
    const line = report.cache_lines.findIndex((it) =>
        dataIn(it).some((name) => names.includes(name)),
    );
    const object = objectsOf(finding).at(0);
    const hasWaits = !ABOUT_RUNNING.includes(kind) && !ABOUT_DATA.includes(kind);
    return [
        request && action("See the requests", "requests", { request: request.name }),
        task !== undefined && action("See the longest wait", "timeline", { task }),
        isTasks &&
            !request &&
            report.task_waits.length > 0 &&
            action("All waits of tasks", "requests"),
        wait !== undefined && action("See the longest wait", "timeline", { wait }),
        line >= 0 && action("See the cache line", "memory", { cache: line }),
        data !== undefined && action("See the data", "memory", { data }),
        kind === "transaction-conflict" && action("See the conflicts", "transactions"),
        kind === "extra-work" && report.scaling.length > 1 && action("See the speed-up", "scaling"),
        object && action("All waits there", "waits", { object: subject, kind: object.kind }),
        (wait ?? task) === undefined &&
            hasWaits &&
            report.timeline.tracks.length > 0 &&
            action("See the timeline", "timeline"),
        finding.function !== null &&
            report.stacks.nodes.length > 0 &&
            action("In the flame graph", "flame", { q: finding.function }),
        action("In the profile", "profile", probesByName.has(probe) ? { at: probe } : {}),
    ];
}

/**
 * @param {Finding} finding
 * @param {import("./page.js").Wording} wording
 * @param {number} index
 */
export function findingCard(finding, { title, gain }, index) {
    const head = h(
        "header",
        "",
        h("span", "rank", String(index + 1)),
        h("h3", "", title),
        placeLink(finding),
        page.report && wholeRunTag(),
        h("span", `gain ${finding.confidence}`, gain),
    );
    const words = h(
        "div",
        "",
        h("p", "", prose(finding.message, finding)),
        finding.stack.length > 1 &&
            h("details", "", h("summary", "", "Stack"), stackList(finding.stack)),
        h("p", "", h("strong", "", "Try: "), prose(finding.remedy, finding)),
        page.report && h("p", "actions", evidence(finding)),
    );
    const lines = snippet(finding, 2, 5);
    return h(
        "article",
        "card finding",
        head,
        h("div", "pair", words, lines && h("div", "", lines)),
    );
}
