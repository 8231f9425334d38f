// The tables of a trace or an AWR report. They are of the whole report, whatever is selected.

/** @param {Sheet} sheet */
function sheetTable({ title, columns, items }) {
  const lines = items.map((item, index) => ({
    key: String(index),
    item: { ...item, color: item.kind ? `var(--${item.kind})` : null },
  }));
  return html("div", { class: "sheet scroll" }, table(columns, lines, title));
}

/** @param {Sheet[]} sheets */
function statementSheets(sheets) {
  return sheets.flatMap((sheet) => [html("h3", {}, sheet.title), sheetTable(sheet)]);
}

/** @param {Sheet[]} sheets */
function drawSheets(sheets) {
  show(
    "sheets",
    ...sheets.map((sheet) => html("section", {}, html("h2", {}, sheet.title), sheetTable(sheet))),
  );
}
