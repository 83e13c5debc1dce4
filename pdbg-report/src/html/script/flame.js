// The flame graph: each call is as wide as its time, and coloured by how that was spent.

import { chooser, fill, h, heading, hint } from "./dom.js";
import { count, counted, extent, share, time } from "./figures.js";
import { objectLink, probeLink } from "./links.js";
import { report, waitLabel } from "./page.js";
import { changing, go, numberIn, remember, route } from "./route.js";
import { partsLegend, splitBar, total } from "./split.js";
import { frameLink, stackBranches } from "./stacks.js";
import { chosenTree, lineOf, shortName } from "./tree.js";

/** @import { Branch } from "./tree.js" */
/** @typedef {{ branch: Branch, level: number, left: number, size: number }} Frame */

/** The most levels that show above the frame that is zoomed to, and the most in all. */
const MAX_CALLER_LEVELS = 12;
const MAX_LEVELS = 80;
const MIN_FRAME_SHARE = 1 / 600;

/**
 * @param {Branch} zoomed
 * @returns {Frame[]}
 */
function framesBelow(zoomed) {
    const whole = total(zoomed.split);
    const line = lineOf(zoomed).slice(-MAX_CALLER_LEVELS);
    const frames = line.map((branch, level) => ({ branch, level, left: 0, size: whole }));
    for (let at = frames.length - 1; at < frames.length && frames[at].level < MAX_LEVELS; at++) {
        let { left } = frames[at];
        for (const branch of [...frames[at].branch.children].sort(
            (a, b) => total(b.split) - total(a.split),
        )) {
            const size = total(branch.split);
            if (size > MIN_FRAME_SHARE * whole)
                frames.push({ branch, level: frames[at].level + 1, left, size });
            left += size;
        }
    }
    return frames;
}

/**
 * The frame that an arrow key leads to.
 * @param {Frame[]} frames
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
 * @param {Branch} branch
 * @param {Branch} root
 */
function frameDetail(branch, root) {
    const { use, frame, split, calls } = branch;
    const code = frame ? frameLink(frame) : probeLink(branch.name);
    const name = use ? ["Waiting at ", objectLink(use)] : code;
    const often = branch.parent && !frame && `, ${counted(calls, use ? "operation" : "call")}`;
    return [
        h("strong", "", name),
        ` ${time(total(split))}, ${share(total(split), total(root.split))} of all`,
        often,
    ];
}

/** The tree that the URL asks for, and the controls that choose another. Only probes' is by thread. */
function chosenFrames() {
    if (report.stacks.nodes.length === 0) return chosenTree();
    const kinds = ["stacks", "all", "probes"];
    const wanted = route.params.get("frames") ?? (route.params.has("thread") ? "probes" : "");
    const at = Math.max(0, kinds.indexOf(wanted));
    const labels = ["Stacks", "Stacks with std and runtimes", "Probes alone"];
    const control = chooser("Frames", labels, at, (next) =>
        go({ frames: kinds[next], node: undefined, thread: undefined }),
    );
    if (kinds[at] !== "probes") return { branches: stackBranches(kinds[at] === "all"), control };
    const tree = chosenTree();
    return { ...tree, control: [control, tree.control] };
}

export function flameView() {
    const { branches, control } = chosenFrames();
    const [root, zoomed] = [branches[0], branches[numberIn("node") ?? 0] ?? branches[0]];
    const [frames, whole] = [framesBelow(zoomed), total(zoomed.split)];
    const detail = h("p", "detail", frameDetail(zoomed, root));

    const elements = frames.map(({ branch, level, left, size }) => {
        const show = () => fill(detail, frameDetail(branch, root));
        const label = branch.use ? waitLabel(branch.name) : shortName(branch);
        const traits = {
            class: branch.depth < zoomed.depth ? "frame caller" : "frame",
            style: `--level:${level};left:${extent(left, whole)};width:${whole ? extent(size, whole) : "100%"}`,
            title: `${branch.name}: ${time(total(branch.split))}`,
            tabindex: branch === zoomed ? 0 : -1,
            "data-key": `frame ${branch.id}`,
            pointerenter: show,
            focus: show,
            ...changing({ node: branch.id || undefined }),
        };
        const colours = splitBar(branch.split, branch.samples, total(branch.split), branch.rest);
        return h("a", traits, colours, h("span", "label", label));
    });
    /** @param {KeyboardEvent} event */
    const keydown = (event) => {
        const at = elements.findIndex((element) => element === event.target);
        if (at < 0 || !event.key.startsWith("Arrow") || event.altKey) return;
        event.preventDefault();
        elements[frameBeside(frames, at, event.key)]?.focus();
    };

    const finder = h("input", {
        type: "search",
        value: route.params.get("q") ?? "",
        placeholder: "A name",
    });
    const matches = h("output", "faint");
    const highlight = () => {
        const text = finder.value.toLowerCase();
        const isFound = (/** @type {Branch} */ branch) => branch.name.toLowerCase().includes(text);
        frames.forEach(
            ({ branch }, at) => (elements[at].dataset.found = text && String(isFound(branch))),
        );
        const drawn = frames.filter(({ branch }) => isFound(branch)).length;
        matches.value =
            text && `${count(drawn)} shown, of ${count(branches.filter(isFound).length)}`;
    };
    finder.addEventListener("input", () => {
        remember({ q: finder.value || undefined });
        highlight();
    });
    highlight();

    const levels = (frames.at(-1)?.level ?? 0) + 1;
    const reset =
        zoomed !== root &&
        h("a", { class: "button", ...changing({ node: undefined }) }, "Zoom out");
    return [
        heading(
            "Flame graph",
            "Each call is as wide as its time, with what it called and waited at below it. Its colours say how that time was spent. Click one to zoom in.",
        ),
        h(
            "section",
            "card",
            h(
                "div",
                "toolbar",
                control,
                h("label", "", h("span", "", "Highlight"), finder),
                matches,
                reset,
                partsLegend(),
            ),
            h("div", { class: "flame", style: `--levels:${levels}`, keydown }, elements),
            detail,
            levels > MAX_LEVELS &&
                hint("The calls go deeper. Click one of the lowest to see on from there."),
        ),
    ];
}
