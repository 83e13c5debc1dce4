// Opens a page in a headless browser, and notes whatever a self-contained page must never do.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

/** @import { Browser, BrowserContextOptions } from "playwright-core" */

/**
 * The program that a variable names, or else the first of `names` on PATH.
 * @type {(variable: string, names: string[]) => string}
 */
function executable(variable, names) {
    const directories = process.env.PATH?.split(delimiter) ?? [];
    const paths = names.flatMap((name) => directories.map((directory) => join(directory, name)));
    const path = process.env[variable] ?? paths.find(existsSync);
    if (!path) throw new Error(`Install ${names[0]}, or set ${variable} to its path.`);
    return path;
}

export function launchChromium() {
    const executablePath = executable("CHROMIUM", ["chromium"]);
    return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Mozilla's own build, over WebDriver BiDi. From 1.65 on, Playwright needs a newer one than Debian's. */
export function launchFirefox() {
    const executablePath = executable("FIREFOX", ["firefox-esr", "firefox"]);
    return firefox.launch({ channel: "moz-firefox", executablePath });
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
