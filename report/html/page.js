function findingsRow(findings) {
  if (findings.length === 0) return html("section", {}, html("h2", {}, "No findings"), html("p", {}, "No known fault has a tenth of the wall time at stake."));
  return html("div", { class: "row" }, findings.map((finding, index) =>
    html("section", { class: "finding" },
      html("h2", {}, `${index + 1}. ${finding.kind.replaceAll("_", " ")}`),
      html("p", { class: "stake" }, `${finding.time} at stake, ${finding.share} of the wall time`),
      html("p", {}, finding.evidence),
      html("p", {}, html("b", {}, "Remedy: "), finding.remedy))));
}

function budgetSection({ lines, tables }) {
  const colours = ["#3b7dd8", "#e8923a", "#4aa877", "#9b6fd0", "#d9b934", "#4bb3c4", "#d6739f", "#8a6d55"];
  const parts = tables.find((table) => table.key === "budget").rows.map(([[name], [time], [percent, share], [meaning]], index) =>
    ({ name, time, percent, share, meaning, colour: name === "unexplained" ? "#98a4b5" : colours[index % colours.length] }));
  const steps = tables.find((table) => table.key === "steps")?.rows ?? [];
  const stepsText = steps.map(([[kind], [count], , [p50], [p99]]) => `${count} ${kind} (${count > 1 ? `p50 ${p50}, p99 ${p99}` : p50})`).join(", ");
  const tipOf = (part) => withTip(`${part.name}: ${part.time}\n${part.meaning}`);
  return html("section", {},
    html("div", { class: "bar" }, html("h2", {}, "Wall time"), html("span", { class: "faint" }, steps.length ? `Steps: ${stepsText}` : "")),
    html("div", { class: "budget" }, parts.map((part) => html("div", { style: `flex: ${part.share}; background: ${part.colour}`, ...tipOf(part) }))),
    html("div", { class: "legend" }, parts.filter((part) => part.share >= 0.0005 || part.name === "unexplained").map((part) =>
      html("span", tipOf(part), html("i", { style: `background: ${part.colour}` }), `${part.name.replaceAll("_", " ")} ${part.percent}`))),
    html("p", { class: "faint" }, lines.slice(1).join(" ")));
}

const report = JSON.parse(document.getElementById("data").textContent);
document.body.append(html("h1", {}, report.views.summary.lines[0]), findingsRow(report.findings), budgetSection(report.views.summary),
                     timelineSection(report.timeline), plotsRow(report), viewsSection(report.views));
