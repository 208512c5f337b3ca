// Syntax colouring that serves MLIR, LLVM IR, PTX and CUDA alike.

import { html } from "./dom.js";

/** By their classes in result.css. */
const KINDS = {
  comment: /\/\/.*/,
  string: /"[^"\n]*"/,
  value: /[%@$][\w.$#]+/,
  operation: /\b[a-z_]\w*(?:\.[\w:]+)+/,
  number: /\b\d[\w.]*/,
};
const TOKENS = new RegExp(Object.entries(KINDS).map(([kind, { source }]) => `(?<${kind}>${source})`).join("|"), "g");

/** More would make the page slow. */
const MOST_CHARACTERS = 150_000;

export function colour(text) {
  if (text.length > MOST_CHARACTERS) return text;
  const fragment = document.createDocumentFragment();
  let end = 0;
  for (const { 0: token, index, groups } of text.matchAll(TOKENS)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    fragment.append(text.slice(end, index), html("span", { class: kind }, token));
    end = index + token.length;
  }
  fragment.append(text.slice(end));
  return fragment;
}
