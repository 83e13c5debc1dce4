// Getting around: by pointer, by keyboard, and by URL.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { painted } from "./browser.js";
import { assertTime, cardOf, cellsIn, onPage, paramsOf } from "./harness.js";
import { reportOf } from "./pages.js";

/** @import { Page } from "playwright-core" */

const SELECTED = "tr[aria-selected=true] .name";

/**
 * Makes a move in the timeline, and returns the window that the URL then has.
 * @param {Page} page
 * @param {() => Promise<unknown>} move
 */
async function windowAfter(page, move) {
    const before = page.url();
    await move();
    await page.waitForURL((url) => url.href !== before);
    const [from, to] = ["from", "to"].map((name) => Number(paramsOf(page).get(name)));
    return { from, to, length: to - from };
}

/** @param {Page} page */
async function picture(page) {
    // The range is written with the first picture.
    await page.locator(".toolbar output:not(:empty)").waitFor();
    await painted(page);
    return page
        .locator(".tracks canvas")
        .evaluate((/** @type {HTMLCanvasElement} */ canvas) => canvas.toDataURL());
}

onPage("a finding leads to its wait, and that to the source line", "uneven", async (page) => {
    const { timeline, probes } = reportOf("uneven");
    await page.getByRole("link", { name: "See the longest wait" }).first().click();
    const card = cardOf(page, "</script>early waited");
    const rows = await cellsIn(card);
    const wait = timeline.waits[Number(paramsOf(page).get("wait"))];
    assert.equal(wait.object, "<i>step</i>");
    assertTime(await card.locator("h2").textContent(), wait.end_ns - wait.start_ns);
    assert.deepEqual(await card.locator("th").allTextContents(), [
        "probe",
        "culprit: <!--late",
        "waiter: </script>early",
        "difference",
    ]);
    assert.deepEqual(
        rows.map((row) => row[0]),
        wait.paths.map((step) => step.probe),
    );
    const { culprit_ns, waiter_ns, difference_ns } = wait.paths[0];
    [culprit_ns, waiter_ns, difference_ns].forEach((nanos, at) =>
        assertTime(rows[0][at + 1], nanos),
    );

    await card.locator(".cause .place").click();
    const { file, line } = probes.find((probe) => probe.name === wait.cause) ?? assert.fail();
    const text = readFileSync(`${import.meta.dirname}/../fixtures/${file}`, "utf8").split("\n")[
        line - 1
    ];
    assert.equal(await page.locator("aside mark").textContent(), `${line}${text}`);
    assert.match(
        await page.locator("aside pre").innerText(),
        /\/\/ <\/script><!-- <b>a line of source<\/b>/,
    );

    await page.goBack();
    await page.locator("aside").waitFor({ state: "hidden" });
    await page.goBack();
    await page.locator(".verdict").waitFor();
});

onPage(
    "the timeline zooms and pans, and its URL brings the same picture back",
    "uneven#timeline",
    async (page) => {
        const [{ wall_ns }, whole] = [reportOf("uneven"), await picture(page)];
        const half = await windowAfter(page, () =>
            page.getByRole("button", { name: "Zoom in" }).click(),
        );
        assert.ok(
            Math.abs(half.length - wall_ns / 2) <= 1 && Math.abs(half.from - wall_ns / 4) <= 1,
        );
        assert.notEqual(await picture(page), whole);

        const panned = await windowAfter(page, () => page.locator(".tracks").press("ArrowRight"));
        assert.ok(panned.from > half.from && Math.abs(panned.length - half.length) <= 2);
        await page.locator(".tracks").hover();
        await page.keyboard.down("Control");
        const wheeled = await windowAfter(page, () => page.mouse.wheel(0, -100));
        await page.keyboard.up("Control");
        assert.ok(wheeled.from > panned.from && wheeled.to < panned.to);
        await page.mouse.down();
        const { y, height } = (await page.locator(".tracks").boundingBox()) ?? assert.fail();
        const dragged = await windowAfter(page, () => page.mouse.move(900, y + height / 2));
        await page.mouse.up();
        assert.ok(dragged.from < wheeled.from);

        const last = await picture(page);
        await page.reload();
        assert.equal(await picture(page), last);
        await page.locator(".tracks").press("0");
        assert.equal(await picture(page), whole);
    },
);

// In a crowd, the wait's thread would be out of sight unless it were brought to the top.
for (const name of ["uneven", "crowd"]) {
    onPage(`a click on a wait explains it: ${name}`, `${name}#timeline`, async (page) => {
        const { waits } = reportOf("uneven").timeline;
        const index = waits.findLastIndex(
            (wait) => wait.thread === 1 && wait.object === "<i>step</i>",
        );
        await page.goto(`${page.url()}?from=${waits[index].start_ns}&to=${waits[index].end_ns}`);
        await painted(page);
        const { y, height } = (await page.locator(".tracks").boundingBox()) ?? assert.fail();
        const tooltip = page.locator(".tooltip:visible", { hasText: "Wait at <i>step</i>" });
        for (let down = y; down < y + height && (await tooltip.count()) === 0; down += 10) {
            await page.mouse.move(700, down);
        }
        await windowAfter(page, () => page.mouse.down().then(() => page.mouse.up()));
        assert.equal(paramsOf(page).get("wait"), String(index));
    });
}

onPage("a crowded timeline comes back to where it was", "crowd#timeline?top=200", async (page) => {
    await painted(page);
    assert.equal(await page.locator(".tracks").evaluate((tracks) => tracks.scrollTop), 200);
});

onPage(
    "the profile opens on the largest loss, and sorts by any part",
    "uneven#profile?thread=1",
    async (page) => {
        assert.equal(await page.locator(SELECTED).textContent(), "<i>step</i> barrier");
        await page.getByRole("button", { name: "blocked" }).click();
        await page.locator(SELECTED, { hasText: "rows loop, 5 iterations" }).waitFor();
        await page.getByLabel("Sort by").selectOption("compute");
        await page.locator(SELECTED, { hasText: "prepare" }).waitFor();
    },
);

onPage(
    "the keyboard alone goes from view to view, down the tree, and to source",
    "uneven",
    async (page) => {
        const press = async (/** @type {string} */ keys) => {
            for (const key of keys.split(" "))
                await page.keyboard.press(key).then(() => painted(page));
        };
        const focused = () => page.evaluate(() => document.activeElement?.textContent ?? "");
        await press("2");
        for (let tabs = 0; tabs < 40 && (await page.locator("tr:focus").count()) === 0; tabs++)
            await press("Tab");
        await press("Home ArrowLeft");
        assert.equal(await page.locator("main tbody tr").count(), 1);
        await press("ArrowRight ArrowDown Enter");
        assert.equal(await page.locator("aside:focus h2").textContent(), "page::solve");
        await press("Escape");
        assert.match(await focused(), /^page::solve/);

        await press("3");
        await page.locator(".frame").first().focus();
        await press("ArrowDown Enter");
        assert.deepEqual(
            [await focused(), await page.locator(".frame.caller").count()],
            ["page::solve", 1],
        );

        await press("4");
        await page.locator(".tracks").focus();
        await press("n n p");
        assert.equal(await page.locator("tr:nth-child(2) [aria-current=true]").count(), 1);

        await press("/ > s t e p");
        assert.equal(await page.locator("h1").textContent(), "1 result");
        assert.equal((await cellsIn(cardOf(page, "Objects")))[0][0], "<i>step</i> barrier");
    },
);

onPage(
    "a name that means something in a URL still leads to its object",
    "uneven#waits",
    async (page) => {
        await page.getByRole("link", { name: "journal &amp; #1" }).click();
        await page.reload();
        await cardOf(page, "Why threads waited at journal &amp; #1").waitFor();
    },
);

onPage(
    "the theme follows the system's, and can be changed",
    "uneven#timeline",
    async (page) => {
        const scheme = () =>
            page.evaluate(() => getComputedStyle(document.documentElement).colorScheme);
        const dark = await picture(page);
        assert.equal(await scheme(), "dark");
        await page.getByRole("button", { name: "Light or dark" }).click();
        assert.equal(await scheme(), "light");
        assert.notEqual(await picture(page), dark);
    },
    { colorScheme: "dark" },
);
