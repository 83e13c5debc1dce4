// A call tree as linked nodes, with each object that a call used as a leaf below it.
//
// A tree can be thousands deep, so nothing here or in its views recurses.

import { chooser } from "./dom.js";
import { sum } from "./figures.js";
import { isRest, report } from "./page.js";
import { go, numberIn } from "./route.js";
import { total, waiting } from "./split.js";

/** @import { Call, ObjectUse, StackFrame, Time } from "pdbg/report" */

/**
 * @typedef {object} Branch
 * @property {number} id
 * @property {string} name
 * @property {?ObjectUse} use For an object.
 * @property {StackFrame} [frame] For a node of the stacks.
 * @property {?Branch} parent
 * @property {Branch[]} children
 * @property {number} depth
 * @property {number} calls
 * @property {?number} iterations
 * @property {Time} split
 * @property {number} samples
 * @property {number} rest Its waiting that was no loss.
 */

/** How many loops and blocks up to look for the enclosing function. */
const MAX_LOOP_NESTING = 8;

/** @type {Map<string, { rest: number, all: number }> | undefined} */
let waitsByPlace;

/**
 * The idle part of a call's waiting at an object. The report has that share for the probe as a whole.
 * @param {Call} call
 * @param {ObjectUse} use
 */
function restAt(call, use) {
    waitsByPlace ??= report.waits.reduce((places, row) => {
        const key = `${row.waiter}\0${row.object}`;
        const { rest, all } = places.get(key) ?? { rest: 0, all: 0 };
        return places.set(key, {
            rest: rest + (isRest(row) ? row.wait_ns : 0),
            all: all + row.wait_ns,
        });
    }, new Map());
    const place = waitsByPlace.get(`${call.probe}\0${use.object}`);
    return use.kind === "join"
        ? use.wait_ns
        : place?.all
          ? (use.wait_ns * place.rest) / place.all
          : 0;
}

/** @param {Call[]} calls */
export function restIn(calls) {
    return sum(calls, (call) => sum(call.objects, (use) => restAt(call, use)));
}

/**
 * All the nodes, each after its parent.
 * @param {Call[]} calls
 * @param {string} rootName
 */
function branchesOf(calls, rootName) {
    /** @type {Branch[]} */
    const all = [];
    /** @type {Branch[]} */
    const above = [];
    /** @type {(parent: ?Branch, own: Omit<Branch, "id" | "parent" | "children" | "depth">) => Branch} */
    const add = (parent, own) => {
        const branch = {
            id: all.length,
            parent,
            children: [],
            depth: (parent?.depth ?? -1) + 1,
            ...own,
        };
        parent?.children.push(branch);
        all.push(branch);
        return branch;
    };
    for (const call of calls) {
        const { depth, iterations, samples, total: split } = call;
        const own = {
            name: depth ? call.probe : rootName,
            calls: call.calls,
            iterations,
            split,
            samples,
        };
        above[depth] = add(above[depth - 1] ?? null, { ...own, use: null, rest: 0 });
        for (const use of call.objects) {
            const figures = {
                calls: use.operations,
                iterations: null,
                split: waiting(use.wait_ns),
                samples: 0,
            };
            add(above[depth], { name: use.object, use, rest: restAt(call, use), ...figures });
        }
    }
    for (const { parent, rest } of [...all].reverse()) {
        if (parent) parent.rest += rest;
    }
    return all;
}

/**
 * The time that it did not compute, idle waits and joins aside.
 * @param {Branch} branch
 */
export function lossOf({ split, rest }) {
    return Math.max(0, total(split) - split.compute_ns - rest);
}

/** The tree that the URL asks for, and the control that chooses another. */
export function chosenTree() {
    const index = numberIn("thread") ?? -1;
    const thread = report.threads.at(index < 0 ? Infinity : index);
    const names = ["All threads", ...report.threads.map(({ name }) => name)];
    const choose = (/** @type {number} */ at) =>
        go({ thread: at ? at - 1 : undefined, node: undefined });
    return {
        branches: branchesOf(thread?.call_tree ?? report.call_tree, thread?.name ?? report.program),
        control: chooser("Thread", names, thread ? index + 1 : 0, choose),
    };
}

/**
 * It and those above it, the root first.
 * @param {Branch} branch
 */
export function lineOf(branch) {
    const line = [];
    for (let /** @type {?Branch} */ next = branch; next; next = next.parent) line.push(next);
    return line.reverse();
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
