// For the report's page. `.deps/bin/eslint` knows where the package is.
const { configs } = require("@eslint/js");

module.exports = [
  configs.recommended,
  {
    rules: {
      // tsc knows the browser's names, and checks this.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
