//! What `doctor` found, the gravest first, and its explanations of errors.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use waitscope_analysis::checks::{Check, Checkup, ExplainedLog, Explanation, Fix, Sightings, Status};

use crate::text::layout::shorten;
use crate::text::screen::{BOLD, FAINT, PLAIN, SQL, Screen, WARNING};
use crate::units::{count, plural};

const PROBLEM: Style = AnsiColor::Red.on_default().bold();
/// Each status with its mark, and the words for one and for several.
const STATUSES: [(Status, &str, Style, [&str; 2]); 5] = [
    (Status::Problem, "PROBLEM", PROBLEM, ["problem", "problems"]),
    (Status::Warning, "WARNING", WARNING, ["warning", "warnings"]),
    (Status::Unchecked, "NOT CHECKED", BOLD, ["not checked", "not checked"]),
    (Status::Note, "note", BOLD, ["note", "notes"]),
    (Status::Ok, "ok", PLAIN, ["ok", "ok"]),
];
const UNPROVEN: &str = "* Not yet run on a real Oracle Database.";
const INDENT: usize = 2;
const LABEL_WIDTH: usize = 7;
const MARK_WIDTH: usize = 6;
/// A sentence may name many paths.
const MOST_LINES: usize = 30;
const MOST_EXPLAINED: usize = 20;
const MOST_UNKNOWN: usize = 30;

pub fn checkup(checkup: &Checkup, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    let place = [checkup.host.clone(), checkup.kernel.as_ref().map(|kernel| format!("Linux {kernel}"))];
    let place: Vec<_> = place.into_iter().flatten().collect();
    screen.paragraph(0, BOLD, &format!("{}: {}.", place.join(", "), tally(checkup)))?;
    for (status, _, style, [one, _]) in &STATUSES[..2] {
        for check in checkup.with(*status) {
            screen.labelled(INDENT, &format!("{one}: "), *style, &title(checkup, check))?;
        }
    }
    for (status, mark, style, _) in &STATUSES[..3] {
        for check in checkup.with(*status) {
            screen.blank()?;
            screen.paragraph(0, *style, &format!("{mark}  {}", title(checkup, check)))?;
            details(screen, &check.found, &check.why, &check.fixes)?;
        }
    }

    let servers =
        checkup.servers.iter().map(|it| (Some(it.pid), format!("{} (pid {})", it.description, it.pid)));
    for (pid, heading) in [(None, "The host".to_owned())].into_iter().chain(servers) {
        screen.heading(&heading)?;
        for (status, mark, style, _) in &STATUSES[3..] {
            checkup
                .with(*status)
                .filter(|it| it.pid == pid)
                .try_for_each(|it| briefly(screen, mark, *style, it))?;
        }
    }
    screen.blank()?;
    if checkup.servers.is_empty() {
        screen.paragraph(
            0,
            PLAIN,
            "No PostgreSQL, Oracle Database or MariaDB was found running on this host.",
        )?;
    }
    if checkup.checks.iter().any(|check| check.unproven) {
        screen.paragraph(0, FAINT, UNPROVEN)?;
    }
    screen.paragraph(0, BOLD, &format!("Nothing was changed. In all: {}.", tally(checkup)))
}

fn tally(checkup: &Checkup) -> String {
    let part = |(status, _, _, words): (Status, &str, Style, [&str; 2])| match checkup.with(status).count() {
        0 if status == Status::Problem => Some("no problem found".to_owned()),
        0 => None,
        number => Some(format!("{number} {}", words[usize::from(number > 1)])),
    };
    STATUSES.into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
}

fn star(unproven: bool) -> &'static str {
    if unproven { "*" } else { "" }
}

fn title(checkup: &Checkup, check: &Check) -> String {
    let server = checkup.servers.iter().find(|server| Some(server.pid) == check.pid);
    let server = server.map_or(String::new(), |server| format!(", {} (pid {})", server.name, server.pid));
    format!("{}{}{server}", check.title, star(check.unproven))
}

fn details(screen: &mut Screen, found: &str, why: &str, fixes: &[Fix]) -> io::Result<()> {
    for (label, text) in [("Found", found), ("Why", why)].into_iter().filter(|(_, text)| !text.is_empty()) {
        screen.labelled_excerpt(INDENT, &format!("{label:LABEL_WIDTH$}"), PLAIN, text, MOST_LINES)?;
    }
    remedies(screen, INDENT, &format!("{:LABEL_WIDTH$}", "Fix"), fixes)
}

/// A command is never wrapped, so that it can be pasted.
fn remedies(screen: &mut Screen, indent: usize, label: &str, fixes: &[Fix]) -> io::Result<()> {
    for (at, fix) in fixes.iter().enumerate() {
        let label = if at == 0 { label.to_owned() } else { " ".repeat(label.len()) };
        screen.labelled_excerpt(indent, &label, PLAIN, &fix.text, MOST_LINES)?;
        let margin = indent + label.len() + INDENT;
        fix.commands
            .iter()
            .try_for_each(|command| screen.unwrapped(SQL, &format!("{:margin$}{command}", "")))?;
    }
    Ok(())
}

fn briefly(screen: &mut Screen, mark: &str, style: Style, check: &Check) -> io::Result<()> {
    let text = format!("{}{}: {}", check.title, star(check.unproven), check.found);
    screen.labelled_excerpt(INDENT, &format!("{mark:MARK_WIDTH$}"), style, &text, MOST_LINES)?;
    screen.paragraph(INDENT + MARK_WIDTH, FAINT, &check.why)?;
    remedies(screen, INDENT + MARK_WIDTH, "", &check.fixes)
}

pub fn explanations(log: &ExplainedLog, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    let lines = plural(log.lines as usize, "line");
    if log.explained.is_empty() && log.unknown.is_empty() {
        return screen.paragraph(0, BOLD, &format!("No error of Oracle's or MariaDB's is in the {lines}."));
    }
    let (explained, unknown) = (plural(log.explained.len(), "error"), count(log.unknown.len() as f64));
    screen.paragraph(0, BOLD, &format!("In {lines}: {explained} explained, and {unknown} not known."))?;
    let mut files =
        log.explained.iter().map(|it| &it.seen.file).chain(log.unknown.iter().map(|it| &it.seen.file));
    let names_files = files.next().is_some_and(|first| files.any(|file| file != first));

    let shown = &log.explained[..log.explained.len().min(MOST_EXPLAINED)];
    for (at, error) in shown.iter().enumerate() {
        screen.blank()?;
        screen.paragraph(0, PROBLEM, &format!("{}  {}{}", error.code, error.title, star(error.unproven)))?;
        screen.labelled(INDENT, &format!("{:LABEL_WIDTH$}", "Seen"), PLAIN, &seen(error, names_files))?;
        match shown[..at].iter().any(|before| (&before.why, &before.fixes) == (&error.why, &error.fixes)) {
            true => details(screen, &error.found, "As above, and so is the fix.", &[])?,
            false => details(screen, &error.found, &error.why, &error.fixes)?,
        }
    }
    if !log.unknown.is_empty() {
        screen.heading("Not known to doctor")?;
    }
    for error in log.unknown.iter().take(MOST_UNKNOWN) {
        let times = format!("{}×", count(error.seen.count as f64));
        let place = place(&error.seen, names_files);
        let text = format!("{times:>7} {:<10}  {}  ({place})", error.code, shorten(&error.message, 58));
        screen.paragraph(0, PLAIN, &text)?;
    }
    let more = log.explained.len() - shown.len() + log.unknown.len().saturating_sub(MOST_UNKNOWN);
    let more = (more > 0).then(|| format!("--format json has {} more.", count(more as f64)));
    let unproven = shown.iter().any(|error| error.unproven).then(|| UNPROVEN.to_owned());
    more.into_iter()
        .chain(unproven)
        .try_for_each(|note| screen.blank().and_then(|()| screen.paragraph(0, FAINT, &note)))
}

fn place(seen: &Sightings, names_files: bool) -> String {
    let file = if names_files { format!(" of {}", seen.file) } else { String::new() };
    format!("line {}{file}", seen.line)
}

fn seen(error: &Explanation, names_files: bool) -> String {
    let Sightings { count: times, first_time, last_time, .. } = &error.seen;
    let when = match first_time.as_ref().zip(last_time.as_ref()) {
        Some((first, last)) if first != last => format!(", from {first} to {last}"),
        Some((only, _)) => format!(", at {only}"),
        None => String::new(),
    };
    let with = if error.along_with.is_empty() {
        String::new()
    } else {
        format!(", with {}", error.along_with.join(", "))
    };
    match (times, place(&error.seen, names_files)) {
        (1, place) => format!("Once{when}, in {place}{with}."),
        (_, place) => format!("{} times{when}. First in {place}{with}.", count(*times as f64)),
    }
}
