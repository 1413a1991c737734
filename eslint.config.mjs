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
      // The binary joins these files into one script by dropping `import` lines and the word `export`.
      "no-restricted-syntax": [
        "error",
        { selector: "ExportDefaultDeclaration, ExportSpecifier", message: "Put `export` on the declaration." },
        { selector: "ImportDefaultSpecifier, ImportNamespaceSpecifier", message: "Import by name." },
      ],
    },
  },
  {
    files: ["tests/browser/*.mjs"],
    // Callbacks given to `evaluate` run in the page.
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
