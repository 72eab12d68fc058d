// A cell is [text], [text, number] if it sorts by the number, or [text, whole] if the text was shortened.
function sortableTable({ key, title, count, columns, rows }, filter = "") {
  const body = html("tbody");
  const classOf = (index) => ({ class: columns[index].isNumber ? "number" : "" });
  const wholeOf = (cell, index) => (columns[index].isNumber ? undefined : cell[1]);
  const matches = (cell, index) => !columns[index].isNumber && `${cell[0]} ${cell[1] ?? ""}`.toLowerCase().includes(filter.toLowerCase());
  const kept = filter ? rows.filter((row) => row.some(matches)) : rows;
  if (kept.length === 0) return [];
  const draw = (cell, index) => html("td", { ...classOf(index), ...(wholeOf(cell, index) ? withTip(wholeOf(cell, index)) : {}) }, cell[0]);
  const show = (shown) => body.replaceChildren(...shown.map((row) => html("tr", {}, row.map(draw))));

  function sortBy(index) {
    const { isNumber } = columns[index];
    const was = heads[index].getAttribute("aria-sort");
    const descends = was ? was === "ascending" : isNumber;
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[index].setAttribute("aria-sort", descends ? "descending" : "ascending");
    const compare = (a, b) => (isNumber ? (a[1] ?? -1) - (b[1] ?? -1) : a[0].trim().localeCompare(b[0].trim()));
    show([...kept].sort((a, b) => (descends ? -1 : 1) * compare(a[index], b[index])));
  }

  const heads = columns.map(({ heading }, index) =>
    html("th", classOf(index), html("button", { onclick: () => sortBy(index) }, heading.replace(/^<(.*)>$/, "$1"))));
  show(kept);
  return html("div", {},
    title ? html("h3", {}, title) : [],
    html("div", { class: "scroll" }, html("table", { id: key }, html("thead", {}, html("tr", {}, heads)), body)),
    count > rows.length ? html("p", { class: "faint" }, `${rows.length} of ${count} rows. JSON and CSV have all.`) : []);
}

// A tab for each view that has something in it. `memory` keeps the tab and the search while models are chosen.
function tablesSection(title, groups, memory) {
  const views = groups.flatMap(({ views: own }) => Object.entries(own)).filter(([, view]) => view);
  if (views.length === 0) return [];
  const body = html("div", { id: "view" });
  function show() {
    const { lines, tables } = views.find(([name]) => name === memory.tab)[1];
    const shown = tables.flatMap((table) => sortableTable(table, memory.filter));
    body.replaceChildren(...lines.map((line) => html("p", { class: "faint" }, line)), ...(shown.length ? shown : [html("p", {}, "No row matches.")]));
  }
  const tabs = choices(views.map(([name]) => name), (index) => {
    memory.tab = views[index][0];
    show();
  });
  const search = (event) => {
    memory.filter = event.target.value;
    show();
  };
  tabs.press(Math.max(0, views.findIndex(([name]) => name === memory.tab)));
  const buttons = [...tabs.buttons];
  const head = groups.map(({ label, views: own }) => {
    const mine = buttons.splice(0, Object.values(own).filter(Boolean).length);
    return mine.length ? [label ? faint(label) : [], mine] : [];
  });
  return card("tabs", title, [head, html("input", { type: "search", placeholder: "Search the rows", "aria-label": "Search the rows", value: memory.filter, oninput: search })], body);
}
