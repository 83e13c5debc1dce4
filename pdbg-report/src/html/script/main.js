// The frame around the views: the tabs, the search box, the theme, and showing what the URL asks for.

import { comparisonView } from "./comparison.js";
import { transactionsView } from "./conflicts.js";
import { SCROLL_TARGET_CLASS, fill, h, isShortcut } from "./dom.js";
import { flameView } from "./flame.js";
import { inspected } from "./inspector.js";
import { allocatingProbes, memoryView } from "./memory.js";
import { overviewView } from "./overview.js";
import { page, report } from "./page.js";
import { profileView } from "./profile.js";
import { hasPeriods } from "./range.js";
import { requestsView } from "./requests.js";
import { INSPECTOR_PARAMETERS, go, linkBack, linkHere, linkTo, readRoute, route } from "./route.js";
import { scalingView } from "./scaling.js";
import { searchView } from "./search.js";
import { keep, stored } from "./storage.js";
import { rangeStrip } from "./strip.js";
import { timelineView } from "./timeline.js";
import { waitsView } from "./waits.js";

/** @typedef {{ name: string, label: string, draw: () => import("./dom.js").Child }} View */

/** The views that have something to show. The first is the default. */
function viewsOfPage() {
    if (!page.report) return [{ name: "comparison", label: "Comparison", draw: comparisonView }];
    const isScaled = report.scaling.length > 1;
    const memory = [report.data, report.lines, report.cache_lines, allocatingProbes()];
    const hasTasks = report.requests.length > 0 || report.task_waits.length > 0;
    /** @type {[string, string, View["draw"], boolean][]} */
    const all = [
        ["scaling", "Scaling", scalingView, isScaled],
        ["overview", "Overview", overviewView, report.recorded || !isScaled],
        ["requests", "Requests", requestsView, hasTasks],
        ["profile", "Profile", profileView, report.call_tree.length > 0],
        ["flame", "Flame graph", flameView, report.call_tree.length > 0],
        ["timeline", "Timeline", timelineView, report.timeline.tracks.length > 0],
        ["waits", "Waits", waitsView, report.objects.length > 0],
        ["memory", "Memory", memoryView, memory.some((rows) => rows.length > 0)],
        ["transactions", "Transactions", transactionsView, report.transactions.length > 0],
    ];
    return all.filter((view) => view[3]).map(([name, label, draw]) => ({ name, label, draw }));
}

const views = viewsOfPage();
const subject = page.report ? [report.program, report.benchmark].filter(Boolean).join(": ") : "";
const tabs = views.map(({ name, label }) => {
    // The view may have changed since its link was set.
    const click = () => (tab.href = linkBack(name));
    const tab = h("a", { click }, label);
    return tab;
});
const content = h("main", { tabindex: -1 });
const panel = h("aside", { tabindex: -1, "aria-label": "Details", hidden: true });
const searchBox = h("input", { type: "search", placeholder: "Search  /", "aria-label": "Search" });
/** Where the focus goes back to when the panel closes. */
let opener = document.activeElement;

function currentView() {
    if (route.view === "search" && page.report)
        return { name: "search", label: "Search", draw: searchView };
    return views.find((view) => view.name === route.view) ?? views[0];
}

/** @param {boolean} isAnother Whether a different view was shown until now. */
function drawView(isAnother) {
    const { name, label, draw } = currentView();
    const focused = document.activeElement;
    const [key, hadFocus] = [focused?.getAttribute("data-key"), content.contains(focused)];
    try {
        const isTimed = page.report && hasPeriods() && name !== "scaling";
        fill(content, isTimed && rangeStrip(), draw());
    } catch (error) {
        fill(content, h("p", "warning", `This view could not be drawn: ${error}`));
        reportError(error);
    }
    document.title = [subject, label, "pdbg"].filter(Boolean).join(" · ");
    views.forEach((view, at) => {
        tabs[at].ariaCurrent = view.name === name ? "page" : null;
        tabs[at].setAttribute("href", linkBack(view.name));
    });
    if (focused !== searchBox)
        searchBox.value = name === "search" ? (route.params.get("q") ?? "") : "";
    if (isAnother) scrollTo(0, 0);
    content.querySelector(`.${SCROLL_TARGET_CLASS}`)?.scrollIntoView({ block: "nearest" });
    const twin = key ? content.querySelector(`[data-key="${CSS.escape(key)}"]`) : null;
    if (hadFocus) (twin instanceof HTMLElement ? twin : content).focus({ preventScroll: true });
}

function drawPanel() {
    const [details, wasOpen] = [inspected(), !panel.hidden];
    const hadFocus = panel.contains(document.activeElement);
    if (!hadFocus) opener = document.activeElement;
    fill(panel, details).hidden = !details;
    panel.scrollTop = 0;
    if (details) panel.focus({ preventScroll: true });
    else if (wasOpen && hadFocus)
        (opener instanceof HTMLElement && opener.isConnected ? opener : content).focus({
            preventScroll: true,
        });
}

/** @param {boolean} isFirst */
function follow(isFirst) {
    const [view, state] = [route.view, linkHere(INSPECTOR_PARAMETERS)];
    readRoute(views[0].name);
    // Opening the panel leaves the view as it is.
    if (isFirst || state !== linkHere(INSPECTOR_PARAMETERS)) drawView(view !== route.view);
    drawPanel();
}

function search() {
    const target = linkTo("search", { q: searchBox.value });
    // One step of history for a search, and not one for each letter.
    if (route.view === "search") history.replaceState(null, "", target);
    else history.pushState(null, "", target);
    follow(false);
}

/** @param {string} [theme] By default the one that was last chosen, or else the system's. */
function setTheme(theme = stored("localStorage", "theme") ?? systemTheme()) {
    document.documentElement.dataset.theme = theme;
    content.querySelector(".tracks")?.dispatchEvent(new Event("themechange"));
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
    if (event.key === "Escape" && !panel.hidden) go(INSPECTOR_PARAMETERS);
    if (!isShortcut(event)) return;
    if (event.key === "/") searchBox.focus();
    else if (/^[1-9]$/.test(event.key)) tabs[Number(event.key) - 1]?.click();
    else return;
    event.preventDefault();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");
const flipTheme = () => {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    keep("localStorage", "theme", theme);
    setTheme(theme);
};
const themeButton = h(
    "button",
    { class: "button", title: "Light or dark", "aria-label": "Light or dark", click: flipTheme },
    "◐",
);
const brand = h("div", "brand", h("strong", "", "pdbg"), h("span", { title: subject }, subject));
const tools = h("div", "tools", page.report?.recorded && searchBox, themeButton);
document.body.append(
    h("header", "top-bar", brand, h("nav", { "aria-label": "Views" }, tabs), tools),
    h("div", "columns", content, panel),
);

searchBox.addEventListener("input", search);
prefersDark.addEventListener("change", () => setTheme());
addEventListener("hashchange", () => follow(false));
addEventListener("keydown", shortcut);
setTheme();
follow(true);
