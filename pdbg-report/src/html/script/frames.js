// Draws a tree as a flame graph, which zooms by its links and is walked with the arrow keys.

import { fill, h, hint } from "./dom.js";
import { extent } from "./figures.js";
import { changing, route } from "./route.js";
import { branchAt, lineOf, pathOf } from "./tree.js";

/** @import { Child } from "./dom.js" */

/**
 * @template T
 * @typedef {{ key: number, depth: number, parent: ?T, children: T[] }} Linked
 */
/**
 * @template T
 * @typedef {{ branch: T, level: number, left: number, size: number }} Frame
 */
/**
 * @template T
 * @typedef {object} FlameLook
 * @property {string} parameter The one that names the frame that is zoomed to.
 * @property {(branch: T) => number} sizeOf
 * @property {(branch: T) => string} title
 * @property {(branch: T) => string} label
 * @property {(branch: T) => Child} colours
 * @property {(branch: T) => Child} detail
 */

/** The most levels that show above the frame that is zoomed to, and the most in all. */
const MAX_CALLER_LEVELS = 12;
const MAX_LEVELS = 80;
const MIN_FRAME_SHARE = 1 / 600;
/** The lowest levels are left out past this many frames, which a browser lays out in a moment. */
const MAX_FRAMES = 1000;

/**
 * Level by level, and whether some were left out below the last.
 * @template {Linked<T>} T
 * @param {T} zoomed
 * @param {(branch: T) => number} sizeOf
 */
function framesBelow(zoomed, sizeOf) {
    const whole = sizeOf(zoomed);
    const line = lineOf(zoomed).slice(-MAX_CALLER_LEVELS);
    /** @type {Frame<T>[]} */
    const frames = line.map((branch, level) => ({ branch, level, left: 0, size: whole }));
    for (let row = frames.slice(-1); ;) {
        row = row.flatMap(({ branch, level, left }) => {
            const wide = branch.children.filter((it) => sizeOf(it) > MIN_FRAME_SHARE * whole);
            return wide
                .sort((a, b) => sizeOf(b) - sizeOf(a))
                .map((child) => {
                    const size = sizeOf(child);
                    return { branch: child, level: level + 1, left: (left += size) - size, size };
                });
        });
        if (row.length === 0 || row[0].level > MAX_LEVELS || frames.length > MAX_FRAMES)
            return { frames, isCut: row.length > 0 };
        frames.push(...row);
    }
}

/**
 * The frame that an arrow key leads to.
 * @template {Linked<T>} T
 * @param {Frame<T>[]} frames
 * @param {number} at
 * @param {string} key
 */
function frameBeside(frames, at, key) {
    const { branch, level } = frames[at];
    if (key === "ArrowUp") return frames.findIndex((other) => other.branch === branch.parent);
    if (key === "ArrowDown") return frames.findIndex((other) => other.branch.parent === branch);
    const next = at + (key === "ArrowLeft" ? -1 : 1);
    return frames[next]?.level === level ? next : -1;
}

/**
 * @template {Linked<T>} T
 * @param {T} root
 * @param {FlameLook<T>} look
 */
export function flameOf(root, { parameter, sizeOf, title, label, colours, detail }) {
    const zoomed = branchAt(root, route.params.get(parameter) ?? "");
    const [{ frames, isCut }, whole] = [framesBelow(zoomed, sizeOf), sizeOf(zoomed)];
    const line = h("p", "detail", detail(zoomed));
    const elements = frames.map(({ branch, level, left, size }) => {
        const [show, path] = [() => fill(line, detail(branch)), pathOf(branch)];
        const traits = {
            class: branch.depth < zoomed.depth ? "frame caller" : "frame",
            style: `--level:${level};left:${extent(left, whole)};width:${whole ? extent(size, whole) : "100%"}`,
            title: title(branch),
            tabindex: branch === zoomed ? 0 : -1,
            "data-key": `${parameter} ${path}`,
            pointerenter: show,
            focus: show,
            ...changing({ [parameter]: path || undefined }),
        };
        return h("a", traits, colours(branch), h("span", "label", label(branch)));
    });
    /** @param {KeyboardEvent} event */
    const keydown = (event) => {
        const at = elements.findIndex((element) => element === event.target);
        if (at < 0 || !event.key.startsWith("Arrow") || event.altKey) return;
        event.preventDefault();
        elements[frameBeside(frames, at, event.key)]?.focus();
    };
    const style = `--levels:${frames[frames.length - 1].level + 1}`;
    const reset = { class: "button", ...changing({ [parameter]: undefined }) };
    return {
        drawn: frames.map(({ branch }, at) => ({ branch, element: elements[at] })),
        reset: zoomed !== root && h("a", reset, "Zoom out"),
        graph: [
            h("div", { class: "flame", style, keydown }, elements),
            line,
            isCut && hint("The calls go deeper. Click one of the lowest to see on from there."),
        ],
    };
}
