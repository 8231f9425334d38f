//! The sections that say why: findings, and who blocked whom.

use std::io;

use waitscope_analysis::{Blocked, BlockingTree, Finding, Report};

use super::screen::{BOLD, FAINT, PLAIN, SQL, Screen};
use crate::header::{self, NO_FINDINGS};
use crate::units::{plural, seconds, shortened};

const MOST_HURT: usize = 3;
const MOST_TREES: usize = 3;
/// Deeper waiters are indented no further.
const DEEPEST: usize = 10;

pub(super) fn findings(screen: &mut Screen, report: &Report) -> io::Result<()> {
    screen.heading("Findings")?;
    if report.findings.is_empty() {
        return screen.paragraph(2, PLAIN, NO_FINDINGS);
    }
    for (rank, finding) in (1..).zip(&report.findings) {
        if rank > 1 {
            screen.blank()?;
        }
        write_finding(screen, rank, finding)?;
    }
    Ok(())
}

fn write_finding(screen: &mut Screen, rank: usize, finding: &Finding) -> io::Result<()> {
    screen.labelled(2, &format!("{rank}. "), BOLD, &format!("[{}] {}", finding.kind, finding.text))?;
    if !finding.evidence.is_empty() {
        screen.labelled(5, "Seen   ", PLAIN, &finding.evidence.join(" "))?;
    }
    let notable = finding.statements.iter().filter(|hurt| hurt.seconds.0 * 100 >= finding.seconds.0);
    for (position, hurt) in notable.take(MOST_HURT).enumerate() {
        let line = format!("{} in {}", seconds(hurt.seconds.as_f64()), shortened(&one_line(&hurt.text), 74));
        screen.labelled(5, if position == 0 { "Hurt   " } else { "       " }, PLAIN, &line)?;
    }
    if let Some(saving) = header::saving(finding) {
        screen.labelled(5, "Gain   ", PLAIN, &saving)?;
    }
    screen.labelled(5, "Next   ", PLAIN, &finding.next)
}

pub(crate) fn one_line(sql: &str) -> String {
    sql.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) fn blocking(screen: &mut Screen, report: &Report) -> io::Result<()> {
    screen.heading("Who blocked whom")?;
    for (position, tree) in report.blocking.iter().take(MOST_TREES).enumerate() {
        if position > 0 {
            screen.blank()?;
        }
        write_tree(screen, tree)?;
    }
    match report.blocking.len().saturating_sub(MOST_TREES) {
        0 => Ok(()),
        rest => screen.paragraph(
            2,
            FAINT,
            &format!("… and {} in the HTML and JSON reports", plural(rest, "more tree")),
        ),
    }
}

fn write_tree(screen: &mut Screen, tree: &BlockingTree) -> io::Result<()> {
    screen.paragraph(2, FAINT, &header::tree_time(tree))?;
    screen.paragraph(2, BOLD, &header::head_line(tree))?;
    if let Some(statement) = &tree.statement {
        screen.labelled_excerpt(2, "│ ", SQL, &one_line(&statement.text), 2)?;
    }
    let shown = write_waiters(screen, &tree.waiters, "")?;
    if tree.waiter_count > shown {
        screen.paragraph(
            2,
            FAINT,
            &format!("… and {}", plural((tree.waiter_count - shown) as usize, "more waiter")),
        )?;
    }
    match tree.command.as_ref().filter(|_| tree.still_blocked) {
        Some(command) => screen.labelled(2, "To end it: ", PLAIN, command),
        None => Ok(()),
    }
}

/// Gives how many were shown.
fn write_waiters(screen: &mut Screen, waiters: &[Blocked], margin: &str) -> io::Result<u64> {
    const MOST_SIBLINGS: usize = 4;
    let waiters = &waiters[..waiters.len().min(MOST_SIBLINGS)];
    let mut shown = 0;
    for (position, waiter) in waiters.iter().enumerate() {
        let (branch, trunk) = if position + 1 == waiters.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
        screen.labelled_excerpt(2, &format!("{margin}{branch}"), PLAIN, &header::waiter_line(waiter), 2)?;
        let inner =
            if margin.chars().count() < 2 * DEEPEST { format!("{margin}{trunk}") } else { margin.to_owned() };
        if let Some(statement) = &waiter.statement {
            let stem = if waiter.waiters.is_empty() { "  " } else { "│ " };
            screen.labelled_excerpt(2, &format!("{inner}{stem}"), SQL, &one_line(&statement.text), 1)?;
        }
        shown += 1 + write_waiters(screen, &waiter.waiters, &inner)?;
    }
    Ok(shown)
}
