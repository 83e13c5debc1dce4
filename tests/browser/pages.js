// Makes the pages under test, from real runs where their outcome is certain.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { withQuietService, withService, withTasksAlone } from "./service.js";

/** @import { Access, Data, Report, Time } from "pdbg/report" */

const root = resolve(import.meta.dirname, "../..");
const fixtures = join(root, "tests/fixtures");
const directory = join(root, "target/tmp/browser");
/** Those of CI's own enabled build. */
const FEATURES = "enabled,serde,tracing";

/**
 * Has cargo build a program, as `cargo test` will have done already, and returns its path.
 * @param {string} name
 * @param {string} cwd
 * @param {string[]} command
 * @returns {string}
 */
function built(name, cwd, command) {
    const lines = execFileSync(
        "cargo",
        [...command, "--quiet", "--message-format=json-render-diagnostics"],
        {
            cwd,
            encoding: "utf8",
            stdio: ["ignore", "pipe", "inherit"],
            maxBuffer: Infinity,
        },
    );
    const messages = lines
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    return messages.find((it) => it.target?.name === name && !it.profile?.test && it.executable)
        .executable;
}

/** @param {string} name */
export function fileOf(name) {
    return join(directory, name);
}

/**
 * @param {string} name
 * @returns {Report}
 */
export function reportOf(name) {
    return JSON.parse(readFileSync(fileOf(`${name}.json`), "utf8"));
}

/**
 * Stalls are found by sampling, so what a run shows of them is never certain. These are invented.
 * @param {Report} report
 */
function withStalls(report) {
    const { name: probe, file, line } = report.probes[0];
    const at = (/** @type {number} */ offset) => ({
        probe,
        function: "f",
        file,
        line: line + offset,
    });
    /** @type {(thread: string, offset: number) => Access} */
    const write = (thread, offset) => ({
        thread,
        offset,
        size: 8,
        writes: true,
        data: "<b>grid",
        data_offset: offset,
        location: at(0),
    });
    /** @type {(name: string, stalls: number[]) => Data} */
    const data = (name, stalls) => ({
        ...{ name, kind: "watch", file, line, samples: 50, pattern: "private", items: 1000 },
        memory_ns: stalls[0] + stalls[1],
        code: stalls.map((memory_ns, offset) => ({ location: at(offset), memory_ns })),
        threads: [
            {
                thread: "left",
                memory_ns: stalls[0],
                writes: true,
                ranges: [{ first: 0, last: 249 }],
            },
            {
                thread: "right",
                memory_ns: stalls[1],
                writes: false,
                ranges: [{ first: 500, last: 999 }],
            },
        ],
    });
    const stalls = [{ stalled: write("left", 8), by: write("right", 16), memory_ns: 9e6 }];
    report.data = [data("<b>grid", [7e6, 2e6]), data("table", [0, 3e6])];
    report.cache_lines = [
        {
            address: 4096,
            sharing: "false-sharing",
            pattern: "write-many",
            memory_ns: 9e6,
            samples: 50,
            stalls,
        },
    ];
    report.findings = [{ ...report.findings[0], kind: "false-sharing", subject: "<b>grid" }];
    return report;
}

/**
 * Stacks are sampled too. In these, `main` takes 10 ms itself, and `load` 10 ms and 20 ms in `read`.
 * @param {Report} report
 */
function withStacks(report) {
    /** @type {(running: number, blocked: number) => Time} */
    const time = (running, blocked) => ({
        ...{ compute_ns: running * 1e6, memory_ns: 0, sync_ns: 0 },
        ...{ blocked_ns: blocked * 1e6, preempted_ns: 0 },
    });
    const place = { file: "src/main.rs", line: 7, probe: null };
    report.stacks.frames = [
        { ...place, name: "std::rt::start", kind: "function", origin: "system" },
        { ...place, name: "app::main", kind: "function", origin: "user" },
        { ...place, name: "app::<b>load", kind: "function", origin: "user" },
        { ...place, name: "[read]", kind: "kernel", origin: "system" },
    ];
    const own = [null, time(10, 0), time(10, 0), time(0, 20)];
    report.stacks.nodes = own.map((self, at) => ({ frame: at, depth: at, self, periods: [] }));
    const figures = { total: time(10, 20), self: time(10, 20), kernel_ns: 0, samples: 3 };
    report.functions = [{ ...report.stacks.frames[2], ...figures }];
    return report;
}

/**
 * One line of calls, 5,000 deep.
 * @param {Report} report
 */
function withDeepTree(report) {
    const call = (/** @type {unknown} */ _, /** @type {number} */ depth) => ({
        ...report.call_tree[0],
        objects: [],
        probe: `level${depth}`,
        depth,
    });
    const stacks = { ...report.stacks, frames: [], nodes: [] };
    return { ...report, stacks, call_tree: Array.from({ length: 5000 }, call) };
}

/**
 * Its threads come after thirty that did nothing.
 * @param {Report} report
 */
function withCrowd(report) {
    const { tracks } = report.timeline;
    const idler = (/** @type {unknown} */ _, /** @type {number} */ at) => ({
        ...tracks[0],
        thread: 100 + at,
        states: [],
    });
    tracks.unshift(...Array.from({ length: 30 }, idler));
    return report;
}

/**
 * The last moments of a minute, in which a thread has hung.
 * @param {Report} report
 */
function withHang(report) {
    const [{ file, line }] = report.probes;
    const wait = { waiter: "<b>payer", object: "journal", function: "app::pay", file, line };
    const state = { tasks: false, idle: false, joining: false, count: 1, waited_ns: 45e9 };
    const waiting = [{ ...wait, ...state, holders: ["auditor"], stack: [] }];
    return { ...report, window_start_ns: 60e9 - report.wall_ns, waiting };
}

/** @param {Report} report */
function withManyLines(report) {
    const [line] = withStalls(report).cache_lines;
    return { ...report, cache_lines: Array(20).fill(line) };
}

/**
 * Five hundred threads, and 50,000 nodes in which each of 500 functions calls 99 others for 1 ms.
 * @param {Report} report
 */
function withManyStacks(report) {
    const [, frame] = withStacks(report).stacks.frames;
    const self = { compute_ns: 1e6, memory_ns: 0, sync_ns: 0, blocked_ns: 0, preempted_ns: 0 };
    /** @type {<T>(length: number, item: (at: number) => T) => T[]} */
    const many = (length, item) => Array.from({ length }, (_, at) => item(at));
    report.stacks.frames = many(600, (at) => ({ ...frame, name: `app::step_${at}` }));
    report.stacks.nodes = many(50_000, (at) => ({
        ...(at % 100 ? { frame: 500 + (at % 100), depth: 1 } : { frame: at / 100, depth: 0 }),
        ...{ self, periods: [] },
    }));
    report.threads = many(500, (at) => ({ ...report.threads[1], name: `worker-${at}` }));
    return report;
}

export function makePages() {
    const target = join(root, "target/tmp/end-to-end/target");
    const options = ["--release", "--features=enabled", `--target-dir=${target}`];
    const [fixture, data, transactions] = ["page", "data", "transactions"].map((name) =>
        built(name, fixtures, ["build", `--bin=${name}`, ...options]),
    );
    const gateway = built("gateway", root, [
        "build",
        "--example=gateway",
        `--features=${FEATURES}`,
    ]);
    const command = built("cargo-pdbg", root, ["test", "--workspace", "--test=cli", "--no-run"]);
    rmSync(directory, { recursive: true, force: true });
    mkdirSync(directory, { recursive: true });

    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("PDBG"));
    /** @type {(program: string, words: string[], settings?: Record<string, string>) => void} */
    const run = (program, words, settings = {}) => {
        const env = { ...Object.fromEntries(inherited), ...settings };
        const { status, stderr } = spawnSync(program, words, {
            cwd: fixtures,
            env,
            encoding: "utf8",
        });
        // A comparison that finds a slow-down ends with 1.
        if (status !== 0 && status !== 1) throw new Error(`${program} ${words}: ${stderr}`);
    };
    /** @type {(name: string, program: string, ...words: string[]) => void} */
    const record = (name, program, ...words) =>
        run(program, words, {
            PDBG_JSON: fileOf(`${name}.json`),
            PDBG_HTML: fileOf(`${name}.html`),
        });
    for (const name of ["uneven", "even", "nothing", "chain", "throng", "phases"])
        record(name, fixture, name);
    record("sharing", data, "sharing");
    record("allocations", data, "allocations");
    record("rounds", transactions, "rounds");
    record("gateway", gateway);
    run(fixture, ["even"], { PDBG: "passive", PDBG_HTML: fileOf("passive.html") });

    /** @type {(name: string, saved: string, ...options: string[]) => void} */
    const render = (name, saved, ...options) =>
        run(command, [
            "report",
            saved,
            "--format=html",
            "--output",
            fileOf(`${name}.html`),
            ...options,
        ]);
    for (const [name, change] of Object.entries({
        stalls: withStalls,
        stacks: withStacks,
        deep: withDeepTree,
        crowd: withCrowd,
        hang: withHang,
        lines: withManyLines,
        large: withManyStacks,
        service: withService,
        quiet: withQuietService,
        tasks: withTasksAlone,
    })) {
        writeFileSync(fileOf(`${name}.json`), JSON.stringify(change(reportOf("uneven"))));
        render(name, fileOf(`${name}.json`));
    }
    render("bare", fileOf("uneven.json"), "--no-source");
    render("every-field", join(root, "pdbg-report/tests/saved/format-1-every-field.json"));

    const outputs = (/** @type {string} */ name) => [
        fileOf(`${name}.json`),
        "--html",
        fileOf(`${name}.html`),
    ];
    run(command, [
        "compare",
        fileOf("even.json"),
        fileOf("uneven.json"),
        "--json",
        ...outputs("compare"),
    ]);
    run(command, [
        "compare",
        fileOf("quiet.json"),
        fileOf("service.json"),
        "--html",
        fileOf("latency.html"),
    ]);
    const scale = ["scale", "--threads=1,2,4", "--runs=1", "--cmd"];
    run(command, [...scale, `'${fixture}' sliced {threads}`, "--output", ...outputs("scale")]);
    run(command, [...scale, "true", "--html", fileOf("scale-unrecorded.html")]);
}
