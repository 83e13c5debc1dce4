// The tree that the URL asks the profile or the flame graph for, and the controls that choose another.

import { probeTree } from "./calls.js";
import { checkbox, chooser } from "./dom.js";
import { action } from "./links.js";
import { report, rowName, tracksOfRows } from "./page.js";
import { wholeRunTag } from "./range.js";
import { go, numberIn, route } from "./route.js";
import { stackTree } from "./stacks.js";
import { isNarrowed } from "./totals.js";
import { inverted } from "./tree.js";

/** @import { Frames } from "./stacks.js" */

/** @type {[Frames, string][]} */
const FRAME_CHOICES = [
    ["stacks", "Stacks"],
    ["all", "Stacks with std and runtimes"],
    ["probes", "Probes alone"],
];
const CLEARED_NODE = { node: undefined, at: undefined };

/** The index of the row of `threads` that the URL names, if it names one. */
export function chosenThread() {
    const index = numberIn("thread") ?? -1;
    return index in report.threads ? index : undefined;
}

/** @param {number | undefined} thread */
function threadControls(thread) {
    const names = ["All threads", ...report.threads.map((_, index) => rowName(index))];
    const choose = (/** @type {number} */ at) =>
        go({ ...CLEARED_NODE, frames: "probes", thread: at ? at - 1 : undefined });
    const track = tracksOfRows.get(thread ?? -1);
    return [
        chooser("Thread", names, (thread ?? -1) + 1, choose),
        track !== undefined && action("In the timeline", "timeline", { track }),
    ];
}

/**
 * Only probes are kept by thread, and only stacks by time.
 * @param {Frames} usual The frames that are shown unless others are asked for.
 */
export function chosenTree(usual) {
    const [thread, hasStacks] = [chosenThread(), report.stacks.nodes.length > 0];
    const asked = FRAME_CHOICES.find(([name]) => name === route.params.get("frames"))?.[0];
    const frames = hasStacks && thread === undefined ? (asked ?? usual) : "probes";
    const isSampled = frames !== "probes" || (thread === undefined && isNarrowed());
    const upright = isSampled
        ? stackTree(frames)
        : thread === undefined
          ? probeTree(report.call_tree, report.program)
          : probeTree(report.threads[thread].call_tree, rowName(thread));

    const isInverted = route.params.has("inverted");
    const flip = () => go({ ...CLEARED_NODE, inverted: isInverted ? undefined : 1 });
    const chooseFrames = (/** @type {number} */ at) =>
        go({ ...CLEARED_NODE, frames: FRAME_CHOICES[at][0], thread: undefined });
    const labels = FRAME_CHOICES.map(([, label]) => label);
    const chosen = FRAME_CHOICES.findIndex(([name]) => name === frames);
    const controls = [
        hasStacks && chooser("Frames", labels, chosen, chooseFrames),
        frames === "probes" && threadControls(thread),
        checkbox("Inverted", isInverted, flip),
        !(isSampled && isNarrowed()) && wholeRunTag(),
    ];
    return { root: isInverted ? inverted(upright) : upright, upright, controls };
}
