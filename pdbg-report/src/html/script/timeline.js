// The timeline: what each thread did when, the critical path, and the longest waits.

import { chartOf } from "./chart.js";
import { delayText } from "./delays.js";
import { SCROLL_TARGET_CLASS, card, checkbox, h, heading, hint } from "./dom.js";
import { tag } from "./links.js";
import { isRest, lengthOf, rankedSuspensions, rankedWaits, report, threadName } from "./page.js";
import { waitCard } from "./paths.js";
import { rangeFilter, rangeParameter } from "./range.js";
import { INSPECTOR_PARAMETERS, changing, go, numberIn, route } from "./route.js";
import { legend } from "./split.js";
import { suspensionCard } from "./suspensions.js";
import { figureColumn, nameColumn, table } from "./table.js";
import { layOut } from "./tracks.js";

/** @import { Suspension, Wait } from "pdbg/report" */

/**
 * @typedef {object} Choice The wait that is outlined and explained.
 * @property {"wait" | "task"} key The parameter that holds its number: a thread's wait, or a task's.
 * @property {number} index
 * @property {Wait | Suspension} [wait]
 * @property {boolean} isAsked Whether the URL names it.
 */

const CLEARED_CHOICE = { wait: undefined, task: undefined };
/** Choosing a wait from the list moves the chart to it. */
const CLEARED_CHART_POSITION = {
    from: undefined,
    to: undefined,
    top: undefined,
    pin: undefined,
    track: undefined,
};
/** With more threads than this, calls are hidden at first, and a wait's two threads come first. */
const FEW_THREADS = 6;

/**
 * Those in the chosen range.
 * @template {Wait | Suspension} W
 * @param {{ wait: W, index: number }[]} ranked
 */
function inRange(ranked) {
    const isInRange = rangeFilter();
    return ranked.filter(({ wait }) => isInRange(wait));
}

/** @param {Choice} choice */
function chartCard(choice) {
    const { tracks, waits, tasks } = report.timeline;
    const isCrowded = tracks.length > FEW_THREADS;
    const hasCalls = (numberIn("calls") ?? +!isCrowded) > 0;
    // A click in the chart must not move the rows from under the pointer.
    const pin = numberIn("pin") ?? (choice.key === "wait" ? choice.index : -1);
    const pinned = isCrowded && pin in waits ? waits[pin] : undefined;
    const track = numberIn("track");
    const involved = [pinned?.culprit, pinned, ...(pinned?.chain ?? [])].map((it) => it?.thread);
    const layout = layOut(track === undefined ? involved : [track], hasCalls);
    const { elements, range, moves, current } = chartOf(layout, {
        chosen: choice.wait,
        wanted: choice.isAsked ? choice.wait : undefined,
        step: (by) => {
            const ranked =
                choice.key === "task" ? inRange(rankedSuspensions) : inRange(rankedWaits);
            const next = ranked[ranked.findIndex(({ index }) => index === choice.index) + by];
            if (next)
                go({ ...CLEARED_CHOICE, [choice.key]: next.index, ...CLEARED_CHART_POSITION });
        },
        click: ({ wait, task, call }, place) => {
            if ((wait ?? task) !== undefined)
                go({ wait, task, ...place, pin: isCrowded ? pin : undefined });
            else if (call) go({ ...INSPECTOR_PARAMETERS, probe: call.name });
        },
    });

    /** @type {(text: string, title: string, click: () => void) => HTMLElement} */
    const button = (text, title, click) =>
        h("button", { class: "button", title, "aria-label": title, click }, text);
    const buttons = [
        button("+", "Zoom in (+)", () => moves.zoom(2)),
        button("−", "Zoom out (-)", () => moves.zoom(0.5)),
        button("Whole run", "Whole run (0)", moves.fit),
    ];
    const narrow = button("Use as the range", "Use as the range of every view", () => {
        const { from, to } = current();
        go({ range: rangeParameter(from, to), from, to });
    });
    const flip = () => go({ calls: +!hasCalls, top: undefined });
    const calls = isCrowded && checkbox("All threads' calls", hasCalls, flip);
    /** @type {[string, string][]} */
    const ready = tasks.some(({ how }) => how === "ready") ? [["ready", "ready task"]] : [];
    const key = legend([
        ["compute", "running"],
        ["sync", "waiting"],
        ...ready,
        ["resting", "idle or joining"],
        ["blocked", "blocked"],
        ["preempted", "preempted"],
        ["critical", "critical path"],
    ]);
    const toolbar = h("div", "toolbar", h("div", "segments", buttons), range, narrow, calls, key);
    const help = hint(
        "Drag to pan, and zoom with Ctrl and the wheel. Keys: + − ← → 0, and n or p for another wait. ",
        "Stacked colours are shares of a stretch.",
        tasks.length > 0 && " The first rows have only the longest waits of tasks.",
        isCrowded && ` Scroll for all ${tracks.length} threads.`,
    );
    // A wait that was clicked in the chart is in sight already.
    const isSought = choice.isAsked && !route.params.has("from");
    return h("section", isSought ? `card ${SCROLL_TARGET_CLASS}` : "card", toolbar, elements, help);
}

/**
 * @template {Wait | Suspension} W
 * @param {"wait" | "task"} key The parameter that chooses one.
 * @param {{ wait: W, index: number }[]} ranked
 * @param {Choice} choice
 * @param {string} title Of the column of names.
 * @param {(wait: W) => { who: string, rest?: string | false, detail: string }} describe
 */
function rankedList(key, ranked, choice, title, describe) {
    /** @typedef {{ wait: W, index: number }} Ranked */
    const name = (/** @type {Ranked} */ { wait, index }) => {
        const { who, rest, detail } = describe(wait);
        const traits = {
            ...changing({ ...CLEARED_CHOICE, [key]: index, ...CLEARED_CHART_POSITION }),
            "data-key": `${key} ${index}`,
            "aria-current": wait === choice.wait,
        };
        return [
            h("a", traits, who),
            rest && [" ", tag(rest)],
            h("small", { class: "clipped", title: detail }, detail),
        ];
    };
    const columns = [
        nameColumn(title, name),
        figureColumn("length", (/** @type {Ranked} */ row) => lengthOf(row.wait)),
    ];
    const most = Math.max(20, ranked.findIndex(({ wait }) => wait === choice.wait) + 5);
    const list = h("div", "list", table(columns, ranked, { most }));
    requestAnimationFrame(() => {
        const row = list.querySelector("[aria-current=true]")?.closest("tr");
        list.scrollTop = (row?.offsetTop ?? 0) - list.clientHeight / 2;
    });
    return list;
}

/** @param {Choice} choice */
function waitLists(choice) {
    const [ofTasks, ofThreads] = [inRange(rankedSuspensions), inRange(rankedWaits)];
    const tasks = rankedList("task", ofTasks, choice, "who, and why", (wait) => ({
        who: wait.name,
        detail: delayText(wait.how, wait.cause),
    }));
    const threads = rankedList("wait", ofThreads, choice, "who, and where", (wait) => ({
        who: threadName(wait.thread),
        rest: isRest(wait) && (wait.idle ? "idle" : "join"),
        detail: `at ${wait.object} (${wait.kind})`,
    }));
    const hasTasks = ofTasks.length > 0;
    return h(
        "div",
        "lists",
        hasTasks && card("Longest waits of tasks", "", tasks),
        ofThreads.length > 0 &&
            card(hasTasks ? "Longest waits of threads" : "Longest waits", "", threads),
    );
}

/**
 * The wait that the URL names, or else the longest that was a loss.
 * @returns {Choice}
 */
function choiceOfWait() {
    const { waits, tasks } = report.timeline;
    const [wait, task] = [numberIn("wait") ?? -1, numberIn("task") ?? -1];
    if (task in tasks) return { key: "task", index: task, wait: tasks[task], isAsked: true };
    if (wait in waits) return { key: "wait", index: wait, wait: waits[wait], isAsked: true };
    const [ofThread, ofTask] = [inRange(rankedWaits).at(0), inRange(rankedSuspensions).at(0)];
    // In a service the threads' waits are mostly those of the runtime's workers.
    const isRival = ofThread && !isRest(ofThread.wait) && report.requests.length === 0;
    const lost = isRival ? lengthOf(ofThread.wait) : -1;
    if (ofTask && lengthOf(ofTask.wait) > lost) return { key: "task", ...ofTask, isAsked: false };
    return { key: "wait", index: -1, ...ofThread, isAsked: false };
}

export function timelineView() {
    const choice = choiceOfWait();
    const { wait } = choice;
    const explained = wait && ("thread" in wait ? waitCard(wait) : suspensionCard(wait));
    return [
        heading(
            "Timeline",
            "An arrow goes from a culprit to the thread that it kept waiting. Click a wait to see why it happened.",
        ),
        chartCard(choice),
        explained
            ? h("div", "pair lopsided", explained, waitLists(choice))
            : card("No waits", "No wait in this time was long enough to be kept."),
    ];
}
