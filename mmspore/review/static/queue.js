// The Doubtful tab: the least sure calls first, a key each.

import { $, get } from "./page.js";
import { viewer } from "./viewer.js";

// How many times its own size is shown to each side of an object.
const SURROUNDINGS = 5;

export class QueueTab {
  #editor;
  #queue = [];
  #place = 0;
  /** The places that were answered, for going back with each undo. */
  #answered = [];
  #visit = 0;

  constructor(editor) {
    this.#editor = editor;
    this.keys = {
      ...editor.keys,
      Enter: () => editor.call(),
      ArrowRight: () => this.#show(this.#place + 1), ArrowLeft: () => this.#show(this.#place - 1),
      Escape: () => editor.use(""),
    };
  }

  async enter() {
    const editor = this.#editor, visit = ++this.#visit;
    editor.enter();
    editor.chosen = null;
    editor.onSettled = () => {
      if (editor.chosen !== this.#queue[this.#place]?.id) return this.#show(this.#place);
      this.#answered.push(this.#place);
      this.#show(this.#place + 1);
    };
    editor.onUndone = () => this.#show(this.#answered.pop() ?? this.#place);
    $("#keep").onclick = this.keys.Enter;
    $("#queue-place").textContent = "Looking for doubtful calls…";
    let answer;
    do answer = await get("queue"); while (!answer.settled && visit === this.#visit);
    if (visit !== this.#visit) return;
    this.#queue = answer.queue;
    this.#answered = [];
    await this.#show(0, true);
  }

  leave() {
    this.#visit += 1;
    this.#editor.leave();
  }

  async #show(place, afresh = false) {
    const editor = this.#editor, queue = this.#queue;
    const doubt = queue[this.#place = place = Math.max(0, Math.min(place, queue.length))];
    editor.chosen = null;  // Until the next is on show, a key must change nothing.
    editor.hint = doubt ? "Is the call on the framed one right? → skips it, ← goes back." : "";
    const name = doubt?.name ?? editor.field?.name ?? editor.images[0].name;
    if ((afresh || name !== editor.wanted) && !(await editor.open(name, true))) return;
    if (place !== this.#place || editor.field.name !== name) return;
    $("#queue-place").textContent = doubt
      ? `${place + 1} of ${queue.length}, the most doubtful first`
      : `That is all${queue.length ? ". Open this tab again for any more." : ": nothing is in doubt."}`;
    editor.choose(doubt?.id ?? null);
    if (!editor.object) return viewer.fit();
    const [x0, y0, x1, y1] = editor.object.box, reach = SURROUNDINGS * Math.max(x1 - x0, y1 - y0);
    const x = (x0 + x1) / 2, y = (y0 + y1) / 2;
    viewer.fit([x - reach, y - reach, x + reach, y + reach]);
    editor.preload(queue[place + 1]?.name);
  }
}
