// The strip above every view: what the cores did over time, in which a drag chooses a range.

import { h } from "./dom.js";
import { extent, share, sum, time } from "./figures.js";
import { report } from "./page.js";
import { chosenRange, rangeParameter } from "./range.js";
import { changing, go } from "./route.js";

/** A press that moves less than this is a click, and chooses the whole run again. */
const MIN_DRAG_PX = 4;
const NANOS_PER_MILLI = 1e6;
/** A place in the timeline, which a new range may leave out. */
const CLEARED_MOMENT = { from: undefined, to: undefined, wait: undefined, task: undefined };

/** One column for each period, in which the uses are stacked. */
function periodColumns() {
    const { capacity, capacity_period_ns: period } = report;
    const column = (/** @type {number} */ _, /** @type {number} */ at) => {
        const used = capacity.filter((row) => row.periods[at] > 0);
        const all = sum(used, (row) => row.periods[at]);
        const uses = used.map((row) => `${row.use} ${share(row.periods[at], all)}`);
        return h(
            "span",
            { style: `flex:${all}`, title: `From ${time(at * period)}: ${uses.join(", ")}` },
            used.map((row) =>
                h("span", { class: `use-${row.use}`, style: `flex:${row.periods[at]}` }),
            ),
        );
    };
    return capacity[0]?.periods.map(column);
}

/** @type {(from: number, to: number) => void} */
function chooseRange(from, to) {
    go({ ...CLEARED_MOMENT, range: from < to ? rangeParameter(from, to) : undefined });
}

/**
 * @param {HTMLElement} area
 * @param {(from: number, to: number) => void} show Marks a range while it is being dragged.
 */
function followDrag(area, show) {
    let pressedAt = 0;
    const endsOf = (/** @type {PointerEvent} */ { clientX }) => {
        const { left, width } = area.getBoundingClientRect();
        const at = (/** @type {number} */ x) =>
            report.wall_ns * Math.min(1, Math.max(0, (x - left) / width));
        const isDrag = Math.abs(clientX - pressedAt) >= MIN_DRAG_PX;
        const ends = [at(Math.min(pressedAt, clientX)), at(Math.max(pressedAt, clientX))];
        return /** @type {[number, number]} */ (isDrag ? ends : [0, 0]);
    };
    area.addEventListener("pointerdown", (event) => {
        pressedAt = event.clientX;
        area.setPointerCapture(event.pointerId);
    });
    area.addEventListener("pointermove", (event) => {
        if (area.hasPointerCapture(event.pointerId)) show(...endsOf(event));
    });
    area.addEventListener("pointerup", (event) => {
        if (area.hasPointerCapture(event.pointerId)) chooseRange(...endsOf(event));
    });
}

export function rangeStrip() {
    const range = chosenRange();
    const ends = [range?.start_ns ?? 0, range?.end_ns ?? report.wall_ns];
    const chosen = h("div", "chosen-range");
    /** @type {(from: number, to: number) => void} */
    const show = (from, to) => {
        const [left, width] = [from, to - from].map((nanos) => extent(nanos, report.wall_ns));
        Object.assign(chosen.style, { left, width });
        chosen.hidden = from === to;
    };
    show(range?.start_ns ?? 0, range?.end_ns ?? 0);
    const meaning = "The cores' uses over time. Drag to narrow every view to a range.";
    const traits = { class: "periods", role: "img", "aria-label": meaning };
    const area = h("div", traits, periodColumns(), chosen);
    followDrag(area, show);

    const field = (/** @type {string} */ label, /** @type {number} */ at) => {
        const value = Number((ends[at] / NANOS_PER_MILLI).toFixed(2));
        const input = h("input", { type: "number", step: "any", value, "data-key": label });
        input.addEventListener("change", () => {
            ends[at] = NANOS_PER_MILLI * Number(input.value);
            chooseRange(ends[0], ends[1]);
        });
        return h("label", "", h("span", "", label), input);
    };
    const reset = { class: "button", ...changing({ ...CLEARED_MOMENT, range: undefined }) };
    return h(
        "div",
        { class: "toolbar range", role: "group", "aria-label": "Range of time, in milliseconds" },
        area,
        ["From", "to"].map(field),
        h("span", "faint", "ms"),
        range ? h("a", reset, "Clear the range") : h("small", "faint", "or drag"),
    );
}
