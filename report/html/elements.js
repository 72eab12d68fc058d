// Children that are strings become text nodes, so nothing from a profile is ever parsed as markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) element.append(child);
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
  return `${Number(value.toPrecision(value >= 1000 ? 4 : 3))} ${units[unit]}`;
}

const timeText = (ns) => inUnits(ns, 1000, ["ns", "\u00b5s", "ms", "s"]);
const bytesText = (bytes) => inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);

const percentText = (share) => `${(100 * share).toFixed(1)}%`;
const countText = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

const COLOURS = ["#3b7dd8", "#e8923a", "#4aa877", "#9b6fd0", "#d6739f", "#4bb3c4", "#b8a020", "#8a6d55", "#c8574d", "#6a7fb0", "#7fae3c", "#b070a8"];
const colourAt = (index) => COLOURS[index % COLOURS.length];
// A pale colour for each class of op. `rankClasses` gives those that take longest hues that are far apart.
const classHues = new Map();
function rankClasses(names) {
  const hues = [200, 265, 135, 330, 170, 10, 230, 80, 295];
  [...new Set(names)].slice(0, hues.length).forEach((name, index) => classHues.set(name, hues[index]));
}
function opColour(name, lightness = 76) {
  const [first] = name.split("+");
  const hue = classHues.get(first) ?? [...first].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 997, 0) % 180 + 150;
  return `hsl(${hue} ${classHues.has(first) ? 58 : 28}% ${lightness}%)`;
}

const swatch = (colour) => html("i", { class: "swatch", style: `background: ${colour}` });
const faint = (...children) => html("span", { class: "faint" }, children);
const card = (id, title, head, ...body) => html("section", { id }, html("div", { class: "bar" }, html("h2", {}, title), head), body);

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

addEventListener("scroll", () => showTip());

const withTip = (text) => ({ onpointermove: (event) => showTip(event, text), onpointerleave: () => showTip() });
