// An invented service, since the tail of a real one is never certain. Its names hold markup.

/** @import { Delay, Finding, Percentiles, Probe, Report, Suspension } from "pdbg/report" */

export const HANDLER = "app::<b>item";
export const REFRESH = "app::<i>refresh";
export const LABEL = "GET /<img src=x onerror=alert(1)>";
/** In a file that nothing else in the report names. */
const QUERY = { file: "src/lib.rs", line: 1 };
export const UNPROBED_PLACE = `${QUERY.file}:${QUERY.line}`;

/** @param {number} millis */
function nanos(millis) {
    return Math.round(millis * 1e6);
}

/** @type {(millis: number[], sampled?: boolean) => Percentiles} */
function percentiles(millis, sampled = false) {
    const [p50_ns, p90_ns, p99_ns, max_ns] = millis.map(nanos);
    return { p50_ns, p90_ns, p99_ns, max_ns, timed: 2400, sampled };
}

/** @type {(probe: string, how: Delay, millis: number, at?: string) => import("pdbg/report").RequestStep} */
function step(probe, how, millis, at) {
    return { probe, how, at: at ?? null, ns: nanos(millis) };
}

/** @type {(name: string, from: number, to: number, how: Delay, cause: string) => Suspension} */
function suspension(name, from, to, how, cause) {
    return { task: from, name, start_ns: nanos(from), end_ns: nanos(to), cause, how };
}

/**
 * Its handler's slowest calls wait at a mutex that is held while a token is refreshed.
 * @param {Report} report
 * @param {number} stall How many milliseconds they wait.
 */
export function withService(report, stall = 57) {
    const [{ file, line }] = report.probes;
    const latencies = percentiles(stall > 1 ? [4, 5, stall + 3, stall + 9] : [3, 3.5, 4, 5]);
    /** @type {(name: string, whole: Percentiles, suspended: number) => Probe} */
    const probe = (name, whole, suspended) => ({
        ...report.probes[0],
        ...{ name, percentiles: whole, suspended_ns: nanos(suspended) },
        polls: percentiles([0.008, 0.1, 0.2, 1.2], true),
    });
    report.probes.push(
        probe(HANDLER, latencies, 9600 + 100 * stall),
        probe(REFRESH, percentiles([stall, stall, stall, stall]), 10 * stall),
    );
    /** @type {(probe: string, how: Delay, millis: number, line?: number) => import("pdbg/report").LatencyTerm} */
    const term = (probe, how, millis, line = 0) => ({
        ...{ probe, how, ns: nanos(millis) },
        ...{ file: line ? file : "", line },
    });
    const steps = [
        step(HANDLER, "running", 1),
        step(REFRESH, "waiting", 60, "mutex at <u>.rs:5"),
        step("(wake-up)", "ready", 2),
        step("app::query", "awaiting", 3),
    ];
    report.requests = [
        {
            ...{
                name: HANDLER,
                count: 2400,
                percentiles: latencies,
                traced: 1200,
                histogram: null,
            },
            typical: [
                { ...term("app::query", "awaiting", 3), ...QUERY },
                term(HANDLER, "running", 1, line),
            ],
            tail: [term(REFRESH, "waiting", stall, line), term("(wake-up)", "ready", 3)],
            slowest: [
                { label: LABEL, start_ns: nanos(9), ns: nanos(66), steps },
                { label: null, start_ns: 0, ns: nanos(33), steps: [step(HANDLER, "blocked", 33)] },
            ],
        },
        {
            ...{ name: "app::health &#1", count: 7, percentiles: null, traced: 0, histogram: null },
            ...{ typical: [], tail: [], slowest: [] },
        },
    ];
    const causes = Object.entries({ [REFRESH]: 900, "(wake-up)": 99, "(other)": 1 });
    report.task_waits = [
        {
            ...{ object: "mutex", waiter: HANDLER, file: "src/bin/<u>.rs", line: 5, waits: 155 },
            wait_ns: nanos(1000),
            causes: causes.map(([probe, millis]) => ({ probe, ns: nanos(millis) })),
        },
        {
            ...{ object: "worker", waiter: "", file: "", line: 0, waits: 7000, wait_ns: nanos(50) },
            causes: [{ probe: "(preempted)", ns: nanos(50) }],
        },
    ];
    report.wall_ns = nanos(3000);
    report.timeline.tasks = [
        suspension("app::writer", 5, 25, "ready", "app::index"),
        suspension(HANDLER, 10, 70, "waiting", REFRESH),
        suspension(HANDLER, 20, 71, "waiting", REFRESH),
        suspension(HANDLER, 1000, 2000, "waiting", "app::query"),
    ];
    /** @type {(kind: Finding["kind"], subject: string, probe: string, speedup: ?number) => Finding} */
    const finding = (kind, subject, probe, speedup) => ({
        ...report.findings[0],
        ...{ kind, subject, probe, speedup, speedup_range: null, lost_ns: 0, stack: [] },
        p99_ns: [latencies.p99_ns, nanos(5)],
    });
    report.findings = [
        finding("lock-contention", "mutex at src/bin/<u>.rs:5", REFRESH, null),
        finding("pool-exhaustion", "semaphore in app::query", "app::query", 1.5),
        finding("stalled-runtime", "workers", "app::index", null),
        finding("tail-latency", HANDLER, "app::lookup", null),
    ];
    return report;
}

/**
 * The same before the stall came in.
 * @param {Report} report
 */
export function withQuietService(report) {
    return { ...withService(report, 0.5), findings: [] };
}

/**
 * Its tasks wait, but none is a request.
 * @param {Report} report
 */
export function withTasksAlone(report) {
    const service = withService(report);
    const findings = [{ ...service.findings[1], p99_ns: null }];
    return { ...service, requests: [], findings };
}
