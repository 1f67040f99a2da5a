// What every part of the page needs: elements, the server, and messages.

export const $ = (selector) => document.querySelector(selector);

/** Strings among `children` become text, so a name can never be taken for markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const colourOf = (kind) => `rgb(${kind.colour})`;

export function dot(kind) {
  const element = make("span", { className: "dot" });
  element.style.background = colourOf(kind);
  return element;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

export const UNREACHABLE = "mmspore review has stopped. What you did before that is saved.";

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => { throw new Error(UNREACHABLE); });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const get = (path, query = {}) => ask(address(path, query));

export function post(path, body = {}) {
  if (body instanceof FormData) return ask(path, { method: "POST", body });
  const headers = { "Content-Type": "application/json" };
  return ask(path, { method: "POST", headers, body: JSON.stringify(body) });
}

export function notify(problem) {
  $("#notice").hidden = !problem;
  $("#notice span").textContent = problem?.message ?? problem;
}

let line = Promise.resolve();
export let waiting = 0;

/** Changes reach the server one at a time, in the order in which they were made. */
export function inTurn(work) {
  waiting += 1;
  line = line.then(work).catch(notify).finally(() => { waiting -= 1; });
  return line;
}

export function showProgress(bar, share) {
  if (share === null) bar.removeAttribute("value");
  else bar.value = share;
}
