// A tree of calls as linked nodes, whether it is of probes or of sampled stacks, and its inversion.
//
// A tree can be thousands deep, so nothing here or in its views recurses.

import { addTime, noTime, total } from "./split.js";

/** @import { ObjectUse, StackFrame, Time } from "pdbg/report" */

/**
 * @typedef {object} Label What a node stands for.
 * @property {number} key The same for all nodes that stand for the same.
 * @property {string} name
 * @property {ObjectUse} [use] For an object.
 * @property {StackFrame} [frame] For a node of the stacks.
 *
 * @typedef {object} Figures
 * @property {?number} calls
 * @property {?number} iterations
 * @property {Time} split
 * @property {Time} own The part of that which no child has.
 * @property {number} samples
 * @property {number} rest Its waiting that was no loss.
 * @property {number} ownRest
 *
 * @typedef {Label & Figures & { parent: ?Branch, children: Branch[], depth: number }} Branch
 */

/** How many loops and blocks up to look for the enclosing function. */
const MAX_LOOP_NESTING = 8;

/**
 * A node with no time yet, which is added to its parent's children.
 * @type {(parent: ?Branch, label: Label) => Branch}
 */
export function branchBelow(parent, { key, name, use, frame }) {
    /** @type {Branch} */
    const branch = {
        key,
        name,
        use,
        frame,
        parent,
        children: [],
        depth: parent ? parent.depth + 1 : 0,
        calls: null,
        iterations: null,
        split: noTime(),
        own: noTime(),
        samples: 0,
        rest: 0,
        ownRest: 0,
    };
    parent?.children.push(branch);
    return branch;
}

/**
 * Every node from `root` down, each after its parent.
 * @param {Branch} root
 */
export function branchesFrom(root) {
    const all = [root];
    for (const branch of all) branch.children.forEach((child) => all.push(child));
    return all;
}

/**
 * The tree upside down: first the code that time was spent in, and below each its callers. It could be
 * as large as all paths together, so a node's children are made when they are first asked for.
 * @param {Branch} root
 */
export function inverted(root) {
    /** @typedef {{ innermost: Branch, reached: ?Branch }} Walk From a node with time towards the root. */
    /** @type {(branch: Branch, walks: Walk[]) => Branch} */
    const growing = (branch, walks) => {
        /** @type {Branch[] | undefined} */
        let children;
        const get = () => (children ??= callersOf(branch, walks));
        return Object.defineProperty(branch, "children", { get });
    };
    /** @type {(parent: Branch, walks: Walk[]) => Branch[]} */
    const callersOf = (parent, walks) => {
        /** @type {Map<number, { branch: Branch, onward: Walk[] }>} */
        const callers = new Map();
        for (const { innermost, reached } of walks) {
            if (!reached?.parent) continue;
            const caller = callers.get(reached.key) ?? {
                branch: { ...branchBelow(null, reached), parent, depth: parent.depth + 1 },
                onward: [],
            };
            callers.set(reached.key, caller);
            const { branch, onward } = caller;
            addTime(branch.split, innermost.own);
            if (!parent.parent) addTime(branch.own, innermost.own);
            branch.rest += innermost.ownRest;
            branch.samples += (innermost.samples * total(innermost.own)) / total(innermost.split);
            onward.push({ innermost, reached: reached.parent });
        }
        return [...callers.values()].map(({ branch, onward }) => growing(branch, onward));
    };
    const spent = branchesFrom(root).filter((branch) => total(branch.own) > 0);
    return growing(
        { ...root, own: noTime() },
        spent.map((innermost) => ({ innermost, reached: innermost })),
    );
}

/**
 * The time that it did not compute, idle waits and joins aside.
 * @param {Branch} branch
 */
export function lossOf({ split, rest }) {
    return Math.max(0, total(split) - split.compute_ns - rest);
}

/**
 * It and those above it, the root first.
 * @template {{ parent: ?T }} T
 * @param {T} branch
 */
export function lineOf(branch) {
    const line = [];
    for (let /** @type {?T} */ next = branch; next; next = next.parent) line.push(next);
    return line.reverse();
}

/**
 * What names a node in the URL, such as `3.17`. It holds for any range of time.
 * @template {{ parent: ?T, key: number }} T
 * @param {T} branch
 */
export function pathOf(branch) {
    const keys = lineOf(branch).map(({ key }) => key);
    return keys.slice(1).join(".");
}

/**
 * The node with that path, or the nearest above it.
 * @template {{ children: T[], key: number }} T
 * @param {T} root
 * @param {string} path
 */
export function branchAt(root, path) {
    let branch = root;
    for (const key of path.split(".")) {
        const child = branch.children.find((it) => String(it.key) === key);
        if (!child) break;
        branch = child;
    }
    return branch;
}

/**
 * Its name, without that of the function around it.
 * @param {Branch} branch
 */
export function shortName({ name, parent, use }) {
    for (
        let outer = use ? null : parent, up = 0;
        outer && up < MAX_LOOP_NESTING;
        outer = outer.parent, up++
    ) {
        if (name.startsWith(`${outer.name}/`)) return name.slice(outer.name.length + 1);
    }
    return name;
}
