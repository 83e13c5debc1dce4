// The flame graph: each call is as wide as its time, and coloured by how that was spent.

import { chosenTree } from "./chosen.js";
import { h, heading } from "./dom.js";
import { counted, share, time } from "./figures.js";
import { flameOf } from "./frames.js";
import { nameLink, objectLink } from "./links.js";
import { waitLabel } from "./page.js";
import { rememberSoon, route } from "./route.js";
import { partsLegend, splitBar, total } from "./split.js";
import { frameLink } from "./stacks.js";
import { shortName } from "./tree.js";

/** @import { Branch } from "./tree.js" */

/**
 * @param {Branch} branch
 * @param {Branch} root
 */
function frameDetail(branch, root) {
    const { use, frame, split, calls } = branch;
    const code = frame ? frameLink(frame) : nameLink(branch.name);
    return [
        h("strong", "", use ? ["Waiting at ", objectLink(use)] : code),
        ` ${time(total(split))}, ${share(total(split), total(root.split))} of all`,
        calls !== null && `, ${counted(calls, use ? "operation" : "call")}`,
    ];
}

/**
 * The time in the frames that pass a test, however narrow they are. One inside another counts once.
 * @param {Branch} root
 * @param {(branch: Branch) => boolean} isFound
 */
function timeFound(root, isFound) {
    let nanos = 0;
    const next = [root];
    for (const branch of next) {
        if (isFound(branch)) nanos += total(branch.split);
        else branch.children.forEach((child) => next.push(child));
    }
    return nanos;
}

/**
 * The box that finds frames by name or by file, and what it has found.
 * @param {{ branch: Branch, element: HTMLElement }[]} drawn
 * @param {Branch} upright
 */
function frameSearch(drawn, upright) {
    const value = route.params.get("q") ?? "";
    const box = h("input", { type: "search", value, placeholder: "A name or a file" });
    const matches = h("output", "faint");
    const highlight = () => {
        const text = box.value.toLowerCase();
        const isFound = (/** @type {Branch} */ { parent, name, frame }) =>
            parent !== null &&
            [name, frame?.probe, frame?.file].some((it) => it?.toLowerCase().includes(text));
        for (const { branch, element } of drawn)
            element.dataset.found = text && String(isFound(branch));
        const nanos = text ? timeFound(upright, isFound) : 0;
        const found = `${time(nanos)}, ${share(nanos, total(upright.split))} of all`;
        matches.value = text && (nanos > 0 ? found : "Not found");
    };
    box.addEventListener("input", () => {
        rememberSoon({ q: box.value || undefined });
        highlight();
    });
    highlight();
    return [h("label", "", h("span", "", "Find"), box), matches];
}

export function flameView() {
    const { root, upright, controls } = chosenTree("stacks");
    const { drawn, reset, graph } = flameOf(root, {
        parameter: "node",
        sizeOf: (branch) => total(branch.split),
        title: (branch) => `${branch.name}: ${time(total(branch.split))}`,
        label: (branch) => (branch.use ? waitLabel(branch.name) : shortName(branch)),
        colours: ({ split, samples, rest }) => splitBar(split, samples, total(split), rest),
        detail: (branch) => frameDetail(branch, root),
    });
    const below = root === upright ? "what it called and waited at" : "its callers";
    const toolbar = h(
        "div",
        "toolbar",
        controls,
        frameSearch(drawn, upright),
        reset,
        partsLegend(),
    );
    return [
        heading(
            "Flame graph",
            `Each call is as wide as its time, with ${below} below it. Its colours say how that time was spent. Click one to zoom in.`,
        ),
        h("section", "card", toolbar, graph),
    ];
}
