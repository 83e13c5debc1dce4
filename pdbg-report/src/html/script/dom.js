// Builds elements. A string child is always a text node, so nothing here can be taken for markup.

/**
 * @typedef {Node | string | null | undefined | false} Leaf
 * @typedef {Leaf | { [index: number]: Child, flat: unknown }} Child Arrays may nest.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Traits
 */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
    const content = document.createDocumentFragment();
    const leaves = /** @type {Leaf[]} */ (children.flat(Infinity));
    leaves.forEach((leaf) => leaf && content.append(leaf));
    element.replaceChildren(content);
    return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Traits} traits Attributes, and listeners under the names of their events.
 */
function withTraits(element, traits) {
    for (const [name, value] of Object.entries(traits)) {
        if (typeof value === "function") element.addEventListener(name, value);
        else if (value !== undefined) element.setAttribute(name, String(value));
    }
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Traits | string} traits A string is the class.
 * @param {Child[]} children
 */
export function h(tag, traits = {}, ...children) {
    const all = typeof traits === "string" ? { class: traits || undefined } : traits;
    return fill(withTraits(document.createElement(tag), all), children);
}

/**
 * @param {string} tag
 * @param {Traits} traits
 * @param {Child[]} children
 */
export function svg(tag, traits, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return fill(withTraits(element, traits), children);
}

/**
 * @param {Child} title
 * @param {Child} explanation
 * @param {Child[]} children
 */
export function card(title, explanation, ...children) {
    return h("section", "card", h("h2", "", title), explanation && hint(explanation), children);
}

/** @param {Child[]} children */
export function hint(...children) {
    return h("p", "hint", children);
}

/**
 * @param {Child} title
 * @param {Child} explanation
 */
export function heading(title, explanation) {
    return h("div", "heading", h("h1", "", title), hint(explanation));
}

/**
 * Figures under their names. One that is missing is left out.
 * @param {[string, Child, string?][]} rows Each with what it means.
 */
export function facts(rows) {
    const fact = (/** @type {[string, Child, string?]} */ [name, value, title]) =>
        value && h("div", { title }, h("dt", "", name), h("dd", "", value));
    return h("dl", "facts", rows.map(fact));
}

/**
 * A drop-down list with its label.
 * @param {string} label
 * @param {string[]} options
 * @param {number} chosen
 * @param {(index: number) => void} choose
 */
export function chooser(label, options, chosen, choose) {
    const select = h(
        "select",
        { "data-key": label },
        options.map((name) => h("option", "", name)),
    );
    select.selectedIndex = chosen;
    select.addEventListener("change", () => choose(select.selectedIndex));
    return h("label", "", h("span", "", label), select);
}

/**
 * A box to tick, with its label.
 * @type {(label: string, isOn: boolean, flip: () => void) => HTMLElement}
 */
export function checkbox(label, isOn, flip) {
    const box = h("input", { type: "checkbox", "data-key": label, change: flip });
    box.checked = isOn;
    return h("label", "", box, h("span", "", label));
}

/**
 * Whether a key is the page's to use, and not the browser's or a field's.
 * @param {KeyboardEvent} event
 */
export function isShortcut({ target, ctrlKey, metaKey, altKey }) {
    const fields = "input:not([type=checkbox]), select, pre";
    return (
        !(target instanceof Element && target.matches(fields)) && !ctrlKey && !metaKey && !altKey
    );
}

/** Asks for an element to be scrolled to, once its view is shown. */
export const SCROLL_TARGET_CLASS = "wanted";
