// The Fields tab: stepping through the images, and through time.

import { ImageList } from "./list.js";
import { $ } from "./page.js";

export class FieldsTab {
  #editor;
  #images;
  #index = 0;
  /** The indices of the frames of each series, in the order of time. */
  #frames = [];

  constructor(editor) {
    this.#editor = editor;
    this.#images = editor.images;
    this.#images.forEach(({ series }, index) => (this.#frames[series] ??= []).push(index));
    this.list = new ImageList(this.#images, (name) => this.#openNamed(name));
    this.keys = {
      ...editor.keys,
      a: () => { editor.choose(null); editor.use("add"); },
      c: () => editor.check(),
      ArrowLeft: () => this.#stepField(-1), ArrowRight: () => this.#stepField(1),
      ArrowUp: () => this.#stepTime(-1), ArrowDown: () => this.#stepTime(1),
    };
  }

  enter() {
    const editor = this.#editor;
    editor.enter();
    editor.hint = `Click a ${editor.noun} to correct it${editor.has_rate ? ", or double-click to flip its call" : ""}. Scroll to zoom, drag to pan.`;
    editor.onSettled = () => {};
    editor.onUndone = (name) => name === editor.field.name || this.#openNamed(name);
    const clicks = { add: "a", check: "c", previous: "ArrowLeft", next: "ArrowRight" };
    for (const [id, key] of Object.entries(clicks)) $(`#${id}`).onclick = this.keys[key];
    $("#frames input").oninput = ({ target }) => this.#open(this.#ownFrames()[target.value], true);
    this.list.show();
    return this.#open(this.#index);
  }

  leave() {
    this.#editor.leave();
  }

  #ownFrames() {
    return this.#frames[this.#images[this.#index].series];
  }

  #openNamed(name) {
    this.#open(this.#images.findIndex((image) => image.name === name));
  }

  /** The same frame of a neighbouring field. */
  #neighbour(step) {
    const frames = this.#frames[this.#images[this.#index].series + step] ?? [];
    return frames[this.#ownFrames().indexOf(this.#index)] ?? frames.at(-1);
  }

  #stepField(step) {
    this.#open(this.#neighbour(step));
  }

  #stepTime(step) {
    const frames = this.#ownFrames();
    if (frames.length === 1) this.#stepField(step);
    else this.#open(frames[frames.indexOf(this.#index) + step], true);
  }

  async #open(index, keepView = false) {
    if (index === undefined) return;
    this.#index = index;
    const { name } = this.#images[index], frames = this.#ownFrames(), frame = frames.indexOf(index);
    this.list.choose(name);
    $("#frames").hidden = frames.length === 1;
    $("#frames span").textContent = `Time ${frame + 1} of ${frames.length}`;
    Object.assign($("#frames input"), { max: frames.length - 1, value: frame });
    if (await this.#editor.open(name, keepView)) {
      this.#editor.preload(this.#images[keepView ? frames[frame + 1] : this.#neighbour(1)]?.name);
    }
  }
}
