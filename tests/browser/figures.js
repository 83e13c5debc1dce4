// The figures on a page are those of the JSON.

import assert from "node:assert/strict";
import { assertTime, cardOf, cellsIn, onPage, percentOf, totalOf } from "./harness.js";
import { reportOf } from "./pages.js";

onPage("the overview has the run's and each thread's figures", "uneven", async (page) => {
    const { wall_ns, time, threads, findings, critical_path } = reportOf("uneven");
    assertTime(await page.locator(".verdict dd").first().textContent(), wall_ns);
    for (const part of /** @type {const} */ (["sync", "blocked", "preempted"])) {
        const shown = await page.locator(`[data-part=${part}] strong`).textContent();
        assert.equal(shown, percentOf(time[`${part}_ns`], totalOf(time)));
    }
    const rows = await cellsIn(cardOf(page, "Threads"));
    assert.deepEqual(
        rows.map((row) => [row[0], row[5]]),
        threads.map(({ name, time }) => [name, percentOf(time.sync_ns, totalOf(time))]),
    );
    threads.forEach((thread, at) => assertTime(rows[at][1], totalOf(thread.time)));
    const [path] = await cellsIn(cardOf(page, "Critical path"));
    assert.equal(path[0], critical_path[0].probe);
    assertTime(path[1], critical_path[0].ns);
    const messages = await page.locator(".finding .pair p:first-child").allTextContents();
    assert.deepEqual(
        messages,
        findings.map((finding) => finding.message.replaceAll("`", "")),
    );
});

onPage("each probe has its calls and its own time", "uneven#profile?flat=1", async (page) => {
    const [all, { probes, call_tree }] = [await cellsIn(page.locator("main")), reportOf("uneven")];
    const rows = all.filter(([name]) => name !== "(unprobed)");
    probes.sort((a, b) => totalOf(b.self) - totalOf(a.self));
    assertTime(all.find((row) => !rows.includes(row))?.[2] ?? "", totalOf(call_tree[0].self));
    assert.deepEqual(
        rows.map((row) => row.slice(0, 2)),
        probes.map(({ name, file, line, calls }) => [`${name} ${file}:${line}`, String(calls)]),
    );
    probes.forEach((probe, at) => assertTime(rows[at][2], totalOf(probe.self)));
});

onPage("an object has its waits and their causes", "uneven#waits", async (page) => {
    const { objects, waits } = reportOf("uneven");
    const [[, operations, count, waited]] = await cellsIn(page.locator(".card").first());
    assert.deepEqual([operations, count], [objects[0].operations, objects[0].waits].map(String));
    assertTime(waited, objects[0].wait_ns);
    const [cause] = await cellsIn(page.locator(".class").first());
    assert.ok(cause[0].startsWith(waits[0].causes[0].probe));
    assertTime(cause[1], waits[0].causes[0].ns);
});

onPage("a flame is as wide as its time", "uneven#flame?frames=probes", async (page) => {
    const [root, call] = reportOf("uneven").call_tree;
    const width = async (/** @type {string} */ selector) =>
        (await page.locator(selector).first().boundingBox())?.width ?? NaN;
    const shown = (await width(`.frame[title^="${call.probe}:"]`)) / (await width(".frame"));
    assert.ok(Math.abs(shown - totalOf(call.total) / totalOf(root.total)) < 0.002);
});

onPage(
    "a sampled function has its row, and a flame as wide as its time",
    "stacks#profile?sampled=1",
    async (page) => {
        const [[name, total]] = await cellsIn(page.locator("main"));
        assert.equal(name, "app::<b>load src/main.rs:7");
        assertTime(total, 30e6);
        await page.getByRole("link", { name: "Flame graph" }).click();
        const width = async (/** @type {string} */ title) =>
            (await page.locator(`.frame[title^="${title}"]`).first().boundingBox())?.width ?? NaN;
        assert.ok(
            Math.abs((await width("app::<b>load")) / (await width("app::main")) - 0.75) < 0.002,
        );
        assert.ok(Math.abs((await width("[read]")) / (await width("app::main")) - 0.5) < 0.002);
        assert.equal(await page.locator('.frame[title^="std::rt"]').count(), 0);
        await page.getByLabel("Frames").selectOption({ index: 1 });
        await page.locator('.frame[title^="std::rt"]').waitFor();
    },
);

onPage(
    "conflicts are a matrix, and a key keeps every digit",
    "uneven#transactions",
    async (page) => {
        assert.deepEqual(await cellsIn(cardOf(page, "Who aborted whom")), [["<u>audit</u>", "3"]]);
        assert.equal(await page.locator(".matrix thead th").last().textContent(), "transfer");
        const [row] = await cellsIn(cardOf(page, "On which keys"));
        assert.equal(row[2], "accounts, key 9007199254740993");
    },
);

onPage("data is set against code, indexes and a cache line's bytes", "stalls", async (page) => {
    await page.getByRole("link", { name: "See the cache line" }).click();
    const grid = await cellsIn(cardOf(page, "Data against code"));
    assert.deepEqual(
        grid.map((row) => row.slice(1)),
        [
            ["7.00 ms", ""],
            ["2.00 ms", "3.00 ms"],
        ],
    );
    const ranges = await page
        .locator(".ranges > span")
        .evaluateAll((all) => all.map(({ style }) => `${style.left} ${style.width}`));
    assert.deepEqual(ranges, ["0% 25%", "50% 50%"]);
    const bytes = (await page.locator(".byte").allTextContents()).map((letter) => letter || ".");
    assert.equal(bytes.join(""), `${".".repeat(8)}AAAAAAAABBBBBBBB${".".repeat(40)}`);
    assert.equal(await page.locator(".wanted h2").textContent(), "False sharing in <b>grid");
});

onPage("a comparison shows what moved", "compare", async (page) => {
    /** @type {import("../../pdbg-report/src/html/script/page.js").Workload} */
    const { changes, base_ns } = /** @type {any} */ (reportOf("compare")).workloads[0];
    assertTime((await page.locator(".outcome h2").innerText()).split("from")[1], base_ns);
    assert.match(
        await page.locator("h1").innerText(),
        /uneven\.json \(new\) is slower than .*even\.json \(base\)$/,
    );
    const grown = page.locator('.frame[title^="page::solve:"] .tint').first();
    assert.equal(await grown.getAttribute("class"), "tint more");
    const [row] = await cellsIn(cardOf(page, "Critical path"));
    assert.equal(row[0], changes[0].probe);
    assertTime(row[1], changes[0].base);
    assertTime(row[3], changes[0].new - changes[0].base);
    const counts = await cellsIn(cardOf(page, "Counts"));
    assert.deepEqual(counts.find(([name]) => name.startsWith("iterations"))?.slice(1, 4), [
        "10",
        "65",
        "+550.0%",
    ]);
});

onPage("scaling shows the speed-ups and where the rest went", "scale", async (page) => {
    const steps = reportOf("scale").scaling;
    const rows = await cellsIn(cardOf(page, "Where the rest went"));
    assert.deepEqual(
        rows.map((row) => [row[0], row[2]]),
        steps.map((step) => [
            String(step.threads),
            `${(steps[0].wall_ns / step.wall_ns).toFixed(2)}x`,
        ]),
    );
    assert.equal(rows[2].at(-1), percentOf(steps[2].unused_ns, steps[2].wall_ns));
    assert.equal(await page.locator(".curve circle").count(), 3);
    const ideal = Number(/of an ideal ([\d.]+)x/.exec(await page.locator("h1").innerText())?.[1]);
    assert.equal(ideal.toFixed(2), (steps[0].wall_ns / steps[2].ideal_ns).toFixed(2));
});

onPage("the account has each use that the cores were put to", "uneven", async (page) => {
    const { capacity, cores, wall_ns } = reportOf("uneven");
    const account = cardOf(page, "What the cores did");
    const expected = capacity.map((row) => [row.use, percentOf(row.ns, cores * wall_ns)]);
    assert.deepEqual(
        (await cellsIn(account)).map((row) => row.slice(0, 2)),
        expected.filter(([, part]) => part !== "0%"),
    );
    assert.equal(await page.locator(".periods > span").count(), capacity[0].periods.length);
});
