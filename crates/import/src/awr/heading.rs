//! Which instance and period a report is of.

use jiff::civil::{Date, DateTime, Time};

use super::table::Document;

#[derive(Default)]
pub struct Heading {
    pub is_statspack: bool,
    pub instance: Option<String>,
    pub host: Option<String>,
    pub version: Option<String>,
    pub cpus: Option<u32>,
    /// When the instance was started.
    pub startup: Option<DateTime>,
    pub start: Option<DateTime>,
    pub end: Option<DateTime>,
    /// In seconds, to a hundredth of a minute.
    pub elapsed: Option<f64>,
    pub db_time: Option<f64>,
    pub db_cpu: Option<f64>,
}

/// How each month starts in English, German, French, Spanish, Italian, Portuguese, Dutch and Polish.
const MONTHS: [&str; 12] = [
    "jan ene gen sty",
    "feb fév fev lut",
    "mar mär mrz mrt",
    "apr avr abr kwi",
    "may mai mag mei maj",
    "jun juin giu cze",
    "jul juil lug lip",
    "aug aoû aou ago sie",
    "sep set wrz",
    "oct okt ott out paź",
    "nov lis",
    "dec dez déc dic gru",
];

/// Such as `23-Apr-14 18:30:05`, or with a month's number.
fn date_time(words: &[&str]) -> Option<DateTime> {
    let at = words
        .iter()
        .position(|word| word.contains(':') && word.starts_with(|it: char| it.is_ascii_digit()))?;
    let start = words[..at].iter().rposition(|word| word.contains('-') && !word.starts_with('-'))?;
    let date = words[start..at].concat().to_lowercase();
    let [day, month, year] = date.split('-').collect::<Vec<_>>()[..] else { return None };
    let named = MONTHS.iter().position(|names| names.split(' ').any(|name| month.starts_with(name)));
    let month = named
        .map(|at| at as i8 + 1)
        .or(month.trim_end_matches(|it: char| !it.is_ascii_digit()).parse().ok())?;
    let year = year.parse::<i16>().ok().filter(|&year| year < 2200)?;
    let date = Date::new(if year < 100 { year + 2000 } else { year }, month, day.parse().ok()?).ok()?;
    Some(date.to_datetime(words[at].parse::<Time>().ok()?))
}

fn is_version(word: &str) -> bool {
    word.split('.').count() >= 4 && word.split('.').all(|part| part.len() <= 2 && part.parse::<u8>().is_ok())
}

impl Heading {
    pub fn of(document: &Document) -> Self {
        let mut heading = Self::default();
        let is_text = |line: &&String| !line.chars().all(|it| matches!(it, '-' | '~' | ' '));
        let lines: Vec<_> = document.lines.iter().filter(is_text).collect();
        for (at, line) in lines.iter().enumerate() {
            let below: Vec<_> = lines.get(at + 1).map(|line| line.split(' ').collect()).unwrap_or_default();
            heading.take(line, &below, document);
        }
        heading.take_cluster(document);
        heading
    }

    fn take(&mut self, line: &str, below: &[&str], document: &Document) {
        fn fill<T>(field: &mut Option<T>, value: Option<T>) {
            *field = field.take().or(value);
        }
        let words: Vec<_> = line.split(' ').collect();
        let lower = line.to_lowercase();
        let minutes = |key: &str| {
            let (figure, _) = lower.split_once(key)?.1.split_once("(mins)")?;
            Some(document.locale.read(figure)?.value * 60.0)
        };
        fill(&mut self.elapsed, minutes("elapsed:"));
        fill(&mut self.db_time, minutes("db time:"));
        fill(&mut self.db_cpu, minutes("db cpu:"));
        self.is_statspack |= line.contains("STATSPACK report");
        let owned = |word: Option<&&str>| word.map(|it| (*it).to_owned());
        match words[..] {
            ["Begin", "Snap:", ..] => fill(&mut self.start, date_time(&words)),
            ["End", "Snap:", ..] => fill(&mut self.end, date_time(&words)),
            ["Host", "Name", "Platform", ..] => {
                fill(&mut self.host, owned(below.first()));
                fill(&mut self.cpus, below.iter().skip(1).find_map(|word| word.parse().ok()));
            }
            ["Host", "Name:", host, ..] => fill(&mut self.host, Some(host.to_owned())),
            ["NUM_CPUS", count, ..] => fill(&mut self.cpus, count.parse().ok()),
            ["Container", "DB", "Id", ..]
                if self.instance.as_ref().is_some_and(|it| !it.contains(", container ")) =>
            {
                self.instance = self
                    .instance
                    .take()
                    .zip(below.get(1))
                    .map(|(instance, name)| format!("{instance}, container {name}"));
            }
            _ => {}
        }
        if words.contains(&"Release") {
            fill(&mut self.version, owned(below.iter().find(|word| is_version(word))));
            fill(&mut self.host, owned(below.last().filter(|_| line.ends_with(" Host"))));
        }
        if line.contains("Startup Time") {
            fill(&mut self.startup, date_time(below));
        }
        if lower.contains("instance inst num") {
            let is_numbered = |three: &&[&str]| {
                three[1].parse::<u8>().is_ok() && (three[2].contains('-') || is_version(three[2]))
            };
            fill(&mut self.instance, owned(below.windows(3).find(is_numbered).map(|three| &three[0])));
        }
    }

    /// A report on a whole cluster has a row for each instance.
    fn take_cluster(&mut self, document: &Document) {
        const TITLE: &str = "Database Instances";
        let Some(table) = document.titled(TITLE).find(|table| table.starting(&["i#"]).is_some()) else {
            return;
        };
        let cells = |header| {
            table.rows.iter().map(move |row| row.text(table.starting(&[header]))).filter(|it| !it.is_empty())
        };
        let times =
            |header| cells(header).filter_map(|cell| date_time(&cell.split_whitespace().collect::<Vec<_>>()));
        let listed = |header| Some(cells(header).collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
        (self.instance, self.host) = (listed("instance"), listed("host"));
        // Its times lack seconds, so the length is the better guide to the end.
        (self.start, self.end) = (times("beginsnap").min(), None);
        self.startup = times("startup").max();
        self.elapsed = cells("elapsed")
            .filter_map(|cell| Some(document.locale.read(cell)?.value * 60.0))
            .reduce(f64::max);
        self.db_time = document.cluster_sum(TITLE, "dbtime").map(|minutes| minutes * 60.0);
        self.cpus = document.cluster_sum("OS Statistics", "#cpus").map(|cpus| cpus as u32);
    }

    /// In seconds. The clock's own times are finer, unless it was set or changed zone between them.
    pub fn length(&self) -> Option<f64> {
        let between = self.start.zip(self.end).map(|(start, end)| end.duration_since(start).as_secs_f64());
        between
            .filter(|&it| it > 0.0 && self.elapsed.is_none_or(|elapsed| (elapsed - it).abs() < 60.0))
            .or(self.elapsed)
    }
}
