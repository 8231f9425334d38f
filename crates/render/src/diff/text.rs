//! A comparison for a terminal.

use std::io::{self, Write};

use waitscope_analysis::diff::Diff;

use super::{sheets, words};
use crate::TextOptions;
use crate::text::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};

pub fn text(diff: &Diff, options: &TextOptions, out: &mut dyn Write) -> io::Result<()> {
    let (screen, setting) = (&mut Screen::new(out, options.color), &diff.setting);
    for (label, side) in [("A  ", &setting.a), ("B  ", &setting.b)] {
        for (at, line) in words::side(side).iter().enumerate() {
            if at == 0 { screen.labelled(0, label, BOLD, line)? } else { screen.paragraph(3, PLAIN, line)? }
        }
    }
    screen.blank()?;
    for (at, sentence) in diff.summary.iter().enumerate() {
        if at == 0 {
            screen.paragraph(0, BOLD, sentence)?
        } else {
            screen.labelled(2, "- ", PLAIN, sentence)?
        }
    }
    for (label, sentences) in [("Caution: ", &setting.caveats), ("Warning: ", &setting.warnings)] {
        if !sentences.is_empty() {
            screen.blank()?;
        }
        sentences.iter().try_for_each(|sentence| screen.labelled(0, label, WARNING, sentence))?;
    }
    for sheet in sheets::all(diff, options.top, |case| case.verdict.is_different() || diff.cases.len() == 1) {
        crate::text::sheets::section(screen, &sheet)?;
    }
    screen.blank()?;
    words::notes(diff).iter().try_for_each(|note| screen.paragraph(0, FAINT, note))?;
    if let Some(check) = &diff.check {
        screen.heading(&check.text)?;
    }
    Ok(())
}
