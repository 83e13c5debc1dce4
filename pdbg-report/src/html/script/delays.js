// The ways in which code takes a task's time: their words, their colours and their legend.

import { h } from "./dom.js";
import { time } from "./figures.js";
import { nameLink } from "./links.js";
import { legend } from "./split.js";

/** @import { Delay } from "pdbg/report" */

/** @type {Record<Delay, { phrase: string, colour: string, meaning: string }>} */
export const DELAYS = {
    running: { phrase: "running", colour: "compute", meaning: "running" },
    blocked: { phrase: "blocked in", colour: "blocked", meaning: "blocked without awaiting" },
    awaiting: {
        phrase: "awaiting in",
        colour: "awaiting",
        meaning: "awaiting a timer, a socket or unprobed code",
    },
    waiting: { phrase: "waiting for", colour: "sync", meaning: "waiting for a task or thread" },
    ready: { phrase: "ready behind", colour: "ready", meaning: "ready, without a worker" },
};

/**
 * The words before a name. One in parentheses, such as `(wake-up)`, is not code and takes no preposition.
 * @param {Delay} how
 * @param {string} probe
 */
function phraseBefore(how, probe) {
    return probe.startsWith("(") ? how : DELAYS[how].phrase;
}

/**
 * Such as `waiting for app::refresh`.
 * @param {Delay} how
 * @param {string} probe
 */
export function delayText(how, probe) {
    return `${phraseBefore(how, probe)} ${probe}`;
}

/**
 * The same, with a link to the probe.
 * @param {Delay} how
 * @param {string} probe
 */
export function delayLink(how, probe) {
    return h(
        "span",
        { title: DELAYS[how].meaning },
        phraseBefore(how, probe),
        " ",
        nameLink(probe),
    );
}

/**
 * A term or a step as a piece of a bar.
 * @param {{ how: Delay, probe: string, ns: number }} part
 * @returns {[string, number, string]}
 */
export function delayPiece({ how, probe, ns }) {
    return [DELAYS[how].colour, ns, `${delayText(how, probe)} ${time(ns)}`];
}

/** @param {{ how: Delay }[]} parts Only their colours are listed. */
export function delaysLegend(parts) {
    const used = Object.entries(DELAYS).filter(([how]) => parts.some((part) => part.how === how));
    return legend(used.map(([, { colour, meaning }]) => [colour, meaning]));
}
