// The differential flame graph of a comparison: one side's stacks, coloured by how they changed.

import { card, chooser, h } from "./dom.js";
import { largest, signedTime, time } from "./figures.js";
import { flameOf } from "./frames.js";
import { breakable } from "./links.js";
import { go, route } from "./route.js";
import { legend } from "./split.js";

/** @import { StackChange } from "./page.js" */
/** @typedef {StackChange & { key: number, parent: ?Changed, children: Changed[] }} Changed */

const SIDES = ["base", "new"];

/** @param {StackChange[]} rows */
function changedTree(rows) {
    /** @type {Changed[]} */
    const above = [];
    for (const row of rows) {
        const parent = above[row.depth - 1] ?? null;
        const [name, key] = [parent ? row.name : "all threads", parent?.children.length ?? 0];
        above[row.depth] = { ...row, name, key, parent, children: [] };
        parent?.children.push(above[row.depth]);
    }
    return above[0];
}

/** @param {StackChange} frame */
function growthOf({ ns }) {
    return ns[1] - ns[0];
}

/**
 * @param {StackChange[]} rows
 * @param {number} workload Its number on the page.
 */
export function differenceCard(rows, workload) {
    if (rows.length < 2) return null;
    const side = +(route.params.get("widths") !== SIDES[0]);
    const most = largest(rows, (row) => Math.abs(growthOf(row))) || 1;
    const figures = (/** @type {Changed} */ it) =>
        `from ${time(it.ns[0])} to ${time(it.ns[1])}, ${signedTime(growthOf(it))}`;
    const { reset, graph } = flameOf(changedTree(rows), {
        parameter: `node${workload}`,
        sizeOf: (frame) => frame.ns[side],
        title: (frame) => `${frame.name}: ${figures(frame)}`,
        label: (frame) => `${frame.name} ${signedTime(growthOf(frame))}`,
        colours: (frame) =>
            h("span", {
                class: `tint ${growthOf(frame) > 0 ? "more" : "less"}`,
                style: `--strength:${Math.abs(growthOf(frame)) / most}`,
            }),
        detail: (frame) => [h("strong", "", breakable(frame.name)), ` ${figures(frame)}`],
    });
    const widths = chooser("Widths of", SIDES, side, (at) => go({ widths: SIDES[at] }));
    const key = legend([
        ["more", "longer in new"],
        ["less", "shorter in new"],
    ]);
    return card(
        "Where it changed",
        "Each call is as wide as its time on one side, and the stronger its colour, the more it changed. Code that is gone shows in the widths of base. Idle waits and joins are left out.",
        h("div", "toolbar", widths, reset, key),
        graph,
    );
}
