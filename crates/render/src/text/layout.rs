//! Fitting text into terminal columns.

use unicode_width::UnicodeWidthChar;

pub(crate) const WIDTH: usize = 100;

/// Errs on the wide side, where terminals disagree about joined characters.
fn char_width(character: char) -> usize {
    // This selector widens the character before it into an emoji.
    if character == '\u{fe0f}' { 1 } else { character.width().unwrap_or(1) }
}

pub(crate) fn width(text: &str) -> usize {
    text.chars().map(char_width).sum()
}

/// The longest start of `text` that fits `room`.
fn start_of(text: &str, room: usize) -> &str {
    let mut used = 0;
    let end = text.char_indices().find(|&(_, character)| {
        used += char_width(character);
        used > room
    });
    &text[..end.map_or(text.len(), |(at, _)| at)]
}

pub(crate) fn shorten(text: &str, room: usize) -> String {
    if width(text) <= room {
        text.to_owned()
    } else {
        format!("{}…", start_of(text, room.saturating_sub(1)))
    }
}

/// Whether the space at `at` stands between a figure and its unit.
fn joins_figure(text: &str, at: usize) -> bool {
    let unit = text[at + 1..].split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
    text[..at].ends_with(|letter: char| letter.is_ascii_digit())
        && ["ns", "µs", "ms", "s", "min", "h"].contains(&unit)
}

/// Breaks at spaces where it can, and shortens the last line if there would be more than `most_lines`.
pub(crate) fn wrap(text: &str, room: usize, most_lines: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text;
    while lines.len() + 1 < most_lines {
        let fitting = start_of(rest, room);
        if fitting.len() == rest.len() {
            break;
        }
        let mut spaces = rest
            .bytes()
            .take(fitting.len() + 1)
            .enumerate()
            .filter(|&(_, byte)| byte == b' ')
            .map(|(at, _)| at);
        let at_space = spaces.rfind(|&at| at > fitting.len() / 2 && !joins_figure(rest, at));
        let (line, after) = rest.split_at(at_space.unwrap_or(fitting.len()));
        lines.push(line.trim_end().to_owned());
        rest = after.trim_start();
    }
    lines.push(shorten(rest, room));
    lines
}

pub(crate) fn bar(share: f64, room: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * room as f64 * 8.0).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
