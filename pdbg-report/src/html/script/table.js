// Tables that sort, and that show only their first rows until more are asked for.

import { fill, h } from "./dom.js";
import { count, largest, share, time } from "./figures.js";
import { remember, route } from "./route.js";
import {
    PART_DESCRIPTIONS,
    PARTS,
    UNKNOWN_MEMORY_HINT,
    bar,
    partsOf,
    splitBar,
    swatch,
    total,
} from "./split.js";

/** @import { Percentiles, Time } from "pdbg/report" */
/** @import { Child } from "./dom.js" */

/**
 * @template T
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: T) => Child} cell
 * @property {string} [kind] Its classes: `name`, `figure` or `chart`, and `wide` if a phone can do without.
 * @property {(row: T) => number} [size] What it sorts by, the largest first.
 * @property {string} [title]
 * @property {string} [colour]
 */

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {?string} sorted
 * @param {(name: string) => void} [sort]
 */
export function headRow(columns, sorted, sort) {
    const head = (/** @type {Column<T>} */ { name, kind, size, title, colour }) => {
        const label = [colour && swatch(colour), name || h("span", "unseen", "bar")];
        const order = name === sorted ? "descending" : undefined;
        const button = { "data-key": `sort ${name}`, click: () => sort?.(name) };
        const traits = { class: kind, scope: "col", title, "aria-sort": order };
        return h("th", traits, size && sort ? h("button", button, label) : label);
    };
    return h("tr", "", columns.map(head));
}

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T} row
 */
export function bodyRow(columns, row) {
    return h(
        "tr",
        "",
        columns.map(({ kind, cell }) => h("td", kind ?? "", cell(row))),
    );
}

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {{ most?: number, sortKey?: string }} options With a key in the URL, it can be sorted.
 */
export function table(columns, rows, { most = 25, sortKey } = {}) {
    const box = h("div", "table");
    const draw = () => {
        const sorted = sortKey ? route.params.get(sortKey) : null;
        const size = columns.find((column) => column.name === sorted)?.size;
        const ordered = size ? [...rows].sort((a, b) => size(b) - size(a)) : rows;
        const shown = keepingSorted(columns, sorted);
        const head = h("thead", "", headRow(shown, sorted, sortKey ? sort : undefined));
        const body = h(
            "tbody",
            "",
            ordered.slice(0, most).map((row) => bodyRow(shown, row)),
        );
        const more = h(
            "button",
            { class: "more-rows", click: showMore },
            moreOf(rows.length - most),
        );
        fill(box, h("table", "", head, body), rows.length > most && more);
    };
    /** @param {string} name */
    const sort = (name) => {
        remember({ [sortKey ?? ""]: name });
        draw();
        box.querySelector("th[aria-sort]")?.querySelector("button")?.focus();
    };
    const showMore = () => {
        const first = most;
        most += Math.max(100, most);
        draw();
        const row = box.querySelectorAll("tbody tr")[first];
        if (row instanceof HTMLElement) Object.assign(row, { tabIndex: -1 }).focus();
    };
    draw();
    return box;
}

/** @param {number} left */
export function moreOf(left) {
    return `Show more (${count(left)} left)`;
}

/**
 * @template T
 * @param {string} name
 * @param {(row: T) => Child} cell
 * @returns {Column<T>}
 */
export function nameColumn(name, cell) {
    return { name, cell, kind: "name" };
}

/**
 * @template T
 * @param {string} name
 * @param {(row: T) => ?number} value
 * @param {(value: number) => string} written
 * @returns {Column<T>}
 */
export function figureColumn(name, value, written = time) {
    const cell = (/** @type {T} */ row) => (value(row) === null ? "" : written(value(row) ?? 0));
    return { name, cell, kind: "figure", size: (row) => value(row) ?? -1 };
}

/**
 * The median, p90, p99 and longest, each after a `~` if it rests on a sample.
 * @template T
 * @param {(row: T) => ?Percentiles} percentilesOf
 * @returns {Column<T>[]}
 */
export function percentileColumns(percentilesOf) {
    /** @type {[string, "p50_ns" | "p90_ns" | "p99_ns" | "max_ns"][]} */
    const fields = [
        ["median", "p50_ns"],
        ["p90", "p90_ns"],
        ["p99", "p99_ns"],
        ["longest", "max_ns"],
    ];
    return fields.map(([name, field]) => {
        const column = figureColumn(
            name,
            (/** @type {T} */ row) => percentilesOf(row)?.[field] ?? null,
        );
        return { ...column, cell: (row) => [percentilesOf(row)?.sampled && "~", column.cell(row)] };
    });
}

/**
 * @template T
 * @param {Column<T>} column
 * @returns {Column<T>}
 */
export function wide(column) {
    return { ...column, kind: `${column.kind ?? ""} wide` };
}

/**
 * The same columns, of which a narrow window keeps the one that is `sorted`.
 * @template T
 * @param {Column<T>[]} columns
 * @param {?string} sorted
 */
export function keepingSorted(columns, sorted) {
    return columns.map((column) =>
        column.name === sorted ? { ...column, kind: column.kind?.replace(" wide", "") } : column,
    );
}

/**
 * @template T
 * @param {string} colour
 * @param {T[]} rows
 * @param {(row: T) => number} size
 * @returns {Column<T>}
 */
export function barColumn(colour, rows, size, scale = largest(rows, size)) {
    return { name: "", kind: "chart", cell: (row) => bar([[colour, size(row)]], scale) };
}

/**
 * A time, its stacked bar, and each part's share. A part sorts by its time.
 * @template T
 * @param {string} name
 * @param {number} scale
 * @param {(row: T) => { split: Time, samples: number, rest?: number }} timeOf
 * @returns {Column<T>[]}
 */
export function splitColumns(name, scale, timeOf) {
    /** @type {(part: import("./split.js").Part) => Column<T>} */
    const column = (part) => ({
        name: part,
        kind: "figure wide",
        title: PART_DESCRIPTIONS[part],
        colour: part,
        size: (row) => partsOf(timeOf(row).split, timeOf(row).samples)[part] ?? 0,
        cell: (row) => {
            const { split, samples } = timeOf(row);
            const size = partsOf(split, samples)[part];
            if (total(split) === 0) return "";
            if (size === null)
                return h("span", { class: "faint", title: UNKNOWN_MEMORY_HINT }, "?");
            const text = share(size, total(split));
            return h(
                "span",
                { class: text === "0%" ? "faint" : undefined, title: time(size) },
                text,
            );
        },
    });
    const chart = (/** @type {T} */ row) => {
        const { split, samples, rest } = timeOf(row);
        return splitBar(split, samples, scale, rest);
    };
    return [
        figureColumn(name, (row) => total(timeOf(row).split)),
        { name: "", kind: "chart", cell: chart },
        ...PARTS.map(column),
    ];
}

/**
 * A grid whose cells are darker the larger they are.
 * @param {string} corner What the rows and the columns are.
 * @param {Child[]} rows
 * @param {Child[]} columns
 * @param {(row: number, column: number) => number} value
 * @param {(value: number) => string} written
 */
export function matrix(corner, rows, columns, value, written) {
    const values = rows.map((_, row) => columns.map((_, column) => value(row, column)));
    const most = largest(values.flat(), (size) => size);
    const cell = (/** @type {number} */ size) =>
        h("td", { style: `--heat:${size / (most || 1)}` }, size ? written(size) : "");
    const head = h(
        "tr",
        "",
        [corner, ...columns].map((name) => h("th", { scope: "col" }, name)),
    );
    const body = rows.map((name, at) =>
        h("tr", "", h("th", { scope: "row" }, name), values[at].map(cell)),
    );
    const grid = h("table", "matrix", h("thead", "", head), h("tbody", "", body));
    return h("div", { class: "scrolls", tabindex: 0, role: "group", "aria-label": corner }, grid);
}
