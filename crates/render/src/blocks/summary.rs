//! The count of a file's blocks.

use std::io;

use waitscope_analysis::census::{Counts, Summary};

use super::text::{alarm, aligned, integrity};
use crate::{
    text::screen::{BOLD, FAINT, PLAIN, Screen},
    units::{bytes, count, plural},
};

const MOST_DAMAGED: usize = 20;

fn tally(counts: &[(u64, &str)]) -> String {
    let some = counts.iter().filter(|(number, _)| *number > 0);
    some.map(|(number, what)| format!("{} {what}", count(*number as f64))).collect::<Vec<_>>().join(", ")
}

fn soundness(counts: &Counts) -> String {
    let Counts { torn, corrupt, intact, integrity_unknown, empty, .. } = *counts;
    tally(&[
        (torn, "torn"),
        (corrupt, "corrupt"),
        (intact, "intact"),
        (integrity_unknown, "unchecked"),
        (empty, "empty"),
    ])
}

/// After blocks that were each shown.
pub fn brief(screen: &mut Screen, summary: &Summary) -> io::Result<()> {
    let counts = &summary.counts;
    let text = format!(
        "{}: {}. {} encrypted.",
        plural(counts.blocks as usize, "block"),
        soundness(counts),
        count(counts.encrypted as f64)
    );
    screen.heading(&text)
}

fn kinds(screen: &mut Screen, summary: &Summary) -> io::Result<()> {
    let titles =
        ["kind", "blocks", "encrypted", "clear", "not known", "intact", "torn", "corrupt", "unchecked"];
    let rows = summary.kinds.iter().map(|kind| {
        let Counts {
            blocks,
            encrypted,
            clear,
            encryption_unknown,
            intact,
            torn,
            corrupt,
            integrity_unknown,
            ..
        } = kind.counts;
        let engine =
            kind.engine.filter(|_| summary.engine.is_none()).map_or(String::new(), |it| format!("{it} "));
        let numbers =
            [blocks, encrypted, clear, encryption_unknown, intact, torn, corrupt, integrity_unknown];
        let cells = numbers.map(|number| if number > 0 { count(number as f64) } else { String::new() });
        [engine + kind.kind].into_iter().chain(cells).collect()
    });
    let lines = aligned(&[titles.map(str::to_owned).to_vec()].into_iter().chain(rows).collect::<Vec<_>>());
    (0..).zip(lines).try_for_each(|(at, line)| screen.unwrapped(if at == 0 { FAINT } else { PLAIN }, &line))
}

pub fn whole(screen: &mut Screen, summary: &Summary) -> io::Result<()> {
    let (counts, blocks) = (&summary.counts, summary.counts.blocks as usize);
    let title = match summary.engine.zip(summary.block_size) {
        Some((engine, size)) => format!("{engine}: {} of {}", plural(blocks, "block"), bytes(size as f64)),
        None => plural(blocks, "piece"),
    };
    screen.paragraph(0, BOLD, &title)?;
    screen.blank()?;
    kinds(screen, summary)?;
    screen.heading("Is it encrypted?")?;
    screen.paragraph(2, PLAIN, &summary.is_encrypted.text)?;

    let damaged = (counts.torn + counts.corrupt) as usize;
    screen.heading("Is it damaged?")?;
    let answer = match (damaged, counts.integrity_unknown) {
        (0, 0) => "No",
        (0, _) if counts.intact == 0 => "It cannot be told for certain",
        (0, _) => "Not as far as can be told",
        _ => "Yes",
    };
    screen.paragraph(2, alarm(damaged > 0), &format!("{answer}: {}.", soundness(counts)))?;
    for block in summary.damaged.iter().take(MOST_DAMAGED) {
        let place =
            block.check.number.map_or(format!("offset {}  ", block.offset), |it| format!("block {it}  "));
        screen.labelled(2, &place, PLAIN, &integrity(&block.check.integrity))?;
    }
    if damaged > MOST_DAMAGED {
        screen.paragraph(2, FAINT, &format!("and {} more", count((damaged - MOST_DAMAGED) as f64)))?;
    }
    summary.unchecked.iter().try_for_each(|unchecked| {
        screen.paragraph(
            2,
            PLAIN,
            &format!("{} unchecked: {}.", count(unchecked.blocks as f64), unchecked.reason),
        )
    })
}
