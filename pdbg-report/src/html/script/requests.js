// Each kind of request, and what its typical and its slowest requests spent their time on.

import { taskWaitsCard } from "./awaits.js";
import { DELAYS, delayLink, delaysLegend } from "./delays.js";
import { card, h, heading, hint } from "./dom.js";
import { count, share, sum, time } from "./figures.js";
import { action, breakable, placeLink, nameLink } from "./links.js";
import { report } from "./page.js";
import { wholeRunTag } from "./range.js";
import { INSPECTOR_PARAMETERS, changing, route } from "./route.js";
import { slowestCard } from "./slowest.js";
import { bar } from "./split.js";
import { figureColumn, nameColumn, percentileColumns, table, wide } from "./table.js";

/** @import { LatencyTerm, Request } from "pdbg/report" */
/** @import { Column } from "./table.js" */

/** The kinds that lead the overview, as in `text/requests.rs`. */
const MAX_LEADING_REQUESTS = 3;
/** Smaller terms are shown only when more rows are asked for. */
const MIN_TERM_SHARE = 0.005;

/** @param {LatencyTerm[]} terms */
function latencyOf(terms) {
    return sum(terms, (term) => term.ns);
}

/** @param {Request} request */
function leadLine({ name, count: all, percentiles, typical, tail }) {
    const figure = (/** @type {number} */ nanos) => h("strong", "", time(nanos));
    const cause = latencyOf(tail) > latencyOf(typical) && [
        ` The tail is ${share(tail[0].ns, latencyOf(tail))} `,
        delayLink(tail[0].how, tail[0].probe),
        tail[0].file !== "" && [" (", placeLink(tail[0]), ")"],
        ".",
    ];
    return h(
        "p",
        "",
        `${count(all)} of `,
        nameLink(name),
        percentiles && [", p50 ", figure(percentiles.p50_ns), ", p99 ", figure(percentiles.p99_ns)],
        ".",
        cause,
    );
}

/** The overview's first card, if the program served requests. */
export function requestsLead() {
    const { requests } = report;
    const isCut = requests.length > MAX_LEADING_REQUESTS;
    const link = action(
        isCut ? `See all ${count(requests.length)} kinds` : "See the requests",
        "requests",
    );
    return (
        requests.length > 0 &&
        h(
            "section",
            "card lead",
            h("header", "", h("h2", "", "Requests", wholeRunTag()), link),
            requests.slice(0, MAX_LEADING_REQUESTS).map(leadLine),
        )
    );
}

/** @param {Request} chosen */
function kindsCard(chosen) {
    const { requests } = report;
    const name = (/** @type {Request} */ request) => {
        if (requests.length === 1) return breakable(request.name);
        const traits = {
            ...changing({ ...INSPECTOR_PARAMETERS, request: request.name }),
            "data-key": `request ${request.name}`,
            "aria-current": request === chosen,
        };
        return h("a", traits, breakable(request.name));
    };
    /** @type {Column<Request>[]} */
    const columns = [
        nameColumn("request", name),
        figureColumn("count", (request) => request.count, count),
        ...percentileColumns((/** @type {Request} */ request) => request.percentiles).map(
            (column) => (["median", "p99"].includes(column.name) ? column : wide(column)),
        ),
        wide(figureColumn("traced", (request) => request.traced, count)),
    ];
    const most = Math.max(10, requests.indexOf(chosen) + 1);
    return h(
        "section",
        "card",
        wholeRunTag(),
        table(columns, requests, { most, sortKey: "sort" }),
        requests.some((request) => request.percentiles?.sampled) &&
            hint("~ rests on a sample of the requests."),
    );
}

/**
 * @param {string} title
 * @param {string} meaning
 * @param {LatencyTerm[]} terms
 * @param {number} scale The same for both sections, so that their bars can be compared.
 */
function termsSection(title, meaning, terms, scale) {
    const whole = latencyOf(terms);
    const size = (/** @type {LatencyTerm} */ term) => term.ns;
    /** @type {Column<LatencyTerm>[]} */
    const columns = [
        nameColumn("spent", (term) => [delayLink(term.how, term.probe), " ", placeLink(term)]),
        figureColumn("time", size),
        figureColumn("share", size, (nanos) => share(nanos, whole)),
        { name: "", kind: "chart", cell: ({ how, ns }) => bar([[DELAYS[how].colour, ns]], scale) },
    ];
    const most = Math.max(1, terms.filter(({ ns }) => ns >= MIN_TERM_SHARE * whole).length);
    return h(
        "section",
        "terms",
        h("h3", "", `${title}: ${time(whole)}`),
        hint(meaning),
        terms.length > 0 && table(columns, terms, { most }),
    );
}

/** @param {Request} request */
function explanationCard({ name, count: all, traced, typical, tail }) {
    const scale = Math.max(latencyOf(typical), latencyOf(tail));
    const terms = [
        termsSection("Typically", "The mean of the middle half.", typical, scale),
        termsSection("More in the slowest 1%", "What those had more of, on average.", tail, scale),
    ];
    return h(
        "section",
        "card",
        h("h2", "", "Where the time of ", nameLink(name), " went", wholeRunTag()),
        traced > 0
            ? [
                  traced < all &&
                      hint(`From the ${count(traced)} of ${count(all)} that were traced.`),
                  h("div", "pair", terms),
                  delaysLegend([...typical, ...tail]),
              ]
            : hint("None of these requests was traced, so only their latencies are known."),
    );
}

export function requestsView() {
    const { requests } = report;
    const chosen = requests.find(({ name }) => name === route.params.get("request")) ?? requests[0];
    return [
        heading("Requests", [
            "Each part of a latency is charged to the code that caused it, which may be another task's.",
            requests.length > 1 && " Choose a kind to see its parts.",
        ]),
        chosen
            ? [kindsCard(chosen), explanationCard(chosen), slowestCard(chosen)]
            : card(
                  "No requests",
                  "Mark a handler with #[pdbg::probe(request)] to see its latency.",
              ),
        taskWaitsCard(),
    ];
}
