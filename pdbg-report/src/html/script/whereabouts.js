// Where on the sampled stacks a function, a probe or a wait is, within the chosen range.

import { h, hint } from "./dom.js";
import { share } from "./figures.js";
import { nameLink, placeLink } from "./links.js";
import { ownTimes } from "./narrowed.js";
import { report } from "./page.js";
import { chosenRange } from "./range.js";
import { addTime, noTime, total } from "./split.js";

/** @import { StackFrame, StackNode, Time } from "pdbg/report" */

/**
 * @typedef {object} Whereabouts
 * @property {StackNode[]} nodes All that are in it or below it.
 * @property {Time} split Their time.
 * @property {Map<string, number>} waits The part of that in each frame of a wait.
 * @property {{ frames: StackFrame[], ns: number }} [stack] The callers under which it has most time.
 */

/**
 * @param {(frame: StackFrame) => boolean} isSought
 * @returns {Whereabouts}
 */
export function whereaboutsOf(isSought) {
    const [{ frames, nodes }, times] = [report.stacks, ownTimes(chosenRange())];
    /** @type {Whereabouts} */
    const found = { nodes: [], split: noTime(), waits: new Map() };
    /** @type {StackFrame[]} */
    const path = [];
    /** @type {Whereabouts["stack"]} */
    let within;
    for (const [at, node] of nodes.entries()) {
        const frame = frames[node.frame];
        path.length = node.depth;
        path.push(frame);
        if (within && node.depth < within.frames.length) within = undefined;
        if (!within && isSought(frame)) within = { frames: [...path], ns: 0 };
        const self = times[at];
        if (!within || !self) continue;
        found.nodes.push(node);
        addTime(found.split, self);
        within.ns += total(self);
        if (within.ns > (found.stack?.ns ?? 0)) found.stack = within;
        if (frame.kind === "wait")
            found.waits.set(frame.name, (found.waits.get(frame.name) ?? 0) + self.sync_ns);
    }
    return found;
}

/** @param {{ name: string, file: string, line: number, probe?: ?string }[]} frames */
export function stackList(frames) {
    const item = (/** @type {(typeof frames)[number]} */ frame) =>
        h("li", "", nameLink(frame.probe ?? frame.name), " ", placeLink(frame));
    return h("ol", "stack", frames.map(item));
}

/**
 * Its usual stack, the outermost caller first, less the frames of std and the runtimes.
 * @param {Whereabouts} found
 */
export function usualStack({ stack, split }) {
    if (!stack) return null;
    const shown = stack.frames.filter(
        ({ origin, kind }, at) =>
            kind !== "wait" && (origin !== "system" || at === stack.frames.length - 1),
    );
    const meaning = `The stack that has ${share(stack.ns, total(split))} of its time, from the outermost caller:`;
    return shown.length > 0 && h("div", "", hint(meaning), stackList(shown));
}
