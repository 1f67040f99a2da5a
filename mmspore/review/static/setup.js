// The Examples tab: from a folder of images to its results.

import { ImageList } from "./list.js";
import { $, address, colourOf, counted, dot, get, inTurn, make, notify, post } from "./page.js";
import { viewer } from "./viewer.js";

// Boxes tend to come in a run, so the model waits this long (ms) for another.
const PAUSE = 700;
const LEAST_SIDE = 3;

export class SetupTab {
  #setup;
  #list;
  #image;
  #found = null;
  #history = [];
  #showsMarks = true;
  #isOpen = false;
  #timer = 0;
  #asked = 0;
  #previewing = Promise.resolve();

  keys = {
    ArrowLeft: () => this.#step(-1), ArrowRight: () => this.#step(1),
    z: () => this.#undo(),
    m: () => { this.#showsMarks = !this.#showsMarks; this.#draw(); },
  };

  async enter() {
    this.#isOpen = true;
    if (!this.#setup) this.#build(await get("setup"));
    const clicks = { marks: "m", undo: "z", previous: "ArrowLeft", next: "ArrowRight" };
    for (const [id, key] of Object.entries(clicks)) $(`#${id}`).onclick = this.keys[key];
    viewer.onDraw = ([xa, ya, xb, yb]) => {
      const box = [Math.min(xa, xb), Math.min(ya, yb), Math.max(xa, xb), Math.max(ya, yb)];
      if (Math.min(box[2] - box[0], box[3] - box[1]) >= LEAST_SIDE) this.#change([...this.#image.boxes, box]);
    };
    viewer.onClick = (place) => {
      const hit = this.#takesExamples && viewer.markAt(place, this.#image.boxes.map((box) => ({ box })));
      if (hit) this.#change(this.#image.boxes.filter((box) => box !== hit.box));
    };
    viewer.onDoubleClick = () => {};
    this.#list.show();
    await this.#open(this.#image);
  }

  leave() {
    this.#isOpen = false;
  }

  get #takesExamples() {
    return $("#model").value === this.#setup.from_examples;
  }

  get #examples() {
    return this.#setup.images.reduce((sum, image) => sum + image.boxes.length, 0);
  }

  get #choices() {
    const [model, sheet] = [$("#model").value, $("#sheet").value];
    return { model, sheet, um_per_px: $("#scale").valueAsNumber || null, trust_model: $("#trust").checked };
  }

  #build(setup) {
    const { images, models, sheets } = this.#setup = setup;
    this.#image = images.find((image) => image.boxes.length) ?? images[0];
    this.#list = new ImageList(images, (name) => this.#open(images.find((image) => image.name === name)));
    images.forEach((image) => this.#note(image));
    $("#model").append(...models.map((name) => new Option(name === setup.from_examples ? "Any species" : name, name)));
    $("#sheet").append(new Option("None", ""), ...sheets.map((name) => new Option(name, name)));
    $("#measure").textContent = `Measure ${counted(images.length, "image")}`;
    $("#measure").onclick = () => inTurn(async () => {
      await post("setup/measure", this.#choices);
      dispatchEvent(new Event("edited"));
    });
    $("#model").onchange = () => this.#refresh(0);
    $("#sheet").onchange = $("#scale").onchange = $("#trust").onchange = () => this.#showCommand();
    $("#upload").onchange = ({ target }) => inTurn(async () => {
      const form = new FormData(), [file] = target.files;
      form.append("sheet", file);
      const { sheet } = await post("setup/sheet", form);
      $("#sheet").append(new Option(file.name, sheet, true, true));
      target.value = "";
      this.#showCommand();
    });
  }

  #step(step) {
    const { images } = this.#setup, image = images[images.indexOf(this.#image) + step];
    if (image) this.#open(image);
  }

  async #open(image) {
    this.#image = image;
    this.#list.choose(image.name);
    const picture = await viewer.load(address("setup/picture", { name: image.name }));
    if (image !== this.#image || !this.#isOpen) return;
    if (!picture) notify(`${image.name} cannot be read.`);
    this.#found = null;
    viewer.show(picture);
    this.#refresh(0);
  }

  #note(image) {
    this.#list.note(image.name, image.boxes.length ? `▢ ${image.boxes.length}` : "");
  }

  #change(boxes) {
    this.#history.push([this.#image, this.#image.boxes]);
    this.#save(this.#image, boxes);
  }

  #undo() {
    if (this.#history.length) this.#save(...this.#history.pop());
  }

  #save(image, boxes) {
    image.boxes = boxes;
    this.#note(image);
    inTurn(() => post("setup/examples", { name: image.name, boxes: boxes.flat() }));
    this.#refresh(PAUSE);
  }

  #refresh(delay) {
    const isReady = !this.#takesExamples || this.#examples > 0, asked = ++this.#asked;
    if (!isReady) this.#found = null;
    $("#measure").disabled = !isReady;
    $("#found").textContent = isReady ? "Looking…" : "";
    this.#draw();
    this.#showCommand();
    clearTimeout(this.#timer);
    if (!isReady) return;
    // One at a time, and only the latest, once its examples are saved.
    this.#timer = setTimeout(() => inTurn(() => {
      this.#previewing = this.#previewing.then(() => asked === this.#asked && this.#preview(asked));
    }), delay);
  }

  async #preview(asked) {
    const found = await post("setup/preview", { name: this.#image.name, ...this.#choices }).catch((error) => error);
    if (asked !== this.#asked) return;
    const failed = found instanceof Error, rate = found.rate == null ? "" : `, ${found.rate.toFixed(0)}% germinated`;
    this.#found = failed ? null : found;
    $("#found").textContent = failed ? found.message : `Found ${counted(found.count, "spore")} here${rate}.`;
    this.#draw();
  }

  #showCommand() {
    $("#command-box").hidden = $("#measure").disabled;
    if ($("#measure").disabled) return;
    inTurn(async () => { $("#command").textContent = (await post("setup/command", this.#choices)).command; });
  }

  #draw() {
    if (!this.#isOpen) return;
    const { objects = [], classes = [] } = this.#found ?? {}, takes = this.#takesExamples;
    const found = objects.map((each) => ({
      ...each,
      colour: colourOf(classes[each.label]),
      tubes: classes[each.label].meaning === "germinated" ? each.tubes : undefined,
    }));
    const boxes = takes ? this.#image.boxes.map((box) => ({ box, colour: "#fff", dashed: true })) : [];
    viewer.draws = takes ? "box" : "";
    viewer.mark(this.#showsMarks ? [...found, ...boxes] : []);
    $("#marks").ariaPressed = this.#showsMarks;
    $("#undo").disabled = !this.#history.length;
    $("#name").textContent = this.#image.name;
    $("#count").textContent = "";
    $("#setup-legend").replaceChildren(...classes.map((kind) => make("span", {}, dot(kind), kind.name)));
    $("#advice").textContent = !takes ? "This model knows its species, and needs no examples."
      : this.#examples ? `${counted(this.#examples, "example")}. If spores are missed, box one of those too. Click a box to take it away.`
      : "Drag a tight box round three or four spores, large and small. Box the body only, without its tube.";
    $("#hint").textContent = takes
      ? "Drag a box round a spore's body. Scroll to zoom; drag with Space held to pan."
      : "Scroll to zoom, drag to pan.";
  }
}
