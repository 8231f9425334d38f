//! Writing down what a check found.

use std::{fmt::Display, io, path::Path};

use waitscope_analysis::checks::{Check, Fix, Status, Value};

/// What a check is about, and why that matters.
pub struct Topic {
    pub id: &'static str,
    pub title: &'static str,
    pub why: &'static str,
}

impl Topic {
    pub fn found(&self, status: Status, found: impl Into<String>) -> Check {
        Check {
            id: self.id,
            title: self.title,
            status,
            pid: None,
            found: found.into(),
            why: self.why.to_owned(),
            fixes: Vec::new(),
            values: Default::default(),
            unproven: false,
        }
    }

    pub fn needs_root(&self, for_what: &str) -> Check {
        self.found(Status::Unchecked, format!("It takes root to {for_what}.")).fixed_by([as_root()])
    }

    pub fn unreadable(&self, what: impl Display, error: &io::Error) -> Check {
        let fix = (error.kind() == io::ErrorKind::PermissionDenied).then(as_root);
        self.found(Status::Unchecked, format!("Cannot read {what}: {}.", reason(error))).fixed_by(fix)
    }
}

pub trait Filling {
    fn fixed_by(self, fixes: impl IntoIterator<Item = Fix>) -> Self;
    fn value(self, name: &'static str, value: impl Into<Value>) -> Self;
    /// Adds a sentence, and makes the check at least that grave.
    fn also(self, status: Status, found: impl AsRef<str>) -> Self;
}

impl Filling for Check {
    fn fixed_by(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        for fix in fixes {
            if !self.fixes.contains(&fix) {
                self.fixes.push(fix);
            }
        }
        self
    }

    fn value(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.values.insert(name, value.into());
        self
    }

    fn also(mut self, status: Status, found: impl AsRef<str>) -> Self {
        self.status = self.status.min(status);
        self.found = format!("{} {}", self.found, found.as_ref()).trim().to_owned();
        self
    }
}

pub fn fix<const N: usize>(text: impl Into<String>, commands: [&str; N]) -> Fix {
    Fix { text: text.into(), commands: commands.map(Into::into).into() }
}

fn as_root() -> Fix {
    fix("Run it as root:", ["sudo waitscope doctor"])
}

/// As one word for a shell. The server chose these names, and a DBA will paste them.
pub fn quoted(word: impl AsRef<Path>) -> String {
    let word = word.as_ref().to_string_lossy().replace('\0', "");
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}

pub fn reason(error: &io::Error) -> String {
    let errno = error.raw_os_error().map(nix::errno::Errno::from_raw);
    errno.map_or_else(|| error.to_string(), |errno| errno.desc().to_lowercase())
}

/// Another crate's message, which starts in lower case and has no full stop.
pub fn sentence(message: impl Display) -> String {
    let message = message.to_string();
    let mut letters = message.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// The first few, and how many more there are.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    const MOST: usize = 5;
    let mut items = items.into_iter();
    let mut named: Vec<_> = items.by_ref().take(MOST).map(|item| item.to_string()).collect();
    named.extend(Some(items.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match named.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => named.concat(),
    }
}

/// The number after `name` in a table such as meminfo, status or cpu.stat.
pub fn number_in(table: &str, name: &str) -> Option<u64> {
    table.lines().rev().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|word| word.trim_end_matches(':') == name)?;
        let number: u64 = words.next()?.parse().ok()?;
        // No real one is larger, and so sums of them cannot overflow.
        number.checked_mul(if words.next() == Some("kB") { 1024 } else { 1 }).filter(|&it| it < 1 << 50)
    })
}

pub fn size(bytes: u64) -> String {
    waitscope_analysis::units::bytes(bytes as f64)
}

pub fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the patterns are ours")
}
