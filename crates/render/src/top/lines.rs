//! Lines that fit the screen and cannot act on it.

use anstyle::{Ansi256Color, Color, Effects, Style};
use ratatui::Frame;
use ratatui::style::{self, Modifier};
use ratatui::text::{Line as Spans, Span};

use crate::printable;
use crate::text::layout::{shorten, wrap};
use crate::text::screen::PLAIN;
use crate::text::table::{Line, line_width};

pub(super) const INVERTED: Style = Style::new().invert();
pub(super) const ALARM: Style = Ansi256Color(203).on_default().bold();

pub(super) fn paragraph(style: Style, text: &str, room: usize, most_lines: usize) -> Vec<Line> {
    wrap(&printable(text), room, most_lines).into_iter().map(|line| vec![(style, line)]).collect()
}

pub(super) fn text(style: Style, text: &str, room: usize) -> Line {
    vec![(style, shorten(&printable(text), room))]
}

/// `left` gives way.
pub(super) fn spread(left: (Style, &str), right: Line, room: usize) -> Line {
    let mut line = text(left.0, left.1, room.saturating_sub(line_width(&right) + 1));
    line.push((PLAIN, " ".repeat(room.saturating_sub(line_width(&line) + line_width(&right)))));
    line.extend(right);
    line
}

fn convert(style: Style, has_color: bool) -> style::Style {
    let color = |color: Option<Color>| match color.filter(|_| has_color)? {
        Color::Ansi(color) => Some(style::Color::Indexed(Ansi256Color::from_ansi(color).0)),
        Color::Ansi256(color) => Some(style::Color::Indexed(color.0)),
        Color::Rgb(_) => None,
    };
    let effects = [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
        (Effects::INVERT, Modifier::REVERSED),
        (Effects::UNDERLINE, Modifier::UNDERLINED),
    ];
    let add_modifier =
        effects.into_iter().filter(|it| style.get_effects().contains(it.0)).map(|it| it.1).collect();
    style::Style {
        fg: color(style.get_fg_color()),
        bg: color(style.get_bg_color()),
        add_modifier,
        ..Default::default()
    }
}

pub(super) fn paint(lines: Vec<Line>, has_color: bool, frame: &mut Frame) {
    let area = frame.area();
    for (line, y) in lines.into_iter().zip(0..area.height) {
        let spans: Spans =
            line.into_iter().map(|(style, text)| Span::styled(text, convert(style, has_color))).collect();
        frame.buffer_mut().set_line(0, y, &spans, area.width);
    }
}
