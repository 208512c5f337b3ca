// The first two steps: a request in words or as CUDA, and the references that a search finds.

import { byId, fill, html, smallButton, update } from "./dom.js";
import { change, draft, onChange, replace } from "./draft.js";
import { count } from "./format.js";
import { getCuda } from "./launch.js";
import { startTask } from "./tasks.js";

function drawLink({ link }) {
  if (!/^https?:\/\//.test(link)) return html("span", { class: "link quiet" }, link);
  return html("a", { class: "link quiet", href: link, target: "_blank", rel: "noreferrer" }, link);
}

function drawHit(hit, hasModel) {
  const name = hit.name || "passage";
  const pick = html("input", { type: "checkbox", "aria-label": `Follow ${name}` });
  pick.checked = draft.picks.includes(hit.id);
  pick.onchange = () => {
    const others = draft.picks.filter((id) => id !== hit.id);
    change({ picks: pick.checked ? [...others, hit.id] : others });
  };
  const use = () => {
    replace({ definition: hit.text, source: { origin: "library", text: hit.text } });
    if (!draft.task) startTask("check", { definition: hit.text });
  };
  const summary = html("summary", {}, html("div", {}, name, drawLink(hit)), html("code", {}, hit.snippet));
  const description = html("p", { class: "quiet" }, hit.description);
  const preview = html("details", {}, summary, description, html("pre", {}, hit.text));
  if (!hasModel) return html("li", { class: "hit" }, preview, hit.is_definition && smallButton("Use", use));
  if (hit.is_definition) preview.append(smallButton("Use as it is", use));
  return html("li", { class: "hit" }, pick, preview);
}

function getHint(hasModel) {
  if (!draft.hits?.length) return "Similar operators appear here.";
  return hasModel ? "The model follows those that you tick." : "There is no model, so these are offered as they are.";
}

function draw(hasModel) {
  const isWords = draft.mode === "words";
  const hits = draft.hits ?? [];
  byId("words-form").hidden = byId("references").hidden = !isWords;
  byId("cuda-form").hidden = isWords;
  byId("references-actions").hidden = !hasModel || hits.length === 0;
  for (const id of ["search", "write-directly", "write", "lift"]) byId(id).disabled = Boolean(draft.task);
  fill(byId("references-hint"), getHint(hasModel));
  fill(byId("write"), `Generate from ${count(draft.picks?.length ?? 0, "reference")}`);
  update(byId("hits"), hits, () => hits.map((hit) => drawHit(hit, hasModel)));
}

export function setUpReferences(machine) {
  const hasModel = Boolean(machine.model);
  const write = (picks) => startTask("write", { prompt: draft.prompt, references: picks.length ? picks : ["none"] });
  if (!hasModel) fill(byId("write-directly"), "Take the closest definition");
  byId("search").onclick = () => startTask("search", { prompt: draft.prompt });
  byId("write-directly").onclick = () => write([]);
  byId("write").onclick = () => write(draft.picks);
  byId("lift").onclick = () => startTask("lift", getCuda());
  onChange(() => draw(hasModel));
}
