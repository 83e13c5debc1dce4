// The drill-down: from the program to a function, a loop and the object that it waited at.

import { SCROLL_TARGET_CLASS, chooser, fill, h, heading } from "./dom.js";
import { count, largest } from "./figures.js";
import { breakable, objectLink, placeLink, probeLink, tag } from "./links.js";
import { probesByName, report } from "./page.js";
import { INSPECTOR_PARAMETERS, changing, go, linkTo, numberIn, remember, route } from "./route.js";
import { PARTS, partsLegend, total } from "./split.js";
import { functionsTable } from "./stacks.js";
import {
    bodyRow,
    figureColumn,
    headRow,
    moreOf,
    nameColumn,
    splitColumns,
    table,
    wide,
} from "./table.js";
import { chosenTree, lineOf, lossOf, shortName } from "./tree.js";

/** @import { Probe } from "pdbg/report" */
/** @import { Branch } from "./tree.js" */

const ORDERS = ["loss", "total", "calls", ...PARTS];
/** How many of a node's children show at first. */
const INITIAL_CHILDREN = 30;
/** Rows are indented no further than this, and a line is opened no deeper by itself. */
const MAX_INDENTS = 24;
const MAX_AUTO_OPEN_DEPTH = 200;

/**
 * The node that the URL names, or else the end of the line of the largest.
 * @param {Branch[]} branches
 * @param {(a: Branch, b: Branch) => number} order
 */
function startingBranch(branches, order) {
    const named = branches.filter(({ name, use }) => !use && name === route.params.get("at"));
    let branch = branches[numberIn("node") ?? -1] ?? named.sort(order)[0];
    if (branch) return branch;
    for (branch = branches[0]; branch.children.length > 0 && branch.depth < MAX_AUTO_OPEN_DEPTH;) {
        branch = branch.children.reduce((best, next) => (order(next, best) < 0 ? next : best));
    }
    return branch;
}

/** @param {Branch[]} branches */
function drillDown(branches) {
    const sorted = route.params.get("sort");
    /** @type {import("./table.js").Column<Branch>[]} */
    const columns = [
        nameColumn("call", nameCell),
        wide(figureColumn("calls", (branch) => (branch.parent ? branch.calls : null), count)),
        ...splitColumns(
            "total",
            total(branches[0].split),
            (/** @type {Branch} */ branch) => branch,
        ),
    ];
    const size = columns.find((column) => column.name === sorted)?.size ?? lossOf;
    /** @type {(a: Branch, b: Branch) => number} */
    const order = (a, b) => size(b) - size(a) || total(b.split) - total(a.split);
    let current = startingBranch(branches, order);
    /** How many children each open node shows. */
    const open = new Map(lineOf(current).map((branch) => [branch, INITIAL_CHILDREN]));
    const body = h("tbody");
    /** @type {Map<Branch, HTMLElement>} */
    const shown = new Map();

    /** @param {Branch} branch */
    function nameCell(branch) {
        const { name, use, children, depth, iterations } = branch;
        const toggle = {
            class: "toggle",
            tabindex: -1,
            "aria-label": `Open or close ${name}`,
            click: () => flip(branch),
        };
        const probe = branch.parent && probesByName.get(name);
        const label = probe
            ? h(
                  "a",
                  changing({ ...INSPECTOR_PARAMETERS, probe: name }),
                  breakable(shortName(branch)),
              )
            : name;
        const loop = iterations !== null && [" ", tag(`loop, ${count(iterations)} iterations`)];
        const text = h("span", "", use ? objectLink(use) : label, loop);
        const traits = { class: "branch", style: `--depth:${Math.min(depth, MAX_INDENTS)}` };
        return h(
            "span",
            traits,
            children.length > 0 ? h("button", toggle) : h("span", "toggle"),
            text,
        );
    }

    /** @param {Branch} branch */
    function row(branch) {
        const element = bodyRow(columns, branch);
        element.ariaLevel = String(branch.depth + 1);
        element.ariaExpanded = branch.children.length > 0 ? String(open.has(branch)) : null;
        element.querySelectorAll("a").forEach((link) => (link.tabIndex = -1));
        shown.set(branch, element);
        mark(branch);
        element.addEventListener("focus", () => branch !== current && moveTo(branch));
        return element;
    }

    /** @param {Branch} branch */
    function mark(branch) {
        const isCurrent = branch === current;
        const traits = { ariaSelected: String(isCurrent), tabIndex: isCurrent ? 0 : -1 };
        Object.assign(shown.get(branch) ?? {}, traits);
    }

    /** @type {(branch: Branch, left: number) => HTMLElement} */
    function moreRow(branch, left) {
        const click = () => {
            open.set(branch, 4 * (open.get(branch) ?? INITIAL_CHILDREN));
            draw();
            moveTo(branch);
        };
        const button = h("button", { class: "more-rows", click }, moreOf(left));
        const style = `--depth:${Math.min(branch.depth + 2, MAX_INDENTS)}`;
        return h(
            "tr",
            "",
            h("td", { colspan: columns.length }, h("span", { class: "branch", style }, button)),
        );
    }

    function draw() {
        const [rows, line] = [/** @type {Element[]} */ ([]), new Set(lineOf(current))];
        /** @type {(Branch | HTMLElement)[]} */
        const next = [branches[0]];
        shown.clear();
        for (let item = next.pop(); item; item = next.pop()) {
            rows.push(item instanceof HTMLElement ? item : row(item));
            if (item instanceof HTMLElement) continue;
            const most = open.get(item);
            if (most === undefined) continue;
            const children = [...item.children]
                .sort(order)
                .filter((it, at) => at < most || line.has(it));
            if (children.length < item.children.length)
                next.push(moreRow(item, item.children.length - children.length));
            next.push(...children.reverse());
        }
        fill(body, rows);
    }

    /** @param {Branch | null | undefined} branch */
    function moveTo(branch) {
        const last = current;
        current = branch ?? current;
        [last, current].forEach(mark);
        remember({ node: current.id, at: undefined });
        shown.get(current)?.focus();
    }

    /** @param {Branch} branch */
    function flip(branch) {
        if (!open.delete(branch)) open.set(branch, INITIAL_CHILDREN);
        current = branch;
        draw();
        moveTo(branch);
    }

    /** @param {KeyboardEvent} event */
    function keydown(event) {
        const rows = [...shown.keys()];
        const at = rows.indexOf(current);
        const isOpen = open.has(current) && current.children.length > 0;
        /** @type {Record<string, () => void>} */
        const keys = {
            ArrowDown: () => moveTo(rows[at + 1]),
            ArrowUp: () => moveTo(rows[at - 1]),
            Home: () => moveTo(rows[0]),
            End: () => moveTo(rows.at(-1)),
            ArrowRight: () => (isOpen ? moveTo(rows[at + 1]) : flip(current)),
            ArrowLeft: () => (isOpen ? flip(current) : moveTo(current.parent)),
            Enter: () => shown.get(current)?.querySelector("a")?.click(),
        };
        if (!(event.target instanceof HTMLTableRowElement) || event.altKey || !(event.key in keys))
            return;
        event.preventDefault();
        keys[event.key]();
    }

    draw();
    shown.get(current)?.classList.add(SCROLL_TARGET_CLASS);
    const head = h("thead", "", headRow(columns, sorted, sortBy));
    return h(
        "div",
        "table",
        h("table", { role: "treegrid", "aria-label": "Call tree", keydown }, head, body),
    );
}

/** @param {string} sort */
function sortBy(sort) {
    go({ sort, node: undefined, at: undefined });
}

function treeCard() {
    const { branches, control } = chosenTree();
    const order = Math.max(0, ORDERS.indexOf(route.params.get("sort") ?? ""));
    const sorter = chooser("Sort by", ORDERS, order, (at) => sortBy(ORDERS[at]));
    return h(
        "section",
        "card",
        h("div", "toolbar", control, sorter, partsLegend()),
        drillDown(branches),
    );
}

/** @param {Probe[]} probes */
export function probesTable(probes) {
    const timeOf = (/** @type {Probe} */ probe) => ({
        split: probe.self,
        samples: probe.self_samples,
    });
    const name = (/** @type {Probe} */ probe) => [
        probeLink(probe.name),
        " ",
        h("span", "wide", placeLink(probe)),
    ];
    const columns = [
        nameColumn("probe", name),
        wide(figureColumn("calls", (/** @type {Probe} */ probe) => probe.calls, count)),
        ...splitColumns(
            "self",
            largest(probes, (probe) => total(probe.self)),
            timeOf,
        ),
    ];
    return table(columns, probes, { most: 40, sortKey: "order" });
}

/** Each tab's parameter in the URL, its label and its meaning. */
const PROFILE_TABS = [
    [
        "tree",
        "Call tree",
        "From the program down to each function, loop and lock, opened on the largest loss: time that was not spent computing, idle waits and joins aside.",
    ],
    [
        "flat",
        "Self time",
        "Each probe's own time, without that of the probes inside it, over all callers and threads.",
    ],
    [
        "sampled",
        "Functions",
        "Each function on the sampled stacks, on the CPU and off it. Its self time has the kernel's work for it.",
    ],
];

export function profileView() {
    const tabs = PROFILE_TABS.filter(([key]) => key !== "sampled" || report.functions.length > 0);
    const isSampled = report.probes.length === 0 && tabs.length === PROFILE_TABS.length;
    const [chosen, , meaning] =
        tabs.find(([key]) => route.params.has(key)) ?? tabs[isSampled ? tabs.length - 1 : 0];
    const tab = (/** @type {string[]} */ [key, label]) => {
        const href = linkTo("profile", { [key]: 1 });
        const traits = { class: "button", href, "data-key": label, "aria-current": key === chosen };
        return h("a", traits, label);
    };
    const rows = () =>
        chosen === "flat" ? probesTable(report.probes) : functionsTable(report.functions);
    return [
        h("div", "toolbar top", heading("Profile", meaning), h("div", "segments", tabs.map(tab))),
        chosen === "tree" ? treeCard() : h("section", "card", rows()),
    ];
}
