// Draws the timeline on a canvas: the ruler, the rows of tasks and threads, and the arrows between them.

import { DELAYS, delayText } from "./delays.js";
import { moment, roundStep } from "./figures.js";
import { isRest, lengthOf, report, threadName, waitLabel } from "./page.js";
import { STATES_PX, LANE_PX, CRITICAL_PATH_PX, GAP_PX, bandOf } from "./tracks.js";

/** @import { Period, State, Suspension, Wait } from "pdbg/report" */
/** @import { Layout, Row, TaskRow, Window } from "./tracks.js" */
/** @typedef {{ start_ns: number, end_ns: number }} Span */
/** @typedef {string | string[]} Label The first that fits is written. */

export const RULER_PX = 24;
/** A wait that is narrower than this has an arrow only while it is chosen. */
const MIN_ARROW_WAIT_PX = 14;
const MIN_LABELLED_LANE_PX = 13;

/**
 * The width of the threads' names.
 * @param {number} width
 */
export function gutterOf(width) {
    return width < 600 ? 84 : 150;
}

/**
 * The width of the times. It leaves room for an arrow at the run's end.
 * @param {number} width
 */
export function plotOf(width) {
    return width - gutterOf(width) - 8;
}

export class Painter {
    /**
     * Clears `canvas`, and fits it to its box.
     * @param {HTMLCanvasElement} canvas
     * @param {Window} shown
     */
    constructor(canvas, shown) {
        this.width = canvas.clientWidth;
        this.height = canvas.clientHeight;
        this.shown = shown;
        [canvas.width, canvas.height] = [this.width, this.height].map((size) =>
            Math.round(size * devicePixelRatio),
        );
        this.gutter = gutterOf(this.width);
        this.right = this.gutter + plotOf(this.width);
        this.style = getComputedStyle(canvas);
        /** @type {Map<string, string>} */
        this.colours = new Map();
        this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        this.pen.scale(devicePixelRatio, devicePixelRatio);
        this.pen.font = `11px ${this.style.fontFamily}`;
        this.pen.textBaseline = "middle";
    }

    /** @param {string} name One of the theme's colours. */
    use(name) {
        if (!this.colours.has(name))
            this.colours.set(name, this.style.getPropertyValue(`--${name}`));
        this.pen.fillStyle = this.pen.strokeStyle = this.colours.get(name) ?? "";
    }

    /** @param {number} at */
    x(at) {
        const { from, to } = this.shown;
        return this.gutter + ((at - from) / (to - from)) * plotOf(this.width);
    }

    /**
     * The left edge and the width of what shows of a span, in whole pixels of the screen.
     * @param {Span} span
     */
    box(span) {
        if (span.end_ns <= this.shown.from || span.start_ns >= this.shown.to) return null;
        const snap = (/** @type {number} */ x) =>
            Math.round(x * devicePixelRatio) / devicePixelRatio;
        const left = snap(Math.max(this.gutter, this.x(span.start_ns)));
        return { left, width: snap(Math.min(this.right, this.x(span.end_ns))) - left };
    }

    /** @type {(text: Label, x: number, y: number, room: number, colour?: string) => void} */
    label(text, x, y, room, colour = "text") {
        if (room < 20) return;
        const choices = [text].flat().map((choice) => choice.slice(-200).replace(/\s/g, " "));
        const widthOf = (/** @type {string} */ choice) => this.pen.measureText(choice).width;
        const last = choices[choices.length - 1];
        // Names differ most at their ends.
        const end = `…${last.slice(-Math.max(1, Math.floor((last.length * room) / widthOf(last)) - 2))}`;
        this.use(colour);
        this.pen.fillText(
            choices.find((choice) => widthOf(choice) <= room) ?? (room < 60 ? "" : end),
            x,
            y,
            room,
        );
    }

    /**
     * Stacks the parts of some time from the bottom up.
     * @param {State | Period} state
     * @param {number} top
     * @param {number} height
     * @param {number} full The number of threads that would fill the height.
     */
    stack(state, top, height, full = 1) {
        const box = this.box(state);
        if (!box) return;
        const {
            running_ns: compute,
            resting_ns: rest,
            blocked_ns: blocked,
            preempted_ns: preempted,
        } = state;
        let bottom = top + height;
        for (const [colour, size] of Object.entries({
            compute,
            preempted,
            blocked,
            sync: state.sync_ns - rest,
            rest,
        })) {
            const tall = Math.min(bottom - top, (height * size) / (full * lengthOf(state)));
            bottom -= tall;
            this.use(colour);
            this.pen.fillRect(box.left, bottom, box.width, tall);
        }
    }

    /** @type {(span: Span, top: number, height: number, colour: string, text?: Label, ink?: string) => void} */
    slice(span, top, height, colour, text = "", ink = "text") {
        const box = this.box(span);
        if (!box) return;
        this.use(colour);
        this.pen.fillRect(
            box.left,
            top,
            Math.max(1, box.width - +(text !== "" && box.width > 3)),
            height,
        );
        if (text) this.label(text, box.left + 4, top + height / 2 + 0.5, box.width - 8, ink);
    }

    /** @type {(state: State, top: number, isUnderWait: boolean) => void} */
    state(state, top, isUnderWait) {
        const box = this.box(state);
        if (!box) return;
        const { running_ns, sync_ns, blocked_ns, preempted_ns } = state;
        const isMixed =
            Math.max(running_ns, sync_ns, blocked_ns, preempted_ns) < 0.9 * lengthOf(state);
        // Zoomed in past what was kept, its shares would say little of the moment that is shown.
        const isCoarse = isMixed && lengthOf(state) > this.shown.to - this.shown.from;
        if (isCoarse) this.slice(state, top, STATES_PX, "sunken");
        else this.stack(state, top, STATES_PX);
        const [x, y, room] = [box.left + 4, top + STATES_PX / 2, box.width - 8];
        if (isCoarse && !isUnderWait)
            this.label(["only a summary was kept", ""], x, y, room, "faint");
        else if (
            !isCoarse &&
            state.probe &&
            !isUnderWait &&
            sync_ns + preempted_ns < lengthOf(state) / 4
        ) {
            this.label(probeLabel(state.probe), x, y, room, "ink");
        }
    }

    /** @type {(row: Row, top: number) => void} */
    row({ track, legs, waits, calls, holds, height }, top) {
        const band = top + CRITICAL_PATH_PX;
        this.use("rule");
        this.pen.fillRect(0, top + height - 1, this.width, 1);
        this.label(threadName(track.thread), 8, band + STATES_PX / 2, this.gutter - 14);
        for (const state of track.states) {
            const isUnder = waits.some(({ wait }) => overlap(wait, state));
            this.state(state, band, isUnder);
        }
        for (const { wait } of waits) {
            const [colour, ink] = isRest(wait) ? ["rest", "text"] : ["sync", "ink"];
            const verb = wait.idle ? "idle" : wait.joining ? "join" : "wait";
            // A state already holds it, and a sliver drawn a pixel wide would overstate it.
            if ((this.box(wait)?.width ?? 0) >= 2)
                this.slice(
                    wait,
                    band,
                    STATES_PX,
                    colour,
                    [waitLabel(wait.object, verb), verb],
                    ink,
                );
        }
        for (const leg of legs) {
            this.pen.globalAlpha = Math.min(1, 0.08 + leg.ns / lengthOf(leg));
            this.slice(leg, band - 4, 3, "critical");
        }
        this.pen.globalAlpha = 1;
        const lane = (/** @type {number} */ depth) => band + STATES_PX + 1 + depth * LANE_PX;
        calls.forEach((slices, depth) =>
            slices.forEach((it) =>
                this.slice(it, lane(depth), LANE_PX - 1, "call", probeLabel(it.name)),
            ),
        );
        holds.forEach((hold) =>
            this.slice(hold, lane(calls.length), LANE_PX - 1, "hold", `holds ${hold.name}`),
        );
        if (holds.length > 0)
            this.label(
                "locks held",
                8,
                lane(calls.length) + LANE_PX / 2,
                this.gutter - 14,
                "faint",
            );
        if (calls.length > 0)
            this.label("longest calls", 8, lane(0) + LANE_PX / 2, this.gutter - 14, "faint");
    }

    /** @type {(row: TaskRow, top: number) => void} */
    taskRow({ name, height, pitch, lanes }, top) {
        this.use("rule");
        this.pen.fillRect(0, top + height - 1, this.width, 1);
        this.label(probeLabel(name), 8, top + 10, this.gutter - 14);
        this.label("tasks' waits", 8, top + 24, this.gutter - 14, "faint");
        lanes.forEach((waits, lane) => {
            for (const wait of waits) {
                const { how, cause } = wait;
                const text =
                    pitch < MIN_LABELLED_LANE_PX
                        ? ""
                        : [delayText(how, cause), ...probeLabel(cause)];
                this.slice(
                    wait,
                    top + GAP_PX + lane * pitch,
                    pitch - 1,
                    DELAYS[how].colour,
                    text,
                    "ink",
                );
            }
        });
    }

    /**
     * From the culprit's signal or release to the end of the wait.
     * @type {(wait: Wait, from: number, to: number, isChosen: boolean) => void}
     */
    arrow(wait, from, to, isChosen) {
        if (
            !wait.culprit ||
            (!isChosen && (isRest(wait) || (this.box(wait)?.width ?? 0) < MIN_ARROW_WAIT_PX))
        )
            return;
        const [tail, head] = [this.x(wait.culprit.until_ns), this.x(wait.end_ns)];
        if (head < this.gutter || tail > this.right + 1) return;
        const [{ pen }, sense, size] = [this, Math.sign(to - from), isChosen ? 5 : 3.5];
        const tip = to - (sense * STATES_PX) / 2;
        this.use(isChosen ? "text" : "faint");
        pen.lineWidth = isChosen ? 2 : 1;
        pen.beginPath();
        pen.moveTo(tail, from);
        pen.lineTo(head, tip - sense * size);
        pen.stroke();
        pen.beginPath();
        pen.arc(tail, from, size * 0.7, 0, 2 * Math.PI);
        pen.moveTo(head, tip);
        pen.lineTo(head - size, tip - sense * 2 * size);
        pen.lineTo(head + size, tip - sense * 2 * size);
        pen.fill();
    }

    ruler() {
        const { from, to } = this.shown;
        const step = roundStep(((to - from) * 72) / Math.max(72, plotOf(this.width)));
        this.pen.clearRect(0, 0, this.width, RULER_PX);
        for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
            const [x, text] = [Math.round(this.x(tick * step)), moment(tick * step, step, to)];
            this.use("rule");
            this.pen.fillRect(x, 4, 1, RULER_PX - 4);
            if (x + 4 + this.pen.measureText(text).width < this.width)
                this.label(text, x + 4, RULER_PX / 2, 100, "faint");
        }
        this.use("rule");
        this.pen.fillRect(0, RULER_PX - 1, this.width, 1);
    }

    /**
     * @param {Layout} layout
     * @param {number} scrolled
     * @param {Wait | Suspension} [chosen]
     */
    timeline(layout, scrolled, chosen) {
        const { tasks, threads } = layout;
        const topOf = (/** @type {{ top: number }} */ row) => RULER_PX + row.top - scrolled;
        const isInSight = (/** @type {Row | TaskRow} */ row) =>
            topOf(row) + row.height > 0 && topOf(row) < this.height;
        tasks.filter(isInSight).forEach((row) => this.taskRow(row, topOf(row)));
        threads.filter(isInSight).forEach((row) => this.row(row, topOf(row)));
        const middles = new Map(
            threads.map((row) => [row.track.thread, topOf(row) + CRITICAL_PATH_PX + STATES_PX / 2]),
        );
        this.pen.save();
        this.pen.beginPath();
        this.pen.rect(this.gutter, 0, this.width, this.height);
        this.pen.clip();
        for (const wait of report.timeline.waits) {
            const [from, to] = [middles.get(wait.culprit?.thread ?? -1), middles.get(wait.thread)];
            if (from === undefined || to === undefined) continue;
            if (wait === chosen || (to > RULER_PX && to < this.height))
                this.arrow(wait, from, to, wait === chosen);
        }
        const [box, band] = [chosen && this.box(chosen), chosen && bandOf(layout, chosen)];
        if (box && band) {
            this.use("text");
            this.pen.lineWidth = 2;
            this.pen.strokeRect(box.left, topOf(band), box.width, band.height);
        }
        this.pen.restore();
        this.ruler();
    }

    /**
     * The whole run, with all but `lit` dimmed.
     * @param {Window} lit
     */
    minimap(lit) {
        const { periods } = report.timeline;
        const threads = periods.map(
            (it) => (it.running_ns + it.sync_ns + it.blocked_ns + it.preempted_ns) / lengthOf(it),
        );
        periods.forEach((period) => this.stack(period, 0, this.height, Math.max(1, ...threads)));
        this.label("whole run", 8, this.height / 2, this.gutter - 14, "faint");
        const [left, right] = [this.x(lit.from), this.x(lit.to)];
        this.use("surface");
        this.pen.globalAlpha = 0.7;
        this.pen.fillRect(this.gutter, 0, left - this.gutter, this.height);
        this.pen.fillRect(right, 0, this.right - right, this.height);
        this.pen.globalAlpha = 1;
        this.use("text");
        this.pen.strokeRect(left + 0.5, 0.5, Math.max(1, right - left - 1), this.height - 1);
    }
}

/** @param {string} name */
function probeLabel(name) {
    return [name, name.split("::").at(-1) ?? name, name.split(/::|\//).at(-1) ?? name];
}

/** @type {(a: Span, b: Span) => boolean} */
function overlap(a, b) {
    return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}
