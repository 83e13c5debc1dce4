// The pages of real programs, as their authors would read them, in both browsers.

import assert from "node:assert/strict";
import { assertTime, cardOf, cellsIn, inBoth, onPage, paramsOf, show } from "./harness.js";
import { reportOf } from "./pages.js";

inBoth("the first screen has the account and the first finding", "uneven", async (page) => {
    for (const part of [cardOf(page, "What the cores did"), page.locator(".finding h3").first()]) {
        const { y, height } = (await part.boundingBox()) ?? assert.fail();
        assert.ok(y + height < 800);
    }
    const words = page.locator(".finding .pair p").first();
    const links = await words.getByRole("link").allTextContents();
    const [{ probe, file, line }] = reportOf("uneven").findings;
    for (const name of [probe, `${file}:${line}`, "<i>step</i>", "<!--late"])
        assert.ok(links.includes(name), `${name} in ${links}`);
    await words.getByRole("link", { name: probe }).click();
    await page.locator("aside mark").waitFor();
    await page.locator("aside").getByRole("link", { name: "The longest wait it caused" }).click();
    await cardOf(page, "</script>early waited").waitFor();
});

inBoth("a wait has its chain, and namesakes are told apart", "chain#waits", async (page) => {
    const objects = (await cellsIn(page.locator(".card").first())).map(([name]) => name);
    assert.deepEqual(objects.slice(0, 2).sort(), ["ledger barrier", "ledger mutex"]);
    assert.ok(objects.slice(2).some((name) => name.endsWith("no loss")));
    await page.locator("tr", { hasText: "ledger barrier" }).getByRole("link").first().click();
    await page.locator(".wanted .tag", { hasText: "barrier" }).first().waitFor();
    assert.equal(await cardOf(page, "Why threads waited").count(), 1);
    await page.getByRole("link", { name: "See the longest wait" }).click();
    await cardOf(page, "worker (thread-3) waited").waitFor();
    assert.match(
        await page.locator(".chain").innerText(),
        /worker \(thread-2\) was itself kept waiting: through the mutex ledger, held by worker \(thread-1\)\.$/,
    );
    await show(page, "Overview");
    const threads = (await cellsIn(cardOf(page, "Threads"))).map(([name]) => name);
    assert.deepEqual(threads, ["main", ...[1, 2, 3].map((number) => `worker (thread-${number})`)]);
    assert.doesNotMatch(await page.locator(".verdict").innerText(), /Parallel efficiency/);
});

inBoth("a hundred threads' timeline shows the longest wait", "throng", async (page) => {
    const { timeline } = reportOf("throng");
    await page.getByRole("link", { name: "See the longest wait" }).first().click();
    const card = cardOf(page, "for worker-99");
    const lengths = timeline.waits
        .filter((wait) => wait.object === "step")
        .map((wait) => wait.end_ns - wait.start_ns);
    await card.waitFor();
    assertTime(await card.locator("h2").textContent(), Math.max(...lengths));
    // The keys need no click, and a wait from the list is brought into sight.
    await page.keyboard.press("+");
    await page.waitForURL((url) => url.hash.includes("from="));
    await page.setViewportSize({ width: 800, height: 500 });
    await page.locator(".list a").nth(10).click();
    await page.locator(".list tr:nth-child(11) [aria-current=true]").waitFor();
    const { y, height } = (await page.locator(".tracks").boundingBox()) ?? assert.fail();
    assert.ok(y >= 0 && y + height / 2 < 500, `the chart is at ${y}`);
});

inBoth("a range of time narrows every view", "phases", async (page) => {
    const { wall_ns, cores } = reportOf("phases");
    const { x, y, width } = (await page.locator(".periods").boundingBox()) ?? assert.fail();
    await page.mouse.move(x + 0.85 * width, y + 5);
    await page.mouse.down();
    await page.mouse.move(x + 0.98 * width, y + 5);
    await page.mouse.up();
    await page.getByRole("link", { name: "Clear the range" }).waitFor();
    const [from, to] = (paramsOf(page).get("range") ?? "").split("-").map(Number);
    assert.ok(Math.abs(from / wall_ns - 0.85) < 0.01 && Math.abs(to / wall_ns - 0.98) < 0.01);
    assertTime(
        await cardOf(page, "What the cores did").locator(".hint").textContent(),
        cores * (to - from),
    );

    await show(page, "Profile");
    const functions = (await cellsIn(page.locator("main"))).map(([name]) => name.split(" ")[0]);
    assert.ok(functions.includes("page::phases::late"), String(functions));
    assert.ok(!functions.includes("page::phases::early"));
    await show(page, "Flame graph");
    await page.locator('.frame[title^="page::phases::late"]').waitFor();
    assert.equal(await page.locator('.frame[title^="page::phases::early"]').count(), 0);
    await show(page, "Timeline");
    assertTime(await page.locator(".toolbar output:not(:empty)").textContent(), to - from);
    await page.getByRole("link", { name: "Clear the range" }).click();
    await page.getByText("or drag").waitFor();
    await show(page, "Flame graph");
    await page.locator('.frame[title^="page::phases::early"]').waitFor();
});

inBoth(
    "a function with no probe leads to its stack and its moment",
    "phases#profile",
    async (page) => {
        await page.getByRole("link", { name: "page::phases::late" }).click();
        const stack = await page.locator("aside .stack li").allTextContents();
        assert.match(stack.at(-1) ?? "", /^page::phases::late/);
        await page.getByRole("link", { name: "When it was busiest" }).click();
        await page.locator(".tracks").waitFor();
        assert.ok(Number(paramsOf(page).get("to")) > reportOf("phases").wall_ns / 5);
    },
);

inBoth("false sharing has its data, its bytes and its line", "sharing#memory", async (page) => {
    const { cores, data } = reportOf("sharing");
    const names = (await cellsIn(page.locator(".card").first())).map(([name]) => name);
    assert.ok(names[0].startsWith(data[0].name));
    // On one core nothing runs side by side.
    if (cores === 1) return;
    const line = cardOf(page, "False sharing in packed");
    const letters = await line.locator(".byte").allTextContents();
    assert.ok(letters.includes("A") && letters.includes("B"), letters.join(""));
});

inBoth("allocations are counted by probe", "allocations#memory", async (page) => {
    const [[name, own]] = await cellsIn(cardOf(page, "Allocations"));
    assert.deepEqual([name, own], ["data::boxes", "300,057"]);
});

inBoth("several transactions have their conflicts", "rounds#transactions", async (page) => {
    const rows = await cellsIn(page.locator(".card").first());
    assert.deepEqual(
        rows.map(([name, commits, aborts]) => [name.split(" ")[0], commits, aborts]).sort(),
        [
            ["guilty", "200", "0"],
            ["innocent", "20,000", "0"],
            ["reader", "0", "200"],
        ],
    );
    assert.deepEqual(await cellsIn(cardOf(page, "Who aborted whom")), [["reader", "200"]]);
});

onPage("a gateway's critical path is on its workers", "gateway#timeline", async (page) => {
    const { timeline, wall_ns } = reportOf("gateway");
    const onMain = timeline.critical.filter((leg) => leg.thread === 0);
    assert.ok(onMain.reduce((sum, leg) => sum + leg.ns, 0) < wall_ns / 3);
    await show(page, "Waits");
    await page.getByText("A hidden wait is one that no wrapper").waitFor();
});

inBoth("50,000 nodes are searched, and inverted", "large#flame?q=step_599", async (page) => {
    assert.equal(await page.locator(".toolbar output").textContent(), "500 ms, 1% of all");
    await page.goto(`${page.url().split("#")[0]}#profile?frames=stacks&inverted=1&sort=total`);
    await page.getByRole("treegrid").waitFor();
    const [root, innermost, caller] = await cellsIn(page.locator("main"));
    assert.deepEqual(
        [root, innermost, caller].map(([name, self, total]) => [name.split(" ")[0], self, total]),
        [
            ["page", "", "50.0 s"],
            ["app::step_501", "500 ms", "500 ms"],
            ["app::step_0", "", "1.00 ms"],
        ],
    );
});
