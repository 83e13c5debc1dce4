// The tree of probes, with each object that a call used as a leaf below it.

import { sum } from "./figures.js";
import { UNPROBED, isRest, report } from "./page.js";
import { addTime, total, waiting } from "./split.js";
import { branchBelow } from "./tree.js";

/** @import { Call, ObjectUse } from "pdbg/report" */
/** @import { Branch } from "./tree.js" */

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
 * The root's own time is in a child of its own, so that its children add up to the whole.
 * @param {Call[]} calls
 * @param {string} rootName
 */
export function probeTree(calls, rootName) {
    /** @type {Map<string, number>} */
    const keys = new Map();
    /** @type {Branch[]} */
    const all = [];
    /** @type {(parent: ?Branch, name: string, use?: ObjectUse) => Branch} */
    const add = (parent, name, use) => {
        const identity = `${use?.kind}\0${name}`;
        const key = keys.get(identity) ?? keys.size;
        keys.set(identity, key);
        all.push(branchBelow(parent, { key, name, use }));
        return all[all.length - 1];
    };
    const above = [add(null, rootName)];
    for (const call of calls) {
        const { depth, calls: count, iterations, samples, total: split, objects } = call;
        const branch = (above[depth] = depth ? add(above[depth - 1], call.probe) : above[0]);
        Object.assign(branch, { calls: depth ? count : null, iterations, samples, split });
        for (const use of objects) {
            const [split, rest] = [waiting(use.wait_ns), restAt(call, use)];
            const figures = { calls: use.operations, split, own: split, rest, ownRest: rest };
            Object.assign(add(branch, use.object, use), figures);
        }
        const waited = Math.min(
            call.self.sync_ns,
            sum(objects, (use) => use.wait_ns),
        );
        const own = { ...call.self };
        addTime(own, waiting(waited), -1);
        if (depth > 0) branch.own = own;
        else if (total(own) > 0) {
            const figures = { split: own, own, samples: (samples * total(own)) / total(split) };
            Object.assign(add(branch, UNPROBED), figures);
        }
    }
    for (const { parent, rest } of [...all].reverse()) {
        if (parent) parent.rest += rest;
    }
    return above[0];
}
