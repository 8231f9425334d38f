//! The report for a terminal, at most 100 columns wide.

mod calls;
mod disks;
pub(crate) mod findings;
pub(crate) mod functions;
pub(crate) mod layout;
pub(crate) mod lists;
mod profile;
pub(crate) mod screen;
pub(crate) mod sheets;
mod snap;
pub(crate) mod table;
mod verification;

use std::io::{self, BufWriter, Write};

use waitscope_analysis::Report;

use crate::header;
use crate::units::{plural, seconds, three_digits};
pub use disks::DiskText;
use screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
pub use snap::SnapText;
pub use verification::verification;

/// The profile is the point of the report, so a small `top` does not shorten it below this.
const LEAST_PROFILE_ROWS: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct TextOptions {
    pub color: bool,
    /// How many statements, sessions and background roles to show.
    pub top: usize,
}

pub fn text(report: &Report, options: &TextOptions, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let screen = &mut Screen {
        out: &mut out,
        color: options.color,
        showed_estimate: false,
        counts_only_blocked: report.counts_only_blocked_waits,
    };
    let most_rows = options.top.max(LEAST_PROFILE_ROWS);
    opening(screen, report)?;
    if !report.profile.is_empty() || !report.findings.is_empty() {
        findings::findings(screen, report)?;
    }
    crate::sheets::hosts(report).iter().try_for_each(|sheet| sheets::section(screen, sheet))?;
    if !report.profile.is_empty() {
        screen.heading("Where DB time went")?;
        profile::write(screen, &report.profile, report.db_time_s, most_rows)?;
    }
    let idle = |screen: &mut Screen| {
        screen.heading(&format!("Idle between calls, not DB time: {}", seconds(report.idle_s.as_f64())))?;
        profile::write(screen, &report.idle, report.idle_s, most_rows)
    };
    let clients = |screen: &mut Screen| {
        crate::client_sheets::of(report, true).iter().try_for_each(|sheet| sheets::section(screen, sheet))
    };
    // The user of a traced session waited for this too.
    if !report.idle.is_empty() && report.span_s.is_some() {
        idle(screen)?;
        clients(screen)?;
    }
    crate::sheets::periods(report).iter().try_for_each(|sheet| sheets::section(screen, sheet))?;
    if !report.blocking.is_empty() {
        findings::blocking(screen, report)?;
    }
    // One entry for all of the time would only repeat the profile.
    if report.statements.iter().any(|it| !it.placeholder)
        || report.statements.len() > 1
        || report.span_s.is_some()
    {
        lists::statements(screen, report, options.top)?;
    }
    calls::procedures(screen, report, options.top)?;
    calls::slow_calls(screen, report, options.top)?;
    if !report.sessions.is_empty() {
        lists::sessions(screen, report, options.top)?;
    }
    if !report.idle.is_empty() && report.span_s.is_none() {
        idle(screen)?;
    }
    if report.span_s.is_none() {
        clients(screen)?;
    }
    if !report.background_roles.is_empty() {
        lists::background(screen, report, options.top)?;
    }
    crate::sheets::of_instance(report, true).iter().try_for_each(|sheet| sheets::section(screen, sheet))?;
    closing(screen, report)?;
    out.flush()
}

fn opening(screen: &mut Screen, report: &Report) -> io::Result<()> {
    for instance in header::instances(&report.sources) {
        screen.paragraph(0, BOLD, &instance)?;
    }
    screen.paragraph(0, PLAIN, &header::time_range(report))?;
    if !report.filters.is_empty() {
        screen.paragraph(0, PLAIN, &format!("Only {}", report.filters.join(" ")))?;
    }
    screen.heading(&load(report))?;
    if !report.warnings.is_empty() {
        screen.blank()?;
    }
    for warning in &report.warnings {
        screen.paragraph(0, WARNING, &format!("Warning: {warning}"))?;
    }
    Ok(())
}

fn load(report: &Report) -> String {
    if report.profile.is_empty() {
        return "No DB time: no session was inside a call.".into();
    }
    let mut line = format!("DB time {}", seconds(report.db_time_s.as_f64()));
    if let Some(span) = report.span_s {
        line += &format!(
            " + between calls {} = {} traced",
            seconds(report.idle_s.as_f64()),
            seconds(span.as_f64())
        );
    } else if let Some(active) = report.average_active_sessions {
        let active = if active > 0.0 && active < 0.005 { "<0.01".into() } else { three_digits(active) };
        line += &format!(": {active} average active sessions");
        line.extend(report.cpus.map(|cpus| format!(" on {}", plural(cpus as usize, "CPU"))));
    }
    line
}

fn closing(screen: &mut Screen, report: &Report) -> io::Result<()> {
    let notes = [
        screen.showed_estimate.then(|| header::ESTIMATE_NOTE.to_owned()),
        header::waits_note(report).map(str::to_owned),
        report.cost.as_ref().map(header::cost),
    ];
    let notes: Vec<_> = report.notes.iter().chain(notes.iter().flatten()).collect();
    if !notes.is_empty() {
        screen.blank()?;
    }
    notes.iter().try_for_each(|note| screen.paragraph(0, FAINT, note))
}
