//! A capture checked against a 10046 trace, for a terminal.

use std::io::{self, Write};

use serde_json::json;
use waitscope_analysis::verify::{
    Clock, Counts, Difference, DifferenceKind, EventComparison, MatchedBy, SingleWait, Verification,
};

use super::screen::{BOLD, FAINT, PLAIN, Screen, WARNING};
use super::sheets;
use crate::columns::{Column, Unit, column};
use crate::sheets::{counted, sheet};
use crate::units::{count, plural, seconds};

const EVENTS: &[Column] = &[
    column("name", "Event", Unit::Text, "A wait event"),
    counted("trace.count", "Traced", "Its waits in the trace"),
    counted("capture.count", "Captured", "Its waits in the capture"),
    column("trace.seconds", "Traced", Unit::Seconds, "Their time in the trace"),
    column("capture.seconds", "Captured", Unit::Seconds, "Their time in the capture"),
    column("difference_s", "Difference", Unit::Seconds, "The capture's time less the trace's"),
    column("verdict", "Agrees", Unit::Figure, "In every wait's name and parameters, and in time"),
];

pub fn verification(result: &Verification, color: bool, out: &mut dyn Write) -> io::Result<()> {
    let screen = &mut Screen::new(out, color);
    screen.paragraph(0, if result.agrees { BOLD } else { WARNING }, &verdict(result))?;
    screen.blank()?;
    facts(result).iter().try_for_each(|(label, text)| screen.labelled(2, label, PLAIN, text))?;

    let items = result.events.iter().map(|event| {
        let mut item = json!(event);
        item["verdict"] = json!(if event.agrees { "yes" } else { "NO" });
        item
    });
    sheet("Waits and their time", EVENTS, items).iter().try_for_each(|it| sheets::section(screen, it))?;

    if !result.differences.is_empty() {
        screen.heading("The first differences of each kind")?;
    }
    result.differences.iter().try_for_each(|it| difference(screen, it))?;
    if !result.warnings.is_empty() {
        screen.blank()?;
    }
    result.warnings.iter().try_for_each(|warning| screen.paragraph(0, WARNING, warning))
}

fn verdict(Verification { agrees, waits, events, .. }: &Verification) -> String {
    if *agrees {
        let paired = plural(waits.paired as usize, "wait");
        return format!(
            "The capture agrees with the trace in {paired}: names and counts exactly, and time within 5%."
        );
    }
    let is_off = |event: &&EventComparison| event.deviation_s > event.tolerance_s;
    let faults = [
        (waits.missing as usize, "wait", "missing"),
        (waits.extra as usize, "wait", "too many"),
        (waits.other_name as usize, "wait", "under another name"),
        (waits.other_parameters as usize, "wait", "with other parameters"),
        (events.iter().filter(is_off).count(), "event", "with times off by over 5%"),
    ];
    let found = faults.into_iter().filter(|&(number, ..)| number > 0);
    let found =
        Vec::from_iter(found.map(|(number, noun, fault)| format!("{} {fault}", plural(number, noun))));
    format!("The capture does not agree with the trace. It has {}.", found.join(", "))
}

fn facts(result: &Verification) -> [(&'static str, String); 4] {
    let found = match result.matched_by {
        MatchedBy::Sid => "found by its SID and serial#".to_owned(),
        MatchedBy::Process => "found by its process id".to_owned(),
        MatchedBy::Agreement => format!("taken to be {}, whose waits agree best", result.capture_session),
    };
    let clock = match result.clock {
        Clock::Monotonic => "the trace's is the monotonic one, as is the capture's".to_owned(),
        Clock::Epoch => "the trace's counts from 1970".to_owned(),
        Clock::Estimated => {
            format!("by the waits, the trace's is the capture's {:+.6} s", result.clock_offset_s.as_f64())
        }
    };
    let Counts { paired, with_parameters, with_object, traced_outside, captured_outside, .. } = result.waits;
    let [parameters, objects, traced, captured] =
        [with_parameters, with_object, traced_outside, captured_outside].map(|it| count(it as f64));
    let [from, to] = [result.from_offset_s, result.to_offset_s].map(|it| seconds(it.as_f64()));
    let pairs = plural(paired as usize, "pair");
    [
        ("Session   ", format!("{}, {found}", result.trace_session)),
        ("Clock     ", clock),
        (
            "Overlap   ",
            format!(
                "{from} to {to} of the recording; waits outside it: {traced} traced, {captured} captured"
            ),
        ),
        ("Compared  ", format!("{pairs} of waits, {parameters} in p1 to p3, and {objects} in obj#")),
    ]
}

fn difference(screen: &mut Screen, Difference { kind, trace, capture }: &Difference) -> io::Result<()> {
    let what = match kind {
        DifferenceKind::Missing => "Missing from the capture",
        DifferenceKind::Extra => "Not in the trace",
        DifferenceKind::Name => "Another name",
        DifferenceKind::Parameters => "Other parameters",
        DifferenceKind::Length => "Another length",
    };
    let Some(SingleWait { offset_s, tim, .. }) = trace.as_ref().or(capture.as_ref()) else { return Ok(()) };
    screen.paragraph(2, PLAIN, &format!("{what}, at {:.6} s (tim={tim})", offset_s.as_f64()))?;
    for (label, wait) in [("trace    ", trace), ("capture  ", capture)] {
        wait.iter().try_for_each(|wait| screen.labelled(4, label, FAINT, &single(wait)))?;
    }
    Ok(())
}

fn single(wait: &SingleWait) -> String {
    let parameters =
        wait.parameters.map(|[p1, p2, p3]| format!(" p1={p1} p2={p2} p3={p3}")).unwrap_or_default();
    let object = wait.object.map(|object| format!(" obj#={object}")).unwrap_or_default();
    format!("'{}' {}{parameters}{object}", wait.name, seconds(wait.seconds.as_f64()))
}
