//! What the kernel's services cost, and the mitigations in force.

use std::io::{self, Write};

use serde_json::json;
use waitscope_analysis::lab::{LabFile, kernel::KernelReport};
use waitscope_model::Platform;

use super::chart::{chart, with_margin};
use crate::columns::{Column, Unit, column};
use crate::sheets::{counted, sheet};
use crate::text::screen::{FAINT, PLAIN, Screen, WARNING};
use crate::text::sheets;
use crate::units::seconds;

const NOT_AFFECTED: &str = "Not affected";
const SERVICES: &[Column] = &[
    column("name", "Service", Unit::Text, "What was done"),
    column("cpu", "CPU each", Unit::Figure, "With its 95% confidence interval"),
    column("elapsed", "Elapsed each", Unit::Figure, "With what other processes took meanwhile"),
    counted("operations", "Times done", "In all measured runs"),
    counted("context_switches", "Switches counted", "By the kernel, meanwhile"),
];

pub fn text(file: &LabFile, report: &KernelReport, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    super::header(screen, "What the kernel's basic services cost", file)?;
    let rows = report.services.iter().map(|cost| {
        let mut row = json!(cost);
        row["cpu"] = json!(with_margin(cost.cpu_s, seconds));
        row["elapsed"] = json!(with_margin(cost.elapsed_s, seconds));
        row
    });
    sheet("Costs", SERVICES, rows).iter().try_for_each(|it| sheets::section(screen, it))?;
    let bars: Vec<_> = report.services.iter().map(|cost| (cost.name.to_owned(), cost.cpu_s)).collect();
    chart(screen, "CPU time for each", &bars, seconds)?;
    file.machine.iter().try_for_each(|machine| in_force(screen, &machine.platform))?;
    screen.blank()?;
    report.remarks.iter().try_for_each(|remark| screen.labelled(0, "- ", PLAIN, remark))?;
    report.doubts.iter().try_for_each(|doubt| screen.labelled(0, "- ", WARNING, doubt))
}

fn in_force(screen: &mut Screen, platform: &Platform) -> io::Result<()> {
    screen.heading("In force")?;
    let (spared, others): (Vec<_>, Vec<_>) =
        platform.mitigations.iter().partition(|(_, state)| *state == NOT_AFFECTED);
    let known = |fact: &Option<String>| fact.clone().unwrap_or_else(|| "unknown".to_owned());
    let mut lines =
        vec![("processor", known(&platform.cpu_model)), ("clock source", known(&platform.clock_source))];
    lines.extend(others.iter().map(|(name, state)| (name.as_str(), state.to_string())));
    if platform.mitigations.is_empty() {
        lines.push(("mitigations", "unknown: the kernel does not list them here".to_owned()));
    }
    let label = |name: &str| format!("{:.30}", crate::printable(name));
    let room = lines.iter().map(|(name, _)| label(name).len()).max().unwrap_or(0);
    for (name, state) in lines {
        screen.labelled(2, &format!("{:room$}  ", label(name)), PLAIN, &state)?;
    }
    if spared.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = spared.iter().map(|(name, _)| name.as_str()).collect();
    screen.paragraph(2, FAINT, &format!("{NOT_AFFECTED} by {}.", names.join(", ")))
}
