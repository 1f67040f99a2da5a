// The field on show, and what can be done to it. Both the Fields and the Doubtful tabs use it.

import { $, address, colourOf, counted, dot, get, inTurn, make, notify, post, waiting } from "./page.js";
import { viewer } from "./viewer.js";

const KEYS = { germinated: "g", ungerminated: "n" };
const UNCOUNTED = "rgb(190,190,190)";

export class Editor {
  field = null;
  chosen = null;
  /** The name of the image that is on show, or on its way. */
  wanted = "";
  /** Called after a call or a removal, and after an undo with the image's name. */
  onSettled = () => {};
  onUndone = () => {};
  hint = "";
  /** Why an image is in no figure, by its name. */
  leftOut = {};

  #tool = "";
  #stamp;
  #showsMarks = true;
  #addedLabel;

  constructor(results, generation) {
    Object.assign(this, results, { generation });
    this.#addedLabel = Math.max(0, this.classes.findIndex((kind) => kind.meaning === "ungerminated"));
    this.keys = {
      x: () => this.#remove(), Delete: () => this.#remove(), Backspace: () => this.#remove(),
      f: () => this.#flip(), t: () => this.use("tube"), z: () => this.#undo(),
      m: () => { this.#showsMarks = !this.#showsMarks; this.draw(); },
      Escape: () => (this.#tool ? this.use("") : this.choose(null)),
    };
    const buttons = this.classes.map((kind, label) => {
      const first = this.classes.findIndex((other) => other.meaning === kind.meaning) === label;
      const key = (first && KEYS[kind.meaning]) || String(label + 1), onclick = () => this.call(label);
      this.keys[key] = onclick;
      return make("button", { onclick }, dot(kind), kind.name, make("kbd", {}, key.toUpperCase()));
    });
    $("#classes").replaceChildren(...buttons);
    $("#remove span").textContent = this.noun === "spore" ? "Not a spore" : "Remove";
    $("#tube-tools").hidden = !this.has_tubes;
    $("#remove").onclick = this.keys.x;
    $("#tube").onclick = this.keys.t;
    $("#clear").onclick = () => this.#change("clear");
  }

  enter() {
    $("#marks").onclick = this.keys.m;
    $("#undo").onclick = this.keys.z;
    viewer.onClick = (place, event) => (this.#tool ? this.#drawn(place, event) : this.#pick(place));
    viewer.onDoubleClick = (place) => this.#tool || (this.#pick(place) && this.#flip());
    viewer.onDraw = (points, event) => this.#drawn(points, event);
    this.#tool = viewer.draws = "";
  }

  leave() {
    this.wanted = "";
  }

  preload(name) {
    if (name) viewer.load(address("picture", { name }));
  }

  /** Resolves to false if another image was asked for meanwhile. */
  async open(name, keepView = false) {
    this.wanted = name;
    const loading = viewer.load(address("picture", { name }));
    const field = await inTurnOrError(() => this.wanted === name && get("field", { name }));
    const picture = await loading;
    if (this.wanted !== name) return false;
    this.field = field instanceof Error ? { name, objects: [], error: field.message } : field;
    this.chosen = null;
    this.#stamp = this.field.stamp;
    viewer.mark([]);
    viewer.show(picture, keepView);
    if (!picture) this.field.error ??= "The picture cannot be read.";
    this.use("");
    return true;
  }

  /** Takes in what another window did. `stamps` tell each image's edits apart. */
  follow(stamps) {
    const name = this.field?.name;
    if (name !== this.wanted || waiting || this.field.error || (stamps[name] ?? "") === this.#stamp) return;
    inTurn(() => this.#reload());
  }

  choose(id) {
    this.chosen = id;
    this.draw();
  }

  get object() {
    return this.field?.objects.find((object) => object.id === this.chosen);
  }

  use(tool) {
    if (tool === "tube" && !(this.has_tubes && this.object)) return;
    this.#tool = tool === this.#tool ? "" : tool;
    viewer.draws = { add: "box", tube: "line" }[this.#tool] ?? "";
    this.draw();
  }

  /** Without a label, the model's call is confirmed. */
  call(label) {
    if (this.#tool === "add" && label !== undefined) this.#addedLabel = label;
    if (!this.object) return this.draw();
    Object.assign(this.object, { label: label ?? this.object.label, own: true });
    this.#change("call", { label });
    this.onSettled();
  }

  check() {
    this.field.checked = !this.field.checked;
    this.#change("check", { checked: this.field.checked, id: null });
  }

  draw() {
    const { field, object, classes } = this;
    if (!field || field.name !== this.wanted) return;
    const marks = field.objects.map((each) => ({
      ...each,
      colour: each.uncounted ? UNCOUNTED : colourOf(classes[each.label]),
      tubes: classes[each.label].meaning === "germinated" ? each.tubes : undefined,
      own: each.own && !field.checked,
      chosen: each === object,
    }));
    viewer.mark(this.#showsMarks ? marks : []);
    const rate = field.rate == null ? "" : `, ${field.rate.toFixed(0)}% germinated`;
    $("#name").textContent = $("#name").title = field.name;
    $("#count").textContent = field.count === undefined ? "" : counted(field.count, this.noun) + rate;
    const pressed = { marks: this.#showsMarks, check: field.checked, add: this.#tool === "add", tube: this.#tool === "tube" };
    for (const [id, state] of Object.entries(pressed)) $(`#${id}`).ariaPressed = Boolean(state);
    const label = object?.label ?? (this.#tool === "add" ? this.#addedLabel : null);
    for (const button of document.querySelectorAll("#object button")) button.disabled = !object;
    [...$("#classes").children].forEach((button, number) => {
      button.ariaPressed = number === label;
      button.disabled = label === null;
    });
    this.#describe(object);
  }

  #describe(object) {
    const { noun, field } = this, isGerminated = this.classes[object?.label]?.meaning === "germinated";
    const length = isGerminated && object.length && `Tube ${object.length.toFixed(1)} ${field.unit}`;
    const isStraight = length && object.own && object.tubes.at(-1).length === 4;
    const advice = isStraight && "Drawn straight: if it curves, press T and drag along it";
    const facts = [length, advice, ...(object?.notes ?? []), object?.own && "Set by you"].filter(Boolean);
    const title = noun === "spore" ? "Spore" : this.classes[object?.label]?.name;
    $("#object-name").textContent = object ? `${title} ${object.id}` : `Correct a ${noun}`;
    $("#object-facts").textContent = object ? facts.join(" · ") : "Click one in the picture.";
    $("#hint").textContent = field.error ?? {
      add: `Click a missed ${noun}, or drag a box round it. Esc ends adding.`,
      tube: "Click the tube's tip, or drag along it. Hold Shift for a further tube.",
    }[this.#tool] ?? (this.leftOut[field.name] ? `This image is in no figure (${this.leftOut[field.name]}).` : this.hint);
  }

  #pick(place) {
    this.choose(viewer.markAt(place, this.field.objects)?.id ?? null);
    return this.object;
  }

  #flip() {
    const meaning = this.classes[this.object?.label]?.meaning;
    const other = this.classes.findIndex((kind) => kind.meaning && kind.meaning !== meaning);
    if (this.object) this.call(other >= 0 ? other : (this.object.label + 1) % this.classes.length);
  }

  #remove() {
    if (!this.object) return;
    this.field.objects.splice(this.field.objects.indexOf(this.object), 1);
    this.#change("remove");
    this.onSettled();
  }

  #drawn(points, { shiftKey }) {
    if (this.#tool === "add") return this.#change("add", { points, label: this.#addedLabel, id: null });
    this.#change("tube", { points, another: shiftKey });
    if (!shiftKey) this.use("");
  }

  /** The page already shows what it can of the change. The answer has the rest. */
  #change(action, details = {}) {
    const { field, generation } = this, body = { name: field.name, id: this.chosen, generation, ...details };
    notify(null);
    this.draw();
    inTurn(async () => {
      const answer = await post(`edit/${action}`, body).catch(async (error) => {
        await this.#reload().catch(() => {});
        throw error;
      });
      const others = answer.id === null ? [] : field.objects.filter((object) => object.id !== answer.id);
      // A later change to the same object may be on show already.
      const isOvertaken = waiting > 1 && action !== "add";
      if (!isOvertaken) Object.assign(field, answer, { objects: [...others, ...answer.objects] });
      if (field !== this.field) return;
      if (action === "add") this.chosen = answer.id;
      this.#stamp = isOvertaken || this.#stamp === null || answer.before !== this.#stamp ? null : answer.stamp;
      this.draw();
      dispatchEvent(new Event("edited"));
    });
  }

  #undo() {
    inTurn(async () => {
      const { name } = await post("undo");
      if (name === this.field.name) await this.#reload();
      this.onUndone(name);
      dispatchEvent(new Event("edited"));
    });
  }

  async #reload() {
    const field = this.field, fresh = await get("field", { name: field.name });
    if (field !== this.field) return;
    this.#stamp = Object.assign(field, fresh).stamp;
    this.draw();
  }
}

/** After the changes that are under way, so that it sees them. */
function inTurnOrError(work) {
  return new Promise((resolve) => inTurn(async () => {
    try {
      resolve(await work());
    } catch (error) {
      resolve(error);
    }
  }));
}
