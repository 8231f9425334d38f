//! The layout of Oracle's tkprof, for the scripts and the eyes that know it.

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};
use std::str::FromStr;

use waitscope_model::tkprof::{Section, Sums, Tkprof};
use waitscope_model::{CallSums, PlanStep, QueryPlan, SECOND};

use crate::printable;

const STARS: &str = "********************************************************************************";
const CALLS_RULER: &str = "------- ------  -------- ---------- ---------- ---------- ----------  ----------";
const LEGEND: &str = "\
count    = calls of this kind
cpu      = seconds on the CPU
elapsed  = seconds from each call's start to its end
disk     = blocks read from disk
query    = blocks visited in consistent mode
current  = blocks visited in current mode
rows     = rows fetched or changed";

type Figure = fn(&CallSums) -> i64;

const PHASES: [&str; 3] = ["prs", "exe", "fch"];
const FIGURES: [(&str, Figure); 8] = [
    ("cnt", |sums| sums.count),
    ("cpu", |sums| sums.cpu),
    ("ela", |sums| sums.elapsed),
    ("dsk", |sums| sums.disk),
    ("qry", |sums| sums.query),
    ("cu", |sums| sums.current),
    ("row", |sums| sums.rows),
    ("mis", |sums| sums.misses),
];

/// One of tkprof's names for a figure, such as `exeela`.
#[derive(Clone, Debug)]
pub struct SortKey {
    name: String,
    /// `None` is the parsing user.
    figure: Option<(usize, Figure)>,
}

impl FromStr for SortKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim_matches(['(', ')', ' ']).to_lowercase();
        let phase = PHASES.iter().position(|phase| name.starts_with(phase));
        let figure = phase
            .and_then(|phase| Some((phase, FIGURES.iter().find(|(figure, _)| name[3..] == **figure)?.1)));
        match figure.is_some() || name == "userid" {
            true => Ok(Self { name, figure }),
            false => Err("give userid, or prs, exe or fch followed by cnt, cpu, ela, dsk, qry, cu, row or mis, as in exeela".to_owned()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct TkprofOptions {
    /// Statements are ordered by the sum of these, largest first.
    pub sort: Vec<SortKey>,
    /// Whether to list the statements that SYS parsed.
    pub sys: bool,
    pub print: Option<usize>,
}

/// tkprof drops what is below a hundredth, and does not round.
fn hundredths(nanos: i64) -> String {
    let hundredths = nanos.max(0) / 10_000_000;
    format!("{}.{:02}", hundredths / 100, hundredths % 100)
}

fn lines(text: &str) -> String {
    text.lines()
        .map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t"))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn tkprof(report: &Tkprof, options: &TkprofOptions, out: &mut dyn Write) -> io::Result<()> {
    let out = &mut BufWriter::new(out);
    let files = printable(&report.files.join(" "));
    let sort = if options.sort.is_empty() {
        "default".to_owned()
    } else {
        options.sort.iter().map(|key| format!("{}  ", key.name)).collect()
    };
    writeln!(
        out,
        "\nTKPROF: Release {} of waitscope, in the layout of Oracle's tkprof\n",
        env!("CARGO_PKG_VERSION")
    )?;
    writeln!(out, "Trace file: {files}\nSort options: {sort}\n{STARS}\n{LEGEND}")?;
    for (text, code) in &report.parse_errors {
        writeln!(
            out,
            "{STARS}\n\nThe following statement encountered a error during parse:\n\n{}\n\nError encountered: {code}",
            lines(text)
        )?;
    }
    let mut sections: Vec<_> =
        report.sections.iter().filter(|section| options.sys || section.user != 0).collect();
    let figure = |section: &Section, key: &SortKey| {
        key.figure.map_or(section.user.into(), |(phase, figure)| figure(&section.sums.calls[phase]))
    };
    sections.sort_by_cached_key(|section| {
        Reverse(options.sort.iter().map(|key| i128::from(figure(section, key))).sum::<i128>())
    });
    sections
        .into_iter()
        .take(options.print.unwrap_or(usize::MAX))
        .try_for_each(|section| write_section(section, out))?;

    write!(out, "\n\n\n{STARS}")?;
    for (sums, which) in report.totals.iter().zip(["NON-RECURSIVE", "RECURSIVE"]) {
        writeln!(out, "\n\nOVERALL TOTALS FOR ALL {which} STATEMENTS")?;
        write_calls(sums, out)?;
        write_waits(sums, out)?;
    }
    let [user, internal] = report.introduced;
    let counts = [
        (user, "user  SQL statements"),
        (internal, "internal SQL statements"),
        (user + internal, "SQL statements"),
    ];
    writeln!(out)?;
    counts.iter().try_for_each(|(count, what)| writeln!(out, "{count:5}  {what} in session."))?;
    writeln!(out, "{STARS}\nTrace file: {files}\nSort options: {sort}")?;
    writeln!(
        out,
        "{:8}  session{} in tracefile.",
        report.sessions,
        if report.sessions == 1 { "" } else { "s" }
    )?;
    let more = [
        (report.unique, "unique SQL statements"),
        (report.lines, "lines"),
        (report.elapsed / SECOND, "elapsed seconds"),
    ];
    counts
        .iter()
        .chain(&more)
        .try_for_each(|(count, what)| writeln!(out, "{count:8}  {what} in trace file."))?;
    out.flush()
}

fn write_section(section: &Section, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{STARS}\n")?;
    if let Some(id) = &section.sql_id {
        writeln!(out, "SQL ID: {} Plan Hash: {}\n", printable(id), section.plan_hash.unwrap_or(0))?;
    }
    writeln!(out, "{}\n", lines(&section.text))?;
    write_calls(&section.sums, out)?;
    if let Some(goal) =
        ["ALL_ROWS", "FIRST_ROWS", "RULE", "CHOOSE"].get(usize::from(section.optimizer_goal).wrapping_sub(1))
    {
        writeln!(out, "Optimizer mode: {goal}")?;
    }
    let user = if section.user == 0 { "SYS".to_owned() } else { format!("{}  ", section.user) };
    let depth =
        if section.depth > 0 { format!("   (recursive depth: {})", section.depth) } else { String::new() };
    writeln!(out, "Parsing user id: {user}{depth}")?;
    section.plan.iter().try_for_each(|plan| write_plan(plan, out))?;
    section.errors.iter().try_for_each(|code| writeln!(out, "\nerror during execute: {code}"))?;
    write_waits(&section.sums, out)
}

fn write_calls(sums: &Sums, out: &mut impl Write) -> io::Result<()> {
    let line = |name: &str, CallSums { count, cpu, elapsed, disk, query, current, rows, .. }| {
        format!(
            "{name:7} {count:6}  {:>8} {:>10} {disk:10} {query:10} {current:10}  {rows:10}",
            hundredths(cpu),
            hundredths(elapsed)
        )
    };
    writeln!(
        out,
        "\ncall     count       cpu    elapsed       disk      query    current        rows\n{CALLS_RULER}"
    )?;
    let mut total = CallSums::default();
    for (name, calls) in ["Parse", "Execute", "Fetch"].into_iter().zip(sums.calls) {
        total += calls;
        writeln!(out, "{}", line(name, calls))?;
    }
    writeln!(out, "{CALLS_RULER}\n{}\n", line("total", total))?;
    let misses = ["parse", "execute"]
        .into_iter()
        .zip(sums.calls)
        .filter(|(name, calls)| calls.misses > 0 || *name == "parse");
    misses.into_iter().try_for_each(|(name, calls)| {
        writeln!(out, "Misses in library cache during {name}: {}", calls.misses)
    })
}

fn write_plan(plan: &QueryPlan, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "Number of plan statistics captured: {}\n", plan.captures)?;
    writeln!(
        out,
        "Rows (1st) Rows (avg) Rows (max)  Row Source Operation\n---------- ---------- ----------  {}",
        "-".repeat(51)
    )?;
    let mean = |sum: u64| sum.saturating_add(plan.captures / 2) / plan.captures.max(1);
    for PlanStep {
        depth,
        operation,
        rows,
        first_rows,
        most_rows,
        blocks,
        nanos,
        starts,
        estimates,
        object,
    } in &plan.steps
    {
        let figures = [
            blocks
                .map(|blocks| blocks.map(mean))
                .map(|[query, read, written]| format!("cr={query} pr={read} pw={written}")),
            nanos.map(|nanos| format!("time={} us", mean(nanos / 1000))),
            starts.map(|starts| format!("starts={}", mean(starts))),
            estimates.map(|[cost, size, rows]| format!("cost={cost} size={size} card={rows}")),
        ];
        let figures: Vec<_> = figures.into_iter().flatten().collect();
        let figures = if figures.is_empty() { String::new() } else { format!(" ({})", figures.join(" ")) };
        let object = object
            .filter(|_| operation.starts_with("INDEX"))
            .map(|id| format!("(object id {id})"))
            .unwrap_or_default();
        let indent = " ".repeat(usize::from(*depth));
        writeln!(
            out,
            "{first_rows:10} {:10} {most_rows:10}  {indent}{}{figures}{object}",
            mean(*rows),
            printable(operation)
        )?;
    }
    writeln!(out)
}

fn write_waits(sums: &Sums, out: &mut impl Write) -> io::Result<()> {
    if sums.waits.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nElapsed times include waiting on following events:")?;
    writeln!(out, "  Event waited on                             Times   Max. Wait  Total Waited")?;
    writeln!(out, "  ----------------------------------------   Waited  ----------  ------------")?;
    for wait in &sums.waits {
        let [longest, all] = [wait.longest, wait.nanos].map(|nanos| hundredths(nanos as i64));
        let name = printable(&wait.name);
        let name =
            if name.chars().count() > 40 { format!("{name}\n{:42}", "") } else { format!("{name:40}") };
        writeln!(out, "  {name} {:8} {longest:>11} {all:>13}", wait.count)?;
    }
    Ok(())
}
