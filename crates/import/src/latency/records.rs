//! PyLatencyMap's stream: records between `<begin record>` and `<end record>`, with or without a connector.

use waitscope_engines::oracle;
use waitscope_model::Nanos;

use super::{
    Counts, LatencyOptions, Reader,
    intervals::Intervals,
    line::{Line, Values, unit_in},
    output::Output,
    snapshot::{MOST_ROWS, Maker, Snapshot, Stamp, Table},
    stamps::Wall,
};

#[derive(Default)]
struct Draft {
    line: u64,
    stamp: Option<Stamp>,
    label: String,
    tool: Option<&'static str>,
    /// Each bucket with its count.
    pairs: Vec<(u64, u64)>,
    rows: Vec<(Values, u64)>,
    /// DTrace names a table on the line before it, so a stray line is a fault only if none follows.
    stray: Option<u64>,
    fault: Option<(u64, &'static str)>,
}

/// Records whose counts go on from each other.
struct Run {
    name: String,
    unit: Nanos,
    latest_label: String,
    /// A label that never repeats, as one with the time in it, does not tell runs apart.
    has_repeated: bool,
}

pub struct Records {
    intervals: Intervals,
    forced_unit: Option<Nanos>,
    /// It holds until a record names another.
    unit: Nanos,
    open: Option<Draft>,
    run: Option<Run>,
}

const NOT_UNDERSTOOD: &str = "is not understood";

impl Draft {
    fn take(&mut self, text: &str, number: u64, unit: &mut Nanos) -> Result<(), &'static str> {
        let (key, value) = text.split_once(',').map_or((text, ""), |(key, value)| (key.trim(), value.trim()));
        match &key.to_lowercase()[..] {
            "label" => self.label = value.to_owned(),
            "latencyunit" => *unit = unit_in(value).ok_or("has no unit of millisec, microsec or nanosec")?,
            "timestamp" => self.stamp = Some(stamp(value).ok_or("is no time stamp in microseconds")?),
            "datasource" => {
                self.tool = Some(tool(value).ok_or("names none of bpf, systemtap, dtrace and oracle")?)
            }
            _ if value.is_empty() && !text.ends_with(',') && key.parse::<u64>().is_err() => {
                _ = self.stray.get_or_insert(number)
            }
            _ => {
                let (bucket, count) =
                    key.parse::<u64>().ok().zip(value.parse().ok()).ok_or("is no bucket and count")?;
                // Oracle's last bucket is the largest number that its column holds.
                let bucket = if bucket == u32::MAX.into() { 1 << 32 } else { bucket };
                if bucket != 0 && !bucket.is_power_of_two() {
                    return Err("has a bucket that is no power of two");
                }
                self.pairs.push((bucket, count));
            }
        }
        Ok(())
    }
}

fn stamp(value: &str) -> Option<Stamp> {
    let mut fields = value.splitn(3, ',').map(str::trim);
    let unit = unit_in(fields.next()?)?;
    // SQL*Plus writes fractions.
    let number = fields.next()?.split('.').next()?.parse::<u64>().ok()?;
    let nanos = i128::from(number) * i128::from(unit);
    Some(Stamp { nanos, wall: fields.next().and_then(Wall::find).or(Wall::of_unix(nanos)) })
}

fn tool(name: &str) -> Option<&'static str> {
    let tools =
        [("oracle", oracle::ENGINE), ("systemtap", "SystemTap"), ("dtrace", "DTrace"), ("bpf", "BPF")];
    tools.into_iter().find(|(word, _)| name.eq_ignore_ascii_case(word)).map(|(_, tool)| tool)
}

impl Records {
    pub fn new(intervals: Intervals, options: LatencyOptions) -> Self {
        Self { intervals, forced_unit: options.unit, unit: 1_000_000, open: None, run: None }
    }

    fn close(&mut self, draft: Draft, output: &mut Output) {
        let lacks_stamp = draft.stamp.is_none() && self.intervals.has_stamps();
        let fault = draft.fault.or(draft.stray.map(|line| (line, NOT_UNDERSTOOD)));
        let fault = fault.or(lacks_stamp.then_some((draft.line, "begins one with no time stamp")));
        let unit = self.forced_unit.unwrap_or(self.unit);
        let mut snapshot = Snapshot {
            maker: Maker {
                name: draft.tool.or_else(|| guessed_tool(&draft, output)).unwrap_or("PyLatencyMap"),
                method: "latency records",
                usual_counts: Counts::Cumulative,
                is_certain: true,
            },
            line: draft.line,
            stamp: draft.stamp,
            tables: Vec::new(),
            starts_run: false,
            is_rest: false,
        };
        if let Some((line, why)) = fault {
            output.skip("record", line, why);
            return self.intervals.add(snapshot, output);
        }
        let mut table = Table::default();
        for &(bucket, count) in &draft.pairs {
            match snapshot.maker.name {
                oracle::ENGINE => table.add(bucket / 2, bucket.max(1), unit, count),
                _ => table.add(bucket, bucket.saturating_mul(2).max(1), unit, count),
            }
        }
        if table.add_rows(&draft.rows, unit) > 0 {
            output.warn(format!("Negative latencies in {} are left out.", output.name()));
        }
        let label = if draft.label.is_empty() { "latency".to_owned() } else { draft.label };
        let is_another = |run: &mut Run| run.unit != unit || run.has_repeated && run.latest_label != label;
        snapshot.starts_run = self.run.take_if(is_another).is_some();
        let has_repeated = self.run.as_ref().is_some_and(|run| run.latest_label == label);
        let name = self.run.take().map_or_else(|| label.clone(), |run| run.name);
        snapshot.tables.push((name.clone(), table));
        self.run = Some(Run { name, unit, latest_label: label, has_repeated });
        self.intervals.add(snapshot, output);
    }
}

/// PyLatencyMap's own scripts for Oracle did not always say `datasource`, and their buckets mean half of the default's.
fn guessed_tool(draft: &Draft, output: &mut Output) -> Option<&'static str> {
    let label = draft.label.to_lowercase();
    let is_oracle = ["$event_histogram", "from awr", "10046"].iter().any(|words| label.contains(words));
    if !draft.pairs.is_empty() {
        let taken = if is_oracle {
            "By its label it is Oracle's, so a bucket B is B/2 to B"
        } else {
            "A bucket B is taken as B to 2B; Oracle's data needs the line \"datasource,oracle\""
        };
        output.warn(format!("{} names no datasource. {taken}.", output.name()));
    }
    is_oracle.then_some(oracle::ENGINE)
}

impl Reader for Records {
    fn take(&mut self, text: &str, _: bool, output: &mut Output) {
        let (line, number) = (Line::of(text), output.line);
        if matches!(line, Line::Begin | Line::End) {
            match self.open.take() {
                Some(draft) if line == Line::End => self.close(draft, output),
                Some(draft) => self.close(
                    Draft { fault: Some((draft.line, "begins one that has no end")), ..draft },
                    output,
                ),
                None if line == Line::End => output.skip("record", number, "ends one that has no beginning"),
                None => {}
            }
            self.open = (line == Line::Begin).then(|| Draft { line: number, ..Draft::default() });
            return;
        }
        let Some(draft) = &mut self.open else { return };
        let outcome = match line {
            _ if draft.pairs.len() + draft.rows.len() > MOST_ROWS => {
                Err("is past the most rows that one may have")
            }
            Line::Header(header) => {
                draft.stray.take_if(|line| *line + 1 == number);
                draft.tool.get_or_insert(header.tool.name());
                Ok(())
            }
            Line::Row(values, count) => {
                draft.rows.push((values, count));
                Ok(())
            }
            Line::BadRow => Err(NOT_UNDERSTOOD),
            Line::Other => draft.take(text, number, &mut self.unit),
            _ => Ok(()),
        };
        draft.fault = draft.fault.or(outcome.err().map(|why| (number, why)));
    }

    fn pause(&mut self, output: &mut Output) {
        self.intervals.pause(output);
    }

    fn finish(&mut self, output: &mut Output) {
        self.open.take().inspect(|draft| output.skip("record", draft.line, "begins one that has no end"));
        self.intervals.finish(output);
    }
}
