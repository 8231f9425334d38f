//! An interval of `snap` for a terminal.

mod columns;
mod counters;

use std::io::{self, Write};

use serde_json::{Value, json};
use waitscope_analysis::{
    Seconds,
    snap::{Amount, Attribute, Grouping, Listed, Samples, Snap},
};

use super::layout::WIDTH;
use super::screen::{BOLD, FAINT, PLAIN, SQL, Screen, WARNING};
use super::table::Table;
use crate::columns::{Column, SHARE, Unit};
use crate::header;
use crate::sheets::bucket_name;
use crate::units::{plural, seconds, three_digits};
use columns::{BAR, BUCKETS, PROCESSES, STATEMENTS, TABLES, plain};
use counters::session_title;

const AT_LEAST: &str = "≥ marks a lower bound: some of that growth could not be seen.";
const LEVELS: &str = "\"now\" marks what rises and falls, and has changed to this.";
const SAMPLED_CPU: &str = "In samples, CPU is all time in no wait event, so it includes the CPU queue.";
/// A histogram is long, so it counts as this many of `top`.
const HISTOGRAM_WEIGHT: usize = 3;

pub struct SnapText {
    color: bool,
    /// How many groups, sessions, statements, tables and processes to show.
    top: usize,
    /// Each is written once in a run.
    notes: Vec<String>,
    is_first: bool,
}

struct Page<'a> {
    screen: Screen<'a>,
    top: usize,
    duration: Seconds,
    notes: Vec<&'static str>,
}

impl SnapText {
    pub fn new(color: bool, top: usize) -> Self {
        Self { color, top, notes: Vec::new(), is_first: true }
    }

    pub fn write(&mut self, snap: &Snap, out: &mut dyn Write) -> io::Result<()> {
        let mut page = Page {
            screen: Screen::new(out, self.color),
            top: self.top,
            duration: snap.duration_s,
            notes: Vec::new(),
        };
        let period = header::period(snap.from, snap.to, snap.duration_s);
        if std::mem::take(&mut self.is_first) {
            page.screen.paragraph(
                0,
                BOLD,
                &format!("{} {} as {}", snap.engine, snap.engine_version, snap.login),
            )?;
            page.screen.paragraph(0, PLAIN, &period)?;
            if !snap.filters.is_empty() {
                page.screen.paragraph(0, PLAIN, &format!("Only {}", snap.filters.join(" ")))?;
            }
        } else {
            page.screen.heading(&format!("{:─<WIDTH$}", format!("── {period} ")))?;
        }
        page.paragraphs(
            WARNING,
            snap.warnings.iter().map(|warning| format!("Warning: {warning}")).collect(),
        )?;
        page.body(snap)?;
        let known = self.notes.len();
        for note in
            std::mem::take(&mut page.notes).into_iter().map(str::to_owned).chain(snap.notes.iter().cloned())
        {
            self.notes.extend((!self.notes.contains(&note)).then_some(note));
        }
        page.paragraphs(FAINT, self.notes[known..].to_vec())
    }
}

impl Page<'_> {
    fn paragraphs(&mut self, style: anstyle::Style, texts: Vec<String>) -> io::Result<()> {
        if !texts.is_empty() {
            self.screen.blank()?;
        }
        texts.iter().try_for_each(|text| self.screen.paragraph(0, style, text))
    }

    fn body(&mut self, snap: &Snap) -> io::Result<()> {
        snap.samples.iter().try_for_each(|samples| self.samples(samples))?;
        for session in snap.sessions.iter().take(self.top) {
            self.counters(&session_title(session), &session.counters)?;
        }
        if snap.sessions.len() > self.top {
            self.screen.blank()?;
            self.rest(snap.sessions.len(), "more session")?;
        }
        snap.instance.iter().try_for_each(|counters| self.counters("The instance", counters))?;
        self.listed("Statements, as the server counted them", STATEMENTS, &snap.statements)?;
        self.listed("Tables", TABLES, &snap.tables)?;
        self.listed("Processes", PROCESSES, &snap.processes)?;
        let mut buckets = Vec::new();
        for wait in snap.histograms.iter().take(self.top.div_ceil(HISTOGRAM_WEIGHT)) {
            buckets.push(json!({ "name": wait.name, "count": wait.count }));
            for bucket in &wait.histogram {
                let (name, share) =
                    (format!("· {}", bucket_name(bucket)), bucket.count as f64 / wait.count as f64);
                buckets.push(json!({ "name": name, "count": bucket.count, "share": share, "bar": share, "kind": wait.kind }));
            }
        }
        if !buckets.is_empty() {
            self.screen.heading("Wait histograms of the instance")?;
        }
        self.table(BUCKETS, &buckets, |_| None)
    }

    /// `under` gives a text to put below an item.
    fn table(
        &mut self,
        columns: &[Column],
        items: &[Value],
        under: impl Fn(&Value) -> Option<&str>,
    ) -> io::Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        self.notes.extend(items.iter().any(|item| item["mark"] == "≥").then_some(AT_LEAST));
        self.notes.extend(items.iter().any(|item| item["mark"] == "now").then_some(LEVELS));
        let table = Table::fit(columns, items.iter(), WIDTH - 2);
        self.screen.header(2, &table)?;
        items.iter().try_for_each(|item| {
            self.screen.item(2, &table, item, PLAIN)?;
            under(item).map_or(Ok(()), |text| self.screen.excerpt(4, SQL, text, 2))
        })
    }

    fn rest(&mut self, all: usize, noun: &str) -> io::Result<()> {
        match all.saturating_sub(self.top) {
            0 => Ok(()),
            rest => self.screen.paragraph(2, FAINT, &format!("… and {}; see --top", plural(rest, noun))),
        }
    }

    fn samples(&mut self, samples: &Samples) -> io::Result<()> {
        let looks = plural(samples.count as usize, "sample");
        self.screen.heading(&match samples.db_time_s.0 {
            0 => format!("No session was seen inside a call in {looks}"),
            _ => format!(
                "DB time ~{}: {} average active sessions, from {looks}",
                seconds(samples.db_time_s.as_f64()),
                three_digits(samples.average_active_sessions)
            ),
        })?;
        samples
            .groupings
            .iter()
            .filter(|it| !it.groups.is_empty())
            .try_for_each(|grouping| self.grouping(grouping))
    }

    fn grouping(&mut self, Grouping { by, background, groups }: &Grouping) -> io::Result<()> {
        match background {
            true => self.screen.heading("Background processes at work, not DB time")?,
            false => self.screen.blank()?,
        }
        let figures = [plain("active_sessions", "Active", Unit::Average), SHARE, BAR];
        // A statement's text needs a line of its own.
        let keys: Vec<_> =
            by.iter().map(|it| if *it == Attribute::Statement { "statement_id" } else { it.key() }).collect();
        let names = by.iter().zip(&keys).map(|(it, key)| plain(key, it.title(), Unit::Text));
        let item = |group| {
            let mut item = json!(group);
            item["bar"] = item["share"].clone();
            keys.iter().for_each(|&key| item[key] = json!(item[key].as_str().unwrap_or("-")));
            item
        };
        let items: Vec<_> = groups.iter().take(self.top).map(item).collect();
        self.notes.extend(items.iter().any(|item| item["kind"] == "cpu").then_some(SAMPLED_CPU));
        self.table(&figures.into_iter().chain(names).collect::<Vec<_>>(), &items, |item| {
            item["statement"].as_str()
        })?;
        self.rest(groups.len(), "more group")
    }

    fn listed(&mut self, title: &str, columns: &[Column], list: &[Listed]) -> io::Result<()> {
        if list.is_empty() {
            return Ok(());
        }
        let item = |listed: &Listed| {
            let mut item = json!(listed);
            let figure = |name| listed.deltas.get(name).map(|it: &Amount| it.as_f64()).filter(|it| *it > 0.0);
            item["per_execution_s"] =
                json!(figure("seconds").zip(figure("executions")).map(|(time, count)| time / count));
            item["mark"] = json!(listed.at_least.then_some("≥"));
            item
        };
        let has_name = columns.iter().any(|column| column.key == "name");
        self.screen.heading(title)?;
        let items: Vec<_> = list.iter().take(self.top).map(item).collect();
        self.table(columns, &items, |item| item["name"].as_str().filter(|_| !has_name))?;
        self.rest(list.len(), "more line")
    }
}
