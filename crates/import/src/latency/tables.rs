//! Histograms as tracing tools print them, among time stamps, banners and any other text.

use waitscope_model::Nanos;

use super::{
    Counts, LatencyOptions, Reader,
    intervals::Intervals,
    line::{Header, Line, Tool, Values, is_of_sizes, unit_in},
    output::Output,
    snapshot::{MOST_ROWS, Maker, Snapshot, Stamp, Table},
    stamps::Wall,
};

const LONGEST_NAME: usize = 200;
const MOST_TABLES: usize = 10_000;

struct OpenTable {
    name: String,
    /// `None` if its rows are not wanted.
    unit: Option<Nanos>,
    tool: Tool,
    rows: Vec<(Values, u64)>,
}

pub struct Tables {
    intervals: Intervals,
    forced_unit: Option<Nanos>,
    snapshot: Option<Snapshot>,
    /// Of the snapshot's tables. One that comes again begins the next.
    names: Vec<String>,
    table: Option<OpenTable>,
    /// The unit of the table that was closed last.
    latest_unit: Nanos,
    /// Its maker and name.
    latest: Option<(Maker, String)>,
    /// For the next snapshot.
    stamp: Option<Stamp>,
    starts_run: bool,
    /// The line before, if it could name a table.
    caption: Option<String>,
    /// bpftrace's name for a table, while it runs over several lines.
    long_name: Option<String>,
    is_after_blank: bool,
}

/// Such as a tool's banner, a shell's prompt or the text around an example.
fn is_prose(text: &str) -> bool {
    text.starts_with(['#', '$']) || text.starts_with("Tracing ") || text.starts_with("Attach")
}

impl Tables {
    pub fn new(intervals: Intervals, options: LatencyOptions) -> Self {
        let (snapshot, names, table, stamp, caption, long_name) = Default::default();
        Self {
            intervals,
            forced_unit: options.unit,
            snapshot,
            names,
            table,
            latest_unit: 1,
            latest: None,
            stamp,
            starts_run: false,
            caption,
            long_name,
            is_after_blank: false,
        }
    }

    fn open_table(&mut self, Header { tool, title }: Header, output: &mut Output) {
        let caption = self
            .caption
            .take()
            .filter(|it| tool != Tool::Bpftrace && (tool != Tool::Bcc || it.contains('=')));
        // What stands in brackets is a key, such as a program's name.
        let said =
            title.split('[').next().filter(|it| !it.is_empty()).or(caption.as_deref()).unwrap_or_default();
        let unit = unit_in(said).filter(|_| tool == Tool::Bcc).or(self.forced_unit).or(unit_in(said));
        let unit = if unit.is_none() && is_of_sizes(said) {
            output.warn(format!(
                "The histograms of {said} in {} are left out, since that is no time.",
                output.name()
            ));
            None
        } else {
            Some(unit.unwrap_or_else(|| assume_unit(tool, output)))
        };
        let is_bare = tool == Tool::Bcc && !title.contains(' ') || title.is_empty();
        let name = caption.or((!is_bare).then_some(title)).unwrap_or_else(|| "latency".to_owned());
        let name: String = name.chars().take(LONGEST_NAME).collect();
        if self.names.contains(&name) || self.names.len() >= MOST_TABLES {
            self.close_snapshot(output);
        }
        if unit.is_some() {
            self.names.push(name.clone());
            let usual_counts = if matches!(tool, Tool::Bcc | Tool::Bpftrace) {
                Counts::PerInterval
            } else {
                Counts::Cumulative
            };
            self.snapshot.get_or_insert_with(|| Snapshot {
                maker: Maker {
                    name: tool.name(),
                    method: "histograms",
                    usual_counts,
                    is_certain: tool == Tool::Bcc,
                },
                line: output.line,
                stamp: self.stamp.take(),
                tables: Vec::new(),
                starts_run: std::mem::take(&mut self.starts_run),
                is_rest: false,
            });
        }
        self.table = Some(OpenTable { name, unit, tool, rows: Vec::new() });
    }

    fn close_table(&mut self, output: &mut Output) {
        let Some((OpenTable { name, unit: Some(unit), rows, .. }, snapshot)) =
            self.table.take().zip(self.snapshot.as_mut())
        else {
            return;
        };
        if rows.is_empty() && snapshot.is_rest {
            return;
        }
        let mut table = Table::default();
        if table.add_rows(&rows, unit) > 0 {
            output.warn(format!("Negative latencies in {} are left out.", output.name()));
        }
        (self.latest_unit, self.latest) = (unit, Some((snapshot.maker, name.clone())));
        snapshot.tables.push((name, table));
    }

    fn close_snapshot(&mut self, output: &mut Output) {
        self.names.clear();
        if let Some(snapshot) = self.snapshot.take() {
            self.intervals.add(snapshot, output);
        }
    }

    /// bcc and bpftrace print nothing for a map that has stayed empty since it was cleared.
    fn add_quiet(&mut self, stamp: Stamp, output: &mut Output) {
        let latest = self.latest.clone().filter(|(maker, _)| maker.usual_counts == Counts::PerInterval);
        if let Some((maker, name)) = latest.filter(|_| !self.starts_run) {
            let (line, stamp, tables) = (output.line, Some(stamp), vec![(name, Table::default())]);
            self.intervals
                .add(Snapshot { maker, line, stamp, tables, starts_run: false, is_rest: false }, output);
        }
    }

    /// The rest of the table is passed over.
    fn spoil_table(&mut self, why: &str, output: &mut Output) {
        if self.table.as_ref().is_none_or(|table| table.unit.is_some()) {
            output.skip("histogram", output.line, why);
        }
        self.table = Some(OpenTable { name: String::new(), unit: None, tool: Tool::Bcc, rows: Vec::new() });
    }

    fn take_text(&mut self, text: &str, output: &mut Output) {
        if let Some(name) = &mut self.long_name {
            if name.len() < LONGEST_NAME {
                *name += &format!("{text} ");
            }
            if text.ends_with("]:") {
                let title = self.long_name.take().unwrap_or_default().replace(" ]: ", "]");
                self.open_table(Header { tool: Tool::Bpftrace, title }, output);
            }
        } else if text.starts_with('@') && text.contains('[') && !text.contains(']') {
            self.long_name = Some(text.to_owned());
        } else if let Some(wall) = Wall::find(text) {
            self.close_snapshot(output);
            if let Some(stamp) = self.stamp.replace(wall.into()) {
                self.add_quiet(stamp, output);
            }
        } else if let Some((time, count)) = own_sum(text) {
            // In whole milliseconds, each value was cut short before it was added.
            let table = self
                .snapshot
                .as_mut()
                .and_then(|it| it.tables.last_mut())
                .filter(|_| self.latest_unit <= 1000);
            table
                .into_iter()
                .for_each(|(_, table)| table.learn_time(time.saturating_mul(self.latest_unit), count));
        } else if is_prose(text) {
            self.close_snapshot(output);
            (self.stamp, self.starts_run) = (None, true);
        } else if !text.contains(":tick-") && !text.ends_with(":END") {
            self.caption = Some(text.trim_end_matches(':').to_owned());
        }
    }
}

/// From bcc's `avg = 663 usecs, total: 16575 usecs, count: 25`.
fn own_sum(text: &str) -> Option<(u64, u64)> {
    let after =
        |words| text.strip_prefix("avg = ")?.split_once(words)?.1.split_whitespace().next()?.parse().ok();
    after("total:").zip(after("count:"))
}

fn assume_unit(tool: Tool, output: &mut Output) -> Nanos {
    let unit = if tool.usual_unit() == 1 { "nanoseconds" } else { "microseconds" };
    output.warn(format!(
        "{} does not say its unit, which is taken to be {unit}. If it is not, give --unit.",
        output.name()
    ));
    tool.usual_unit()
}

impl Reader for Tables {
    fn take(&mut self, text: &str, is_ended: bool, output: &mut Output) {
        self.is_after_blank = text.is_empty();
        match Line::of(text) {
            Line::Row(values, count) => match &mut self.table {
                // Here the count comes last, so it may have lost digits.
                Some(OpenTable { tool: Tool::SystemTap | Tool::DTrace, .. }) if !is_ended && count > 0 => {
                    self.spoil_table("is cut off", output)
                }
                Some(table) if table.rows.len() < MOST_ROWS => table.rows.push((values, count)),
                Some(_) => self.spoil_table("is past the most rows that one may have", output),
                None => self.spoil_table("is a row with no header above it", output),
            },
            Line::BadRow if self.table.is_some() => self.spoil_table("is not understood", output),
            // A paste may have a blank line after every line, so that ends no table.
            Line::Elision | Line::Blank => {}
            Line::Header(header) => {
                self.long_name = None;
                self.close_table(output);
                self.open_table(header, output);
            }
            _ => {
                self.close_table(output);
                self.caption = None;
                self.take_text(text, output);
            }
        }
    }

    fn pause(&mut self, output: &mut Output) {
        // Nothing marks the end of bcc's tables, but its counts can be given in parts.
        let is_ready = |it: &&OpenTable| !it.rows.is_empty() && (self.is_after_blank || it.tool == Tool::Bcc);
        if let Some(table) = self.table.as_ref().filter(is_ready) {
            let rest = OpenTable { name: table.name.clone(), rows: Vec::new(), ..*table };
            self.close_table(output);
            self.table = Some(rest);
        }
        if let Some(snapshot) = self.snapshot.take_if(|it| !it.tables.is_empty()) {
            self.snapshot =
                Some(Snapshot { tables: Vec::new(), starts_run: false, is_rest: true, ..snapshot });
            self.intervals.add(snapshot, output);
        }
        self.intervals.pause(output);
    }

    fn finish(&mut self, output: &mut Output) {
        self.close_table(output);
        self.close_snapshot(output);
        self.intervals.finish(output);
    }
}
