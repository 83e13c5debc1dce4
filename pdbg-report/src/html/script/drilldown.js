// A tree of calls as a table whose rows open and close.

import { SCROLL_TARGET_CLASS, fill, h } from "./dom.js";
import { count } from "./figures.js";
import { nameLink, objectLink, tag } from "./links.js";
import { go, rememberSoon, route } from "./route.js";
import { total } from "./split.js";
import { frameLink } from "./stacks.js";
import {
    bodyRow,
    figureColumn,
    headRow,
    keepingSorted,
    moreOf,
    nameColumn,
    splitColumns,
    wide,
} from "./table.js";
import { branchAt, branchesFrom, lineOf, lossOf, pathOf, shortName } from "./tree.js";

/** @import { Branch } from "./tree.js" */

/** How many of a node's children show at first. */
const INITIAL_CHILDREN = 30;
/** Rows are indented no further than this, and a line is opened no deeper by itself. */
const MAX_INDENTS = 24;
const MAX_AUTO_OPEN_DEPTH = 200;

/**
 * The node that the URL names, or else the end of the line of the largest.
 * @param {Branch} root
 * @param {(a: Branch, b: Branch) => number} order
 */
function startingBranch(root, order) {
    const [path, name] = [route.params.get("node"), route.params.get("at")];
    const isInverted = route.params.has("inverted");
    if (path !== null) return branchAt(root, path);
    const isNamed = (/** @type {Branch} */ it) => !it.use && it.name === name;
    const named =
        name !== null && (isInverted ? root.children : branchesFrom(root)).filter(isNamed);
    if (named && named.length > 0) return named.sort(order)[0];
    let branch = root;
    while (branch.depth < (isInverted ? 1 : MAX_AUTO_OPEN_DEPTH) && branch.children.length > 0) {
        branch = branch.children.reduce((best, next) => (order(next, best) < 0 ? next : best));
    }
    return branch;
}

/**
 * @param {Branch} root
 * @param {string} sorted The name of a column, or `loss`.
 */
export function drillDown(root, sorted) {
    const hasCalls = root.children.some((branch) => branch.calls !== null);
    /** @type {import("./table.js").Column<Branch>[]} */
    const all = [
        nameColumn("call", nameCell),
        wide(figureColumn("calls", (branch) => branch.calls, count)),
        wide(figureColumn("self", (branch) => total(branch.own) || null)),
        ...splitColumns("total", total(root.split), (/** @type {Branch} */ branch) => branch),
    ];
    const columns = keepingSorted(all, sorted).filter(({ name }) => hasCalls || name !== "calls");
    const size = columns.find((column) => column.name === sorted)?.size ?? lossOf;
    /** @type {(a: Branch, b: Branch) => number} */
    const order = (a, b) => size(b) - size(a) || total(b.split) - total(a.split);
    let current = startingBranch(root, order);
    /** How many children each open node shows. */
    const open = new Map(lineOf(current).map((branch) => [branch, INITIAL_CHILDREN]));
    const body = h("tbody");
    /** @type {Map<Branch, HTMLElement>} */
    const shown = new Map();

    /** @param {Branch} branch */
    function nameCell(branch) {
        const { name, use, frame, children, depth, iterations } = branch;
        const toggle = {
            class: "toggle",
            tabindex: -1,
            "aria-label": `Open or close ${name}`,
            click: () => flip(branch),
        };
        const code = branch.parent ? nameLink(name, shortName(branch)) : name;
        const label = use ? objectLink(use) : frame ? frameLink(frame) : code;
        const loop = iterations !== null && [" ", tag(`loop, ${count(iterations)} iterations`)];
        const text = h("span", "", label, loop);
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
        const next = [root];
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
        rememberSoon({ node: pathOf(current), at: undefined });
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
export function sortBy(sort) {
    go({ sort, node: undefined, at: undefined });
}
