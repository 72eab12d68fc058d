const PLOT = { width: 640, height: 250, left: 62, right: 626, top: 10, bottom: 214 };

// Each tick is [position, label].
function plotFrame(id, xTicks, yTicks, xLabel, marks) {
  const line = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, stroke: "var(--line)" });
  return svg("svg", { id, viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": xLabel },
    xTicks.flatMap(([x, label]) => [line(x, PLOT.top, x, PLOT.bottom), svg("text", { x, y: PLOT.bottom + 14, "text-anchor": "middle" }, label)]),
    yTicks.flatMap(([y, label]) => [line(PLOT.left, y, PLOT.right, y), svg("text", { x: PLOT.left - 6, y: y + 4, "text-anchor": "end" }, label)]),
    svg("text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.height - 4, "text-anchor": "middle" }, xLabel),
    marks);
}

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
const multiples = (step, low, high) => Array.from({ length: Math.floor((high - low) / step) + 1 }, (_, i) => low + i * step);

function memoryPlot({ nodes }) {
  const peak = nodes.reduce((best, node, index) => (node.bytes > nodes[best].bytes ? index : best), 0);
  const top = nodes[peak].bytes * 1.12;
  const x = scale(0, nodes.length, PLOT.left, PLOT.right);
  const y = scale(0, top, PLOT.bottom, PLOT.top);
  const outline = nodes.map((node, index) => `V${y(node.bytes)}H${x(index + 1)}`).join("");
  const describe = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const node = nodes[Math.floor(((event.clientX - box.left) / box.width) * nodes.length)];
    showTip(event, node && `${node.name}\n${bytesText(node.bytes)} in use`);
  };
  const isLeft = peak < nodes.length / 2;
  return plotFrame("memory-plot",
    multiples(roundStep(Math.max(1, nodes.length / 8)), 0, nodes.length).map((at) => [x(at), `${at}`]),
    multiples(2 ** Math.ceil(Math.log2(top / 6)), 0, top).map((at) => [y(at), bytesText(at)]),
    "Planned steps, in order",
    [svg("path", { d: `M${x(0)} ${y(0)}${outline}V${y(0)}`, fill: "var(--accent)", "fill-opacity": 0.25, stroke: "var(--accent)",
                   onpointermove: describe, onpointerleave: () => showTip() }),
     svg("circle", { cx: x(peak + 0.5), cy: y(nodes[peak].bytes), r: 3.5, fill: "var(--hot)" }),
     svg("text", { x: x(peak + 0.5) + (isLeft ? 8 : -8), y: y(nodes[peak].bytes) - 6, "text-anchor": isLeft ? "start" : "end" },
         `peak: ${bytesText(nodes[peak].bytes)}`)]);
}

function rooflinePlot({ ops, peak, bandwidths }) {
  const decades = (values) => [Math.floor(Math.log10(Math.min(...values))), Math.floor(Math.log10(Math.max(...values))) + 1];
  const rates = bandwidths.map((level) => level.gbytes_per_s).filter((rate) => rate > 0);
  const [left, right] = decades([...ops.map((op) => op.intensity), ...rates.map((rate) => peak / rate)]);
  const [low, high] = decades([...ops.map((op) => op.gflops), peak]);
  const x = (value) => scale(left, right, PLOT.left, PLOT.right)(Math.log10(value));
  const y = (value) => scale(low, high, PLOT.bottom, PLOT.top)(Math.log10(value));
  const roofs = rates.map((rate, index) => {
    const from = Math.max(10 ** left, 10 ** low / rate);
    return svg("path", { d: `M${x(from)} ${y(from * rate)}L${x(peak / rate)} ${y(peak)}H${PLOT.right}`, fill: "none", stroke: "var(--faint)", "stroke-width": 1.5,
                         "stroke-dasharray": ["", "6 3", "2 3"][index] ?? "",
                         ...withTip(`${rate.toFixed(0)} GB/s from ${["the core's cache", "the shared cache", "memory"][index]}`) });
  });
  const longest = Math.max(...ops.map((op) => op.total_us));
  const points = ops.map((op) => svg("circle", {
    cx: x(op.intensity), cy: y(op.gflops), r: 2 + 9 * Math.sqrt(op.total_us / longest), fill: "var(--accent)", "fill-opacity": 0.45, stroke: "var(--accent)",
    ...withTip(`${op.name}\n${op.gflops.toPrecision(3)} GFLOP/s, ${timeText(op.total_us * 1000)} in all`) }));
  const ticks = (from, to, place) => multiples(1, from, to).map((power) => [place(10 ** power), `${Number((10 ** power).toPrecision(1))}`]);
  return plotFrame("roofline-plot", ticks(left, right, x), ticks(low, high, y), "FLOPs for each byte", [...roofs, ...points]);
}

function plotsRow({ memory, roofline }) {
  const card = (title, note, plot) => html("section", {}, html("div", { class: "bar" }, html("h2", {}, title), html("span", { class: "faint" }, note)), plot);
  return html("div", { class: "row" },
    memory.nodes.length ? card("Memory", "Bytes in tensors during a step", memoryPlot(memory)) : [],
    roofline.ops.length ? card("Roofline", `GFLOP/s on ${roofline.cores} ${roofline.cores > 1 ? "cores" : "core"}. An op's area is its time`, rooflinePlot(roofline)) : []);
}
