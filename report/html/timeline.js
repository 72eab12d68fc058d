class Timeline {
  static ROW = 22;
  static AXIS = 22;
  static HEADING = 18;
  static GAP = 14; // Under each track, for the arrows.
  static FILLS = { steady: "#cfd8e3", cold: "#f3c7a5", "new-shape": "#f0e0a0", failed: "#f0a8a0", running: "#d9c8ec", "cpu-wait": "#f08a80", detail: "#e2e6ec", range: "#c9e2d0" };

  static STEP_KINDS = ["steady", "cold", "new-shape", "failed", "running"];

  constructor(data) {
    this.texts = data.texts;
    this.plans = data.plans;
    this.layOut(data);
    this.canvas = html("canvas", { id: "timeline", tabindex: 0, "aria-label": "Timeline", style: `height: ${this.height}px` });
    this.caption = html("p", { id: "selected", class: "faint" });
    this.showsPath = true;
    this.onMove = () => {};
    this.listen();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  layOut({ tracks, texts }) {
    this.height = Timeline.AXIS;
    this.headings = [];
    this.slices = [];
    this.byNode = new Map();
    for (const track of tracks) {
      this.headings.push({ name: track.name, y: this.height });
      const top = this.height + Timeline.HEADING;
      for (const [start, length, depth, name, kind, node] of track.slices) {
        const slice = { start, end: start + length, y: top + depth * Timeline.ROW, name: texts[name][0], whole: texts[name][1], kind: texts[kind][0], node };
        slice.isStep = Timeline.STEP_KINDS.includes(slice.kind);
        slice.plan = this.plans.find((plan) => node >= plan.first && node < plan.first + plan.nodes.length);
        this.height = Math.max(this.height, slice.y + Timeline.ROW + Timeline.GAP);
        this.slices.push(slice);
      }
    }
    this.slices.sort((a, b) => a.start - b.start);
    for (const slice of this.slices.filter((each) => each.plan)) {
      if (!this.byNode.has(slice.node)) this.byNode.set(slice.node, []);
      this.byNode.get(slice.node).push(slice);
    }
    this.steps = this.slices.filter((slice) => slice.isStep);
    this.whole = [this.slices[0].start, this.slices.reduce((end, slice) => Math.max(end, slice.end), 0)];
    for (const plan of this.plans) plan.before = new Map(plan.critical.map((node, i) => [plan.first + node, plan.first + plan.critical[i - 1]]));
  }

  show([from, to]) {
    const margin = Math.max(to - from, 100) * 0.01;
    this.origin = from;
    this.move(from - margin, to - from + 2 * margin);
  }

  move(from, span) {
    const [first, last] = this.whole;
    this.span = Math.min(Math.max(span, 100), 1.5 * (last - first) + 100);
    this.from = Math.min(Math.max(from, first - this.span / 2), last - this.span / 2);
    this.onMove();
    this.draw();
  }

  zoom(factor, pixel) {
    const fixed = this.from + (pixel / this.canvas.clientWidth) * this.span;
    const span = Math.max(this.span * factor, 100);
    this.move(fixed - ((fixed - this.from) * span) / this.span, span);
  }

  listen() {
    let drag = null;
    fill(this.canvas, {
      onwheel: (event) => {
        // Otherwise the page could not be scrolled past it.
        if (!event.ctrlKey && document.activeElement !== this.canvas) return;
        event.preventDefault();
        this.zoom(Math.exp(event.deltaY / 400), event.offsetX);
      },
      onkeydown: ({ key }) => {
        const factor = { "+": 0.7, "=": 0.7, "-": 1.4 }[key];
        const shift = { ArrowLeft: -0.2, ArrowRight: 0.2 }[key];
        if (factor) this.zoom(factor, this.canvas.clientWidth / 2);
        if (shift) this.move(this.from + shift * this.span, this.span);
      },
      onpointerdown: (event) => {
        drag = { x: event.clientX, from: this.from, moved: false };
        this.canvas.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (!drag) return showTip(event, this.describe(this.sliceAt(event)));
        drag.moved ||= Math.abs(event.clientX - drag.x) > 3;
        if (drag.moved) this.move(drag.from - ((event.clientX - drag.x) / this.canvas.clientWidth) * this.span, this.span);
      },
      onpointerup: (event) => {
        if (drag && !drag.moved) this.select(this.sliceAt(event));
        drag = null;
      },
      onpointerleave: () => showTip(),
      ondblclick: () => this.selected && this.show([this.selected.start, this.selected.end]),
    }, []);
  }

  x(time) {
    return ((time - this.from) / this.span) * this.canvas.clientWidth;
  }

  sliceAt({ offsetX, offsetY }) {
    const inRow = this.visible.filter((slice) => offsetY >= slice.y && offsetY < slice.y + Timeline.ROW);
    const within = (margin) => inRow.find((slice) => offsetX >= this.x(slice.start) - margin && offsetX <= this.x(slice.end) + margin);
    return within(0) ?? within(2);
  }

  label(slice) {
    return slice.isStep ? `${slice.name ? `${slice.name}, ` : ""}${slice.kind} step` : slice.name;
  }

  describe(slice) {
    if (!slice) return "";
    const details = (slice.plan?.nodes[slice.node - slice.plan.first] ?? []).map((text) => this.texts[text][0]);
    return [`${this.label(slice)}: ${timeText(slice.end - slice.start)}`, ...(slice.whole ? [slice.whole] : []), ...details].join("\n");
  }

  // The call of `node` that is nearest before or after a slice, within its step.
  neighbour(slice, node, isBefore) {
    const step = this.steps.findLast((each) => each.start <= slice.start && each.end >= slice.end);
    const calls = this.byNode.get(node) ?? [];
    const found = isBefore ? calls.findLast((call) => call.end <= slice.start) : calls.find((call) => call.start >= slice.end);
    return found && (!step || (found.start >= step.start && found.end <= step.end)) ? found : undefined;
  }

  select(slice) {
    this.selected = slice;
    this.links = [];
    for (const [from, to] of slice?.plan?.edges ?? []) {
      const { first } = slice.plan;
      if (first + to === slice.node) this.links.push([this.neighbour(slice, first + from, true), slice]);
      if (first + from === slice.node) this.links.push([slice, this.neighbour(slice, first + to, false)]);
    }
    this.links = this.links.filter(([from, to]) => from && to);
    const waits = this.links.filter(([, to]) => to === slice).length;
    this.caption.textContent = this.describe(slice).replaceAll("\n", ". ") + (slice?.plan ? `. It waits for ${waits}, and ${this.links.length - waits} for it.` : "");
    this.draw();
  }

  draw() {
    const { clientWidth: width } = this.canvas;
    this.visible = this.slices.filter((slice) => slice.end >= this.from && slice.start <= this.from + this.span);
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    if (width === 0) return;
    const pen = this.canvas.getContext("2d");
    const style = getComputedStyle(this.canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawAxis(pen, colour);
    for (const slice of this.visible) this.drawSlice(pen, slice, colour);
    const critical = this.showsPath ? this.visible.filter((slice) => slice.plan?.before.has(slice.node)) : [];
    // From far away, arrows would only hide the slices.
    for (const slice of critical.length < 500 ? critical : []) {
      const before = this.neighbour(slice, slice.plan.before.get(slice.node), true);
      if (before && (before.y !== slice.y || this.x(slice.start) - this.x(before.end) > 6)) this.drawArrow(pen, before, slice, colour("hot"));
    }
    for (const [from, to] of this.links ?? []) this.drawArrow(pen, from, to, colour("ink"));
  }

  drawAxis(pen, colour) {
    const step = roundStep((this.span * 110) / this.canvas.clientWidth);
    for (let time = Math.ceil((this.from - this.origin) / step) * step; time < this.from - this.origin + this.span; time += step) {
      pen.fillStyle = colour("line");
      pen.fillRect(Math.round(this.x(this.origin + time)), 4, 1, this.height);
      pen.fillStyle = colour("faint");
      // Far from the origin, a short label would not tell one tick from the next.
      pen.fillText(Math.abs(time) > 500 * step ? `${Number((time / 1000).toFixed(3))} \u00b5s` : timeText(time), this.x(this.origin + time) + 4, 10);
    }
    for (const { name, y } of this.headings) pen.fillText(name, 2, y + Timeline.HEADING / 2);
  }

  drawSlice(pen, slice, colour) {
    const left = Math.max(this.x(slice.start), 0);
    const room = Math.min(this.x(slice.end), this.canvas.clientWidth) - left;
    const width = room > 3 ? room - 1 : Math.max(room, 0.5);
    const height = Timeline.ROW - 2;
    slice.fill ??= Timeline.FILLS[slice.kind] ?? opColour(slice.name);
    pen.fillStyle = slice.fill;
    pen.fillRect(left, slice.y, width, height);
    pen.fillStyle = colour("hot");
    if (this.showsPath && slice.plan?.before.has(slice.node)) pen.fillRect(left, slice.y + height - 3, width, 3);
    pen.strokeStyle = colour("ink");
    if (slice === this.selected) pen.strokeRect(left, slice.y, width, height);
    if (width < 28) return;
    pen.save();
    pen.beginPath();
    pen.rect(left, slice.y, width - 2, height);
    pen.clip();
    pen.fillStyle = "#1c2330";
    pen.fillText(this.label(slice), left + 4, slice.y + height / 2);
    pen.restore();
  }

  drawArrow(pen, from, to, colour) {
    const inset = (slice) => Math.min(8, (this.x(slice.end) - this.x(slice.start)) / 2);
    const [x1, x2] = [this.x(from.end) - inset(from), this.x(to.start) + inset(to)];
    const bottom = (slice) => slice.y + Timeline.ROW - 2;
    const [y1, y2] = [to.y < from.y ? from.y : bottom(from), to.y > from.y ? to.y : bottom(to)];
    const [leaves, arrives] = [to.y < from.y ? -1 : 1, to.y > from.y ? -1 : 1];
    const reach = from.y === to.y ? Math.min(40, 14 + (x2 - x1) / 12) : 18;
    pen.strokeStyle = pen.fillStyle = colour;
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.bezierCurveTo(x1, y1 + leaves * reach, x2, y2 + arrives * reach, x2, y2 + arrives * 5);
    pen.stroke();
    pen.fill(new Path2D(`M${x2} ${y2}l-3.5 ${arrives * 6}h7z`));
  }
}

// It lasts while models are chosen, since it holds the whole run.
class TimelineSection {
  constructor(data) {
    this.timeline = new Timeline(data);
    this.title = html("h2");
    this.jumps = html("span", { class: "bar inline" });
    const toggle = (event) => {
      this.timeline.showsPath = event.target.checked;
      this.timeline.draw();
    };
    const hint = `Drag to move. Click an op for its dependencies, then scroll to zoom.${data.trimmed ? " Outside the named steps, only the longest events are drawn." : ""}`;
    this.element = html("section", {},
      html("div", { class: "bar", id: "jumps" }, this.title, this.jumps,
        data.plans.length ? html("label", { style: "color: var(--hot)" }, html("input", { type: "checkbox", checked: "", onchange: toggle }), "critical path") : [],
        faint(hint)),
      html("div", { class: "scroll" }, this.timeline.canvas), this.timeline.caption);
  }

  focus(title, windows = {}) {
    const names = ["typical", "first", "slowest"].filter((name) => windows[name]);
    const jumps = choices([...names.map((name) => `${name} step`), "whole run"], (index) => this.timeline.show(windows[names[index]] ?? this.timeline.whole));
    this.title.textContent = title;
    this.jumps.replaceChildren(...jumps.buttons);
    this.timeline.onMove = jumps.release;
    jumps.press(0);
  }

  reveal(from, to) {
    this.timeline.show([from, to]);
    this.element.scrollIntoView({ block: "nearest" });
  }
}
