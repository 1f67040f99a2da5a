// The panel of results, and the one for teaching the model.

import { $, counted, inTurn, make, post, showProgress } from "./page.js";

let shown = "";

export function showFigures({ summary, settled }, done, total) {
  $("#figures").classList.toggle("stale", !settled);
  $("#counting").textContent = done < total ? `counting ${done} of ${total}` : "";
  if (!summary || shown === (shown = JSON.stringify(summary))) return;
  const curves = summary.error ? [make("p", {}, summary.error)] : summary.curves.map(curve);
  $("#curves").replaceChildren(...curves);
  $("#groups").replaceChildren(...(summary.groups ?? []).map(group));
}

function curve({ title, text }) {
  const [figure, interval] = text.split(/ \((?=95%)/);
  return make("div", {}, title, make("b", {}, figure), make("small", {}, interval?.slice(0, -1) ?? ""));
}

function group({ title, text, rate, rate_lower: lower, rate_upper: upper }) {
  if (rate == null) return make("div", {}, make("span", {}, title), make("b", {}, text));
  const [bar, interval] = [make("i"), make("i")];
  bar.style.width = `${rate}%`;
  Object.assign(interval.style, { left: `${lower}%`, width: `${upper - lower}%` });
  const name = make("span", {}, `${title} `, make("small", { className: "soft" }, text));
  const tip = `${rate.toFixed(1)}% germinated, 95% interval ${lower?.toFixed(1)} to ${upper?.toFixed(1)}`;
  return make("div", { title: tip }, name, make("b", {}, `${rate.toFixed(1)}%`), make("span", { className: "bar" }, bar, interval));
}

export function showLearning({ learning, lesson }, checked, { noun, least_checked: least }) {
  const isRunning = Boolean(learning?.running);
  let text = `You have marked ${counted(checked, "field")} as checked.`;
  if (checked < least) text = `Correct ${least} fields or more, and mark each as checked. So far: ${checked}.`;
  if (learning) text = learning.error || `${learning.title}… You can go on working.`;
  if (lesson) {
    text = `On ${counted(lesson.objects, noun)} that it did not train on, the new model made `
      + `${counted(lesson.mistakes_after, "mistake")}, and the present one ${lesson.mistakes_before}. `
      + (lesson.is_better ? "Your edits will be kept." : "So the present one stays. More checked fields may help.");
  }
  $("#learn-text").textContent = text;
  $("#learn").disabled = checked < least;
  $("#learn-start").hidden = isRunning || Boolean(lesson?.is_better);
  $("#learn-progress").hidden = $("#learn-stop").hidden = !isRunning;
  $("#learn-adopt").hidden = !lesson?.is_better;
  if (isRunning) showProgress($("#learn-progress"), learning.share);
}

for (const [id, action] of Object.entries({ learn: "start", "learn-stop": "stop", "learn-adopt": "adopt" })) {
  $(`#${id}`).onclick = () => inTurn(async () => {
    await post(`learn/${action}`, { minutes: $("#minutes").valueAsNumber });
    dispatchEvent(new Event("edited"));
  });
}
