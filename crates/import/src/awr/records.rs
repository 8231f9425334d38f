//! Turns a report's figures into records.

use rustc_hash::FxHashMap;
use waitscope_engines::{Wait, oracle};
use waitscope_model::{
    Accuracy, Breakdown, CallSums, ClockAnchor, Counter, Detail, Dimension, Entity, Fact, Histogram,
    Interval, Label, LabelId, Loss, LossKind, Metric, Nanos, Phase, Record, Session, SessionId, Source,
    State, Statement, StatementId, Subject, TimeSum, Total, TotalKey, WaitCounts, WaitKind, Work,
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    events::{Event, Events},
    heading::Heading,
    histograms,
    statistics::Statistics,
    table::Document,
    top_sql::{self, Measure, TopStatement},
};
use crate::formats::Job;

const BACKGROUND: SessionId = SessionId(1);

/// Bounded, so that the sums of a damaged report cannot overflow.
fn nanos(seconds: f64) -> i64 {
    (seconds.min(1e9) * 1e9).round() as i64
}

/// Of a histogram with `count` waits, if those are the waits of `events`. Its count is printed as coarsely as `12K`.
fn time_of(events: &[&Event], count: u64) -> TimeSum {
    let seconds: f64 = events.iter().map(|event| event.seconds).sum();
    let waits: Option<f64> = events.iter().map(|event| event.waits).sum();
    let is_rough = |event: &&Event| event.is_inferred || event.is_coarse() && event.seconds * 2.0 >= seconds;
    let is_same = waits.is_some_and(|waits| (waits - count as f64).abs() <= waits * 0.05);
    if is_same && !events.iter().any(is_rough) {
        TimeSum::Whole(nanos(seconds) as Nanos)
    } else {
        TimeSum::Unknown
    }
}

struct Writer<'a, 'b> {
    job: &'a mut Job<'b>,
    interval: Interval,
    labels: FxHashMap<String, LabelId>,
}

/// Gives false if the document has no profile.
pub fn write(document: &Document, has_siblings: bool, job: &mut Job) -> bool {
    let (heading, mut events, statistics) =
        (Heading::of(document), Events::of(document), Statistics::of(document));
    // The time model is finer than the heading, unless it was cut off in the middle of a figure.
    let finer = |name, coarse: Option<f64>| {
        statistics.seconds(name).filter(|fine| coarse.is_none_or(|it| *fine > it * 0.9 - 1.0)).or(coarse)
    };
    let printed = finer("DB time", heading.db_time);
    printed.inspect(|&db_time| events.refine_overflows(db_time));
    let cpu = statistics.seconds("DB CPU").or(heading.db_cpu).or(events.cpu);
    let is_in_call = |event: &&Event| event.wait().class != "Idle";
    let explained: f64 =
        events.foreground.iter().filter(is_in_call).map(|event| event.seconds).chain(cpu).sum();
    if events.foreground.is_empty() && cpu.is_none() && printed.is_none() {
        return false;
    }

    let length = nanos(heading.length().unwrap_or(0.0));
    let source = source(&heading, job, has_siblings, printed.unwrap_or(explained));
    let mut writer =
        Writer { job, interval: Interval::new(0, length as Nanos), labels: FxHashMap::default() };
    writer.emit(source);
    writer.emit(Entity::Session(Session {
        id: BACKGROUND,
        role: "background processes".to_owned(),
        ..Session::default()
    }));
    let mut rest = nanos(printed.or(events.implied_db_time).unwrap_or(explained));
    let on_cpu = TotalKey { state: Some(State::OnCpu), ..TotalKey::default() };
    rest -= writer.total(on_cpu, cpu, None);
    for event in &events.foreground {
        let work = if is_in_call(&event) { Work::Call } else { Work::Idle };
        let written = writer.event(event, TotalKey { work, ..TotalKey::default() });
        rest = rest.saturating_sub(if work == Work::Call { written } else { 0 });
    }
    let accuracy = if printed.is_some() { Accuracy::Exact } else { Accuracy::Inferred };
    let (interval, key) = (writer.interval, TotalKey { accuracy, ..TotalKey::default() });
    writer.emit(Record::Total(Total { interval, key, nanos: rest, count: None }));

    let background = TotalKey {
        work: Work::Background,
        subject: Subject { session: Some(BACKGROUND), ..Subject::default() },
        ..TotalKey::default()
    };
    writer.total(
        TotalKey { state: Some(State::OnCpu), ..background },
        statistics.seconds("background cpu time"),
        None,
    );
    events.background.iter().for_each(|event| _ = writer.event(event, background));
    let unread_histograms = writer.histograms(document, &events);
    writer.statements(&top_sql::of(document), printed.unwrap_or(explained));
    writer.statistics(statistics, heading.length());

    let name = writer.job.name;
    let is_whole = document.lines.iter().rev().take(200).any(|line| line.contains("End of Report"));
    let unread: usize = document
        .tables
        .iter()
        .filter(|table| table.starting(&["time(s"]).is_some())
        .map(|table| table.unread)
        .sum();
    let warnings = [
        (
            !is_whole,
            format!(
                "{name} is only a part of a report. It was read as far as it goes, and the time of events that it lacks is Unaccounted."
            ),
        ),
        (
            printed.is_none() && events.implied_db_time.is_some(),
            format!("{name} does not give its DB time, which is inferred from the largest event's share."),
        ),
        (
            printed.is_none() && events.implied_db_time.is_none(),
            format!("{name} does not give its DB time, which is taken to be the sum of its events."),
        ),
        (cpu.is_none(), format!("{name} does not give its CPU time, which is therefore Unaccounted.")),
        (
            !events.lost.is_empty(),
            format!(
                "The time of these events overflowed its column in {name}, and is Unaccounted: {}.",
                events.lost.join(", ")
            ),
        ),
        (unread > 0, format!("Rows of {name} that were not understood: {unread}.")),
        (
            unread_histograms > 0,
            format!("Histograms of {name} were left out, since their columns have shifted."),
        ),
        (
            heading.start.is_none() && heading.elapsed.is_some(),
            format!(
                "The dates of {name} could not be read. Make the report with NLS_DATE_LANGUAGE=American."
            ),
        ),
    ];
    for (_, note) in warnings.into_iter().filter(|(applies, _)| *applies) {
        writer.emit(Record::Loss(Loss { interval, kind: LossKind::Incomplete, count: 1, note: Some(note) }));
    }
    true
}

fn source(heading: &Heading, job: &Job, has_siblings: bool, db_time: f64) -> Source {
    let start = heading.start.and_then(|start| jiff::tz::Offset::UTC.to_timestamp(start).ok());
    // The text and HTML forms of one report are the same source.
    let identity = format!("{:?} {:?} {:?} {db_time:.0}", heading.instance, heading.start, heading.end);
    Source {
        id: xxh3_64(identity.as_bytes()) ^ if start.is_some() { 0 } else { job.id },
        method: if heading.is_statspack { "Statspack report" } else { "AWR report" }.to_owned(),
        engine: oracle::ENGINE.to_owned(),
        engine_version: heading.version.clone(),
        host: heading.host.clone(),
        // It says nothing of the host's boot, but a reboot restarts the instance too.
        // Some releases' HTML prints the month in place of the minutes.
        boot_id: heading.startup.map(|time| format!("instance started {}", time.strftime("%F %Hh"))),
        instance: heading.instance.clone(),
        cpus: heading.cpus,
        clock: start.map(|start| ClockAnchor {
            monotonic: 0,
            unix_nanos: start.as_nanosecond() as i64,
            utc_offset_seconds: 0,
        }),
        zone_is_unknown: true,
        dimensions: ((job.options.many || has_siblings) && start.is_some())
            .then_some(Dimension::Time)
            .into_iter()
            .collect(),
        wait_counts: WaitCounts::All,
        ..Source::default()
    }
}

impl Writer<'_, '_> {
    fn emit(&mut self, record: impl Into<Record>) {
        (self.job.sink)(record.into());
    }

    fn label(&mut self, Wait { name, class, kind }: Wait) -> LabelId {
        let new = LabelId(self.labels.len() as u32);
        let id = *self.labels.entry(name.clone()).or_insert(new);
        if id == new {
            self.emit(Entity::Label(Label { id, name, class, kind }));
        }
        id
    }

    /// Gives the nanoseconds written.
    fn total(&mut self, key: TotalKey, seconds: Option<f64>, count: Option<f64>) -> i64 {
        let Some(nanos) = seconds.map(nanos) else { return 0 };
        self.emit(Record::Total(Total {
            interval: self.interval,
            key,
            nanos,
            count: count.map(|it| it as u64),
        }));
        nanos
    }

    fn event(&mut self, event: &Event, mut key: TotalKey) -> i64 {
        key.subject.label = Some(self.label(event.wait()));
        key.accuracy =
            if event.is_inferred || event.is_coarse() { Accuracy::Inferred } else { Accuracy::Exact };
        self.total(key, Some(event.seconds), event.waits)
    }

    /// Gives how many could not be read.
    fn histograms(&mut self, document: &Document, events: &Events) -> usize {
        let (all, unread) = histograms::of(document);
        for shares in all {
            let named: Vec<_> = [&events.foreground, &events.background]
                .into_iter()
                .filter_map(|list| list.iter().find(|event| event.is_named(&shares.name, shares.is_cut)))
                .collect();
            if let Some((event, mut distribution)) =
                named.first().and_then(|event| Some((event, shares.distribution(event.waits)?)))
            {
                distribution.time = time_of(&named, distribution.count());
                let subject = Subject { label: Some(self.label(event.wait())), ..Subject::default() };
                self.emit(Record::Histogram(Histogram::new(self.interval, subject, distribution)));
            }
        }
        unread
    }

    fn statements(&mut self, all: &[TopStatement], db_time: f64) {
        let mut variants = FxHashMap::<u64, u64>::default();
        for (id, top) in (0..).map(StatementId).zip(all) {
            let Some(elapsed) = top.get(Measure::Elapsed).or(top.implied_elapsed(db_time)) else { continue };
            let mut statement = self.job.statements.read(top.text.as_bytes(), top.is_cut);
            // Many statements begin alike, and only the id tells them apart.
            if top.is_cut || statement.text.is_empty() || top.text.contains("Not Available") {
                statement.fingerprint = xxh3_64(top.id.as_bytes());
            }
            let count = variants.entry(statement.fingerprint).or_default();
            *count += 1;
            let (subject, interval) = (Subject { statement: Some(id), ..Subject::default() }, self.interval);
            self.emit(Entity::Statement(Statement { id, engine_ids: vec![top.id.clone()], ..statement }));
            self.emit(Detail { interval, subject, fact: Fact::Variants(*count) });
            self.statement_times(top, subject, elapsed);
            let hits = top.get(Measure::Gets).zip(top.get(Measure::Reads)).map(|(gets, reads)| gets - reads);
            let counts = [
                (Metric::Executions, top.get(Measure::Executions)),
                (Metric::BuffersRead, top.get(Measure::Reads)),
                (Metric::BuffersHit, hits),
            ];
            for (metric, value) in
                counts.into_iter().filter_map(|(metric, value)| Some((metric, value? as u64)))
            {
                self.emit(Record::Counter(Counter { interval, subject, metric, value }));
            }
        }
    }

    fn statement_times(&mut self, top: &TopStatement, subject: Subject, elapsed: f64) {
        let key = TotalKey { subject, breakdown: Breakdown::Statements, ..TotalKey::default() };
        let io = self.label(Wait {
            name: "User I/O waits".to_owned(),
            class: "User I/O".to_owned(),
            kind: WaitKind::Read,
        });
        let mut rest = nanos(elapsed);
        for (time, percent, state, label) in [
            (Measure::Cpu, Measure::CpuPercent, Some(State::OnCpu), None),
            (Measure::Io, Measure::IoPercent, None, Some(io)),
        ] {
            let accuracy = if top.get(time).is_some() { Accuracy::Exact } else { Accuracy::Inferred };
            let seconds = top.get(time).or(top.get(percent).map(|percent| elapsed * percent / 100.0));
            rest -= self.total(
                TotalKey { subject: Subject { label, ..subject }, state, accuracy, ..key },
                seconds,
                None,
            );
        }
        let accuracy = if top.get(Measure::Elapsed).is_some() { Accuracy::Exact } else { Accuracy::Inferred };
        let key = TotalKey { accuracy, ..key };
        self.emit(Record::Total(Total { interval: self.interval, key, nanos: rest, count: None }));
    }

    fn statistics(&mut self, statistics: Statistics, length: Option<f64>) {
        let count =
            |name| statistics.per_second(name).zip(length).map_or(0, |(rate, length)| (rate * length) as i64);
        let parsing = statistics.seconds("parse time elapsed").map(|seconds| {
            let sums = CallSums {
                count: count("Parses"),
                misses: count("Hard parses"),
                elapsed: nanos(seconds),
                ..CallSums::default()
            };
            Fact::Calls(Phase::Parse, sums)
        });
        for fact in statistics.0.into_iter().chain(parsing) {
            self.emit(Detail { interval: self.interval, subject: Subject::default(), fact });
        }
    }
}
