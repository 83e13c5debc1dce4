// Links to what a report names: code, places in the source, objects and threads.

import { h } from "./dom.js";
import {
    NO_PROBE,
    UNPROBED,
    framesByName,
    probesByName,
    rowsOfTracks,
    threadName,
} from "./page.js";
import { INSPECTOR_PARAMETERS, changing, linkTo } from "./route.js";

/** @import { Location } from "pdbg/report" */

export const HIDDEN_MEANING =
    "A hidden wait is one that no wrapper of pdbg::sync saw, such as one inside a dependency. It is named after the code that waited.";

/**
 * A name that may break after its separators.
 * @param {string} name
 */
export function breakable(name) {
    return name.split(/(?<=::|\/)/).flatMap((part) => [part, h("wbr")]);
}

/**
 * What opens the panel of a probe or a function, if `name` is one.
 * @param {string} name
 */
export function inspecting(name) {
    const probe = probesByName.has(name) ? name : (framesByName.get(name)?.probe ?? undefined);
    if (probe !== undefined) return changing({ ...INSPECTOR_PARAMETERS, probe });
    return framesByName.has(name) && changing({ ...INSPECTOR_PARAMETERS, function: name });
}

/**
 * A probe or a function, or a term that stands where one would.
 * @param {string} name
 */
export function nameLink(name, label = name) {
    const link = inspecting(name);
    const term = { class: NO_PROBE.has(name) ? "term" : undefined, title: NO_PROBE.get(name) };
    return h(link ? "a" : "span", link || term, breakable(label));
}

/**
 * Nothing, where the place is not known.
 * @param {{ file: string, line: number }} place
 */
export function placeLink({ file, line }) {
    const traits = {
        class: "place",
        title: file,
        ...changing({ ...INSPECTOR_PARAMETERS, file, line }),
    };
    // Line tables give whole paths, of which only the end tells files apart.
    const short = /^([/\\]|.:)/.test(file) ? file.split(/[/\\]/).slice(-2).join("/") : file;
    return file !== "" && h("a", traits, breakable(`${short}:${line}`));
}

/** @param {Location} location */
export function codeLink(location) {
    const isProbed = location.probe !== UNPROBED || location.function === "";
    return [nameLink(isProbed ? location.probe : location.function), " ", placeLink(location)];
}

/** @param {{ object: string, kind: string }} use */
export function objectLink({ object, kind }) {
    const href = linkTo("waits", { object, kind });
    return [h("a", { href }, breakable(object)), " ", kindTag(kind)];
}

/** @param {string} kind */
export function kindTag(kind) {
    return tag(kind, kind === "hidden" ? HIDDEN_MEANING : undefined);
}

/**
 * Leads to the thread's profile, or without one to its row of the timeline.
 * @param {number} thread
 */
export function threadLink(thread) {
    const row = rowsOfTracks.get(thread);
    const href =
        row === undefined
            ? linkTo("timeline", { track: thread })
            : linkTo("profile", { thread: row });
    return h("a", { href }, threadName(thread));
}

/**
 * @param {string} text
 * @param {string} [title] What it means.
 */
export function tag(text, title) {
    return h("span", { class: "tag", title }, text);
}

/**
 * A link that looks like a button.
 * @param {string} label
 * @param {string} view
 * @param {import("./route.js").Changes} changes
 */
export function action(label, view, changes = {}) {
    return h("a", { class: "button", href: linkTo(view, changes) }, label);
}
