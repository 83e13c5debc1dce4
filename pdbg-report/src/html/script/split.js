// The five parts of a time: their names, their bars and their legend.

import { h } from "./dom.js";
import { extent, share, time } from "./figures.js";

/** @import { Time } from "pdbg/report" */
/** @typedef {"compute" | "memory" | "sync" | "blocked" | "preempted"} Part */

/** @type {Part[]} */
export const PARTS = ["compute", "memory", "sync", "blocked", "preempted"];
export const PART_DESCRIPTIONS = {
    compute: "Running",
    memory: "Stalled on memory (estimated)",
    sync: "Waiting for another thread",
    blocked: "Asleep, or doing I/O",
    preempted: "Runnable, without a core",
};
/** As in `report/memory.rs`. */
export const ENOUGH_SAMPLES = 20;
export const UNKNOWN_MEMORY_HINT = "Too few samples to tell memory from compute";

/** @param {Time} split */
export function running(split) {
    return split.compute_ns + (split.memory_ns ?? 0);
}

/** @param {Time} split */
export function total(split) {
    return running(split) + split.sync_ns + split.blocked_ns + split.preempted_ns;
}

/**
 * The parts as the text shows them: where memory would be a guess, it is null and compute has it.
 * @param {Time} split
 * @param {number} samples
 * @returns {Record<Part, ?number>}
 */
export function partsOf(split, samples) {
    const isSure = samples >= ENOUGH_SAMPLES || running(split) < total(split) / 100;
    const memory = isSure ? split.memory_ns : null;
    const { sync_ns: sync, blocked_ns: blocked, preempted_ns: preempted } = split;
    return { compute: running(split) - (memory ?? 0), memory, sync, blocked, preempted };
}

/**
 * A time that is all waiting.
 * @param {number} sync_ns
 * @returns {Time}
 */
export function waiting(sync_ns) {
    return { compute_ns: 0, memory_ns: 0, sync_ns, blocked_ns: 0, preempted_ns: 0 };
}

/**
 * Adds `more`, times a factor, to a sum. Memory stays unknown only while it is unknown in both.
 * @type {(into: Time, more: Time, factor?: number) => void}
 */
export function addTime(into, more, factor = 1) {
    into.compute_ns += factor * more.compute_ns;
    if (more.memory_ns !== null) into.memory_ns = (into.memory_ns ?? 0) + factor * more.memory_ns;
    into.sync_ns += factor * more.sync_ns;
    into.blocked_ns += factor * more.blocked_ns;
    into.preempted_ns += factor * more.preempted_ns;
}

/** @returns {Time} */
export function noTime() {
    return { ...waiting(0), memory_ns: null };
}

/**
 * @param {[string, number, string?][]} pieces Each one's class, its size, and what it is.
 * @param {number} scale The size that would fill the bar.
 */
export function bar(pieces, scale) {
    const shown = pieces.filter(([, size]) => size > 0);
    const piece = (/** @type {[string, number, string?]} */ [name, size, title]) =>
        h("span", { class: name, style: `width:${extent(size, scale)}`, title });
    const label = shown.flatMap(([, , title]) => title ?? []).join(", ");
    const meaning = label ? { role: "img", "aria-label": label } : { "aria-hidden": true };
    return h("span", { class: "bar", ...meaning }, shown.map(piece));
}

/**
 * @param {Time} split
 * @param {number} samples
 * @param {number} scale
 * @param {number} rest The part of sync that was no loss.
 */
export function splitBar(split, samples, scale, rest = 0) {
    const parts = partsOf(split, samples);
    /** @type {(name: string, size: number, label?: string) => [string, number, string]} */
    const piece = (name, size, label = name) => [
        name,
        size,
        `${label} ${time(size)} (${share(size, total(split))})`,
    ];
    const resting = Math.min(rest, split.sync_ns);
    const pieces = PARTS.flatMap((part) =>
        part === "sync"
            ? [piece(part, split.sync_ns - resting), piece("rest", resting, "idle or joining")]
            : [piece(part, parts[part] ?? 0)],
    );
    return bar(pieces, scale);
}

/**
 * A bar that goes right for a gain, and left for a loss.
 * @param {number} value
 * @param {number} scale
 */
export function signedBar(value, scale) {
    const halves = [bar([["less", -value]], scale), bar([["more", value]], scale)];
    return h("span", "signed", halves);
}

/** @param {string} name */
export function swatch(name) {
    return h("i", `swatch ${name}`);
}

/** @param {[string, string][]} entries Each one's class and name. */
export function legend(entries) {
    return h(
        "ul",
        "legend",
        entries.map(([name, label]) => h("li", "", swatch(name), label)),
    );
}

export function partsLegend() {
    const parts = PARTS.map((part) => /** @type {[string, string]} */ ([part, part]));
    return legend([...parts.slice(0, 3), ["rest", "idle or joining"], ...parts.slice(3)]);
}
