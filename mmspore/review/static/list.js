// The column of images.

import { $, make } from "./page.js";

// The browser lays out only the blocks of this many rows that are in view.
const BLOCK = 50;

export class ImageList {
  #rows = new Map();
  #elements = [];
  #blocks = [];
  #current = null;

  constructor(images, onChoose) {
    let group = "";
    for (const image of images) {
      if (image.group && image.group !== group && image.group !== "All images") {
        this.#elements.push(make("h3", {}, group = image.group));
      }
      const onclick = () => onChoose(image.name);
      const short = image.name.length > 24 ? `…${image.name.slice(-22)}` : image.name;
      const row = make("button", { title: image.name, onclick }, make("span", {}, short), make("span"));
      this.#rows.set(image.name, row);
      this.#elements.push(row);
    }
    for (let start = 0; start < this.#elements.length; start += BLOCK) {
      this.#blocks.push(make("div", {}, ...this.#elements.slice(start, start + BLOCK)));
    }
  }

  show() {
    if ($("#list").firstChild === this.#blocks[0]) return;
    $("#list").replaceChildren(...this.#blocks);
    $("#find").oninput = () => {
      const wanted = $("#find").value.toLowerCase();
      for (const element of this.#elements) element.hidden = !element.title.toLowerCase().includes(wanted);
      for (const block of this.#blocks) block.hidden = !block.querySelector(":scope > :not([hidden])");
    };
  }

  choose(name) {
    this.#current?.removeAttribute("aria-current");
    this.#current = this.#rows.get(name);
    this.#current.setAttribute("aria-current", true);
    this.#current.scrollIntoView({ block: "nearest" });
  }

  note(name, text, checked = false) {
    const row = this.#rows.get(name);
    row.lastChild.textContent = `${checked ? "✓ " : ""}${text}`;
    row.classList.toggle("checked", checked);
  }
}
