import js from '@eslint/js';

export default [
  js.configs.recommended,
  // tsc finds undefined names, and knows the globals of Node and of browsers.
  { rules: { 'no-undef': 'off', eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
];
