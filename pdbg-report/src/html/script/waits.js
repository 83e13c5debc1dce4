// Every object that threads waited at, and for one of them, why they did.

import { SCROLL_TARGET_CLASS, card, facts, h, heading, hint } from "./dom.js";
import { count, largest, moment, share, signedTime, time } from "./figures.js";
import {
    HIDDEN_MEANING,
    action,
    kindTag,
    nameLink,
    objectLink,
    placeLink,
    tag,
    threadLink,
} from "./links.js";
import { waitsWhere } from "./moments.js";
import { objectRows, objectsTable } from "./objects.js";
import { NO_PROBE, UNPROBED, isLock, isRest, lengthOf, report, waitFrame } from "./page.js";
import { wholeRunTag } from "./range.js";
import { linkTo, route } from "./route.js";
import { snippet } from "./source.js";
import { bar, legend, signedBar } from "./split.js";
import { figureColumn, nameColumn, table, wide } from "./table.js";
import { isNarrowed } from "./totals.js";
import { stackList, usualStack, whereaboutsOf } from "./whereabouts.js";

/** @import { Cause, Object as Shared, Term, Wait, WaitClass } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/** The most classes of waits that are explained for one object. */
const MAX_WAIT_CLASSES = 20;

/** @param {WaitClass} row */
function causesTable({ causes, wait_ns }) {
    const name = (/** @type {Cause} */ cause) => [
        nameLink(cause.probe),
        cause.function &&
            h(
                "small",
                "",
                "mostly in ",
                nameLink(cause.function.name),
                " ",
                placeLink(cause.function),
            ),
    ];
    const chart = (/** @type {Cause} */ { probe, ns, blocked_ns, preempted_ns }) => {
        if (probe !== UNPROBED && NO_PROBE.has(probe)) return bar([["neutral", ns]], wait_ns);
        const parts = Object.entries({
            compute: ns - blocked_ns - preempted_ns,
            blocked: blocked_ns,
            preempted: preempted_ns,
        });
        return bar(
            parts.map(([part, size]) => [
                part,
                size,
                `${part === "compute" ? "running" : part} ${time(size)}`,
            ]),
            wait_ns,
        );
    };
    /** @type {Column<Cause>[]} */
    const columns = [
        nameColumn("caused by", name),
        figureColumn("time", (cause) => cause.ns),
        wide(
            figureColumn(
                "share",
                (cause) => cause.ns,
                (ns) => share(ns, wait_ns),
            ),
        ),
        { name: "", kind: "chart", cell: chart },
    ];
    return table(columns, causes, { most: 6 });
}

/** @param {Term[]} terms */
function explanationTable(terms) {
    const scale = largest(terms, (term) => Math.abs(term.ns));
    /** @type {Column<Term>[]} */
    const columns = [
        nameColumn("culprit's path less the waiter's", (term) => nameLink(term.probe)),
        figureColumn("time", (term) => term.ns, signedTime),
        { name: "", kind: "chart", cell: (term) => signedBar(term.ns, scale) },
    ];
    return table(columns, terms, { most: 8 });
}

/** @param {WaitClass} row */
function classSection(row) {
    const through = row.chain.map((link, at) => [at ? ", and before that " : "", objectLink(link)]);
    return h(
        "section",
        "class",
        h(
            "h3",
            "",
            `${time(row.wait_ns)} of waiting in `,
            nameLink(row.waiter),
            isRest(row) && [" ", tag(row.idle ? "idle, no loss" : "join, no loss")],
            wholeRunTag(),
        ),
        through.length > 0 && hint("The culprit had itself waited at ", through, "."),
        row.sampled_ns > 0 &&
            hint(
                `${time(row.sampled_ns)} of this was in brief waits, whose causes are from a sample.`,
            ),
        h(
            "div",
            "pair",
            causesTable(row),
            row.explanation.some((term) => term.ns < 0) && explanationTable(row.explanation),
        ),
        row.waker.length > 0 &&
            h("details", "", h("summary", "", "The stack that ended them"), stackList(row.waker)),
    );
}

/** @param {{ wait: Wait, index: number }[]} waits */
function longestWaitsTable(waits) {
    /** @type {Column<{ wait: Wait, index: number }>[]} */
    const columns = [
        nameColumn("longest waits", ({ wait, index }) => [
            threadLink(wait.thread),
            ", ",
            h(
                "a",
                { href: linkTo("timeline", { wait: index }) },
                `from ${moment(wait.start_ns, lengthOf(wait) / 10)}`,
            ),
        ]),
        nameColumn("mostly because of", ({ wait }) => nameLink(wait.cause)),
        figureColumn("length", ({ wait }) => lengthOf(wait)),
    ];
    return waits.length > 0 && table(columns, waits, { most: 3 });
}

/**
 * The longest of the holds that were timed, which are a sample, and of those in the timeline.
 * @param {Shared} object
 * @returns {[string, string | null, string?]}
 */
function longestHoldFact(object) {
    const { name, holds } = object;
    if (!holds?.sampled) return ["Longest hold", holds && time(holds.max_ns)];
    const kept = report.timeline.holds.filter((hold) => isLock(object) && hold.name === name);
    return [
        "Longest hold",
        `at least ${time(Math.max(holds.max_ns, largest(kept, lengthOf)))}`,
        "Of a sample of the holds, and of the long ones that kept others waiting",
    ];
}

/** @param {Shared} object */
function objectCard(object) {
    const isHere = (/** @type {Wait | WaitClass} */ it) =>
        it.object === object.name && it.kind === object.kind;
    const classes = report.waits.filter(isHere).sort((a, b) => +isRest(a) - +isRest(b));
    const waits = waitsWhere(isHere);
    const { holds, hold_ns } = object;
    const about = holds?.sampled === false ? "" : "~";
    const stack = usualStack(whereaboutsOf((frame) => frame.name === waitFrame(object.name)));
    const lines = snippet(object, 1, 3);
    const key = legend([
        ["compute", "the culprit was running"],
        ["blocked", "blocked"],
        ["preempted", "preempted"],
    ]);
    return card(
        `Why threads waited at ${object.name}`,
        [kindTag(object.kind), " ", placeLink(object), wholeRunTag()],
        facts([
            ["Waited", time(object.wait_ns)],
            ["Operations that waited", `${count(object.waits)} of ${count(object.operations)}`],
            ["Held", hold_ns !== null && about + time(hold_ns)],
            ["Median hold", holds && about + time(holds.p50_ns)],
            longestHoldFact(object),
        ]),
        h(
            "div",
            "toolbar",
            waits.length > 0 &&
                action("See the longest wait", "timeline", { wait: waits[0].index }),
            classes.length > 0 && key,
        ),
        classes.length > 1 &&
            hint("The waits are grouped by where they happened, and then by like causes."),
        classes.slice(0, MAX_WAIT_CLASSES).map(classSection),
        classes.length > MAX_WAIT_CLASSES &&
            hint(
                `The JSON has ${count(classes.length - MAX_WAIT_CLASSES)} shorter classes of waits.`,
            ),
        classes.length === 0 &&
            hint(
                object.waits ? "The causes of these waits were not traced." : "Nobody waited here.",
            ),
        longestWaitsTable(waits),
        (stack || lines) && h("div", "pair", stack, lines && h("div", "", lines)),
    );
}

export function waitsView() {
    const [rows, name, kind] = [objectRows(), route.params.get("object"), route.params.get("kind")];
    const named = report.objects.filter((it) => it.name === name && it.kind === (kind ?? it.kind));
    const chosen = named.length > 0 ? named : rows.slice(0, 1).map((row) => row.object);
    const cards = chosen.map(objectCard);
    if (named.length > 0) cards[0].classList.add(SCROLL_TARGET_CLASS);
    return [
        heading(
            "Waits",
            "Every lock, barrier, channel and join, and the code that kept threads waiting there. The largest loss is first. Choose one to see its causes.",
        ),
        h(
            "section",
            "card",
            isNarrowed() ? hint("The waiting in the range, as samples place it.") : wholeRunTag(),
            objectsTable(rows, chosen),
            report.objects.some((object) => object.kind === "hidden") && hint(HIDDEN_MEANING),
        ),
        cards,
    ];
}
