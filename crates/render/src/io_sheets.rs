//! The tables of a capture at the `io` or `full` level.

use serde_json::{Value, json};
use waitscope_analysis::{IoReport, RowKind, SystemCallReport};

use crate::columns::{Column, Unit, column};
use crate::sheets::{Sheet, bucket_name, counted, sheet};
use crate::units::three_digits;

const WAIT: Column =
    column("name", "Wait event", Unit::Text, "* is in background processes, or outside statements");

const HIDDEN: &[Column] = &[
    WAIT,
    counted("waits", "Waits", "Those that made a system call"),
    counted("asked", "Asked", "Reads, writes and flushes that the database asked for"),
    column("asked_bytes", "Size", Unit::Bytes, "Their size"),
    counted("requests", "Requests", "Block requests that reached a device"),
    column("request_bytes", "Moved", Unit::Bytes, "Their size, with read-ahead and the journal"),
    column("requests_per_wait", "Per wait", Unit::Figure, "Block requests in a wait"),
    column("bytes_per_wait", "Its size", Unit::Bytes, "Bytes of block requests in a wait"),
    counted("most_in_flight", "In flight", "The most requests of one process that were under way at once"),
];

const VERDICTS: &[Column] =
    &[WAIT, column("why_not", "Why not", Unit::Text, "Why its length is not that of one I/O at a device")];

const CALLS: &[Column] = &[
    column("name", "Wait event, and its calls", Unit::Text, WAIT.help),
    counted("count", "Calls", "The number of system calls"),
    column("seconds", "Time", Unit::Seconds, "Time in them"),
    column("bytes", "Bytes", Unit::Bytes, "Moved or mapped"),
    counted("cached", "Cached", "Reads that the page cache served at once"),
    counted("at_device", "Device", "Calls that waited for a block request"),
    column("p50_s", "p50", Unit::Seconds, "The median"),
    column("p99_s", "p99", Unit::Seconds, "99% took no longer"),
];

const HISTOGRAMS: &[Column] = &[
    column("name", "Call, and its length", Unit::Text, "A system call, and under it its histogram"),
    counted("count", "Calls", "The number of system calls"),
    column("share", "Share", Unit::Share, "Of these calls"),
    column("share", "", Unit::Bar, ""),
    column("max_s", "Longest", Unit::Seconds, "The longest call"),
];

fn name(io: &IoReport) -> String {
    // PostgreSQL has a lock and a write of one name.
    let class = io
        .class
        .as_ref()
        .filter(|class| *class == "LWLock")
        .map(|class| format!("{class}:"))
        .unwrap_or_default();
    format!(
        "{class}{}{}",
        io.name.as_deref().unwrap_or("Outside any wait"),
        if io.in_statements { "" } else { " *" }
    )
}

fn unless_zero(number: u64) -> Option<u64> {
    Some(number).filter(|&it| it > 0)
}

fn hidden(io: &IoReport) -> Value {
    let mut item = json!({ "name": name(io), "waits": io.waits, "asked": io.asked, "requests": io.requests });
    item["asked_bytes"] = json!(unless_zero(io.asked_bytes));
    item["request_bytes"] = json!(unless_zero(io.request_bytes));
    item["requests_per_wait"] = json!(io.requests_per_wait.map(three_digits));
    item["bytes_per_wait"] = json!(io.bytes_per_wait.filter(|&it| it > 0.0));
    item["most_in_flight"] = json!(unless_zero(io.most_in_flight));
    item
}

fn call(call: &SystemCallReport) -> Value {
    let (bytes, cached, at_device) =
        (unless_zero(call.bytes), unless_zero(call.cached), unless_zero(call.at_device));
    json!({
        "name": format!("· {}", call.name), "count": call.count, "seconds": call.seconds,
        "bytes": bytes, "cached": cached, "at_device": at_device, "p50_s": call.p50_s, "p99_s": call.p99_s,
    })
}

fn histogram(io: &IoReport, call: &SystemCallReport) -> Vec<Value> {
    let title =
        json!({ "name": format!("{} in {}", call.name, name(io)), "count": call.count, "max_s": call.max_s });
    let buckets = call.histogram.iter().map(|bucket| {
        let (share, kind) = (bucket.count as f64 / call.count as f64, io.kind.unwrap_or(RowKind::Cpu));
        json!({ "name": format!("· {}", bucket_name(bucket)), "count": bucket.count, "share": share, "kind": kind })
    });
    [title].into_iter().chain(buckets).collect()
}

/// With `brief`, only as much as a terminal has room for.
pub(crate) fn of(all: &[IoReport], brief: bool) -> Vec<Sheet> {
    let (most_waits, most_calls, most_histograms) =
        if brief { (8, 5, 2) } else { (usize::MAX, usize::MAX, 20) };
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|io| !io.in_statements);
    let has_io = |io: &&&IoReport| io.is_io_latency.is_some() || io.asked > 0 || io.requests > 0;
    let verdicts =
        all.iter().filter_map(|io| Some(json!({ "name": name(io), "why_not": io.why_not.as_ref()? })));
    // Sleeping for want of work would lead every list.
    let is_work = |io: &&&IoReport| io.in_statements || !brief || io.is_io_latency.is_some();
    let shown = || all.iter().filter(is_work).take(most_waits);
    let calls = shown().flat_map(|io| {
        let title = json!({ "name": name(io), "seconds": io.seconds });
        [title].into_iter().chain(io.system_calls.iter().take(most_calls).map(call))
    });
    let of_io = all.iter().filter(|io| io.is_io_latency.is_some() || !brief && io.in_statements);
    let repeated = of_io.flat_map(|io| {
        io.system_calls.iter().filter(|it| it.count > 1).take(1).map(|call| histogram(io, call))
    });
    let sheets = [
        sheet(
            "What the waits hide: I/O asked for, and I/O at the devices",
            HIDDEN,
            all.iter().filter(has_io).map(|io| hidden(io)),
        ),
        sheet("Waits whose time is not an I/O latency", VERDICTS, verdicts),
        sheet("System calls", CALLS, calls),
        sheet("System call histograms", HISTOGRAMS, repeated.take(most_histograms).flatten()),
    ];
    sheets.into_iter().flatten().collect()
}
