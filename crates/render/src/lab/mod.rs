//! The results of the `lab` commands.

mod chart;
pub mod encryption;
pub mod io;
pub mod kernel;

use std::io::Result;

use waitscope_analysis::lab::LabFile;

use crate::text::layout::{WIDTH, width};
use crate::text::screen::{BOLD, FAINT, Screen};
use crate::units::plural;

/// The title, the servers and the host, and the settings.
pub(crate) fn header(screen: &mut Screen, title: &str, file: &LabFile) -> Result<()> {
    screen.paragraph(0, BOLD, title)?;
    let mut place: Vec<_> = file.servers.iter().map(|(name, version)| format!("{name} {version}")).collect();
    if let Some(machine) = &file.machine {
        place.extend(machine.host.as_ref().map(|host| format!("host {host}")));
        place.extend(machine.kernel.as_ref().map(|kernel| format!("Linux {kernel}")));
        place.extend(machine.cpus.map(|cpus| plural(cpus as usize, "CPU")));
        place.extend(machine.platform.clock_source.as_ref().map(|clock| format!("clock source {clock}")));
        let options = &machine.platform.boot_options;
        place.extend((!options.is_empty()).then(|| format!("booted with {}", options.join(" "))));
    }
    let settings: Vec<_> = file.settings.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    facts(screen, place)?;
    facts(screen, settings)
}

/// A line breaks between two facts, where it can.
fn facts(screen: &mut Screen, facts: Vec<String>) -> Result<()> {
    let mut lines = Vec::<String>::new();
    for fact in facts {
        match lines.last_mut().filter(|line| width(line) + 2 + width(&fact) <= WIDTH) {
            Some(line) => *line += &format!("; {fact}"),
            None => lines.push(fact),
        }
    }
    lines.iter().try_for_each(|line| screen.paragraph(0, FAINT, line))
}
