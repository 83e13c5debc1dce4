// A finding, with links to its evidence.

import { h } from "./dom.js";
import { action, placeLink } from "./links.js";
import {
    dataIn,
    isRest,
    page,
    probesByName,
    rankedSuspensions,
    report,
    tracksByThread,
    worstWait,
} from "./page.js";
import { snippet } from "./source.js";
import { evidenceStack } from "./stacks.js";

/** @import { Finding, Wait } from "pdbg/report" */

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

/** @param {Finding} finding */
function waitOf({ kind, subject, probe }) {
    const isAtSubject = (/** @type {Wait} */ wait) => wait.object === subject;
    const isForProbe = (/** @type {Wait} */ wait) => wait.cause === probe && !isRest(wait);
    const isForSubject = (/** @type {Wait} */ { culprit }) =>
        culprit !== null && tracksByThread.get(culprit.thread)?.name === subject;
    if (!ABOUT_WAITS.includes(kind)) return undefined;
    return worstWait(
        (wait) => isAtSubject(wait) && isForProbe(wait),
        (wait) => isAtSubject(wait) && !isRest(wait),
        (wait) => isForSubject(wait) && isForProbe(wait),
        isForProbe,
        (wait) => wait.cause === probe && !wait.idle,
    );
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
    const isObject = report.objects.some((object) => object.name === subject);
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
        isObject && action("All waits there", "waits", { object: subject }),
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
 * Sets what is between backticks as code.
 * @param {string} text
 */
function prose(text) {
    return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", "", part) : part));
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
        h("span", `gain ${finding.confidence}`, gain),
    );
    const words = h(
        "div",
        "",
        h("p", "", prose(finding.message)),
        evidenceStack(finding),
        h("p", "", h("strong", "", "Try: "), prose(finding.remedy)),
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
