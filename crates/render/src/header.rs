//! The sentences that the terminal and the page share.

use waitscope_analysis::{Blocked, BlockingTree, Cost, Finding, Report, Seconds, SourceReport, WallTime};

use crate::units::{plural, seconds};

const MOST_SOURCES: usize = 5;

pub(crate) const ESTIMATE_NOTE: &str =
    "~ marks an estimate: some of that time was divided by sampling or inference.";
pub(crate) const NO_FINDINGS: &str = "Nothing stands out: no one cause costs enough time to need attention.";
pub(crate) const SEPARATE_STATEMENTS_NOTE: &str =
    "The source measured statements apart from DB time, so they may overlap and need not add up to it.";

/// A line for each instance, such as "PostgreSQL 17.2 on db1, /srv/data (live, light)".
pub(crate) fn instances(sources: &[SourceReport]) -> Vec<String> {
    let mut lines: Vec<_> = sources.iter().map(instance).collect();
    lines.sort();
    lines.dedup();
    if lines.len() > MOST_SOURCES {
        let rest = lines.split_off(MOST_SOURCES);
        lines.push(format!("and {}", plural(rest.len(), "more instance")));
    }
    lines
}

fn instance(source: &SourceReport) -> String {
    let mut line = source.engine.clone();
    for (joint, value) in [(" ", &source.engine_version), (" on ", &source.host), (", ", &source.instance)] {
        line.extend(value.iter().flat_map(|value| [joint, value]));
    }
    if source.method.is_empty() { line } else { format!("{line} ({})", source.method) }
}

pub(crate) fn time_range(report: &Report) -> String {
    let length = seconds(report.duration_s.as_f64());
    if report.duration_s.0 == 0 && !report.profile.is_empty() {
        return "The input does not say which period it covers".to_owned();
    }
    if report.from.is_none() && report.sources.len() > 1 {
        return format!("{length}, at times that not every input gives");
    }
    let (Some(from), Some(to)) = (report.from, report.to) else {
        let [from, to] = [report.from_offset_s, report.to_offset_s].map(|offset| seconds(offset.as_f64()));
        return format!("{from} to {to} after the start, {length}");
    };
    period(from, to, report.duration_s)
}

pub(crate) fn period(from: WallTime, to: WallTime, duration: Seconds) -> String {
    let length = seconds(duration.as_f64());
    let local = |time: WallTime| time.zone.to_datetime(time.instant);
    let to_format = if local(from).date() == local(to).date() { "%T" } else { "%F %T" };
    let zone = if from.zone.seconds() == 0 { String::new() } else { from.zone.to_string() };
    let zone = if from.zone_is_unknown { "local time".to_owned() } else { format!("UTC{zone}") };
    format!("{} to {} {zone}, {length}", local(from).strftime("%F %T"), local(to).strftime(to_format))
}

pub(crate) fn call_tree_title(report: &Report) -> &'static str {
    if report.span_s.is_some() { "Recursive calls" } else { "Inside procedures and triggers" }
}

/// Whether two texts differ only in their spaces and a last semicolon.
pub(crate) fn is_same_sql(a: &str, b: &str) -> bool {
    let [a, b] =
        [a, b].map(|sql| sql.trim_end_matches([';', ' ', '\n']).split_whitespace().collect::<String>());
    a == b
}

pub(crate) fn waits_note(report: &Report) -> Option<&'static str> {
    let has_counts = report.profile.iter().chain(&report.idle).any(|row| row.count.is_some());
    (has_counts && report.counts_only_blocked_waits)
        .then_some("Only waits that blocked the process are counted.")
}

pub(crate) fn saving(finding: &Finding) -> Option<String> {
    (finding.most_saved_s.0 > 0)
        .then(|| format!("At most {} of DB time.", seconds(finding.most_saved_s.as_f64())))
}

pub(crate) fn tree_time(tree: &BlockingTree) -> String {
    let at = match tree.at {
        Some(at) => at.zone.to_datetime(at.instant).strftime("%T").to_string(),
        None => format!("{} after the start", seconds(tree.offset_s.as_f64())),
    };
    let at = tree.host.as_ref().map_or(format!("At {at}"), |host| format!("On {host}, at {at}"));
    if tree.still_blocked { format!("{at}, the end: still blocked") } else { at }
}

fn with_age(before: &str, age: Option<Seconds>, after: &str) -> String {
    age.map(|age| format!("{before}{}{after}", seconds(age.as_f64()))).unwrap_or_default()
}

pub(crate) fn head_line(tree: &BlockingTree) -> String {
    let state =
        tree.state.as_ref().map(|state| format!(": {state}{}", with_age(" for ", tree.state_age_s, "")));
    let database = tree.database.as_ref().filter(|_| tree.head.party.prepared.is_some());
    format!(
        "{}{}{}{}",
        tree.head.name,
        database.map(|name| format!(" in database {name}")).unwrap_or_default(),
        state.unwrap_or_default(),
        with_age(", in a transaction ", tree.transaction_age_s, " old")
    )
}

pub(crate) fn waiter_line(waiter: &Blocked) -> String {
    // The two ages are all but equal, unless the statement did much before this wait.
    let is_older = |age: &Seconds| waiter.wait_age_s.is_none_or(|wait| age.0 * 10 > wait.0 * 11);
    format!(
        "{} has waited{} for {}{}",
        waiter.process.name,
        with_age(" ", waiter.wait_age_s, ""),
        waiter.lock,
        with_age(", in a statement ", waiter.statement_age_s.filter(is_older), " old")
    )
}

pub(crate) fn cost(cost: &Cost) -> String {
    let mut sentence = format!("Cost: {} of CPU", seconds(cost.cpu_s.as_f64()));
    match (cost.probe_s, cost.recorder_s) {
        (Some(probes), Some(recorder)) => {
            sentence +=
                &format!(" (probes {}, recorder {})", seconds(probes.as_f64()), seconds(recorder.as_f64()));
        }
        (None, _) => sentence += " (the probes were not measured)",
        (_, None) => sentence += " (the recorder was not measured)",
    }
    if let Some(percent) = cost.machine_percent {
        sentence += &format!(", {percent:.2}% of the machine");
    }
    format!("{sentence}. Events lost: {}.", cost.lost_events)
}
