// The run on show, kept up to date while it goes on, and the history from which another can be chosen.

import { follow, get, isUnfinished, post } from "./api.js";
import { describeCards, drawCard } from "./cards.js";
import { drawCode } from "./code.js";
import { drawCurve } from "./curve.js";
import { byId, fill, html, message, update } from "./dom.js";
import { change, draft, replace } from "./draft.js";
import { DEVICES, STATE_TONES, duration } from "./format.js";
import { getCudaFields } from "./launch.js";
import { drawRoofline } from "./roofline.js";

const HISTORY_MILLISECONDS = 2000;

const showError = (error) => update(byId("result-messages"), error.message, () => message("bad", error.message));

function reuse({ request }) {
  const { definition, prompt, cuda } = request;
  replace({
    ...(cuda ? { mode: "cuda", ...getCudaFields(request) } : { mode: "words", ...(prompt && { prompt }) }),
    ...(definition && { definition, source: { origin: "history", text: definition, cuda: cuda ?? undefined } }),
  });
}

function drawHeading(run) {
  const report = run?.check ?? run?.tuning;
  const sizes = Object.entries(report?.axes ?? {}).map((axis) => axis.join("="));
  fill(byId("result-title"), report?.name ?? "Result");
  fill(byId("subject"), report && [sizes.join(" "), report.device].filter(Boolean).join(" · "));
  Object.assign(fill(byId("state"), run?.state), { hidden: !run, className: `badge ${STATE_TONES[run?.state]}` });
  const cancel = () => post(`jobs/${run.id}/cancel`).catch(showError);
  Object.assign(byId("cancel"), { hidden: !run || !isUnfinished(run), onclick: cancel });
  Object.assign(byId("reuse"), { hidden: !run || isUnfinished(run), onclick: () => reuse(run) });
}

const caption = (title, unit) => html("h3", {}, title, html("span", { class: "quiet" }, unit));

function draw(run) {
  drawHeading(run);
  const cards = describeCards(run);
  update(byId("cards"), cards, () => cards.map(drawCard));
  const key = [run?.id, run?.state, run?.step, run?.log.at(-1)];
  update(byId("result-messages"), key, () => [
    run?.error && message("bad", run.error),
    run?.warning && message("warn", run.warning),
    run?.state === "interrupted" && message("warn", "The server stopped before this run had finished."),
  ]);
  update(byId("curve"), key, () => [caption("Tuning curve", "time"), drawCurve(run)]);
  update(byId("roofline"), key, () => [caption("Roofline", "FLOP/s"), drawRoofline(run)]);
  drawCode(run);
}

async function forget(id) {
  await post(`jobs/${id}/forget`);
  await (draft.run === id ? showRun(null) : drawHistory());
}

function drawEntry(run) {
  const { id, name, device, seconds, created, state } = run;
  const when = new Date(1000 * created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const open = html(
    "button",
    { class: "open", "aria-current": id === draft.run, onclick: () => showRun(id) },
    html("span", {}, name ?? "…"),
    [DEVICES[device], seconds && duration(seconds), when].map((text) => html("span", { class: "quiet" }, text || "")),
    html("span", { class: `badge ${STATE_TONES[state]}` }, state),
  );
  const remove = html("button", { class: "forget", "aria-label": "Remove from the history" }, "×");
  remove.onclick = () => forget(id).catch(showError);
  remove.disabled = isUnfinished(run);
  return html("li", {}, open, remove);
}

let historyTimer;

async function drawHistory() {
  const runs = (await get("runs")).reverse();
  update(byId("history"), [runs, draft.run], () =>
    runs.length ? runs.map(drawEntry) : html("li", { class: "quiet" }, "Your runs are kept here, across restarts."),
  );
  clearTimeout(historyTimer);
  if (runs.some(isUnfinished)) historyTimer = setTimeout(() => drawHistory().catch(showError), HISTORY_MILLISECONDS);
  return runs;
}

let latestShowing;

/** Follows a run until it ends, or until another is shown. */
export async function showRun(id) {
  const showing = (latestShowing = Symbol());
  change({ run: id });
  try {
    const isKnown = (await drawHistory()).some((run) => run.id === id);
    if (!isKnown) return draw(null);
    for await (const run of follow(id)) {
      if (showing !== latestShowing) return;
      draw(run);
    }
    await drawHistory();
  } catch (error) {
    showError(error);
  }
}
