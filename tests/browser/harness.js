// What the tests share: the browsers, pages that must stay free of faults, and reading figures back.

import assert from "node:assert/strict";
import { after, before, it } from "node:test";
import { launchChromium, launchFirefox, open } from "./browser.js";
import { fileOf, makePages } from "./pages.js";

/** @import { Browser, BrowserContextOptions, Locator, Page } from "playwright-core" */
/** @import { Time } from "pdbg/report" */

/** @type {Record<string, Browser>} */
const browsers = {};

before(async () => {
    makePages();
    browsers.Chromium = await launchChromium();
    browsers.Firefox = await launchFirefox();
});
after(() => Promise.all(Object.values(browsers).map((browser) => browser.close())));

/**
 * @param {string} browser
 * @param {string} place The page's name, and a fragment.
 * @param {(page: Page) => Promise<unknown>} body
 * @param {BrowserContextOptions} [options]
 */
async function visit(browser, place, body, options) {
    const [name, fragment] = place.split(/(?=#)/);
    const { page, faults } = await open(
        browsers[browser],
        fileOf(`${name}.html`),
        fragment,
        options,
    );
    try {
        await body(page);
    } finally {
        await page.close();
        assert.deepEqual(faults, []);
    }
}

/**
 * A test on one page in Chromium, which also fails on any console error, dialog or request.
 * @type {(title: string, place: string, body: (page: Page) => Promise<unknown>,
 *     options?: BrowserContextOptions) => void}
 */
export function onPage(title, place, body, options) {
    it(title, () => visit("Chromium", place, body, options));
}

/**
 * The same in Firefox too.
 * @type {(title: string, place: string, body: (page: Page) => Promise<unknown>) => void}
 */
export function inBoth(title, place, body) {
    onPage(title, place, body);
    it(`${title}, in Firefox`, () => visit("Firefox", place, body));
}

/**
 * Goes to a view by its tab.
 * @type {(page: Page, name: string) => Promise<void>}
 */
export async function show(page, name) {
    await page.locator("nav").getByRole("link", { name }).click();
    await page.locator("nav [aria-current]", { hasText: name }).waitFor();
}

/** @param {Page} page */
export function paramsOf(page) {
    return new URLSearchParams(page.url().split("?")[1]);
}

/**
 * The text of each cell in the body of the tables below `place`.
 * @param {Locator} place
 */
export async function cellsIn(place) {
    await place.locator("tbody tr").first().waitFor();
    return place
        .locator("tbody tr")
        .evaluateAll((rows) =>
            rows.map((row) => [...row.children].map((cell) => cell.textContent.trim())),
        );
}

/** @type {(page: Page, title: string) => Locator} */
export function cardOf(page, title) {
    return page.locator(".card", { has: page.getByRole("heading", { name: title }) });
}

/**
 * Asserts that a time is shown as `nanos` to three figures.
 * @param {?string} text
 * @param {number} nanos
 */
export function assertTime(text, nanos) {
    const [, digits, unit] =
        /([−\d.]+) (ns|µs|ms|s)/.exec(text ?? "") ?? assert.fail(`no time in ${text}`);
    const shown = Number(digits.replace("−", "-")) * 1000 ** ["ns", "µs", "ms", "s"].indexOf(unit);
    assert.ok(Math.abs(shown - nanos) <= 0.005 * Math.abs(nanos) + 0.5, `${text} for ${nanos} ns`);
}

/** @param {Time} time */
export function totalOf(time) {
    return Object.values(time).reduce((/** @type {number} */ sum, part) => sum + (part ?? 0), 0);
}

/** @type {(part: number, whole: number) => string} */
export function percentOf(part, whole) {
    return `${Math.round((100 * part) / whole)}%`.replace("-", "−");
}
