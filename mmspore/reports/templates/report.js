const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// The viewer shows a picture's full file if that lies beside the report, or else the embedded copy.
const viewer = document.getElementById("viewer"), stage = viewer.querySelector(".stage");
const large = stage.querySelector("img"), marksButton = viewer.querySelector("[data-do=marks]");
let pictures = [], place = 0, marked = true, zoom = 1;

function show() {
  const button = pictures[place], small = button.querySelector("img"), data = button.dataset;
  const [full, embedded] = marked || !data.unmarked
    ? [data.full, small.src] : [data.unmarkedFull, data.unmarked];
  large.onerror = () => { large.onerror = null; large.src = embedded; };
  large.src = full || embedded;
  large.alt = small.alt;
  viewer.querySelector("span").textContent = `${place + 1} of ${pictures.length}: ${small.alt}`;
  marksButton.hidden = !data.unmarked;
  marksButton.textContent = marked ? "Hide marks" : "Show marks";
}

// The point (x, y) of the stage stays where it is.
function zoomTo(wanted, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const factor = Math.min(Math.max(wanted, 1), 32) / zoom;
  const left = (stage.scrollLeft + x) * factor - x, top = (stage.scrollTop + y) * factor - y;
  zoom *= factor;
  large.style.width = large.style.height = `${100 * zoom}%`;
  stage.scrollTo(left, top);
}

function step(by) {
  place = (place + by + pictures.length) % pictures.length;
  zoomTo(1);
  show();
}

const actions = {
  previous: () => step(-1),
  next: () => step(1),
  smaller: () => zoomTo(zoom / 1.5),
  larger: () => zoomTo(zoom * 1.5),
  marks: () => { marked = !marked; show(); },
  close: () => viewer.close(),
};
const keys = { ArrowLeft: "previous", ArrowRight: "next", "-": "smaller", "+": "larger", "=": "larger", m: "marks" };
viewer.addEventListener("keydown", event => {
  if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  actions[keys[event.key]]();
});
stage.addEventListener("wheel", event => {
  event.preventDefault();
  const { left, top } = stage.getBoundingClientRect();
  zoomTo(zoom * Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
}, { passive: false });
stage.addEventListener("mousemove", ({ buttons, movementX, movementY }) => {
  if (buttons) stage.scrollBy(-movementX, -movementY);
});

// A canvas writes no resolution, so the PNG gets a pHYs chunk after its header.
async function png(source, dpi = 300) {
  const image = Object.assign(new Image(), { src: source });
  await image.decode();
  const [width, height] = [image.naturalWidth, image.naturalHeight].map(px => Math.round(px * dpi / 96));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(image, 0, 0, width, height);
  const plain = await new Promise(done => canvas.toBlob(done));
  const chunk = new DataView(new ArrayBuffer(21)), perMetre = Math.round(dpi / 0.0254);
  [9, 0x70485973, perMetre, perMetre].forEach((value, n) => chunk.setUint32(4 * n, value));
  chunk.setUint8(16, 1);
  let crc = -1;
  for (let at = 4; at < 17; at++) {
    crc ^= chunk.getUint8(at);
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  chunk.setInt32(17, ~crc);
  return URL.createObjectURL(new Blob([plain.slice(0, 33), chunk, plain.slice(33)], { type: "image/png" }));
}

async function save(button) {
  const figure = button.closest("figure"), kind = button.dataset.save, svg = figure.querySelector("img").src;
  const download = `${figure.dataset.name}.${kind}`, href = kind == "png" ? await png(svg) : svg;
  Object.assign(document.createElement("a"), { download, href }).click();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button"), link = target.closest("a[href^='#images-']");
  if (link) document.querySelector(link.hash).open = true;
  if (!button) return;
  if (button.dataset.do) return actions[button.dataset.do]();
  if (button.dataset.save) return save(button);
  if (button.id == "copy") {
    const text = document.getElementById("methods-text");
    getSelection().selectAllChildren(text);
    return navigator.clipboard?.writeText(text.innerText).then(() => button.textContent = "Copied", () => {});
  }
  if (!button.matches("figure > button")) return;
  pictures = all("figure > button", button.closest("section"));
  place = pictures.indexOf(button);
  viewer.showModal();
  step(0);
});

// A table that is wider than the screen says so.
const widths = new ResizeObserver(changes => changes.forEach(({ target }) =>
  target.classList.toggle("more", target.scrollWidth > target.clientWidth + 1)));
all(".scroll").forEach(table => widths.observe(table));

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  (folded = all("details:not([open])")).forEach(part => part.open = true);
  all("img").forEach(image => image.loading = "eager");
});
addEventListener("afterprint", () => folded.forEach(part => part.open = false));
