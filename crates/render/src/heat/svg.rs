//! A heat map as a picture, alone or in a page whose script tells the value under the pointer.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde_json::json;
use waitscope_analysis::heat::{Column, HeatMap};

use super::scale::{LEVELS, Maxima, Scale};
use super::words;
use crate::escape::Markup;
use crate::html::{HEAT_SCRIPT, HEAT_STYLE, write_head};
use crate::text::layout::wrap;

const WIDTH: f64 = 1160.0;
const LEFT: f64 = 76.0;
const PLOT_WIDTH: f64 = 900.0;
const BAR_WIDTH: f64 = 90.0;
const LINE: f64 = 18.0;
const MOST_COLUMNS: usize = 300;
const GAP_COLOR: &str = "#c4c9d0";
const FONT: &str = r#"font-family="system-ui, sans-serif" font-size="12""#;

/// Writing to a string cannot fail.
macro_rules! put {
    ($out:expr, $($arguments:tt)*) => { _ = write!($out, $($arguments)*) };
}

fn label(out: &mut String, (x, y): (f64, f64), attributes: &str, text: &str) {
    put!(out, r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, Markup(text));
}

fn rectangle(out: &mut String, [x, y, width, height]: [f64; 4], attributes: &str) {
    put!(out, r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" {attributes}/>"#);
}

struct Panel<'a> {
    map: &'a HeatMap,
    scale: Scale,
    top: f64,
    row_height: f64,
}

impl Panel<'_> {
    fn step(&self) -> f64 {
        PLOT_WIDTH / self.map.columns.len().max(1) as f64
    }

    fn height(&self) -> f64 {
        self.row_height * self.map.row_count as f64
    }

    fn y(&self, row: usize) -> f64 {
        self.top + self.height() - self.row_height * (row + 1) as f64
    }

    fn cells(&self, out: &mut String) {
        let (frame, step) = ([LEFT, self.top, PLOT_WIDTH, self.height()], self.step());
        rectangle(out, frame, r##"fill="#fff""##);
        // One path for each colour, with a cell as its unit, keeps the file small.
        let (mut levels, mut gaps) = (vec![String::new(); LEVELS + 1], String::new());
        for (x, column) in self.map.columns.iter().enumerate() {
            if column.is_gap() {
                put!(gaps, "M{x} 0h1v{}h-1z", self.map.row_count);
            }
            for (y, &cell) in column.cells.iter().rev().enumerate() {
                put!(levels[self.scale.level(column, cell)], "M{x} {y}h1v1h-1z");
            }
        }
        put!(
            out,
            r#"<g transform="translate({LEFT} {}) scale({step} {})" shape-rendering="crispEdges">"#,
            self.top,
            self.row_height
        );
        for (level, path) in levels.iter().enumerate().skip(1).filter(|(_, path)| !path.is_empty()) {
            put!(out, r#"<path fill="{}" d="{path}"/>"#, self.scale.color(level));
        }
        put!(out, r#"<path class="gaps" fill="{GAP_COLOR}" d="{gaps}"/></g>"#);
        rectangle(out, frame, r##"class="cells" fill="#fff" fill-opacity="0" stroke="#8b949e""##);
    }

    fn rows(&self, out: &mut String) {
        let (right, latest) = (LEFT + PLOT_WIDTH + 12.0, self.map.data().next_back());
        label(out, (right, self.top - 6.0), r#"opacity=".7""#, "Latest");
        for row in 0..self.map.row_count {
            let baseline = self.y(row) + self.row_height / 2.0 + 4.0;
            label(out, (LEFT - 6.0, baseline), r#"text-anchor="end""#, &words::row_label(self.map, row));
            let Some(latest) = latest.filter(|latest| latest.cells[row].count > 0) else { continue };
            let value = |cell| self.scale.value(latest, cell);
            let greatest = latest.cells.iter().map(|&cell| value(cell)).fold(f64::MIN_POSITIVE, f64::max);
            let length = (BAR_WIDTH * value(latest.cells[row]) / greatest).max(1.0);
            let fill = format!(r#"fill="{}""#, self.scale.color(LEVELS - 2));
            rectangle(out, [right, self.y(row) + 2.0, length, self.row_height - 4.0], &fill);
            label(out, (right + length + 5.0, baseline), "", &self.scale.show(value(latest.cells[row])));
        }
    }

    fn axis(&self, out: &mut String) {
        let (bottom, mut free) = (self.top + self.height(), 0.0);
        for (at, tick) in words::ticks(self.map).into_iter().enumerate() {
            let x = at as f64 * self.step();
            if let Some(tick) = tick.filter(|_| x >= free) {
                rectangle(out, [LEFT + x, bottom, 1.0, 5.0], r#"opacity=".7""#);
                label(out, (LEFT + x + 3.0, bottom + 15.0), r#"opacity=".7""#, &tick);
                free = x + 120.0;
            }
        }
    }

    fn legend(&self, out: &mut String) {
        const STEP: f64 = 82.0;
        label(out, (LEFT, self.top - 6.0), r#"font-weight="600""#, &self.scale.title);
        let steps = (1..=LEVELS).map(|level| {
            (self.scale.color(level), format!("> {}", self.scale.show(self.scale.threshold(level))))
        });
        let gap =
            self.map.columns.iter().any(Column::is_gap).then(|| (GAP_COLOR.to_owned(), "gap".to_owned()));
        let entries: Vec<_> = gap.into_iter().chain(steps.filter(|_| self.scale.peak > 0.0)).collect();
        let start = LEFT + PLOT_WIDTH - STEP * (entries.len() + 1) as f64;
        for (at, (color, text)) in entries.iter().enumerate() {
            rectangle(
                out,
                [start + STEP * at as f64, self.top - 16.0, 11.0, 11.0],
                &format!(r#"fill="{color}""#),
            );
            label(out, (start + STEP * at as f64 + 15.0, self.top - 6.0), "", text);
        }
        let peak = format!("max {}", self.scale.show(self.scale.peak));
        label(out, (LEFT + PLOT_WIDTH, self.top - 6.0), r#"text-anchor="end""#, &peak);
    }
}

/// Gives where it ends.
fn draw(map: &HeatMap, maxima: Maxima, mut top: f64, out: &mut String) -> f64 {
    let row_height = (200.0 / map.row_count as f64).floor().clamp(13.0, 20.0);
    for scale in Scale::both(map, maxima) {
        let panel = Panel { map, scale, top: top + 24.0, row_height };
        panel.legend(out);
        panel.cells(out);
        panel.rows(out);
        panel.axis(out);
        top = panel.top + panel.height() + 24.0;
    }
    top
}

fn fitted(map: &HeatMap, most_columns: usize) -> HeatMap {
    let mut map = map.clone();
    map.limit_columns(most_columns);
    map
}

pub fn svg(map: &HeatMap, maxima: Maxima, out: &mut dyn Write) -> io::Result<()> {
    let (map, mut body) = (fitted(map, MOST_COLUMNS), String::new());
    label(&mut body, (LEFT, 26.0), r#"font-size="17" font-weight="600""#, &map.title);
    label(&mut body, (LEFT, 44.0), r#"opacity=".7""#, &words::source(&map));
    let mut bottom = draw(&map, maxima, 52.0, &mut body);
    let warnings = map.warnings.iter().map(|warning| format!("Warning: {warning}"));
    for line in words::sums(&map)
        .into_iter()
        .chain(words::notes(&map))
        .chain(warnings)
        .flat_map(|text| wrap(&text, 160, 3))
    {
        bottom += LINE;
        label(&mut body, (LEFT, bottom), "", &line);
    }
    let height = bottom + LINE;
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" fill="#1b2129" {FONT}><title>{}</title><rect width="100%" height="100%" fill="#fff"/>{body}</svg>"##,
        Markup(&map.title)
    )
}

/// The picture with its words, for a page. `page/heat.js` reads its `data-cells`.
pub(crate) fn figure(map: &HeatMap, maxima: Maxima, most_columns: usize) -> String {
    let (map, mut body) = (fitted(map, most_columns), String::new());
    let (height, scales) = (draw(&map, maxima, 0.0, &mut body), Scale::both(&map, maxima));
    let values = |column: &Column| {
        let of_cell = |&cell| {
            (cell != Default::default()).then(|| {
                scales.iter().map(|it| it.show(it.value(column, cell))).collect::<Vec<_>>().join("|")
            })
        };
        (!column.is_gap())
            .then(|| column.cells.iter().map(|cell| of_cell(cell).unwrap_or_default()).collect::<Vec<_>>())
    };
    let cells = json!({
        "titles": scales.iter().map(|scale| &scale.title).collect::<Vec<_>>(),
        "rows": (0..map.row_count).map(|row| words::row_range(&map, row)).collect::<Vec<_>>(),
        "periods": words::periods(&map),
        "values": map.columns.iter().map(values).collect::<Vec<_>>(),
    });
    let paragraphs = |class, texts: Vec<String>| {
        texts.iter().map(|text| format!(r#"<p class="{class}">{}</p>"#, Markup(text))).collect::<String>()
    };
    format!(
        r#"<figure class="heat" data-cells='{}'><h3>{title}</h3><svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="Heat map of {title}" fill="currentColor" {FONT}>{body}</svg><div class="reading" role="status" hidden></div><figcaption>{}{}</figcaption></figure>"#,
        Markup(&cells.to_string()).to_string().replace("&quot;", "\""),
        paragraphs("sum", words::sums(&map)),
        paragraphs("note", words::notes(&map)),
        title = Markup(&map.title),
    )
}

pub fn html(map: &HeatMap, maxima: Maxima, out: &mut dyn Write) -> io::Result<()> {
    write_head("waitscope heat map", HEAT_STYLE, HEAT_SCRIPT, out)?;
    let warnings: String =
        map.warnings.iter().map(|warning| format!("<li>{}</li>", Markup(warning))).collect();
    writeln!(
        out,
        r#"<main><header><p class="brand">waitscope</p><h1>{}</h1></header><ul id="warnings" aria-label="Warnings">{warnings}</ul><section>{}</section></main>
<script>{HEAT_SCRIPT}</script>
</body>
</html>"#,
        Markup(&words::source(map)),
        figure(map, maxima, MOST_COLUMNS)
    )
}
