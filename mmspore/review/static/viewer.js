// A picture that pans and zooms, under a canvas of marks. Places are in the picture's pixels.

import { $ } from "./page.js";

const CLICK_SLACK = 4, MOST_ZOOM = 24, PICTURES_KEPT = 4;
// Marks are drawn anew once the picture has rested this long (ms). Until then they move with it.
const REST = 90;
// Up to this many are quick enough to draw for every frame.
const FEW_MARKS = 250;

class Viewer {
  /** What a drag draws: "box", "line", or "" to pan. */
  set draws(shape) { this.#box.dataset.draws = shape; }
  get draws() { return this.#box.dataset.draws; }
  onClick = () => {};
  onDoubleClick = () => {};
  onDraw = () => {};

  #box = $("#viewer");
  #canvas = $("#viewer canvas");
  #pictures = new Map();
  #picture = null;
  #view = { x: 0, y: 0, scale: 1 };
  #drawnAt = this.#view;
  #marks = [];
  #drag = null;
  #frame = 0;
  #timer = 0;
  #spaceHeld = false;

  constructor() {
    const canvas = this.#canvas, box = this.#box;
    box.onpointerdown = (event) => this.#press(event);
    box.onpointermove = (event) => this.#move(event);
    box.onpointerup = (event) => this.#release(event);
    box.onpointercancel = () => { this.#drag = null; };
    box.ondblclick = (event) => this.onDoubleClick(this.#place(event));
    box.oncontextmenu = (event) => event.preventDefault();
    box.addEventListener("wheel", (event) => {
      event.preventDefault();
      // Lines of a wheel, or pixels; a pinch comes with Ctrl, and in small steps.
      const step = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 0.01 : 0.002);
      this.zoom(Math.exp(-Math.max(-0.5, Math.min(0.5, step))), this.#onScreen(event));
    }, { passive: false });
    for (const type of ["keydown", "keyup"]) {
      addEventListener(type, ({ key }) => { if (key === " ") this.#spaceHeld = type === "keydown"; });
    }
    new ResizeObserver(() => {
      canvas.width = box.clientWidth * devicePixelRatio;
      canvas.height = box.clientHeight * devicePixelRatio;
      this.#draw();
    }).observe(box);
  }

  /** Resolves to a picture that is ready for `show`. */
  load(source) {
    const loading = this.#pictures.get(source) ?? (async () => {
      const picture = Object.assign(new Image(), { src: source, alt: "" });
      await new Promise((onload, onerror) => Object.assign(picture, { onload, onerror }));
      return picture;
    })().catch(() => {
      this.#pictures.delete(source);
      return null;
    });
    this.#pictures.delete(source);
    this.#pictures.set(source, loading);
    if (this.#pictures.size > PICTURES_KEPT) this.#pictures.delete(this.#pictures.keys().next().value);
    return loading;
  }

  show(picture, keepView = false) {
    this.#picture?.remove();
    this.#picture = picture;
    if (picture) this.#box.prepend(picture);
    if (keepView) this.#look(this.#view);
    else this.fit();
  }

  /** Each has a box and a colour, and may have an outline, tubes, `chosen`, `own` and `dashed`. */
  mark(marks) {
    this.#marks = marks;
    this.#draw();
  }

  /** The smallest mark at a place, or within a finger's width of it. */
  markAt([x, y], marks = this.#marks) {
    const gap = ({ box: [x0, y0, x1, y1] }) => Math.max(x0 - x, x - x1, y0 - y, y - y1, 0);
    const area = ({ box: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0);
    const near = marks.filter((mark) => gap(mark) * this.#view.scale <= 2 * CLICK_SLACK);
    return near.sort((a, b) => gap(a) - gap(b) || area(a) - area(b))[0];
  }

  fit(box = [0, 0, this.#picture?.naturalWidth ?? 1, this.#picture?.naturalHeight ?? 1]) {
    const { clientWidth: width, clientHeight: height } = this.#box, [x0, y0, x1, y1] = box;
    const scale = Math.min(width / (x1 - x0), height / (y1 - y0), MOST_ZOOM);
    this.#look({ x: (width - scale * (x0 + x1)) / 2, y: (height - scale * (y0 + y1)) / 2, scale });
    this.#draw();
  }

  zoom(factor, [px, py] = [this.#box.clientWidth / 2, this.#box.clientHeight / 2]) {
    const { x, y, scale } = this.#view, side = this.#picture?.naturalWidth ?? 1;
    factor = Math.max(200 / side, Math.min(MOST_ZOOM, scale * factor)) / scale;
    this.#look({ x: px + (x - px) * factor, y: py + (y - py) * factor, scale: scale * factor });
  }

  #look(view) {
    const { x, y, scale } = this.#view = view, ratio = scale / this.#drawnAt.scale;
    if (this.#picture) this.#picture.style.transform = `matrix(${scale},0,0,${scale},${x},${y})`;
    const left = x - this.#drawnAt.x * ratio, top = y - this.#drawnAt.y * ratio;
    this.#canvas.style.transform = `matrix(${ratio},0,0,${ratio},${left},${top})`;
    clearTimeout(this.#timer);
    if (this.#marks.length <= FEW_MARKS) this.#drawSoon();
    else this.#timer = setTimeout(() => this.#draw(), REST);
  }

  #onScreen({ clientX, clientY }) {
    const { left, top } = this.#box.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #place(event) {
    const [px, py] = this.#onScreen(event), { x, y, scale } = this.#view;
    return [(px - x) / scale, (py - y) / scale];
  }

  #press(event) {
    document.activeElement.blur();  // The keys belong to the picture again.
    this.#box.setPointerCapture(event.pointerId);
    const shape = event.button || this.#spaceHeld ? "" : this.draws;
    this.#drag = { start: this.#onScreen(event), view: this.#view, shape, points: this.#place(event) };
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag) return;
    const [px, py] = this.#onScreen(event), dx = px - drag.start[0], dy = py - drag.start[1];
    if (!(drag.moved ||= Math.hypot(dx, dy) > CLICK_SLACK)) return;
    if (!drag.shape) return this.#look({ ...drag.view, x: drag.view.x + dx, y: drag.view.y + dy });
    if (drag.shape === "box") drag.points.length = 2;
    drag.points.push(...this.#place(event));
    this.#drawSoon();
  }

  #release(event) {
    const drag = this.#drag;
    this.#drag = null;
    if (drag?.moved && drag.shape) this.onDraw(drag.points, event);
    else if (drag && !drag.moved && !event.button) this.onClick(drag.points, event);
    this.#drawSoon();
  }

  #drawSoon() {
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const { x, y, scale } = this.#drawnAt = this.#view, canvas = this.#canvas, ratio = devicePixelRatio;
    const pen = canvas.getContext("2d");
    canvas.style.transform = "";
    pen.resetTransform();
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
    pen.lineJoin = pen.lineCap = "round";
    const seen = [-x, -y, canvas.width / ratio - x, canvas.height / ratio - y].map((at) => at / scale);
    const marks = this.#marks.filter((mark) => mark.tubes || overlap(mark.box, seen));
    const stroke = (path, colour, width, dashed) => {
      pen.setLineDash(dashed ? [5 / scale, 4 / scale] : []);
      // A shadow shows light colours on a bright field. Thin lines draw far quicker without one.
      for (const [style, extra] of width > 1 ? [["#000a", 1.5], [colour, 0]] : [[colour, 0]]) {
        Object.assign(pen, { strokeStyle: style, lineWidth: (width + extra) / scale });
        pen.stroke(path);
      }
    };
    const width = marks.length > 2 * FEW_MARKS ? 1 / ratio : 1.75;
    for (const mark of marks) {
      stroke(bodyPath(mark), mark.colour, mark.own ? 3 : width, mark.dashed);
      for (const tube of mark.tubes ?? []) stroke(linePath(tube), "rgb(90,255,170)", width);
    }
    for (const { box: [x0, y0, x1, y1] } of marks.filter((mark) => mark.chosen)) {
      const room = 7 / scale;
      stroke(bodyPath({ box: [x0 - room, y0 - room, x1 + room, y1 + room] }), "#fff", 2, true);
    }
    if (this.#drag?.moved && this.#drag.shape) {
      const { shape, points } = this.#drag;
      stroke(shape === "box" ? bodyPath({ box: points }) : linePath(points), "#fff", 2);
    }
  }
}

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

function linePath(points) {
  const path = new Path2D();
  for (let at = 0; at < points.length; at += 2) path.lineTo(points[at], points[at + 1]);
  return path;
}

function bodyPath({ box: [x0, y0, x1, y1], outline }) {
  const path = linePath(outline ?? [x0, y0, x1, y0, x1, y1, x0, y1]);
  path.closePath();
  return path;
}

export const viewer = new Viewer();
