// Opens a page in headless Chromium, and notes whatever a self-contained page must never do.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { Browser, BrowserContextOptions } from "playwright-core" */

/** Starts the browser that CHROMIUM names, or else the one on PATH. */
export function launch() {
    const directories = process.env.PATH?.split(delimiter) ?? [];
    const onPath = directories.map((directory) => join(directory, "chromium")).find(existsSync);
    const executablePath = process.env.CHROMIUM ?? onPath;
    if (!executablePath) throw new Error("Install chromium, or set CHROMIUM to its path.");
    return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * @param {Browser} browser
 * @param {string} file
 * @param {string} fragment
 * @param {BrowserContextOptions} options
 */
export async function open(browser, file, fragment = "", options = {}) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    const url = pathToFileURL(file).href;
    page.setDefaultTimeout(20_000);
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on("request", (request) => {
        if (request.url().split("#")[0] !== url) faults.push(`a request for ${request.url()}`);
    });
    await page.goto(url + fragment);
    return { page, faults };
}

/**
 * Waits until what has been done so far is on the screen.
 * @param {import("playwright-core").Page} page
 */
export function painted(page) {
    return page.evaluate(
        () =>
            new Promise((done) =>
                setTimeout(() => requestAnimationFrame(() => requestAnimationFrame(done))),
            ),
    );
}
