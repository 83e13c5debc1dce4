// The current view, which lives in the URL's fragment: `#timeline?wait=3&file=src/main.rs&line=7`.

import { keep, stored } from "./storage.js";

/** @typedef {Record<string, string | number | undefined>} Changes Undefined removes one. */

/** These open the inspector, beside whatever view is shown. */
export const INSPECTOR_PARAMETERS = {
    probe: undefined,
    function: undefined,
    file: undefined,
    line: undefined,
};

export const route = { view: "", params: new URLSearchParams() };
let unsaved = 0;
/** The fragment as it was last read or written here. */
let known = "";

/** How each view was last left, with no panel and no range of time. */
const leftAs = new URLSearchParams(stored("sessionStorage", location.pathname) ?? "");

function noteView() {
    leftAs.set(route.view, linkHere({ ...INSPECTOR_PARAMETERS, range: undefined }));
    keep("sessionStorage", location.pathname, String(leftAs));
}

/** @param {string} firstView The one that an empty fragment stands for. */
export function readRoute(firstView) {
    clearTimeout(unsaved);
    if (route.view !== "") noteView();
    known = location.hash;
    const [view, ...rest] = known.slice(1).split("?");
    Object.assign(route, { view: view || firstView, params: new URLSearchParams(rest.join("?")) });
}

/**
 * Leads to a view as it was left.
 * @param {string} view
 */
export function linkBack(view) {
    if (view === route.view) return linkHere(INSPECTOR_PARAMETERS);
    return linkTo(view, {}, new URLSearchParams(leftAs.get(view)?.split("?")[1]));
}

/**
 * The range of time goes along to every view.
 * @param {string} view
 * @param {Changes} changes
 * @param {URLSearchParams} [kept]
 */
export function linkTo(view, changes = {}, kept = undefined) {
    const params = new URLSearchParams(kept);
    const range = route.params.get("range") ?? undefined;
    for (const [name, value] of Object.entries({ range, ...changes })) {
        if (value === undefined) params.delete(name);
        else params.set(name, String(value));
    }
    return `#${view}?${params}`.replace(/\?$/, "");
}

/** @param {Changes} changes */
export function linkHere(changes) {
    return linkTo(route.view, changes, route.params);
}

/**
 * Goes to this view with some changes, as a step that Back undoes.
 * @param {Changes} changes
 */
export function go(changes) {
    save();
    location.hash = linkHere(changes);
}

function save() {
    clearTimeout(unsaved);
    // A link has been followed, and its event is on the way.
    if (location.hash !== known) return;
    history.replaceState(null, "", linkHere({}));
    known = location.hash;
}

/**
 * Notes a change that the view has already made.
 * @param {Changes} changes
 */
export function remember(changes) {
    rememberSoon(changes);
    save();
}

/**
 * The same for one of many in a row. Browsers refuse to change the URL at every frame of a drag.
 * @param {Changes} changes
 */
export function rememberSoon(changes) {
    route.params = new URLSearchParams(linkHere(changes).split("?")[1]);
    clearTimeout(unsaved);
    unsaved = window.setTimeout(save, 150);
}

/**
 * A parameter that is a number, if it is one.
 * @param {string} name
 */
export function numberIn(name) {
    const value = parseFloat(route.params.get(name) ?? "");
    return Number.isFinite(value) ? value : undefined;
}

/**
 * What a link to the current view needs. It keeps any zoom that has been made since it was drawn.
 * @param {Changes} changes
 */
export function changing(changes) {
    /** @param {MouseEvent} event */
    const click = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        go(changes);
    };
    return { href: linkHere(changes), click };
}
