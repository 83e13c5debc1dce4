// A finding's text, with each name and place in it as a link.

import { h } from "./dom.js";
import { inspecting } from "./links.js";
import { framesByName, page, probesByName, report, rowName } from "./page.js";
import { INSPECTOR_PARAMETERS, changing, linkTo } from "./route.js";

/** @import { Finding } from "pdbg/report" */
/** @import { Traits } from "./dom.js" */

/** Such a name may also be a word of the sentence. */
const PLAIN_WORD = /^[a-z ]+$/i;
const PLACE_PATTERN = String.raw`[^\s(\`]+\.\w+:\d+`;

/** @type {Map<string, () => Traits | false> | undefined} */
let linksByName;

/** By every name that a sentence may have, what leads to it. Code wins over its namesakes. */
function knownNames() {
    /** @type {Map<string, () => Traits | false>} */
    const links = new Map();
    /** @type {(name: string, view: string, changes?: import("./route.js").Changes) => unknown} */
    const add = (name, view, changes) => links.set(name, () => ({ href: linkTo(view, changes) }));
    if (!page.report) return links;
    report.threads.forEach((_, thread) => add(rowName(thread), "profile", { thread }));
    report.transactions.forEach(({ name }) => add(name, "transactions"));
    report.data.forEach(({ name }) => add(name, "memory", { data: name }));
    for (const name of [...framesByName.keys(), ...probesByName.keys()]) {
        // Sentences leave a method's trait out.
        const short = name.replace(/^<(.+?) as .+>(?=::[^<>]*$)/, "$1");
        [short, name].forEach((alias) => links.set(alias, () => inspecting(name)));
    }
    for (const { name } of report.objects)
        if (!links.has(name)) add(name, "waits", { object: name });
    return links;
}

/**
 * What opens a place such as `src/lu.rs:83`, of whose path a sentence may have only the end.
 * @param {string} place
 * @param {Finding} finding
 */
function openingPlace(place, finding) {
    const [, end, line] = /^(.*):(\d+)$/.exec(place) ?? [];
    const files = [finding, ...finding.stack, ...(page.source?.files ?? [])].map((it) => it.file);
    const file = files.find((path) => path === end || path.endsWith(`/${end}`)) ?? end;
    return line !== undefined && changing({ ...INSPECTOR_PARAMETERS, file, line });
}

/**
 * What is between backticks is set as code.
 * @param {string} text
 * @param {Finding} finding
 */
export function prose(text, finding) {
    const links = (linksByName ??= knownNames());
    const names = [...links.keys()]
        .filter((name) => name !== "" && text.includes(name))
        .filter((name) => name === finding.probe || !PLAIN_WORD.test(name))
        .sort((a, b) => b.length - a.length)
        .map((name) => name.replace(/[^\w\s]/g, (sign) => `\\${sign}`));
    const word = String.raw`(?<![\w:])(?:${[PLACE_PATTERN, ...names].join("|")})(?!\w|::)`;
    const piece = (/** @type {string} */ part, /** @type {number} */ at) => {
        if (at % 2 === 0) return part;
        const code = /^`(.*)`$/s.exec(part)?.[1];
        const link = links.get(code ?? part)?.() ?? openingPlace(code ?? part, finding);
        const label = code === undefined ? part : h("code", "", code);
        return link ? h("a", link, label) : label;
    };
    return text.split(new RegExp(`(\`[^\`]+\`|${word})`)).map(piece);
}
