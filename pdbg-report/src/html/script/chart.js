// The timeline's chart: the part of the run that it shows, and what the pointer finds there.

import { delayText } from "./delays.js";
import { fill, h } from "./dom.js";
import { share, time } from "./figures.js";
import { followBrush, followKeys, followPointer, placeOf } from "./gestures.js";
import { lengthOf, report, threadName } from "./page.js";
import { Painter, RULER_PX } from "./painter.js";
import { chosenRange } from "./range.js";
import { numberIn, rememberSoon } from "./route.js";
import { bandOf, hitAt, windowOf } from "./tracks.js";

/** @import { State, Suspension, Wait } from "pdbg/report" */
/** @import { Hit, Layout } from "./tracks.js" */

/** @param {State} state */
function partsIn(state) {
    const { running_ns: running, blocked_ns: blocked, preempted_ns: preempted, resting_ns } = state;
    const parts = {
        running,
        waiting: state.sync_ns - resting_ns,
        "idle or joining": resting_ns,
        blocked,
        preempted,
    };
    const shares = Object.entries(parts).map(
        ([name, size]) => `${share(size, lengthOf(state))} ${name}`,
    );
    return shares.filter((text) => !text.startsWith("0%")).join(", ");
}

/**
 * The lines of a tooltip.
 * @param {Hit} hit
 */
function describe({ row, state, call, hold, wait: index, task }) {
    const suspension = report.timeline.tasks[task ?? -1];
    if (suspension)
        return [
            `A task in ${suspension.name} waited ${time(lengthOf(suspension))}`,
            `Mostly ${delayText(suspension.how, suspension.cause)}`,
            "Click to see why",
        ];
    const wait = report.timeline.waits[index ?? -1];
    if (wait)
        return [
            `Wait at ${wait.object}: ${time(lengthOf(wait))}`,
            `Mostly because of ${wait.cause}`,
            "Click to see why",
        ];
    if (call) return [call.name, `One call of ${time(lengthOf(call))}`];
    if (hold) return [`Holds ${hold.name}`, `For ${time(lengthOf(hold))}, while others waited`];
    if (!row || !state) return [];
    return [
        `${threadName(row.track.thread)}, over ${time(lengthOf(state))}`,
        partsIn(state),
        state.probe && `Mostly in ${state.probe}`,
    ];
}

/** @param {Wait | Suspension} [wait] */
function firstWindow(wait) {
    const [from, to] = [numberIn("from"), numberIn("to")];
    if (from !== undefined && to !== undefined) return windowOf(from, to);
    const range = chosenRange();
    if (!wait) return windowOf(range?.start_ns ?? 0, range?.end_ns ?? report.wall_ns);
    // Paths that began very long before would leave the wait itself a sliver.
    const since =
        "since_ns" in wait
            ? Math.max(wait.since_ns, wait.start_ns - 5 * lengthOf(wait))
            : wait.start_ns;
    const margin = 0.75 * (wait.end_ns - since);
    return windowOf(since - margin, wait.end_ns + margin);
}

/**
 * How far the rows are scrolled at first: as the URL says, or so that `wait` is in sight.
 * @param {Layout} layout
 * @param {Wait | Suspension | undefined} wait
 * @param {number} room
 */
function firstTop(layout, wait, room) {
    const band = wait && bandOf(layout, wait);
    return numberIn("top") ?? (band && band.top + band.height > room ? band.top - room / 2 : 0);
}

/**
 * @param {HTMLElement} canvas
 * @param {(event: MouseEvent) => Hit | undefined} under
 */
function tooltipFor(canvas, under) {
    const tooltip = h("div", { class: "tooltip", hidden: true });
    canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
    canvas.addEventListener("pointermove", (event) => {
        const hit = event.buttons ? undefined : under(event);
        const lines = (hit ? describe(hit) : []).map((line) => line && h("div", "", line));
        canvas.style.cursor = (hit?.wait ?? hit?.task) !== undefined || hit?.call ? "pointer" : "";
        fill(tooltip, lines).hidden = lines.length === 0;
        const left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20);
        tooltip.style.left = `${Math.max(0, left)}px`;
        tooltip.style.top = `${event.clientY + 16}px`;
    });
    return tooltip;
}

/**
 * @param {Layout} layout
 * @param {object} options
 * @param {Wait | Suspension} [options.chosen] The wait to outline.
 * @param {Wait | Suspension} [options.wanted] The wait to begin at.
 * @param {(by: number) => void} options.step Goes to another wait.
 * @param {(hit: Hit, place: import("./route.js").Changes) => void} options.click With what would
 *     bring the chart back to where it is.
 */
export function chartOf(layout, { chosen, wanted, step, click }) {
    let [shown, frame] = [firstWindow(wanted), 0];
    const meaning = "Each thread's states over time. The list below has the same waits.";
    const canvas = h("canvas", { role: "img", "aria-label": meaning });
    const minimap = h("canvas", { class: "minimap", role: "img", "aria-label": "The whole run" });
    const height = RULER_PX + layout.height;
    const traits = { class: "tracks", tabindex: 0, role: "group", "aria-label": "Timeline" };
    const scroller = h("div", { ...traits, "data-key": "tracks" }, h("div", "", canvas));
    scroller.style.setProperty("--height", `${height}px`);
    const range = h("output", "faint");

    const paint = () => {
        frame = 0;
        new Painter(canvas, shown).timeline(layout, scroller.scrollTop, chosen);
        new Painter(minimap, windowOf(0, report.wall_ns)).minimap(shown);
        range.value = `${time(shown.to - shown.from)} of ${time(report.wall_ns)}`;
    };
    const repaint = () => (frame ||= requestAnimationFrame(paint));
    /** @type {(from: number, to: number) => void} */
    const show = (from, to) => {
        shown = windowOf(from, to);
        rememberSoon(shown);
        tooltip.hidden = true;
        repaint();
    };
    const at = (/** @type {number} */ place) => shown.from + place * (shown.to - shown.from);
    /** @type {import("./gestures.js").Moves} */
    const moves = {
        zoom: (factor, around = 0.5) =>
            show(at(around - around / factor), at(around + (1 - around) / factor)),
        pan: (by) => show(at(by), at(1 + by)),
        fit: () => show(0, report.wall_ns),
        step,
    };
    /** @param {MouseEvent} event */
    const under = (event) => {
        const place = placeOf(canvas, event);
        const y = event.clientY - canvas.getBoundingClientRect().top - RULER_PX;
        const slack = (2 * (shown.to - shown.from)) / canvas.clientWidth;
        if (place < 0 || y < 0) return undefined;
        return hitAt(layout, y + scroller.scrollTop, at(place), slack);
    };
    const tooltip = tooltipFor(canvas, under);
    followKeys(scroller, moves);
    followPointer(canvas, moves, (event) => {
        const hit = under(event);
        if (hit) click(hit, { ...shown, top: Math.round(scroller.scrollTop) || undefined });
    });
    const whole = (/** @type {number} */ place) => place * report.wall_ns;
    const centre = (/** @type {number} */ place) =>
        moves.pan((whole(place) - at(0.5)) / (shown.to - shown.from));
    followBrush(minimap, (from, to) => show(whole(from), whole(to)), centre);

    scroller.addEventListener("scroll", repaint);
    scroller.addEventListener("themechange", repaint);
    // It cannot be scrolled until it has a size.
    let isPlaced = false;
    new ResizeObserver(() => {
        if (!isPlaced)
            scroller.scrollTop = firstTop(layout, wanted, scroller.clientHeight - RULER_PX);
        isPlaced = true;
        paint();
    }).observe(canvas);
    return { elements: [minimap, scroller, tooltip], range, moves, current: () => shown };
}
