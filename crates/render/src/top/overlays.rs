//! The findings, in short and in full, and the help.

use waitscope_analysis::{Finding, Report};

use super::keys::HELP;
use super::lines::{ALARM, paragraph, text};
use crate::header::NO_FINDINGS;
use crate::text::layout::shorten;
use crate::text::screen::{BOLD, FAINT, PLAIN, WARNING};
use crate::text::table::Line;

/// Always `count` lines, so that what is under them stays in place.
pub(super) fn headlines(report: &Report, room: usize, count: usize) -> Vec<Line> {
    let mut lines = match &report.findings[..] {
        [] => vec![text(FAINT, NO_FINDINGS, room)],
        [first, rest @ ..] => {
            let most_lines = count.saturating_sub(rest.len()).max(1);
            let rest = rest.iter().map(|finding| text(WARNING, &finding.text, room));
            paragraph(ALARM, &first.text, room, most_lines).into_iter().chain(rest).collect()
        }
    };
    lines.resize(count, Line::new());
    lines
}

pub(super) fn findings(report: &Report, room: usize) -> Vec<Line> {
    let full = |finding: &Finding| {
        let next = format!("Next: {}", finding.next);
        [(ALARM, &finding.text), (FAINT, &finding.evidence.join(" ")), (PLAIN, &next)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .flat_map(|(style, text)| paragraph(style, text, room, 5))
            .chain([Line::new()])
            .collect::<Vec<_>>()
    };
    let none = report.findings.is_empty().then(|| text(FAINT, NO_FINDINGS, room));
    let warnings =
        report.warnings.iter().flat_map(|it| paragraph(WARNING, &format!("Warning: {it}"), room, 5));
    let title = [text(BOLD, "Findings: any key goes back", room), Line::new()];
    title.into_iter().chain(none).chain(report.findings.iter().flat_map(full)).chain(warnings).collect()
}

pub(super) fn help(room: usize) -> Vec<Line> {
    let line = |&(keys, action): &(&str, &str)| {
        vec![(BOLD, format!("{keys:>17}  ")), (PLAIN, shorten(action, room - 19))]
    };
    [text(BOLD, "waitscope top: any key goes back", room), Line::new()]
        .into_iter()
        .chain(HELP.iter().map(line))
        .collect()
}
