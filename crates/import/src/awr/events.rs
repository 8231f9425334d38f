//! A report's wait events. Several tables print the same event, under names cut to different lengths
//! and times rounded in different ways.

use waitscope_engines::{Wait, oracle};

use super::{
    figures::{Figure, is_overflow},
    table::{Document, Row, Table},
};

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Foreground,
    Background,
    /// Before 11g, and in Statspack's summary, the two are printed together.
    Both,
}

#[derive(Clone, Default)]
pub struct Event {
    pub name: String,
    is_cut: bool,
    class: Option<String>,
    pub waits: Option<f64>,
    pub seconds: f64,
    /// What the last printed digit of `seconds` is worth.
    step: f64,
    /// The time was printed as `####` or 0, and comes from the number and mean of the waits.
    pub is_inferred: bool,
    /// Of DB time.
    share: Option<f64>,
    /// Of a time that overflowed, how far the rounding of the mean may have put it out.
    doubt: f64,
    seems_idle: bool,
}

pub struct Events {
    pub foreground: Vec<Event>,
    pub background: Vec<Event>,
    /// As the table of top events has it.
    pub cpu: Option<f64>,
    /// From the largest event and its share.
    pub implied_db_time: Option<f64>,
    /// Events whose time overflowed its column, with nothing to work it out from.
    pub lost: Vec<String>,
}

/// Of one list.
pub const MOST_EVENTS: usize = 3000;
/// The process that writes these is never a session.
const BACKGROUND_ONLY: [&str; 3] =
    ["log file parallel write", "db file parallel write", "db file async I/O submit"];

fn time_column(table: &Table) -> Option<usize> {
    table.column(|header| header.contains("time(s") || header.starts_with("total(s"))
}

fn scope(table: &Table) -> Option<Scope> {
    table.column(|header| header == "event").and(time_column(table)).and(table.starting(&["waits"]))?;
    Some(match &table.title {
        title if title.contains("Background") || table.starting(&["%bg"]).is_some() => Scope::Background,
        title if title.contains("Foreground") => Scope::Foreground,
        title
            if title.starts_with("Top 5 Timed")
                || title.starts_with("Top Timed")
                || title.starts_with("Wait Events") =>
        {
            Scope::Both
        }
        // An excerpt may lack the title.
        title if title.is_empty() => Scope::Foreground,
        _ => return None,
    })
}

pub fn has_profile(document: &Document) -> bool {
    document
        .tables
        .iter()
        .any(|table| scope(table).is_some_and(|scope| scope != Scope::Background) && !table.rows.is_empty())
}

impl Event {
    /// Whether `name`, which may be cut, stands for it.
    pub fn is_named(&self, name: &str, is_cut: bool) -> bool {
        self.name == name
            || is_cut && self.name.starts_with(name)
            || self.is_cut && name.starts_with(&self.name)
    }

    pub fn wait(&self) -> Wait {
        let name = oracle::completed(&self.name).filter(|_| self.is_cut).unwrap_or(&self.name);
        match oracle::wait(name, self.class.as_deref()) {
            wait if wait.class == "Other" && self.class.is_none() && self.seems_idle => {
                oracle::wait(name, Some("Idle"))
            }
            wait => wait,
        }
    }

    /// Its time was printed with one digit, so that a mean worked out from it is rough.
    pub fn is_coarse(&self) -> bool {
        self.seconds > 0.0 && self.seconds < 2.5 * self.step
    }

    fn learn_name(&mut self, other: &Self) {
        if other.name.len() > self.name.len() || other.name == self.name && !other.is_cut {
            (self.name, self.is_cut) = (other.name.clone(), other.is_cut);
        }
        self.class = self.class.take().into_iter().chain(other.class.clone()).max_by_key(String::len);
    }
}

pub fn is_cut(name: &str, table: &Table) -> bool {
    // A cut may fall just after a space.
    table.name_width.is_some_and(|width| (width.saturating_sub(1)..=width).contains(&name.chars().count()))
}

fn event(row: &Row, table: &Table, document: &Document) -> Option<Result<Event, String>> {
    let name = row.text(table.column(|header| header == "event")).to_owned();
    let [waits, mean, share] =
        [&["waits"][..], &["avg"], &["%db", "%bg", "%total"]].map(|starts| table.starting(starts));
    let (time, share_column) = (time_column(table), share);
    let [waits, mean, share, printed] = [waits, mean, share, time].map(|column| document.figure(row, column));
    let has_db_share = share_column.is_some_and(|at| table.headers[at].starts_with("%db"));
    let doubt = waits.zip(mean).filter(|_| printed.is_none() && has_db_share).map_or(0.0, |(waits, mean)| {
        waits.value * Figure { value: mean.step, ..mean }.seconds_or_milliseconds()
    });
    let (waits, mean) = (waits.map(|it| it.value), mean.map(|it| it.seconds_or_milliseconds()));
    // A row that ends with its time was cut off there.
    if name.is_empty() || row.cells.iter().skip(time? + 1).all(String::is_empty) {
        return None;
    }
    let product = waits.zip(mean).map(|(waits, mean)| waits * mean);
    let (seconds, step, is_inferred) = match (printed, product) {
        (Some(zero), Some(product)) if zero.value == 0.0 && product < zero.step / 2.0 => {
            (product, zero.step, true)
        }
        (Some(printed), _) => (printed.value, printed.step, false),
        (None, _) if !is_overflow(row.text(time)) => return None,
        (None, Some(product)) => (product, f64::MAX, true),
        (None, None) => return Some(Err(name)),
    };
    Some(Ok(Event {
        is_cut: is_cut(&name, table),
        name,
        class: Some(row.text(table.column(|header| header.ends_with("class"))).to_owned())
            .filter(|it| it.len() > 3),
        waits,
        seconds,
        step,
        is_inferred,
        doubt,
        share: share.map(|percent| percent.value / 100.0),
        seems_idle: share_column.is_some() && row.text(share_column).is_empty(),
    }))
}

/// Two events may be cut to one name, so the number of waits has to agree as well.
fn merge(all: &mut Vec<Event>, new: Event) {
    let is_same = |known: &&mut Event| {
        let counts_agree = known.waits.zip(new.waits).is_none_or(|(a, b)| (a - b).abs() <= a / 100.0);
        known.is_named(&new.name, new.is_cut) && (counts_agree || !known.is_cut && !new.is_cut)
    };
    let Some(known) = all.iter_mut().find(is_same) else { return all.push(new) };
    known.learn_name(&new);
    known.waits = new.waits.or(known.waits);
    let is_finer = |event: &Event| (event.is_inferred && event.step > 1.0, event.seconds == 0.0, event.step);
    if is_finer(&new) < is_finer(known) {
        (known.seconds, known.step, known.is_inferred, known.doubt) =
            (new.seconds, new.step, new.is_inferred, new.doubt);
    }
}

impl Events {
    /// A share of DB time has one decimal, which may be finer than a mean in whole milliseconds.
    pub fn refine_overflows(&mut self, db_time: f64) {
        for event in self.foreground.iter_mut().filter(|event| event.doubt > db_time / 1000.0) {
            event.seconds = event.share.map_or(event.seconds, |share| share * db_time);
        }
    }

    pub fn of(document: &Document) -> Self {
        let (mut lists, mut lost) = ([Vec::new(), Vec::new(), Vec::new()], Vec::new());
        for (scope, table) in document.tables.iter().filter_map(|table| Some((scope(table)?, table))) {
            let (mut instance, mut idle_began) = ("*", false);
            for row in &table.rows {
                instance =
                    Some(row.text(table.starting(&["i#"]))).filter(|it| !it.is_empty()).unwrap_or(instance);
                match event(row, table, document)
                    .filter(|_| instance == "*" && lists[scope as usize].len() < MOST_EVENTS)
                {
                    Some(Ok(mut event)) => {
                        // Idle events come last.
                        idle_began |= event.share.is_none() && event.wait().class == "Idle";
                        event.seems_idle |= idle_began && event.share.is_none();
                        merge(&mut lists[scope as usize], event);
                    }
                    Some(Err(name)) => lost.extend((lost.len() < MOST_EVENTS).then_some(name)),
                    None => {}
                }
            }
        }
        let [mut foreground, mut background, both] = lists;
        let is_cpu = |event: &Event| ["DB CPU", "CPU time", "background cpu time"].contains(&&event.name[..]);
        let cpu = foreground.iter().chain(&both).find(|event| is_cpu(event)).map(|event| event.seconds);
        let summary = if foreground.is_empty() { &both } else { &foreground };
        let largest = summary
            .iter()
            .filter(|event| event.share > Some(0.0))
            .max_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let implied_db_time = largest.and_then(|event| Some(event.seconds / event.share?));

        let named: Vec<_> = both.iter().chain(&foreground).filter(|event| !event.is_cut).cloned().collect();
        for event in foreground.iter_mut().chain(&mut background) {
            if let [only] =
                named.iter().filter(|other| event.is_named(&other.name, false)).collect::<Vec<_>>()[..]
            {
                event.learn_name(only);
            }
        }
        if foreground.is_empty() {
            foreground = sessions_part(both, &mut background);
        }
        foreground.retain(|event| !is_cpu(event));
        background.retain(|event| !is_cpu(event));
        lost.retain(|name| !foreground.iter().chain(&background).any(|event| event.is_named(name, true)));
        Self { foreground, background, cpu, implied_db_time, lost }
    }
}

fn sessions_part(both: Vec<Event>, background: &mut Vec<Event>) -> Vec<Event> {
    let mut foreground = Vec::new();
    for mut event in both {
        match background.iter_mut().find(|other| other.is_named(&event.name, event.is_cut)) {
            Some(other) => {
                other.learn_name(&event);
                event.seconds = (event.seconds - other.seconds).max(0.0);
                event.waits = event.waits.zip(other.waits).map(|(all, theirs)| (all - theirs).max(0.0));
                foreground.extend((event.waits != Some(0.0)).then_some(event));
            }
            None if BACKGROUND_ONLY.contains(&&event.name[..]) => background.push(event),
            None => foreground.push(event),
        }
    }
    foreground
}
