// All that the user has typed or chosen, stored at every change. A tab reloads its own draft, and a new tab starts
// from the latest of any.

const KEY = "kgen.draft.1";

const fields = [...document.querySelectorAll("input[name], select[name], textarea[name]")];

function attempt(action) {
  try {
    return action();
  } catch {
    // The browser's storage may be full or turned off, which leaves the page itself intact.
    return null;
  }
}

const readField = (field) => (field.type === "radio" && !field.checked ? [] : [[field.name, field.value]]);

/** The named fields' values, and what the scripts add. Change it through `change`. */
export const draft = {
  ...Object.fromEntries(fields.flatMap(readField)),
  ...attempt(() => JSON.parse(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY))),
};

const listeners = [];

export const onChange = (listener) => listeners.push(listener);

export function change(values) {
  Object.assign(draft, values);
  for (const field of fields) {
    if (field.type === "radio") field.checked = field.value === draft[field.name];
    else if (field.value !== draft[field.name]) field.value = draft[field.name];
  }
  attempt(() => sessionStorage.setItem(KEY, JSON.stringify(draft)));
  attempt(() => localStorage.setItem(KEY, JSON.stringify(draft)));
  for (const listener of listeners) listener();
}

const TEXTS = ["prompt", "cuda", "definition"];

/** Changes the draft for the user, who can bring back any text that this overwrites. */
export function replace(values) {
  const lost = TEXTS.filter((name) => name in values && draft[name].trim() && draft[name] !== values[name]);
  if (lost.length === 0) return change(values);
  const previous = Object.fromEntries(Object.keys(values).map((name) => [name, draft[name] ?? null]));
  change({ ...values, earlier: [previous, ...(draft.earlier ?? [])].slice(0, 20) });
}

/** Goes back one replacement. The present text joins the end of the line, so that it comes round again. */
export function bringBack() {
  const [previous, ...rest] = draft.earlier;
  const present = Object.fromEntries(Object.keys(previous).map((name) => [name, draft[name] ?? null]));
  change({ ...previous, earlier: [...rest, present] });
}

for (const field of fields) field.addEventListener("input", () => change({ [field.name]: field.value }));
