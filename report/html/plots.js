const PLOT = { width: 640, height: 260, left: 78, right: 622, top: 12, bottom: 220 };

// An axis has a title, `at`, which places a value, and ticks, each [value, label].
function linearAxis(title, [low, high], [from, to], text, step = roundStep((high - low) / 7)) {
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
  return { title, at: (value) => from + ((value - low) / (high - low)) * (to - from), ticks: values.map((value) => [value, value === 0 ? "0" : text(value)]) };
}

function logAxis(title, [low, high], [from, to], text) {
  const factors = high / low > 3000 ? [1] : high / low > 100 ? [1, 3] : high / low > 8 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); ++power) ticks.push(...factors.map((factor) => factor * 10 ** power));
  return { title, at: (value) => from + (Math.log(value / low) / Math.log(high / low)) * (to - from),
           ticks: ticks.filter((value) => value >= low && value <= high).map((value) => [value, text(value)]) };
}

const across = (box = PLOT) => [box.left, box.right];
const UP = [PLOT.bottom, PLOT.top];
const extent = (values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
const padded = ([low, high], factor) => [low / factor, high * factor];
const numberText = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 9 });
const markLabel = (x, y, text, anchor = "start") => svg("text", { class: "label", x, y, "text-anchor": anchor }, text);

function plotFrame(id, x, y, marks, box = PLOT) {
  const line = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, stroke: "var(--line)" });
  return svg("svg", { id, viewBox: `0 0 ${box.width} ${box.height}`, role: "img", "aria-label": `${y.title}, by ${x.title}` },
    x.ticks.map(([value, label]) => [line(x.at(value), box.top, x.at(value), box.bottom), svg("text", { x: x.at(value), y: box.bottom + 15, "text-anchor": "middle" }, label)]),
    y.ticks.map(([value, label]) => [line(box.left, y.at(value), box.right, y.at(value)), svg("text", { x: box.left - 6, y: y.at(value) + 4, "text-anchor": "end" }, label)]),
    svg("text", { class: "axis", x: (box.left + box.right) / 2, y: box.height - 5, "text-anchor": "middle" }, x.title),
    svg("text", { class: "axis", transform: `translate(12 ${(box.top + box.bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, y.title),
    marks);
}

// Each step is coloured by its model, or if there is one model and several files, by its file.
function stepsCard(models, files, isWide, reveal) {
  const steps = models.flatMap((model) => (model.steps ?? []).map(([start, ns, kind, file]) => ({ model, start, ns: Math.max(ns, 1), kind, file })));
  if (steps.length < 2) return [];
  const box = isWide ? { ...PLOT, width: 1300, right: 1282 } : PLOT;
  const byFile = models.length === 1 && files.length > 1;
  const [first, last] = [extent(steps.map((step) => step.start))[0], extent(steps.map((step) => step.start + step.ns))[1]];
  const x = linearAxis(files[0].startsWith("rank") ? "Time on rank 0's clock" : "Time since the recording began", [Math.max(0, first - (last - first) / 60), last], across(box), timeText);
  const y = logAxis("Step time (log scale)", padded(extent(steps.map((step) => step.ns)), 1.3), UP, timeText);
  const marks = steps.map(({ model, start, ns, kind, file }) => {
    const colour = byFile ? colourAt(file) : model.colour;
    const isWarm = kind === "steady" || kind === "new-shape";
    return svg("circle", { class: "choosable", cx: x.at(start), cy: y.at(ns), r: isWarm && steps.length > 300 ? 2 : 4, stroke: kind === "failed" ? "var(--hot)" : colour,
                           "stroke-width": isWarm ? 0 : 1.5, fill: isWarm ? colour : "var(--card)", "fill-opacity": 0.8, onclick: () => reveal(start, start + ns),
                           ...withTip([[model.name, files[file], `${kind} step`].filter(Boolean).join(", "), `${timeText(ns)}, at ${timeText(start)}`].join("\n")) });
  });
  const keys = byFile ? files.map((name, file) => [colourAt(file), name]) : models.filter((model) => model.steps?.length).map((model) => [model.colour, `${model.label}, median ${timeText(model.p50)}`]);
  const calls = sum(models.map((model) => model.calls ?? 0));
  return card("steps-card", "Step time over the run",
    faint("A ring is a cold or unfinished step. Click a step to see it in the timeline.", calls > steps.length ? ` Of ${countText(calls, "step")}, this has the shortest, median and longest of each stretch that was kept.` : ""),
    html("div", { class: "legend" }, keys.map(([colour, text]) => html("span", {}, swatch(colour), text))), plotFrame("steps-plot", x, y, marks, box));
}

function sizesPlot({ shapes }, colour) {
  const [largest, longest] = [extent(shapes.map((shape) => shape.elements))[1], extent(shapes.map((shape) => shape.p50_us))[1]];
  const x = linearAxis("Elements fed", [0, Math.max(1, largest * 1.05)], across(), numberText);
  const y = linearAxis("Median step time", [0, Math.max(1, longest * 1100)], UP, timeText);
  const rate = sum(shapes.map((shape) => shape.p50_us * 1000)) / Math.max(1, sum(shapes.map((shape) => shape.elements)));
  const end = Math.min(largest, (longest * 1100) / Math.max(rate, 1e-9));
  return plotFrame("sizes-plot", x, y, [
    svg("line", { x1: x.at(0), y1: y.at(0), x2: x.at(end), y2: y.at(end * rate), stroke: "var(--faint)", "stroke-dasharray": "4 3" }),
    shapes.map(({ feeds, elements, count, p50_us }) => svg("circle", { cx: x.at(elements), cy: y.at(p50_us * 1000), r: 4, fill: colour, "fill-opacity": 0.8,
                                                                       ...withTip(`${feeds}\n${timeText(p50_us * 1000)}, in ${countText(count, "step")}`) })),
    markLabel(PLOT.left + 8, PLOT.top + 14, `The line is ${timeText(rate * 1000)} for each 1,000 elements`)]);
}

function memoryPlot({ nodes }, colour) {
  const peak = nodes.reduce((best, node, index) => (node.bytes > nodes[best].bytes ? index : best), 0);
  const top = nodes[peak].bytes * 1.14;
  const x = linearAxis("Instructions of a step, in order", [0, nodes.length], across(), String, roundStep(Math.max(1, nodes.length / 8)));
  const y = linearAxis("Bytes in tensors", [0, top], UP, bytesText, 2 ** Math.ceil(Math.log2(top / 6)));
  const outline = nodes.map((node, index) => `V${y.at(node.bytes)}H${x.at(index + 1)}`).join("");
  const describe = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const node = nodes[Math.floor(((event.clientX - box.left) / box.width) * nodes.length)];
    showTip(event, node && `${node.name}\n${bytesText(node.bytes)} in use`);
  };
  const isLeft = peak < nodes.length / 2;
  return plotFrame("memory-plot", x, y, [
    svg("path", { d: `M${x.at(0)} ${y.at(0)}${outline}V${y.at(0)}`, fill: colour, "fill-opacity": 0.25, stroke: colour, onpointermove: describe, onpointerleave: () => showTip() }),
    svg("circle", { cx: x.at(peak + 0.5), cy: y.at(nodes[peak].bytes), r: 3.5, fill: "var(--hot)" }),
    markLabel(x.at(peak + 0.5) + (isLeft ? 8 : -8), y.at(nodes[peak].bytes) - 6, `peak: ${bytesText(nodes[peak].bytes)}, in ${nodes[peak].name}`, isLeft ? "start" : "end")]);
}

// Returns the plot and its legend. The classes that take longest have a colour each.
function rooflinePlot({ ops, peak: floatPeak, narrow_peaks: narrowPeaks, bandwidths }) {
  const peaks = [{ precision: narrowPeaks.length > 0 ? "float32 " : "", gflops: floatPeak }, ...narrowPeaks.map((own) => ({ ...own, precision: `${own.precision} ` }))];
  const peak = Math.max(...peaks.map((own) => own.gflops));
  const rates = bandwidths.map((level) => level.gbytes_per_s).filter((rate) => rate > 0);
  const [left, right] = padded(extent([...ops.map((op) => op.intensity), ...rates.map((rate) => peak / rate)]), 2);
  const [low, high] = padded(extent([...ops.map((op) => op.gflops), floatPeak, peak]), 2);
  const x = logAxis("FLOPs for each byte (log scale)", [left, right], across(), numberText);
  const y = logAxis("GFLOP/s (log scale)", [low, high], UP, numberText);
  const dashes = ["", "6 3", "2 3"];
  const roofs = rates.map((rate, index) => {
    const from = Math.max(left, low / rate);
    return svg("path", { d: `M${x.at(from)} ${y.at(from * rate)}L${x.at(peak / rate)} ${y.at(peak)}H${PLOT.right}`, fill: "none", stroke: "var(--faint)", "stroke-width": 1.5, "stroke-dasharray": dashes[index] ?? "" });
  });
  const ceilings = peaks.map(({ precision, gflops }) => [
    gflops < peak ? [svg("path", { d: `M${x.at(Math.max(left, gflops / Math.max(...rates)))} ${y.at(gflops)}H${PLOT.right}`, stroke: "var(--faint)", "stroke-width": 1.5 })] : [],
    markLabel(PLOT.right - 4, y.at(gflops) - 6, `${precision}peak: ${numberText(gflops)} GFLOP/s`, "end")]);
  const key = rates.slice(0, dashes.length).map((rate, index) => {
    const row = PLOT.bottom - 8 - 15 * (Math.min(rates.length, dashes.length) - 1 - index);
    const source = index === rates.length - 1 ? "memory" : ["the core's cache", "the shared cache"][index] ?? "a cache";
    return [svg("line", { x1: PLOT.right - 30, y1: row - 4, x2: PLOT.right - 4, y2: row - 4, stroke: "var(--faint)", "stroke-width": 1.5, "stroke-dasharray": dashes[index] }),
            markLabel(PLOT.right - 36, row, `${numberText(rate)} GB/s from ${source}`, "end")];
  });
  const times = new Map();
  for (const op of ops) times.set(op.type, (times.get(op.type) ?? 0) + op.total_us);
  const classes = [...times.keys()].sort((a, b) => times.get(b) - times.get(a)).slice(0, 4);
  const colourOf = (type) => (classes.includes(type) ? opColour(type, 48) : "#98a4b5");
  const longest = extent(ops.map((op) => op.total_us))[1] || 1;
  const points = ops.map((op) => svg("circle", {
    cx: x.at(op.intensity), cy: y.at(op.gflops), r: 2 + 9 * Math.sqrt(op.total_us / longest), fill: colourOf(op.type), "fill-opacity": 0.45, stroke: colourOf(op.type),
    ...withTip(`${op.name}\n${numberText(op.gflops)} GFLOP/s, ${timeText(op.total_us * 1000)} in all`) }));
  return [html("div", { class: "legend" }, [...classes, ...(times.size > classes.length ? ["others"] : [])].map((type) => html("span", {}, swatch(colourOf(type)), type))),
          plotFrame("roofline-plot", x, y, [roofs, points, key, ceilings])];
}
