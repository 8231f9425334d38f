//! What is said when a guard ends.

use std::io::{self, Write};

use serde::Serialize;
use waitscope_analysis::units::plural;
use waitscope_guard::Summary;

use crate::exit::say;

#[derive(Serialize)]
pub struct Document<'a> {
    pub schema: u32,
    #[serde(flatten)]
    pub totals: &'a Summary,
}

pub fn text(totals: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let Summary { statements, examined, stops, false_stops, .. } = totals;
    write!(out, "\nSaw {}, and examined {examined}.", plural(*statements as usize, "statement"))?;
    match totals.enforced {
        true => writeln!(out, " Stopped {stops}, of which {false_stops} needed no change.")?,
        false => writeln!(out, " None was stopped or changed.")?,
    }
    let width = totals.rules.iter().map(|rule| rule.name.len()).fold(4, usize::max);
    writeln!(out, "  {:width$}  Action     Matches   Changed    Missed", "Rule")?;
    for rule in &totals.rules {
        let (name, action) = (&rule.name, rule.action.name());
        writeln!(
            out,
            "  {name:width$}  {action:<8}{:>10}{:>10}{:>10}",
            rule.matches, rule.changed, rule.missed
        )?;
    }
    Ok(())
}

/// `cache_advice` is for any session.
pub fn remind(totals: &Summary, cache_advice: &str) {
    for (count, why) in [
        (totals.too_long, "being over 4 MB"),
        (totals.unreadable, "since the kernel could not read them"),
        (totals.dropped, "since the guard was behind"),
    ] {
        if count > 0 {
            say(format_args!(
                "warning: {} ran unchanged and unlogged, {why}.",
                plural(count as usize, "statement")
            ));
        }
    }
    match &totals.still_cached {
        Some(advice) => say(format_args!(
            "warning: Rewritten statements that were prepared or cached may stay rewritten, though the guard has gone. {advice}"
        )),
        None if totals.enforced => say(format_args!(
            "note: This guard left no rewritten statement prepared or cached. Those of an earlier one stay rewritten. {cache_advice}"
        )),
        None => {}
    }
}
