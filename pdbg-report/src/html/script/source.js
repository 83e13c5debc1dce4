// The source lines around a place.

import { h, hint } from "./dom.js";
import { page } from "./page.js";

const KEYWORDS =
    "as async await break const continue dyn else enum false fn for if impl in let loop match mod move mut pub ref return self Self static struct trait true type unsafe use where while";
/** A line is coloured by itself, so a string or comment of several lines stays plain. */
const TOKENS = new RegExp(
    String.raw`(//.*)|("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)')|(#!?\[.*\])|\b(${KEYWORDS.replaceAll(" ", "|")})\b`,
    "g",
);
const TOKEN_CLASSES = ["comment", "string", "attribute", "keyword"];

/** @param {string} text */
function coloured(text) {
    const stride = TOKEN_CLASSES.length + 1;
    const piece = (/** @type {string | undefined} */ part, /** @type {number} */ at) =>
        part && (at % stride ? h("span", TOKEN_CLASSES[(at % stride) - 1], part) : part);
    return text.split(TOKENS).map(piece);
}

/**
 * The lines around a place, if the page has them.
 * @param {{ file: string, line: number }} place
 */
export function snippet({ file, line }, before = 5, after = 14) {
    const excerpt = page.source?.files.find((found) => found.file === file);
    const lines = excerpt?.lines.filter(([at]) => at >= line - before && at <= line + after) ?? [];
    if (!lines.some(([at]) => at === line)) return null;
    const indents = lines.map(([, text]) => text.search(/\S/)).filter((indent) => indent >= 0);
    const row = (/** @type {[number, string]} */ [at, text]) => {
        const content = [
            h("span", "number", String(at)),
            coloured(text.slice(Math.min(...indents))),
        ];
        return h(at === line ? "mark" : "span", "line", content);
    };
    const traits = { class: "source", tabindex: 0, role: "group", "aria-label": `${file}:${line}` };
    return [
        h("pre", traits, h("code", "", lines.map(row))),
        excerpt?.is_newer &&
            hint("This file was modified after the run, so its lines may have moved."),
    ];
}

/**
 * The same, or why there are none.
 * @param {{ file: string, line: number }} place
 */
export function snippetOrReason(place) {
    const elsewhere =
        "This file was not at hand when the page was made. Only Rust files in the workspace are read, or those below PDBG_SOURCE.";
    const reason = page.source?.is_cut
        ? `The page had no room for these lines, or else: ${elsewhere}`
        : elsewhere;
    return snippet(place) ?? hint(page.source ? reason : "This page was made without source.");
}
