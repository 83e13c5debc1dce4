// For the benchmark in benches/page: prints how many milliseconds each view of a page takes, from the
// start of loading the file until it is painted.

import { launchChromium, open, painted } from "./browser.js";

const [file, ...views] = process.argv.slice(2);
const browser = await launchChromium();
for (const view of views) {
    const { page, faults } = await open(browser, file, `#${view}`);
    await painted(page);
    const millis = await page.evaluate(() => performance.now());
    if (faults.length > 0 || (await page.locator(".card").count()) === 0) {
        throw new Error(`${view} did not show: ${faults}`);
    }
    console.log(millis);
    await page.close();
}
await browser.close();
