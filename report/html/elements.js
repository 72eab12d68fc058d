// Children that are strings become text nodes, so nothing from a profile is ever parsed as markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Buttons of which one at most is pressed.
function choices(labels, choose) {
  const buttons = labels.map((label, index) => html("button", { onclick: () => press(index) }, label));
  const mark = (index) => buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
  function press(index) {
    choose(index);
    mark(index);
  }
  return { buttons, press, release: () => mark(-1) };
}

function inUnits(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step && unit < units.length - 1; ++unit) value /= step;
  return `${Number(value.toPrecision(4))} ${units[unit]}`;
}

const timeText = (ns) => inUnits(ns, 1000, ["ns", "\u00b5s", "ms", "s"]);
const bytesText = (bytes) => inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);

// The least of 1, 2, 5, 10 and so on that is no smaller.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

const tip = document.body.appendChild(html("div", { id: "tip", hidden: "" }));

function showTip(event, text) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
}

const withTip = (text) => ({ onpointermove: (event) => showTip(event, text), onpointerleave: () => showTip() });
