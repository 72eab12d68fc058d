// A cell is [text], or [text, number] if it sorts by the number.
function sortableTable({ key, title, count, columns, rows }) {
  const body = html("tbody");
  const classOf = (index) => ({ class: columns[index][1] ? "number" : "" });
  const show = (shown) =>
    body.replaceChildren(...shown.map((row) => html("tr", {}, row.map(([text], index) => html("td", classOf(index), text)))));

  function sortBy(index) {
    const isNumber = columns[index][1];
    const was = heads[index].getAttribute("aria-sort");
    const descends = was ? was === "ascending" : isNumber;
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[index].setAttribute("aria-sort", descends ? "descending" : "ascending");
    const compare = (a, b) => (isNumber ? (a[1] ?? -1) - (b[1] ?? -1) : a[0].localeCompare(b[0]));
    show([...rows].sort((a, b) => (descends ? -1 : 1) * compare(a[index], b[index])));
  }

  const heads = columns.map(([heading], index) =>
    html("th", classOf(index), html("button", { onclick: () => sortBy(index) }, heading.replace(/^<(.*)>$/, "$1"))));
  show(rows);
  return html("div", {},
    title ? html("h3", {}, title) : [],
    html("div", { class: "scroll" }, html("table", { id: key }, html("thead", {}, html("tr", {}, heads)), body)),
    count > rows.length ? html("p", { class: "faint" }, `The first ${rows.length} of ${count} rows. JSON and CSV have all.`) : []);
}

function viewsSection(views) {
  const names = Object.keys(views);
  const body = html("div", { id: "view" });
  const tabs = choices(names, (index) => {
    const { lines, tables } = views[names[index]];
    const prose = lines.filter((line) => !/^=+$/.test(line));
    body.replaceChildren(...prose.map((line) => html("p", { class: "faint" }, line)), ...tables.map(sortableTable));
  });
  tabs.press(names.indexOf("ops"));
  return html("section", {}, html("div", { class: "bar", id: "tabs" }, html("h2", {}, "Tables"), tabs.buttons), body);
}
