// Building the page. Strings only ever become text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

/** Children may be nodes, strings or lists of them; absent and false ones are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** The tones are good, warn, bad, busy and idle. */
export const message = (tone, ...children) => html("div", { class: `message ${tone}` }, children);

export const smallButton = (label, onclick) => html("button", { class: "small", onclick }, label);

/** Redraws a node only if `key` has changed, so that a click or a selection in it survives. */
export function update(node, key, draw) {
  const text = JSON.stringify(key);
  if (node.drawnKey !== text) fill(node, draw());
  node.drawnKey = text;
}
