// The Blind check tab. The server never sends it a call of the model's.

import { $, counted, get, inTurn, notify, post } from "./page.js";

export class BlindTab {
  #answered = [];
  #place = 0;

  /** An answer counts only once its picture is on show. */
  get #isShown() { return $("#blind-question").ariaBusy === "false"; }
  set #isShown(state) { $("#blind-question").ariaBusy = !state; }

  constructor({ rule }) {
    this.keys = { ArrowLeft: () => $("#blind-question").hidden || this.#ask(Math.max(0, this.#place - 1)) };
    for (const button of document.querySelectorAll("[data-answer]")) {
      this.keys[button.dataset.key] = button.onclick = () => this.#answer(button.dataset.answer);
    }
    $("#blind-rule").textContent = rule;
    $("#blind-back").onclick = this.keys.ArrowLeft;
    $("#blind-finish").onclick = () => this.enter();
    $("#blind-begin").onclick = () => inTurn(async () => {
      this.#answered = (await post("blind/draw")).answered;
      if (this.#answered.includes(false)) this.#ask(this.#answered.indexOf(false));
      else notify("You have scored every spore.");
    });
    $("#blind img").onload = () => { this.#isShown = true; };
    $("#blind img").onerror = () => {
      this.#isShown = true;
      notify("That picture cannot be read. Answer that you cannot tell.");
    };
  }

  enter() {
    this.#isShown = false;
    $("#blind-question").hidden = true;
    $("#blind-start").hidden = false;
    return inTurn(async () => {
      const { summary: s } = await get("blind/summary");
      $("#blind-begin").textContent = s ? "Score more" : "Score spores";
      $("#blind-result").textContent = s
        ? `You agreed with the model on ${s.agreed} of ${counted(s.scored, "spore")}: ${s.agreement.toFixed(0)}% `
          + `(95% interval ${s.lower.toFixed(0)} to ${s.upper.toFixed(0)}).`
        : "";
    });
  }

  leave() {}

  #ask(place) {
    const total = this.#answered.length;
    if (place >= total) return this.enter();
    this.#place = place;
    this.#isShown = false;
    $("#blind-start").hidden = true;
    $("#blind-question").hidden = false;
    $("#blind img").src = `blind/${place}.jpg`;
    if (place + 1 < total) new Image().src = `blind/${place + 1}.jpg`;
    $("#blind progress").value = place / total;
    $("#blind-place").textContent = `${place + 1} of ${total}`;
  }

  #answer(answer) {
    if (!this.#isShown || $("#blind-question").hidden) return;
    const place = this.#place;
    inTurn(() => post(`blind/${place}`, { answer }));
    this.#ask(place + 1);
  }
}
