// A frame is { name, kind, ns, calls, parent, children }. Returns the root.
function flameTree(rows) {
  const frames = [];
  for (const [parent, name, kind, ns, calls] of rows) {
    const frame = { name: parent < 0 ? "all" : name, kind: parent < 0 ? "root" : kind, ns, calls, parent: frames[parent], children: [] };
    frame.parent?.children.push(frame);
    frames.push(frame);
  }
  return frames[0];
}

// A model that is called from several ranges has a frame in each. This sums them.
function mergedFrames(frames, parent) {
  const merged = { ...frames[0], parent, ns: sum(frames.map((frame) => frame.ns)), calls: sum(frames.map((frame) => frame.calls)) };
  const alike = new Map();
  for (const child of frames.flatMap((frame) => frame.children)) {
    const key = `${child.kind} ${child.name}`;
    alike.set(key, [...(alike.get(key) ?? []), child]);
  }
  merged.children = [...alike.values()].map((same) => mergedFrames(same, merged)).sort((a, b) => b.ns - a.ns);
  return merged;
}

const framesOfModel = (frame, name) => (frame.kind === "model" && frame.name === name ? [frame] : frame.children.flatMap((child) => framesOfModel(child, name)));

function flameSection(whole, models, chosen) {
  const own = whole && chosen ? framesOfModel(whole, chosen.name) : [];
  const root = own.length ? mergedFrames(own) : whole;
  if (!root) return [];
  const ROW = 21;
  const FILLS = { root: "#cfd8e3", range: "#c9e2d0", layer: "#f1e3c4", runtime: "#e2e6ec", gpu: "#f3c7a5" };
  const graph = html("div", { id: "flame-graph" });
  const fillOf = (frame) => (frame.kind === "model" ? `${models.find((model) => model.name === frame.name)?.colour ?? "#7d8898"}; color: #fff` : FILLS[frame.kind] ?? opColour(frame.name));

  function zoomTo(top) {
    const boxes = [];
    let rows = 0;
    function place(frame, depth, left, width) {
      const share = percentText(frame.ns / root.ns);
      const text = `${frame.name}\n${timeText(frame.ns)}, ${share} of ${root.name}${frame.calls ? `, in ${countText(frame.calls, "call")}` : ""}`;
      rows = Math.max(rows, depth + 1);
      boxes.push(html("div", { style: `top: ${depth * ROW}px; left: ${100 * left}%; width: ${100 * width}%; background: ${fillOf(frame)}`, onclick: () => zoomTo(frame), ...withTip(text) },
                      width > 0.02 ? `${frame.name}${width > 0.1 ? ` ${share}` : ""}` : ""));
    }
    function placeChildren(frame, depth, left) {
      for (const child of frame.children.filter((each) => each.ns / top.ns > 0.001)) {
        place(child, depth, left, child.ns / top.ns);
        placeChildren(child, depth + 1, left);
        left += child.ns / top.ns;
      }
    }
    const path = [];
    for (let frame = top; frame; frame = frame.parent) path.unshift(frame);
    path.forEach((frame, depth) => place(frame, depth, 0, 1));
    placeChildren(top, path.length, 0);
    graph.style.height = `${rows * ROW}px`;
    graph.replaceChildren(...boxes);
  }

  zoomTo(root);
  const kinds = new Set();
  (function note(frame) { kinds.add(frame.kind); frame.children.forEach(note); })(root);
  const keys = [["range", "the caller's range"], ["layer", "layer"], ["op", "op, coloured by class"], ["runtime", "the runtime's own work"], ["gpu", "on the GPU"]];
  return card("flame", "Flame graph", faint("Width is time, summed over threads. Click a frame to zoom in, and one above it to zoom out."),
    html("div", { class: "scroll" }, graph),
    html("div", { class: "legend", style: "margin-top: 6px" }, keys.filter(([kind]) => kinds.has(kind)).map(([kind, text]) => html("span", {}, swatch(FILLS[kind] ?? "linear-gradient(90deg, hsl(200 58% 76%), hsl(265 58% 76%))"), text))));
}
