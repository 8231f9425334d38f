// Tables whose lines open into more lines, or into a panel.

/**
 * The paths of the open lines, which stay open when another range is selected.
 * @type {Set<string>}
 */
const openPaths = new Set();

/**
 * @param {Column} column
 * @param {TableLine} line
 */
function valueCell(column, { item }) {
  const value = readColumn(column, item);
  if (column.unit === "bar") {
    const color = typeof item.color === "string" && item.color;
    return html("td", { class: "bar" }, color && patch("fill", color, Number(value)));
  }
  const cell = html("td", { class: column.unit, "data-key": column.key }, formatColumn(column, item));
  if (value !== null) cell.dataset.value = String(value);
  if (value !== null) cell.title = printable(column.unit === "seconds" ? `${value} s` : String(value));
  return cell;
}

/** @param {Row[]} rows */
function mixBar(rows) {
  const spent = rows.filter((row) => row.seconds > 0);
  const whole = sumOf(spent.map((row) => row.seconds));
  const patches = spent.map((row) =>
    fill(
      patch("fill", colorOf(row), row.seconds / whole),
      { title: `${distinctName(row, rows)} ${formatSeconds(row.seconds)}` },
      [],
    ),
  );
  return html("span", { class: "mix", "aria-hidden": "true" }, ...patches);
}

/**
 * A line's row, and the rows that it is open into.
 * @param {Column[]} columns
 * @param {TableLine} line
 * @param {string} parentPath
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function lineRows(columns, line, parentPath, depth) {
  const path = `${parentPath}/${line.key}`;
  const opens = Boolean(line.detail || line.children?.length);
  const label = line.label ?? [formatColumn(columns[0], line.item)];
  const head = opens
    ? html("button", { type: "button", class: "label" }, ...label)
    : html("span", { class: "label" }, ...label);
  const cells = columns.slice(1).map((column) => valueCell(column, line));
  const row = html(
    "tr",
    { class: line.faint ? "faint" : "", "data-depth": depth },
    html("th", { scope: "row" }, head, line.mix ? mixBar(line.mix) : null),
    ...cells,
  );
  row.style.setProperty("--depth", String(depth));
  if (!opens) return [row];

  const innerRows = () => {
    head.setAttribute("aria-expanded", String(openPaths.has(path)));
    if (!openPaths.has(path)) return [];
    if (!line.detail)
      return (line.children ?? []).flatMap((child) => lineRows(columns, child, path, depth + 1));
    const panel = html("td", { colspan: columns.length }, ...line.detail(path));
    return [html("tr", { class: "detail", "data-depth": depth + 1 }, panel)];
  };
  row.classList.add("opens");
  row.addEventListener("click", () => {
    if (!openPaths.delete(path)) openPaths.add(path);
    while (Number(row.nextElementSibling?.getAttribute("data-depth")) > depth)
      row.nextElementSibling?.remove();
    row.after(...innerRows());
  });
  return [row, ...innerRows()];
}

/**
 * Shows only the columns that some line has a value for.
 * @param {Column[]} allColumns
 * @param {TableLine[]} lines
 * @param {string} path
 */
function table(allColumns, lines, path) {
  const columns = allColumns.filter(
    (column, index) => index === 0 || lines.some((line) => readColumn(column, line.item) !== null),
  );
  const titles = columns.map((column) =>
    html("th", { scope: "col", class: column.unit, title: column.help }, column.title),
  );
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, ...titles)),
    html("tbody", {}, ...lines.flatMap((line) => lineRows(columns, line, path, 0))),
  );
}

/**
 * @param {Part} part
 * @param {number} whole
 * @param {string} color
 * @returns {TableLine}
 */
function partLine(part, whole, color) {
  return {
    key: part.name,
    label: [html("span", { title: part.name }, part.name)],
    item: { ...part, color, share: shareOf(part.seconds, whole) },
    children: part.parts.map((inner) => ({ ...partLine(inner, whole, color), faint: true })),
  };
}

/**
 * @param {About} about
 * @param {Row[]} rows
 * @param {string} path
 */
function profileTable(about, rows, path) {
  const whole = sumOf(rows.map((row) => row.seconds));
  const lines = rows.map((row) => {
    const line = partLine(row, whole, colorOf(row));
    const counted = row.parts.find((part) => part.name === "blocked" && about.waits_note !== null) ?? row;
    const item = { ...line.item, per_wait_s: shareOf(counted.seconds, row.count ?? 0) };
    return { ...line, item, key: rowKey(row), label: [patch("swatch", colorOf(row)), row.name] };
  });
  return html("div", { class: "profile" }, table(about.columns.profile, lines, path));
}
