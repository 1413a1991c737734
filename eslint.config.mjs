import js from "@eslint/js";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["assets/page/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...markupSinks.map((property) => ({ property, message: "Models' text is untrusted: use text nodes." })),
      ],
    },
  },
  {
    files: ["tests/browser/*.mjs"],
    // Callbacks given to `evaluate` run in the page.
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
