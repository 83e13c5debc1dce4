// The sampled call stacks as a tree, within the chosen range.

import { h } from "./dom.js";
import { nameLink, objectLink, placeLink, tag } from "./links.js";
import { ownTimes, restShares } from "./narrowed.js";
import { UNPROBED, report, waitFrame } from "./page.js";
import { chosenRange } from "./range.js";
import { addTime, running, total } from "./split.js";
import { branchBelow } from "./tree.js";

/** @import { StackFrame, Time } from "pdbg/report" */
/** @import { Branch } from "./tree.js" */

/**
 * @typedef {"stacks" | "all" | "probes"} Frames Which are shown: those that are not the system's
 *     unless they are innermost, all, or only probes and waits.
 */

/**
 * The number of samples that some running time rests on, by its share of all.
 * @param {Time} split
 */
export function samplesIn(split) {
    return (report.memory.samples * running(split)) / (running(report.time) || 1);
}

/** @param {Frames} shown */
export function stackTree(shown) {
    const { frames, nodes } = report.stacks;
    const all = [branchBelow(null, { key: -1, name: report.program })];
    /** @type {Map<number, number>} */
    const known = new Map();
    /**
     * The index in `all` of the child that has a frame. One past the last frame is time in none.
     * @type {(parent: number, key: number) => number}
     */
    const child = (parent, key) => {
        const place = parent * (frames.length + 1) + key;
        if (!known.has(place)) {
            const frame = frames[key];
            const name = (shown === "probes" && frame?.probe) || (frame?.name ?? UNPROBED);
            known.set(place, all.push(branchBelow(all[parent], { key, name, frame })) - 1);
        }
        return known.get(place) ?? 0;
    };
    const isShown = frames.map(({ kind, origin, probe }) =>
        shown === "probes"
            ? probe !== null || kind === "wait"
            : shown === "all" || kind !== "function" || origin !== "system",
    );
    const [above, rests, range] = [[0], restShares(), chosenRange()];
    for (const [at, self] of ownTimes(range).entries()) {
        const { frame, depth } = nodes[at];
        above[depth + 1] = isShown[frame] ? child(above[depth], frame) : above[depth];
        if (!self) continue;
        const innermost = shown === "probes" ? above[depth + 1] : child(above[depth], frame);
        const spent = all[innermost || child(0, frames.length)];
        addTime(spent.own, self);
        spent.ownRest += self.sync_ns * (rests.get(frames[frame].name) ?? 0);
    }
    for (const branch of [...all].reverse()) {
        addTime(branch.split, branch.own);
        branch.rest += branch.ownRest;
        branch.samples = samplesIn(branch.split);
        if (range) branch.children = branch.children.filter(({ split }) => total(split) > 0);
        if (!branch.parent) continue;
        addTime(branch.parent.split, branch.split);
        branch.parent.rest += branch.rest;
    }
    return all[0];
}

/**
 * A frame's name, its line, and whether it has a probe.
 * @param {StackFrame} frame
 */
export function frameLink(frame) {
    const object =
        frame.kind === "wait" && report.objects.find((it) => waitFrame(it.name) === frame.name);
    if (object) return ["wait at ", objectLink({ object: object.name, kind: object.kind })];
    return [
        nameLink(frame.probe ?? frame.name),
        frame.probe && [" ", tag("probe")],
        " ",
        h("span", "wide", frame.origin !== "system" && placeLink(frame)),
    ];
}
