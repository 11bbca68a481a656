// Sortable tables, whose rows open to show a whole name and a histogram.

const foldedRows = 10;
const stallColours = new Map(
  Object.entries({
    memory: "--c1",
    dependency: "--c3",
    synchronisation: "--c4",
    instruction_fetch: "--c6",
    busy_pipeline: "--c0",
    issued: "--c2",
    other: "--runtime",
  }),
);
const isText = (unit) => unit === "name" || unit === "text";
const isPicture = (unit) => unit === "histogram" || unit === "stalls";

function coloured(e, colour) {
  e.style.setProperty("--colour", `var(${colour})`);
  return e;
}

function sized(dimension, share) {
  const e = element("i");
  e.style[dimension] = share > 0 ? `max(1px, ${100 * share}%)` : "0";
  return e;
}

function bars(buckets) {
  const most = Math.max(...buckets.map(([, , count]) => count));
  return element(
    "div",
    "bars",
    ...buckets.map(([low, high, count]) =>
      withTip(
        element("span", "", sized("height", count / most)),
        `${formats.time(low)} to ${formats.time(high)}`,
        plural(count, "event"),
      ),
    ),
  );
}

function stallBar(stalls) {
  const total = Object.values(stalls).reduce((a, b) => a + b);
  return element(
    "span",
    "meter",
    ...[...stallColours]
      .filter(([group]) => stalls[group])
      .map(([group, colour]) =>
        withTip(
          coloured(sized("width", stalls[group] / total), colour),
          `${group}: ${formats.share(stalls[group] / total)}`,
        ),
      ),
  );
}

function cell(row, value, unit) {
  if (unit === "histogram") return row.histogram?.length > 1 ? [bars(row.histogram)] : [];
  if (unit === "stalls") return row.stalls ? [stallBar(row.stalls)] : [];
  if (value === null) return ["–"];
  if (isText(unit)) return [value];
  return unit === "share"
    ? [formats.share(value), element("span", "meter", sized("width", value))]
    : [formats[unit](value)];
}

function detail(row) {
  const td = element("td");
  td.colSpan = row.cells.length;
  if (row.whole) td.append(element("pre", "", row.whole));
  if (row.histogram?.length > 1) {
    const captions = [
      formats.time(row.histogram[0][0]),
      "events by duration, on a logarithmic axis",
      formats.time(row.histogram.at(-1)[1]),
    ];
    td.append(
      element(
        "figure",
        "",
        bars(row.histogram),
        element("figcaption", "", ...captions.map((text) => element("span", "", text))),
      ),
    );
  }
  return element("tr", "detail", td);
}

function onChoose(tr, action) {
  tr.tabIndex = 0;
  tr.addEventListener("click", action);
  tr.addEventListener("keydown", (event) => event.key === "Enter" && action());
}

function tableRow(table, row, colour, showSpan) {
  const tr = element(
    "tr",
    "",
    ...table.columns.map(([, unit], i) => {
      const td = element("td", unit, ...cell(row, row.cells[i], unit));
      if (isText(unit)) td.title = td.textContent;
      return td;
    }),
  );
  if (colour) coloured(tr, colour).firstChild.prepend(element("span", "swatch"));
  if (row.span) {
    onChoose(tr, () => showSpan(...row.span));
  } else if (row.whole || row.histogram?.length > 1) {
    tr.ariaExpanded = "false";
    onChoose(tr, () => {
      const open = tr.ariaExpanded === "true";
      if (open) tr.nextSibling.remove();
      else tr.after(coloured(detail(row), colour ?? "--accent"));
      tr.ariaExpanded = String(!open);
    });
  }
  return tr;
}

// tableSection takes the colour, if any, that the timeline gives a row's name.
function tableSection(table, colourOf, showSpan) {
  const body = element("tbody");
  const more = element("button");
  const rows = [...table.rows];
  const collator = new Intl.Collator("en", { numeric: true });
  let folded = true;

  function render() {
    body.replaceChildren(
      ...rows
        .slice(0, folded ? foldedRows : rows.length)
        .map((row) => tableRow(table, row, colourOf(row.cells[0]), showSpan)),
    );
    more.textContent = folded ? `Show ${formats.count(rows.length)} rows` : `Show ${foldedRows} rows`;
  }

  // Text sorts upward at first, and numbers downward. Empty cells stay last.
  function sort(th, i, unit) {
    const upward = th.ariaSort ? th.ariaSort === "descending" : isText(unit);
    for (const other of th.parentNode.children) other.ariaSort = null;
    th.ariaSort = upward ? "ascending" : "descending";
    const compare = isText(unit) ? collator.compare : (a, b) => a - b;
    rows.sort(({ cells: { [i]: a } }, { cells: { [i]: b } }) =>
      a === null || b === null ? (a === null) - (b === null) : upward ? compare(a, b) : compare(b, a),
    );
    render();
  }

  const head = element(
    "tr",
    "",
    ...table.columns.map(([title, unit], i) => {
      const th = element("th", unit, isPicture(unit) ? title : element("button", "", title));
      th.title = title;
      if (!isPicture(unit)) th.addEventListener("click", () => sort(th, i, unit));
      return th;
    }),
  );
  more.addEventListener("click", () => {
    folded = !folded;
    render();
  });
  render();

  const foot = element("p", "foot");
  if (rows.length > foldedRows) foot.append(more);
  if (rows.some((row) => row.stalls)) {
    foot.append(
      ...[...stallColours].map(([group, colour]) =>
        element("span", "legend", coloured(element("span", "swatch"), colour), group.replace("_", " ")),
      ),
    );
  }
  if (table.omitted) foot.append(`${plural(table.omitted, "more row")}: --format json lists them.`);
  const section = element(
    "section",
    "",
    element("div", "heading", element("h2", "", table.title), element("p", "", table.note)),
    element("div", "scroll", element("table", "", element("thead", "", head), body)),
    foot,
  );
  section.id = table.id;
  return section;
}
