//! The load profile, time model and I/O figures of a report.

use waitscope_model::{Fact, Tally};

use super::table::{Document, Row, Table};

const TIME_MODEL: &str = "Time model";
const MOST_TABLESPACES: usize = 10;

/// A cluster's report has a column for each, where an instance's has a row.
const CLUSTER_TIMES: [(&str, &str); 9] = [
    ("dbtime(s", "DB time"),
    ("dbcpu(s", "DB CPU"),
    ("sqlexec", "sql execute elapsed time"),
    ("parse", "parse time elapsed"),
    ("hardparse", "hard parse elapsed time"),
    ("pl/sql", "PL/SQL execution elapsed time"),
    ("java", "Java execution elapsed time"),
    ("bgtime", "background elapsed time"),
    ("bgcpu", "background cpu time"),
];
const CLUSTER_RATES: [(&str, &str); 10] = [
    ("logicalreads", "Logical reads"),
    ("physicalreads", "Physical reads"),
    ("physicalwrites", "Physical writes"),
    ("redosize(k", "Redo size (KB)"),
    ("blockchanges", "Block changes"),
    ("usercalls", "User calls"),
    ("execs", "Executes"),
    ("parses", "Parses"),
    ("logons", "Logons"),
    ("txns", "Transactions"),
];

#[derive(Default)]
pub struct Statistics(pub Vec<Fact>);

impl Statistics {
    pub fn of(document: &Document) -> Self {
        let mut all = Self::default();
        let rows =
            |title| document.titled(title).flat_map(|table| table.rows.iter().map(move |row| (table, row)));
        let name = |row: &Row| row.text(Some(0)).trim_end_matches(':').to_owned();
        for (_, row) in rows("Load Profile") {
            all.add(
                "Load profile",
                name(row),
                document.value(row, Some(1)).filter(|_| !name(row).contains('%')),
                Tally::PerSecond,
            );
        }
        for (header, name) in CLUSTER_RATES {
            all.add(
                "Load profile",
                name.to_owned(),
                document.cluster_sum("System Statistics - Per Second", header),
                Tally::PerSecond,
            );
        }
        let is_time_model = |table: &&Table| {
            table.starting(&["statistic"]) == Some(0) && table.starting(&["time(s"]) == Some(1)
        };
        for row in document.tables.iter().filter(is_time_model).flat_map(|table| &table.rows) {
            all.add(TIME_MODEL, name(row), document.value(row, Some(1)), Tally::Seconds);
        }
        for (header, name) in CLUSTER_TIMES {
            all.add(TIME_MODEL, name.to_owned(), document.cluster_sum("Time Model", header), Tally::Seconds);
        }
        for (_, row) in rows("IO Profile").filter(|(_, row)| row.cells.len() == 4) {
            for (column, what) in [(2, "read"), (3, "written")] {
                all.add(
                    "I/O profile",
                    format!("{}, {what}", name(row)),
                    document.value(row, Some(column)),
                    Tally::PerSecond,
                );
            }
        }
        for (table, row) in rows("Tablespace IO").take(MOST_TABLESPACES) {
            let names =
                [table.starting(&["pdb"]), table.starting(&["tablespace"])].map(|column| row.text(column));
            let name = names.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(".");
            let count = |header| document.value(row, table.column(|it| it == header));
            let mean = document.figure(row, table.starting(&["avrd(ms", "rd(ms"]));
            let section = "Tablespace I/O";
            all.add(section, format!("{name}, reads"), count("reads"), Tally::Count);
            all.add(
                section,
                format!("{name}, each read"),
                mean.map(|it| it.seconds_or_milliseconds()),
                Tally::MeanSeconds,
            );
            all.add(section, format!("{name}, writes"), count("writes"), Tally::Count);
        }
        all
    }

    fn add(&mut self, section: &str, name: String, value: Option<f64>, tally: Tally) {
        const MOST: usize = 300;
        if let Some(value) = value.filter(|_| self.0.len() < MOST && self.get(section, &name).is_none()) {
            self.0.push(Fact::Statistic { section: section.to_owned(), name, value, tally });
        }
    }

    fn get(&self, wanted_section: &str, wanted: &str) -> Option<f64> {
        self.0.iter().find_map(|fact| match fact {
            Fact::Statistic { section, name, value, .. } if section == wanted_section && name == wanted => {
                Some(*value)
            }
            _ => None,
        })
    }

    pub fn seconds(&self, name: &str) -> Option<f64> {
        self.get(TIME_MODEL, name)
    }

    /// Later releases add ` (SQL)` to some names.
    pub fn per_second(&self, name: &str) -> Option<f64> {
        self.get("Load profile", name).or_else(|| self.get("Load profile", &format!("{name} (SQL)")))
    }
}
