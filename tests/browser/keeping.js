// What a reader has chosen stays chosen, and stays in sight.

import assert from "node:assert/strict";
import { assertTime, cardOf, cellsIn, inBoth, onPage, show, totalOf } from "./harness.js";
import { reportOf } from "./pages.js";

inBoth(
    "a sort, a thread and a theme outlast a visit elsewhere and a reload",
    "uneven",
    async (page) => {
        await page.getByRole("button", { name: "Light or dark" }).click();
        await show(page, "Waits");
        await page.getByRole("button", { name: "operations" }).click();
        await page.reload();
        await show(page, "Profile");
        await page.getByLabel("Thread").selectOption("<!--late");
        await page.locator("tbody tr", { hasText: "<!--late" }).waitFor();
        await show(page, "Overview");
        await page.reload();
        await show(page, "Waits");
        assert.equal(await page.locator("th[aria-sort]").textContent(), "operations");
        await show(page, "Profile");
        assert.equal(await page.getByLabel("Thread").inputValue(), "<!--late");
        assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
    },
);

onPage(
    "a narrow window keeps the sorted column",
    "uneven#profile?sort=blocked",
    async (page) => {
        const heads = await page.locator("th:visible").allTextContents();
        assert.deepEqual([heads.includes("blocked"), heads.includes("sync")], [true, false]);
    },
    { viewport: { width: 500, height: 800 } },
);

onPage(
    "another row's panel starts at its top",
    "uneven#profile?flat=1&probe=page::solve",
    async (page) => {
        const panel = page.locator("aside");
        assert.equal(await panel.evaluate((it) => (it.scrollBy(0, 50), it.scrollTop)), 50);
        await page.locator("main").getByRole("link", { name: "page::solve/prepare" }).click();
        await panel.getByRole("heading", { name: "page::solve/prepare" }).waitFor();
        assert.equal(await panel.evaluate((it) => it.scrollTop), 0);
    },
    { viewport: { width: 1280, height: 400 } },
);

onPage(
    "a panel has the chosen thread's figures",
    "uneven#profile?thread=1&probe=page::solve",
    async (page) => {
        const { call_tree } = reportOf("uneven").threads[1];
        const [total, , calls] = await page.locator("aside dd").allTextContents();
        assertTime(total, totalOf(call_tree[1].total));
        assert.equal(calls, "1");
    },
);

onPage("the probes of a flame graph fill its width", "uneven#flame?frames=probes", async (page) => {
    const widths = await page
        .locator('.frame[style*="--level:1;"]')
        .evaluateAll((all) => all.map((frame) => parseFloat(frame.style.width)));
    assert.ok(Math.abs(widths.reduce((sum, width) => sum + width) - 100) < 1, String(widths));
});

onPage("a line is found as a finding gives it", "uneven", async (page) => {
    const [{ file, line, probe }] = reportOf("uneven").findings;
    await page.getByLabel("Search").fill(`${file.split("/").at(-1)}:${line}`);
    assert.match(await cardOf(page, "Source").locator("mark").innerText(), new RegExp(`^${line}`));
    const [[name]] = await cellsIn(cardOf(page, "Probes"));
    assert.equal(name, `${probe} ${file}:${line}`);
    await page.locator(".finding").first().waitFor();
});

onPage("cache lines that do not show are counted", "lines#memory", async (page) => {
    await page.getByRole("link", { name: "8 more cache lines" }).click();
    await page.locator(".bytes").nth(19).waitFor();
});
