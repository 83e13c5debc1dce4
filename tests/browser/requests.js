// A service's page: its requests, and the waits of its tasks.

import assert from "node:assert/strict";
import { painted } from "./browser.js";
import { cardOf, cellsIn, onPage, paramsOf } from "./harness.js";
import { reportOf } from "./pages.js";
import { HANDLER, LABEL, REFRESH, UNPROBED_PLACE } from "./service.js";

/** Where the invented probes are. */
function place() {
    const [{ file, line }] = reportOf("service").probes;
    return `${file}:${line}`;
}

onPage("a program without tasks has no view of requests", "uneven", async (page) => {
    await page.locator(".verdict").waitFor();
    assert.equal(await page.getByText("Requests").count(), 0);
});

onPage("a service's overview leads with its requests", "service", async (page) => {
    const lead = page.locator("main .card").first();
    assert.deepEqual(await lead.locator("p").allTextContents(), [
        `2,400 of ${HANDLER}, p50 4.00 ms, p99 60.0 ms. The tail is 95% waiting for ${REFRESH} (${place()}).`,
        "7 of app::health &#1.",
    ]);
    await lead.getByRole("link", { name: "See the requests" }).click();
    await page.getByRole("heading", { name: "Requests", level: 1 }).waitFor();
});

onPage("a window's overview says so, and who is still waiting", "hang", async (page) => {
    assert.match(await page.locator(".verdict").innerText(), /The last .+ of 60.0 s/);
    assert.deepEqual(await cardOf(page, "Still waiting").locator("td").allTextContents(), [
        "<b>payer",
        "journal ",
        `app::pay ${place()}`,
        "auditor",
        "1",
        "45.0 s",
    ]);
});

onPage("a tail that is shorter than a typical request is not blamed", "quiet", async (page) => {
    assert.doesNotMatch(await page.locator(".lead").innerText(), /The tail/);
});

onPage("a finding has its p99, and leads to a task's wait", "service", async (page) => {
    assert.deepEqual(await page.locator(".finding h3").allTextContents(), [
        "Lock contention",
        "Pool exhaustion",
        "Stalled runtime",
        "Tail latency",
    ]);
    const gains = await page.locator(".gain").allTextContents();
    assert.ok(gains.every((gain) => gain.startsWith("p99 from 60.0 ms to about 5.00 ms")));
    assert.deepEqual(
        gains.map((gain) => gain.includes("faster")),
        [false, true, false, false],
    );
    const first = page.locator(".finding .actions > :first-child");
    assert.deepEqual(await first.allTextContents(), Array(4).fill("See the requests"));
    const waits = await page
        .getByRole("link", { name: "See the longest wait" })
        .evaluateAll((all) => all.map((link) => link.getAttribute("href")));
    assert.deepEqual(waits, ["#timeline?task=1", "#timeline?task=3", "#timeline?task=0"]);
});

onPage("a typical request is set beside the tail", "service#requests", async (page) => {
    assert.deepEqual(await cellsIn(page.locator(".card").first()), [
        [HANDLER, "2,400", "4.00 ms", "5.00 ms", "60.0 ms", "66.0 ms", "1,200"],
        ["app::health &#1", "7", "", "", "", "", "0"],
    ]);
    assert.deepEqual(await page.locator(".terms h3").allTextContents(), [
        "Typically: 4.00 ms",
        "More in the slowest 1%: 60.0 ms",
    ]);
    assert.deepEqual(await cellsIn(page.locator(".terms")), [
        [`awaiting in app::query ${UNPROBED_PLACE}`, "3.00 ms", "75%", ""],
        [`running ${HANDLER} ${place()}`, "1.00 ms", "25%", ""],
        [`waiting for ${REFRESH} ${place()}`, "57.0 ms", "95%", ""],
        ["ready (wake-up)", "3.00 ms", "5%", ""],
    ]);
    await page.locator(".terms").getByRole("link", { name: REFRESH }).click();
    await page.locator("aside").getByRole("heading", { name: REFRESH }).waitFor();

    await page.getByRole("link", { name: "app::health &#1" }).click();
    await page.reload();
    await page.getByText("None of these requests was traced").waitFor();
});

onPage("a line that only a term names has its source", "service#requests", async (page) => {
    await page.locator(".terms .place", { hasText: UNPROBED_PLACE }).click();
    await page.locator("aside mark").waitFor();
});

onPage("a slow request has its steps, and leads to its wait", "service#requests", async (page) => {
    const slow = page.locator(".slow");
    assert.deepEqual(await slow.locator("summary").allTextContents(), [
        `66.0 ms ${LABEL} from 9 ms`,
        `33.0 ms ${HANDLER} from 0 ms`,
    ]);
    assert.deepEqual(await cellsIn(slow.first()), [
        [`running ${HANDLER}`, "0 ns", "1.00 ms", ""],
        [`waiting for ${REFRESH}, at the mutex at <u>.rs:5`, "1.00 ms", "60.0 ms", ""],
        ["ready (wake-up)", "61.0 ms", "2.00 ms", ""],
        ["awaiting in app::query", "63.0 ms", "3.00 ms", ""],
    ]);
    const pieces = await slow
        .locator("summary .bar > span")
        .evaluateAll((all) => all.map((it) => `${it.className} ${parseInt(it.style.width)}`));
    assert.deepEqual(pieces, ["compute 1", "sync 90", "ready 3", "awaiting 4", "blocked 50"]);
    await slow.last().locator("summary").press("Enter");
    await slow.last().getByText("blocked in").waitFor();

    await slow.first().getByRole("link", { name: "In the timeline" }).click();
    await cardOf(page, "A task waited 60.0 ms").waitFor();
});

for (const name of ["service", "tasks"]) {
    onPage(`the waits of tasks have their causes: ${name}`, `${name}#requests`, async (page) => {
        assert.deepEqual(await cellsIn(cardOf(page, "Where tasks waited")), [
            [
                `mutex in ${HANDLER} src/bin/<u>.rs:5`,
                `90% ${REFRESH}10% (wake-up)`,
                "155",
                "1.00 s",
                "",
            ],
            ["worker", "100% (preempted)", "7,000", "50.0 ms", ""],
        ]);
    });
}

onPage(
    "a panel tells whole calls from polls",
    `service#overview?probe=${HANDLER}`,
    async (page) => {
        assert.deepEqual(await cellsIn(page.locator("aside .table").first()), [
            ["whole call", "4.00 ms", "5.00 ms", "60.0 ms", "66.0 ms"],
            ["one poll", "~8.00 µs", "~100 µs", "~200 µs", "~1.20 ms"],
        ]);
    },
);

onPage("the lengths of async code in format 1 are those of polls", "every-field", async (page) => {
    await page.goto(`${page.url()}#profile?flat=1`);
    await page.locator("main tbody a").first().click();
    const rows = await cellsIn(page.locator("aside .table").first());
    assert.deepEqual(
        rows.map(([name]) => name),
        ["one poll"],
    );
});

onPage("a click on a task's wait explains it", "service#timeline?from=0&to=80e6", async (page) => {
    await cardOf(page, "A task waited 1.00 s").waitFor();
    const { y, height } = (await page.locator(".tracks").boundingBox()) ?? assert.fail();
    // The second overlaps the first, so it needs a lane of its own to be found.
    for (const [index, length] of [
        [1, "60.0 ms"],
        [2, "51.0 ms"],
    ]) {
        await painted(page);
        const tooltip = page.locator(".tooltip:visible", {
            hasText: `${HANDLER} waited ${length}`,
        });
        for (let down = y; down < y + height && (await tooltip.count()) === 0; down += 8) {
            await page.mouse.move(700, down);
        }
        assert.ok((await tooltip.innerText()).includes(`Mostly waiting for ${REFRESH}`));
        await page.mouse.down().then(() => page.mouse.up());
        const cause = cardOf(page, `A task waited ${length}`).locator(".cause");
        assert.equal(await cause.textContent(), `Mostly because of ${REFRESH} ${place()}`);
        assert.equal(paramsOf(page).get("task"), String(index));
    }
    await page.locator(".tracks").press("n");
    await cardOf(page, "A task waited 20.0 ms for a worker").waitFor();

    await cardOf(page, "Longest waits of threads").getByRole("link").first().click();
    await cardOf(page, "A task waited").waitFor({ state: "detached" });
    assert.equal(paramsOf(page).get("task"), null);
});

onPage("a comparison has latencies, their causes, and suspension", "latency", async (page) => {
    assert.deepEqual(
        await cellsIn(cardOf(page, "Latency").filter({ has: page.locator("table") })),
        [
            [`median of ${HANDLER}`, "3.00 ms", "4.00 ms", "+1.00 ms", ""],
            [`p99 of ${HANDLER}`, "4.00 ms", "60.0 ms", "+56.0 ms", ""],
            [`caused by ${REFRESH}`, "500 µs", "57.0 ms", "+56.5 ms", ""],
        ],
    );
    const [row] = await cellsIn(cardOf(page, "Suspended"));
    assert.deepEqual(row, [HANDLER, "9.65 s", "15.3 s", "+5.65 s", ""]);
});
