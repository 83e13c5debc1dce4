import js from "@eslint/js";
import globals from "globals";

// Whatever parses a string as markup would let a label act.
const parsers = [
    "innerHTML",
    "outerHTML",
    "insertAdjacentHTML",
    "setHTMLUnsafe",
    "srcdoc",
    "write",
];

export default [
    js.configs.recommended,
    {
        languageOptions: { globals: globals.browser },
        rules: { eqeqeq: "error", "no-eval": "error" },
    },
    { files: ["tests/**"], languageOptions: { globals: globals.node } },
    {
        files: ["pdbg-report/**"],
        rules: {
            "no-restricted-properties": ["error", ...parsers.map((property) => ({ property }))],
        },
    },
];
