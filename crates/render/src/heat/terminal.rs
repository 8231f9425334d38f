//! A heat map in character cells.

use std::io::{self, Write};

use anstyle::{Ansi256Color, Style};
use waitscope_analysis::heat::{Column, HeatMap};

use super::scale::{LEVELS, Maxima, Scale};
use super::words;
use crate::printable;
use crate::text::layout::{bar, shorten, width, wrap};
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use crate::text::table::{Line, line_width};

const SHADES: [char; LEVELS + 1] = [' ', '·', ':', '░', '▒', '▓', '█'];
const GAP: char = '╱';
const LABEL_WIDTH: usize = 10;
const FIGURE_WIDTH: usize = 8;
const LEAST_HEIGHT: usize = 18;
const BAR_WIDTH: usize = 6;
/// So that a few columns do not become a few walls.
const WIDEST_COLUMN: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Canvas {
    pub width: usize,
    /// Without it, every row is shown.
    pub height: Option<usize>,
    pub color: bool,
    /// Shows the latest columns that fit. Otherwise all are merged until they do.
    pub scrolls: bool,
    pub maxima: Maxima,
}

/// One of the two maps.
struct Panel<'a> {
    map: &'a HeatMap,
    scale: Scale,
    color: bool,
    /// Of the cells together, and of each.
    room: usize,
    step: usize,
    bar_room: usize,
    /// The legend may be wider than the cells.
    legend_room: usize,
}

fn push(line: &mut Line, style: Style, text: &str) {
    match line.last_mut() {
        Some((last, joined)) if *last == style => *joined += text,
        _ => line.push((style, text.to_owned())),
    }
}

impl Panel<'_> {
    fn width(&self) -> usize {
        self.room + 1 + FIGURE_WIDTH + self.bar_room
    }

    fn patch(&self, level: usize) -> (Style, char) {
        let color = Ansi256Color(self.scale.color_number(level));
        // In colour the shade is not seen, but it is copied.
        (if self.color { color.on(color) } else { PLAIN }, SHADES[level])
    }

    fn title(&self) -> Line {
        let room = self.room + 1 + FIGURE_WIDTH - "latest".len();
        let title = shorten(&self.scale.title, room - 1);
        vec![(BOLD, format!("{title:room$}")), (FAINT, "latest".to_owned())]
    }

    fn row(&self, row: usize) -> Line {
        let mut line = vec![(PLAIN, " ".repeat(self.room - self.map.columns.len() * self.step))];
        for column in &self.map.columns {
            let (style, character) = column
                .cells
                .get(row)
                .map_or((FAINT, GAP), |&cell| self.patch(self.scale.level(column, cell)));
            push(&mut line, style, &character.to_string().repeat(self.step));
        }
        line.push((FAINT, "│".to_owned()));
        if let Some(latest) = self.latest() {
            let value = |cell| self.scale.value(latest, cell);
            let greatest = latest.cells.iter().map(|&cell| value(cell)).fold(f64::MIN_POSITIVE, f64::max);
            let own = value(latest.cells[row]);
            line.push((
                if own > 0.0 { PLAIN } else { FAINT },
                format!("{:>FIGURE_WIDTH$}", self.scale.show(own)),
            ));
            let style = Ansi256Color(self.scale.color_number(LEVELS - 2)).on_default();
            line.push((style, format!(" {}", bar(own / greatest, self.bar_room - 1))));
        }
        line
    }

    fn latest(&self) -> Option<&Column> {
        self.map.data().next_back()
    }

    fn axis(&self) -> Line {
        let (start, mut text) = (self.room - self.map.columns.len() * self.step, String::new());
        for (at, tick) in words::ticks(self.map).into_iter().enumerate() {
            let (place, used) = (start + at * self.step, width(&text));
            if let Some(tick) =
                tick.filter(|tick| (used == 0 || place >= used + 3) && place + width(tick) < self.room)
            {
                text += &format!("{:1$}╵{tick}", "", place - used);
            }
        }
        let sum = self.latest().map(|latest| self.scale.show(self.scale.value(latest, latest.whole())));
        let padding = self.room.saturating_sub(width(&text));
        vec![
            (FAINT, format!("{text}{:padding$}Σ", "")),
            (PLAIN, format!("{:>FIGURE_WIDTH$}", sum.unwrap_or_default())),
        ]
    }

    /// It says less where there is less room.
    fn legend(&self) -> Line {
        let patch = |level| (self.patch(level).0, self.patch(level).1.to_string());
        let threshold = |level| self.scale.show(self.scale.threshold(level));
        let long = |ending: String| {
            let steps =
                (1..=LEVELS).flat_map(|level| [patch(level), (FAINT, format!(">{} ", threshold(level)))]);
            steps.chain([(FAINT, ending)]).collect::<Line>()
        };
        let (peak, peak_sum) = (self.scale.show(self.scale.peak), self.scale.show(self.scale.peak_sum));
        let forms = [
            long(format!(" max {peak}, max Σ {peak_sum}")),
            long(format!("max {peak}")),
            long(String::new()),
        ];
        forms.into_iter().find(|line| line_width(line) <= self.legend_room.max(self.width())).unwrap_or_else(
            || {
                let ends =
                    [">0 ".to_owned(), format!(" {}", threshold(LEVELS + 1))].map(|text| [(FAINT, text)]);
                ends[0].iter().cloned().chain((1..=LEVELS).map(patch)).chain(ends[1].clone()).collect()
            },
        )
    }

    fn lines(&self) -> Vec<Line> {
        let rows = (0..self.map.row_count).rev().map(|row| self.row(row));
        let legend = if self.scale.peak > 0.0 { self.legend() } else { Line::new() };
        [self.title()].into_iter().chain(rows).chain([self.axis(), legend]).collect()
    }
}

/// The maps alone: one above the other if there is room, and else side by side.
pub(crate) fn maps(mut map: HeatMap, canvas: Canvas) -> Vec<Line> {
    const AROUND_ROWS: usize = 3;
    /// Folding the rest loses less than halving the columns would.
    const ENOUGH_ROWS: usize = 14;
    let count = Scale::both(&map, canvas.maxima).len();
    let height = canvas.height.unwrap_or(usize::MAX);
    let is_stacked =
        count * (map.row_count.min(ENOUGH_ROWS) + AROUND_ROWS) <= height || count == 1 || canvas.width < 60;
    let (across, down) = if is_stacked { (1, count) } else { (count, 1) };
    map.limit_rows((height / down).saturating_sub(AROUND_ROWS));
    let bar_room = if is_stacked || canvas.width >= 120 { BAR_WIDTH + 1 } else { 3 };
    let beside = 1 + FIGURE_WIDTH + bar_room + usize::from(!is_stacked);
    let room = (canvas.width.saturating_sub(LABEL_WIDTH + 1) / across).saturating_sub(beside).max(8);
    if canvas.scrolls {
        map.scroll(room)
    } else {
        map.limit_columns(room)
    }
    let step = if canvas.scrolls { 1 } else { (room / map.columns.len().max(1)).min(WIDEST_COLUMN) };
    let room = if canvas.scrolls { room } else { (map.columns.len() * step).max(room.min(30)) };

    let legend_room = if is_stacked { canvas.width.saturating_sub(LABEL_WIDTH + 1) } else { 0 };
    let panel = |scale| Panel { map: &map, scale, color: canvas.color, room, step, bar_room, legend_room };
    let panels: Vec<_> = Scale::both(&map, canvas.maxima).into_iter().map(panel).collect();
    let margin = |at: usize| match map.row_count.checked_sub(at).filter(|_| at > 0) {
        Some(row) => {
            vec![(PLAIN, format!("{:>LABEL_WIDTH$}", words::row_label(&map, row))), (FAINT, "│".to_owned())]
        }
        None => vec![(PLAIN, " ".repeat(LABEL_WIDTH + 1))],
    };
    let mut lines = Vec::new();
    for group in panels.chunks(across) {
        let mut joined: Vec<Line> = (0..map.row_count + AROUND_ROWS).map(margin).collect();
        for (place, panel) in group.iter().enumerate() {
            for (line, own) in joined.iter_mut().zip(panel.lines()) {
                let start = LABEL_WIDTH + 1 + place * (panel.width() + 1);
                line.push((PLAIN, " ".repeat(start.saturating_sub(line_width(line)))));
                line.extend(own);
            }
        }
        lines.append(&mut joined);
    }
    lines
}

/// With a line for its name, and lines for its sums.
pub(crate) fn with_sums(map: HeatMap, canvas: Canvas) -> Vec<Line> {
    let fitted = |style, text: &str| vec![(style, shorten(&printable(text), canvas.width))];
    let mut sums = words::sums(&map);
    if sums.is_empty() {
        sums.push("Nothing has been counted yet.".to_owned());
    }
    let height = canvas.height.map(|height| height.saturating_sub(1 + sums.len()));
    let title = fitted(BOLD, &map.title);
    let drawn = if map.columns.is_empty() { Vec::new() } else { maps(map, Canvas { height, ..canvas }) };
    [title].into_iter().chain(drawn).chain(sums.iter().map(|line| fitted(PLAIN, line))).collect()
}

/// On a canvas that scrolls, the notes are cut to a line.
pub fn text(map: &HeatMap, canvas: Canvas, out: &mut dyn Write) -> io::Result<()> {
    let gaps = map
        .columns
        .iter()
        .any(Column::is_gap)
        .then(|| format!("{GAP} marks a gap, of which nothing is known."));
    let (notes, wrapped) = (gaps.into_iter().chain(words::notes(map)), |text: &str, most| {
        wrap(&printable(text), canvas.width, most)
    });
    let mut footer: Vec<Line> = match canvas.scrolls {
        true => wrapped(&notes.collect::<Vec<_>>().join(" "), 1),
        false => notes.flat_map(|note| wrapped(&note, 4)).collect(),
    }
    .into_iter()
    .filter(|line| !line.is_empty())
    .map(|line| vec![(FAINT, line)])
    .collect();
    // Otherwise they go to standard error, at the end.
    let warning = map.warnings.last().filter(|_| canvas.scrolls);
    footer.extend(
        warning
            .into_iter()
            .flat_map(|it| wrapped(&format!("Warning: {it}"), 1))
            .map(|line| vec![(WARNING, line)]),
    );
    let source = wrapped(&words::source(map), 1).into_iter().map(|line| vec![(FAINT, line)]);
    // A picture that stays may scroll off a small screen, rather than lose most of its rows.
    let least = if canvas.scrolls { 0 } else { LEAST_HEIGHT };
    let height = canvas.height.map(|height| height.saturating_sub(1 + footer.len()).max(least));
    let mut screen = Screen::new(out, canvas.color);
    source
        .chain(with_sums(map.clone(), Canvas { height, ..canvas }))
        .chain(footer)
        .try_for_each(|line| screen.line(0, line))
}
