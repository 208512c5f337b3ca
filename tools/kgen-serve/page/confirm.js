// The last step: the device and the rounds, and the start of a run.

import { post } from "./api.js";
import { byId, fill, message } from "./dom.js";
import { change, draft, onChange } from "./draft.js";
import { getCuda, toList } from "./launch.js";
import { showRun } from "./result.js";

const HINTS = {
  gpu: "A round tries up to six schedules. Each is checked before it is timed.",
  cpu: "Times on the CPU say nothing about a GPU. A round tries up to six schedules.",
  emulator: "The emulator checks the GPU's code, but times and tunes nothing. It is slow, so keep the sizes small.",
};

/** What the definition came from. The user's kernel is the baseline only of a definition that was lifted. */
function getOrigin() {
  if (draft.mode === "words") return { prompt: draft.prompt.trim() || null };
  return draft.source?.cuda ? getCuda() : {};
}

async function start(request, hasModel) {
  fill(byId("run-messages"));
  const settings = {
    device: draft.device,
    rounds: draft.device === "emulator" ? 0 : Number(draft.rounds),
    ask_model: hasModel && draft.proposer === "model",
  };
  try {
    showRun((await post("start/run", { ...request, ...settings })).id);
    byId("result").scrollIntoView({ behavior: "smooth", block: "nearest" });
  } catch (error) {
    fill(byId("run-messages"), message("bad", error.message));
  }
}

function draw() {
  fill(byId("device-hint"), HINTS[draft.device]);
  byId("as-source").hidden = draft.mode !== "cuda";
  for (const name of ["rounds", "proposer"]) document.getElementsByName(name)[0].disabled = draft.device === "emulator";
}

export function setUpConfirm(machine) {
  const hasModel = Boolean(machine.model);
  byId("proposer").hidden = !hasModel;
  if (!machine.gpu) {
    Object.assign(document.querySelector("option[value=gpu]"), { disabled: true, text: "GPU (none here)" });
    if (draft.device === "gpu") change({ device: "cpu" });
  }
  byId("confirm").onclick = () => start({ definition: draft.definition, ...getOrigin() }, hasModel);
  byId("tune-source").onclick = () => start({ ...getCuda(), macros: toList(draft.macros) }, hasModel);
  onChange(draw);
}
