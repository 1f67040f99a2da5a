// The tabs, the keyboard, and keeping up with the server.

import { BlindTab } from "./blind.js";
import { Editor } from "./editor.js";
import { FieldsTab } from "./fields.js";
import { showFigures, showLearning } from "./figures.js";
import { $, UNREACHABLE, get, inTurn, notify, post, showProgress, waiting } from "./page.js";
import { QueueTab } from "./queue.js";
import { SetupTab } from "./setup.js";
import { viewer } from "./viewer.js";

// Milliseconds between questions to the server: at rest, and while it works for us.
const SLOW = 1000, QUICK = 120;
const VIEW_KEYS = {
  "+": () => viewer.zoom(1.5), "=": () => viewer.zoom(1.5), "-": () => viewer.zoom(1 / 1.5), 0: () => viewer.fit(),
};

const { title, results, has_setup: hasSetup, generation } = await get("workspace").catch((error) => {
  notify(error);
  return new Promise(() => {});
});
const editor = results && new Editor(results, generation);
const tabs = {
  setup: hasSetup && new SetupTab(),
  fields: editor && new FieldsTab(editor),
  queue: results?.has_model && new QueueTab(editor),
  blind: results?.has_model && results.has_rate && new BlindTab(results),
};
const rows = new Map();
let tab, revision = 0, timer = 0, asking = false, isWriting = false, isBehind = false, explained = 0;

function show(name) {
  tab?.leave();
  tab = tabs[document.body.dataset.tab = name];
  for (const part of document.querySelectorAll("[data-in]")) {
    part.classList.toggle("away", !part.dataset.in.split(" ").includes(name));
  }
  for (const button of $("#tabs").children) button.ariaCurrent = button.dataset.tab === name;
  return tab.enter().catch(notify);
}

function showResults(status) {
  for (const [name, row] of Object.entries(status.rows)) {
    const figure = row.error ? "failed" : row.left_out ? "left out" : row.rate == null ? row.count : `${row.rate.toFixed(0)}%`;
    tabs.fields.list.note(name, `${row.edited && !row.checked ? "✎ " : ""}${figure}`, row.checked);
    rows.set(name, row);
    editor.leftOut[name] = row.left_out;
  }
  revision = status.revision;
  editor.follow(status.stamps);
  showFigures(status, rows.size, results.images.length);
  showLearning(status, [...rows.values()].filter((row) => row.checked).length, results);
  if (tab !== tabs.setup) $("#undo").disabled = !status.can_undo;
  $("#saved").textContent = waiting ? "Saving…" : status.behind ? "Edits saved" : "";
  $("#report").textContent = status.behind ? "Update the report" : "Open the report";
  isBehind = status.behind;
}

function openReport() {
  const isStale = isBehind || waiting;
  inTurn(async () => {
    if (isStale && !isWriting) await post("publish");
    open("report", "_blank", "noopener");
    follow();
  });
}

function showWriting(job) {
  isWriting = Boolean(job?.running);
  $("#job").hidden = !isWriting;
  if (job?.error.includes("--trust-model")) $("#trust-box").hidden = false;
  if (job?.error && job.number !== explained) {
    explained = job.number;
    notify(job.error);
  }
  if (!isWriting) return;
  $("#job p").textContent = `${job.share === 1 ? "Writing the report" : job.title}…`;
  showProgress($("#job progress"), job.share === 1 ? null : job.share);
}

async function follow() {
  if (asking) return;
  clearTimeout(timer);
  asking = true;
  let delay = SLOW;
  try {
    const status = await get("status", { since: revision });
    if (status.generation !== generation) return location.reload();
    if ($("#notice span").textContent === UNREACHABLE) notify(null);
    showWriting(status.writing);
    if (results && status.rows) showResults(status);
    if (isWriting || waiting || status.settled === false) delay = rows.size < results?.images.length ? SLOW / 2 : QUICK;
  } catch (error) {
    notify(error);
  }
  asking = false;
  timer = setTimeout(follow, delay);
}

addEventListener("edited", () => {
  isBehind = true;
  setTimeout(follow, QUICK / 4);
});
addEventListener("beforeunload", (event) => waiting && event.preventDefault());
addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isCommand = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
  if (isCommand || event.target.matches("input:not([type=range]), select")) return;
  const action = tab.keys[key] ?? VIEW_KEYS[key];
  // A held key may step on, but must never answer for spores that nobody saw.
  if (action && (!event.repeat || key.startsWith("Arrow") || key in VIEW_KEYS)) action();
  if (action || (key === " " && event.target === document.body)) event.preventDefault();
});
// After a click, Enter and Space belong to the picture again.
addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());

document.title = `${title} · mmspore`;
$("#title").textContent = title;
$("#learning").hidden = !results?.has_model;
$("#report").onclick = openReport;
$("#notice button").onclick = () => notify(null);
for (const [id, key] of Object.entries({ in: "+", out: "-", fit: 0 })) $(`#zoom-${id}`).onclick = VIEW_KEYS[key];
for (const button of $("#tabs").children) {
  button.hidden = !tabs[button.dataset.tab];
  button.onclick = () => show(button.dataset.tab);
}
await show(results ? "fields" : "setup");
follow();
