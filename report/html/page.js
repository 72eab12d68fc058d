function findingsRow(findings) {
  if (findings.length === 0) return card("no-findings", "No findings", faint("No known fault has a tenth of the wall time at stake."));
  return html("div", { class: "row" }, findings.map((finding, index) =>
    html("section", { class: "finding" },
      html("h2", {}, `${index + 1}. ${finding.kind.replaceAll("_", " ")}`),
      html("p", { class: "stake" }, `${finding.time} at stake, ${finding.share} of the wall time`),
      html("p", {}, finding.evidence),
      html("p", {}, html("b", {}, "Remedy: "), finding.remedy))));
}

// All that follows the selector. With no model chosen, what can only be of one model is of the longest.
function details(report, chosen, { flame, timeline, tables }) {
  const { models, files, views } = report;
  const focus = chosen ?? models[0] ?? {};
  const titled = (title) => (models.length > 1 ? `${title}: ${focus.label}` : title);
  const row = (...cards) => (cards.flat().length ? html("div", { class: "row" }, cards) : []);
  const budget = chosen?.budget ? budgetSection(titled("Time in the steps"), chosen.path, report.parts, [{ budget: chosen.budget }])
    : budgetSection("Wall time, by kind of work", "On the thread that did most.", report.parts, report.ranks.length ? report.ranks : [{ budget: report.budget }]);
  const ranks = views.summary.tables.find(({ key }) => key === "ranks");
  timeline?.focus(titled("Timeline"), focus.windows);
  return [
    row(budget, classesSection(titled("Ops by class"), focus.views?.ops)),
    ranks && !chosen ? card("ranks-card", "Communication in a steady step", [], sortableTable({ ...ranks, key: "by_rank" })) : [],
    flameSection(flame, models, chosen),
    row(stepsCard(chosen ? [chosen] : models, files, !focus.sizes, (from, to) => timeline?.reveal(from, to)),
        focus.sizes ? card("sizes-card", titled("Time by input size"), faint("Each point is a shape."), sizesPlot(focus.sizes, focus.colour)) : []),
    timeline?.element ?? [],
    row(focus.roofline ? card("roofline-card", titled("Roofline"), faint(`On ${countText(focus.roofline.cores, "core")}. An op's area is its time; a large one far below the roof is slow.`), rooflinePlot(focus.roofline)) : [],
        focus.memory ? card("memory-card", titled("Memory"), faint(focus.memory.feeds ? `In its largest plan, fed ${focus.memory.feeds}` : ""), memoryPlot(focus.memory, focus.colour)) : []),
    tablesSection("Tables", [{ label: models.length > 1 ? `Of ${focus.label}:` : "", views: focus.views ?? {} }, { label: models.length > 1 ? "Of the process:" : "", views }], tables)];
}

function showReport(report) {
  const { models, views } = report;
  models.forEach((model, index) => Object.assign(model, { label: model.name || "(no model)", colour: colourAt(index) }));
  rankClasses(models.flatMap((model) => classesOf(model.views?.ops).filter(({ share }) => share > 0.02).map(({ name }) => name)));
  const [headline, ...notes] = views.summary.lines;
  views.summary.lines = notes;
  const lasting = { flame: flameTree(report.flame), tables: { tab: "ops", filter: "" }, timeline: report.timeline.tracks.length ? new TimelineSection(report.timeline) : undefined };
  const body = html("div", { id: "details" });
  const selector = choices(["All models", ...models.map((model) => [swatch(model.colour), model.label])],
                           (index) => body.replaceChildren(...details(report, models[index - 1], lasting).flat()));
  const more = report.modelCount > models.length ? faint(`and ${report.modelCount - models.length} shorter ones. Choose one with scull report --model.`) : [];
  document.body.append(...[
    html("h1", {}, headline),
    modelsSection(report, (model) => models.length > 1 && selector.press(models.indexOf(model) + 1)),
    findingsRow(report.findings),
    html("div", {}, models.length > 1 ? html("div", { class: "bar", id: "selector" }, html("h2", {}, "Show"), selector.buttons, more) : [], body),
    html("p", { class: "faint", id: "notes" }, notes.join(" "), lasting.timeline ? "" : " This profile holds totals alone, so it has no timeline.")].flat());
  selector.press(0);
}

showReport(JSON.parse(document.getElementById("data").textContent));
