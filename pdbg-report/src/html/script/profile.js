// The profile: from the program down to each function, loop and lock, and each one's own time.

import { chosenTree } from "./chosen.js";
import { chooser, h, heading } from "./dom.js";
import { drillDown, sortBy } from "./drilldown.js";
import { report } from "./page.js";
import { wholeRunTag } from "./range.js";
import { linkTo, route } from "./route.js";
import { PARTS, partsLegend } from "./split.js";
import { functionRows, functionsTable, isNarrowed, probeRows, probesTable } from "./totals.js";

const ORDERS = ["loss", "total", "self", "calls", ...PARTS];

function treeCard() {
    const { root, controls } = chosenTree(report.probes.length > 0 ? "probes" : "stacks");
    const order = Math.max(0, ORDERS.indexOf(route.params.get("sort") ?? ""));
    const sorter = chooser("Sort by", ORDERS, order, (at) => sortBy(ORDERS[at]));
    const toolbar = h("div", "toolbar", controls, sorter, partsLegend());
    return h("section", "card", toolbar, drillDown(root, ORDERS[order]));
}

/** Each tab's parameter in the URL, its label and its meaning. */
const PROFILE_TABS = [
    [
        "tree",
        "Call tree",
        "From the program down to each function, loop and lock, opened on the largest loss: time that was not spent computing, idle waits and joins aside. Inverted, it goes from where the time was spent up to the callers.",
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
        tabs.find(([key]) => route.params.has(key)) ??
        tabs[isSampled && !route.params.has("thread") ? tabs.length - 1 : 0];
    const tab = (/** @type {string[]} */ [key, label]) => {
        const href = linkTo("profile", { [key]: 1 });
        const traits = { class: "button", href, "data-key": label, "aria-current": key === chosen };
        return h("a", traits, label);
    };
    const rows = () =>
        chosen === "flat" ? probesTable(probeRows()) : functionsTable(functionRows());
    return [
        h("div", "toolbar top", heading("Profile", meaning), h("div", "segments", tabs.map(tab))),
        chosen === "tree"
            ? treeCard()
            : h("section", "card", !isNarrowed() && wholeRunTag(), rows()),
    ];
}
