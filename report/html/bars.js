// Each part is { name, size, colour, tip }, and may have an ink for its text and an onclick.
function stackedBar(parts) {
  const total = sum(parts.map((part) => part.size));
  return html("div", { class: "stack" }, parts.filter((part) => part.size > 0).map(({ name, size, colour, ink = "#fff", tip: text, onclick }) =>
    html("div", { style: `flex: ${size / total}; background: ${colour}; color: ${ink}`, ...withTip(text), ...(onclick ? { onclick, class: "choosable" } : {}) },
         size / total > 0.2 ? name : "")));
}

const cellOf = (table, row, key) => row[table.columns.findIndex((column) => column.key === key)];

function classesOf(ops) {
  const table = ops?.tables.find(({ key }) => key === "by_class");
  return (table?.rows ?? []).map((row) => ({ name: cellOf(table, row, "name")[0], share: cellOf(table, row, "share")[1], time: cellOf(table, row, "total_us")[0] }));
}

// In the colours that the flame graph and the timeline give them.
function classesSection(title, ops) {
  const parts = classesOf(ops).map(({ name, share, time }) =>
    ({ name: `${name} ${percentText(share)}`, size: share, colour: opColour(name), ink: "#1c2330", tip: `${name}: ${time}` }));
  if (!parts.some((part) => part.size > 0)) return [];
  return card("classes", title, [], stackedBar(parts),
    html("div", { class: "legend" }, parts.slice(0, 6).map((part) => html("span", withTip(part.tip), swatch(part.colour), part.name))));
}

// The summary's table of the models and of what is around them, under a bar of the same.
function modelsSection(report, choose) {
  const table = report.views.summary.tables.find(({ key }) => key === "models");
  if (!table) return [];
  const cell = (row, key) => cellOf(table, row, key);
  const greys = ["#7d8898", "#9aa4b2", "#66707e"];
  const parts = table.rows.map((row, index) => {
    const model = report.models[index]?.label === row[0][0] ? report.models[index] : undefined;
    return { name: `${row[0][0]} ${cell(row, "wall_share")[0]}`, size: cell(row, "total_us")[1], colour: model?.colour ?? greys[index % greys.length],
             tip: `${row[0][0]}: ${cell(row, "total_us")[0]}${model ? `\n${model.path}` : ""}`, onclick: model && (() => choose(model)) };
  });
  const element = sortableTable({ ...table, key: "by_model" });
  element.querySelectorAll("tbody tr").forEach((row, index) => {
    row.firstChild.prepend(swatch(parts[index].colour));
    if (parts[index].onclick) fill(row, { class: "choosable", onclick: parts[index].onclick }, []);
  });
  element.querySelectorAll("th button").forEach((button) => button.replaceWith(button.textContent));
  const [longest] = report.models;
  const [main] = classesOf(longest.views?.ops);
  const mainClass = main ? `, and ${percentText(main.share)} of its ops' time is in ${main.name}` : "";
  return card("models", "Where the wall time went", report.models.length > 1 ? faint("Click a model to look into it.") : [],
    report.models.length > 1 ? html("p", { class: "lead" }, html("b", {}, longest.label), ` takes ${longest.share} of the models' time${mainClass}.`) : [],
    stackedBar(parts), element);
}

// Each budget has a name if there are several, and the time of each of the report's parts.
function budgetSection(title, note, meanings, budgets) {
  const totals = meanings.map((_, part) => sum(budgets.map(({ budget }) => budget[part])));
  if (!(sum(totals) > 0)) return [];
  const order = [...totals.keys()].filter((part) => totals[part] > 0).sort((a, b) => totals[b] - totals[a]);
  // Apart from the models' colours, and the same for a part in every bar.
  const fixed = { ops: "#2f8f9d", outside_steps: "#7d8898", ranges: "#66707e", unexplained: "#aab2be", waiting_for_cpu: "#c8372d", communication: "#b5651d" };
  const colourOf = (part) => fixed[meanings[part][0]] ?? `hsl(${(part * 137 + 20) % 360} 38% 52%)`;
  const partsOf = (budget) => order.map((part) => {
    const [name, share] = [meanings[part][0].replaceAll("_", " "), budget[part] / sum(budget)];
    return { name: `${name} ${percentText(share)}`, share, size: budget[part], colour: colourOf(part), meaning: meanings[part][1],
             tip: `${name}: ${timeText(budget[part])}\n${meanings[part][1]}` };
  });
  return card("wall", title, faint(note),
    budgets.map(({ name, budget }) => (name ? html("div", { class: "labelled" }, html("span", {}, name), stackedBar(partsOf(budget))) : stackedBar(partsOf(budget)))),
    html("div", { class: "legend" }, partsOf(totals).filter((part) => part.share >= 0.001).map((part) =>
      html("span", withTip(part.tip), swatch(part.colour), part.name, part.share >= 0.05 ? faint(` (${part.meaning})`) : []))));
}
