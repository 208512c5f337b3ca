import { get } from "./api.js";
import { setUpConfirm } from "./confirm.js";
import { setUpDefinition } from "./definition.js";
import { byId, fill, html, message } from "./dom.js";
import { change, draft } from "./draft.js";
import { setUpReferences } from "./references.js";
import { showRun } from "./result.js";
import { followTask } from "./tasks.js";

const badge = (isThere, text, title) => html("span", { class: `badge ${isThere ? "good" : "idle"}`, title }, text);

// The user's text comes back first, whatever the server says. A task with no id never reached the server.
change({ task: draft.task?.id ? draft.task : null });
showRun(draft.run);

const machine = await get("machine").catch((error) => {
  fill(byId("ask-messages"), message("bad", error.message));
  throw error;
});
fill(
  byId("machine"),
  badge(machine.gpu, machine.gpu ?? "No GPU", machine.no_gpu ?? "The GPU"),
  badge(machine.model, machine.model ? `Model: ${machine.model}` : "No model", "kgen-serve --model names one"),
);
setUpReferences(machine);
setUpDefinition();
setUpConfirm(machine);
change({});
if (draft.task) followTask();
