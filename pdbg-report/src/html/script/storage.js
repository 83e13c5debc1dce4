// What the page keeps in the browser across a reload. A browser may refuse, and then it keeps nothing.

/** @typedef {"localStorage" | "sessionStorage"} Store */

/** @type {(store: Store, key: string) => ?string} */
export function stored(store, key) {
    try {
        return window[store].getItem(`pdbg ${key}`);
    } catch {
        return null;
    }
}

/** @type {(store: Store, key: string, value: string) => void} */
export function keep(store, key, value) {
    try {
        window[store].setItem(`pdbg ${key}`, value);
    } catch {
        // The page works without.
    }
}
