// Every view of every kind of page: text stays text, it fits its window, and axe finds nothing serious.

import assert from "node:assert/strict";
import axe from "axe-core";
import { painted } from "./browser.js";
import { cardOf, onPage } from "./harness.js";
import { reportOf } from "./pages.js";
import { REFRESH } from "./service.js";

/** @import { Page } from "playwright-core" */

const PHONE = /** @type {const} */ ({ viewport: { width: 400, height: 800 }, colorScheme: "dark" });

/**
 * @param {Page} page
 * @param {(fragment: string) => Promise<void>} check
 * @param {string[]} [fragments] By default, those of its tabs.
 */
async function inEachView(page, check, fragments) {
    const tabs = await page
        .locator("nav a")
        .evaluateAll((all) => all.map((tab) => tab.getAttribute("href") ?? ""));
    assert.ok(tabs.length > 0);
    for (const fragment of fragments ?? tabs) {
        await page.evaluate((hash) => (location.hash = hash), fragment);
        await painted(page);
        assert.doesNotMatch(
            await page.locator("main").innerText(),
            /NaN|undefined|Infinity|\[object|^$/,
            fragment,
        );
        await check(fragment);
    }
}

/** @type {(page: Page, fragment: string) => Promise<void>} */
async function assertSound(page, fragment) {
    // The fixture's names hold these tags, and the page has none of its own.
    assert.equal(await page.locator("img, b, u, i:not(.swatch), main script").count(), 0, fragment);
    const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    assert.ok(overflow <= 0, `${fragment} is ${overflow} px too wide`);
    const { violations } = await page.evaluate(() =>
        /** @type {{ axe: typeof axe }} */ (/** @type {any} */ (window)).axe.run({
            resultTypes: ["violations"],
        }),
    );
    const serious = violations.filter(
        ({ impact }) => impact === "serious" || impact === "critical",
    );
    assert.deepEqual(
        serious.map(
            ({ id, nodes }) => `${fragment} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
        ),
        [],
    );
}

const STALLS = [
    "overview",
    "profile",
    "profile?sampled=1",
    "flame",
    "timeline",
    "waits",
    "memory",
    "transactions",
    "search?q=e&probe=page::solve",
    "overview?range=1000000-200000000",
    "profile?inverted=1&range=1000000-200000000",
    "waits?range=1000000-200000000",
];

for (const [look, options] of Object.entries({ "light and wide": {}, "dark and narrow": PHONE })) {
    for (const [name, fragments] of Object.entries({
        stalls: STALLS,
        service: ["overview", "requests", `requests?probe=${REFRESH}`, "timeline?task=1"],
        compare: ["comparison"],
        latency: ["comparison"],
        scale: ["scaling"],
    })) {
        const body = async (/** @type {Page} */ page) => {
            await page.evaluate(axe.source);
            await inEachView(page, (fragment) => assertSound(page, fragment), fragments);
        };
        onPage(`${name} is sound, ${look}`, name, body, options);
    }
}

for (const name of ["every-field", "passive", "tasks", "scale-unrecorded"]) {
    onPage(`each view of ${name} has a heading`, name, (page) =>
        inEachView(page, async () => assert.equal(await page.locator("h1").count(), 1)),
    );
}

onPage("a URL that names nothing falls back on what there is", "stalls", (page) => {
    const junk =
        "?wait=1e9&from=5&to=-3&thread=99&node=0.5&sort=x&object=x&data=x&cache=-4&probe=x&line=%&range=9-x&track=7e7&function=x&kind=x";
    const fragments = ["nowhere", "timeline", "profile", "flame", "waits", "memory"].map(
        (view) => view + junk,
    );
    return inEachView(
        page,
        async () => assert.ok((await page.locator(".card").count()) > 0),
        fragments,
    );
});

onPage("so does one that names no request or task", "service", (page) =>
    inEachView(page, async () => assert.ok((await page.locator(".card").count()) > 1), [
        "requests?request=x&sort=x&order=x",
        "timeline?task=1e9",
        "timeline?task=0.5&wait=-1",
    ]),
);

onPage("an empty run says so, and what to do", "nothing", async (page) => {
    // Even a run of a millisecond may get a sample.
    const isSampled = reportOf("nothing").functions.length > 0;
    const advice = isSampled ? /by function/ : /No probe ran\. Put #\[pdbg::probe\]/;
    assert.match(await page.locator("main").innerText(), advice);
    await inEachView(page, async () => assert.equal(await page.locator("h1").count(), 1));
});

onPage("a tree that is 5,000 deep opens at its foot", "deep#profile?at=level4999", async (page) => {
    assert.equal(await page.locator("[aria-selected=true] .name").textContent(), "level4999");
    await page.getByRole("link", { name: "Flame graph" }).click();
    await page.locator(".frame").last().click();
    await page.locator(".frame", { hasText: "level140" }).waitFor();
});

onPage("a page without source holds none, and says so", "bare#waits", async (page) => {
    assert.doesNotMatch(await page.content(), /a line of source/);
    await cardOf(page, "Why threads waited").locator(".place").first().click();
    await page.getByText("This page was made without source.").waitFor();
});
