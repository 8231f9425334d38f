// Tells the values of the heat map's cell that is under the pointer.

/**
 * @typedef {object} HeatCells
 * @property {string[]} titles of the maps
 * @property {string[]} rows shortest first
 * @property {string[]} periods of the columns
 * @property {(string[] | null)[]} values by column and row, joined by "|" for the maps; a gap has none
 */

/**
 * @param {HeatCells} cells
 * @param {number} across the share of the map that is left of the pointer
 * @param {number} up and that is under it
 */
function heatReading({ titles, rows, periods, values }, across, up) {
  /** @type {(share: number, length: number) => number} */
  const place = (share, length) => Math.min(Math.max(Math.floor(share * length), 0), length - 1);
  const [column, row] = [place(across, periods.length), place(up, rows.length)];
  const figures = values[column]?.[row].split("|");
  if (!figures) return [periods[column], "A gap: nothing is known"];
  return [periods[column], rows[row], ...titles.map((title, map) => `${title}: ${figures[map] || 0}`)];
}

/** @param {HTMLElement} figure */
function installHeatReading(figure) {
  /** @type {HeatCells} */
  const cells = JSON.parse(figure.dataset.cells ?? "");
  const reading = /** @type {HTMLElement} */ (figure.querySelector(".reading"));
  for (const plot of /** @type {NodeListOf<SVGElement>} */ (figure.querySelectorAll(".cells"))) {
    plot.addEventListener("pointermove", ({ clientX, clientY }) => {
      const [box, frame] = [plot.getBoundingClientRect(), figure.getBoundingClientRect()];
      const across = (clientX - box.left) / box.width;
      reading.textContent = heatReading(cells, across, (box.bottom - clientY) / box.height).join("\n");
      reading.hidden = false;
      reading.style.left = `${clientX - frame.left + (across > 0.6 ? -reading.offsetWidth - 14 : 14)}px`;
      reading.style.top = `${clientY - frame.top + 14}px`;
    });
    plot.addEventListener("pointerleave", () => {
      reading.hidden = true;
    });
  }
}

for (const figure of document.querySelectorAll("figure")) installHeatReading(figure);
