//! Names the files that are given by mistake.

use crate::{lab, pin, stacks, text::decoded};

const PACKETS: &str = "a packet capture, which `waitscope net packets` reads";

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\x7fELF", "a program or a core dump"),
    (b"PERFILE2", "a perf.data file, which `perf script -i FILE | waitscope cpu -` shows"),
    (b"PGDMP", "a pg_dump archive"),
    (b"SQLite format 3", "a SQLite database"),
    (b"%PDF", "a PDF document"),
    (b"\x89PNG", "a PNG image"),
    (b"\x89WSC", "a capture that was cut off at once, or copied in text mode"),
    (b"\xd4\xc3\xb2\xa1", PACKETS),
    (b"\xa1\xb2\xc3\xd4", PACKETS),
    (b"\x4d\x3c\xb2\xa1", PACKETS),
    (b"\xa1\xb2\x3c\x4d", PACKETS),
    (b"\x34\xcd\xb2\xa1", PACKETS),
    (b"snoop\0\0\0", "a capture of Solaris's snoop, which editcap converts for `waitscope net packets`"),
    (b"\x0a\x0d\x0d\x0a", PACKETS),
    (b"7z\xbc\xaf", "a 7-Zip archive, which has to be unpacked first"),
    (b"\x04\x22\x4d\x18", "an LZ4 file, which has to be unpacked first"),
    (b"\xd0\xcf\x11\xe0", "an Office document or an Outlook mail, whose text has to be saved first"),
];

/// Each is known by any of its phrases. The first that fits counts.
const PHRASES: &[(&[&str], &str)] = &[
    (
        &["TKPROF: Release", "call count cpu elapsed disk"],
        "a tkprof report, where the trace that it was made from is needed",
    ),
    (
        &["TVD$XTAT", "OVERALL INFORMATION"],
        "a TVD$XTAT report, where the trace that it was made from is needed",
    ),
    (&["ASH Report For", "ASH Report for"], "an ASH report"),
    (&["ADDM Report for Task"], "an ADDM report"),
    (&["SQL Monitoring Report"], "a SQL Monitor report"),
    (OPTIMIZER, "an optimizer trace (event 10053)"),
    (
        &[
            "advanced to log sequence",
            "Starting ORACLE instance",
            "Completed: ALTER DATABASE",
            "Errors in file ",
            "<msg time=",
        ],
        "an Oracle alert log",
    ),
    (&["(CONNECT_DATA="], "an Oracle listener log or network configuration"),
    (&["<begin record>"], "latency histograms for PyLatencyMap, which `waitscope heatmap` draws"),
    (
        &[" : count distribution", "|@@", "value |-----"],
        "latency histograms from a tracing tool, which `waitscope heatmap` draws",
    ),
    (
        &["(Oracle state)"],
        "stacks from Luca Canali's profilers, which mix running with sleeping, and which FlameGraph's stackcollapse-stap.pl folds",
    ),
    (&["FUNCTION:NAME", "unix`"], "the output of DTrace, whose stacks FlameGraph's stackcollapse.pl folds"),
    (&["-- Session Snapper"], "the output of Snapper, whose figures `waitscope snap` takes"),
    (&["LAT(ms)", " MS QUERY", "event#=", "opiprs"], "events or stacks from a tracing tool"),
    (&["Performance counter stats for"], "the output of perf stat"),
    (&["# Overhead", "# Samples:"], "the text of perf report"),
    (&["# captured on", " cpu-clock:", " cycles:"], "stack samples from perf script"),
];
const OPTIMIZER: &[&str] = &[
    "PARAMETERS USED BY THE OPTIMIZER",
    "Registered qb: ",
    "QUERY BLOCK SIGNATURE",
    "SINGLE TABLE ACCESS PATH",
];

const STRACE: &str = "the output of strace";

/// What each of most lines has to be like.
type Shape = (fn(&str) -> bool, &'static str);

const SHAPES: &[Shape] = &[
    (is_system_call, STRACE),
    (
        |line| line.split(',').count() >= 4 && line.split(',').all(|it| it.trim().parse::<u64>().is_ok()),
        "a log of fio",
    ),
    (
        |line| line.contains(';') && line.rsplit(' ').next().is_some_and(|it| it.parse::<u64>().is_ok()),
        "folded stacks",
    ),
    (is_frame, "stack samples"),
    (
        |line| line.split_whitespace().all(|word| word.parse::<f64>().is_ok()),
        "columns of numbers, such as a latency log",
    ),
];

fn is_system_call(line: &str) -> bool {
    let call = line.trim_start_matches(|it: char| it.is_ascii_digit() || " .:".contains(it));
    let name = call.split_once('(').map(|(name, _)| name);
    name.is_some_and(|name| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_')
    }) && call.contains(" = ")
}

fn is_frame(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    let is_address =
        first.trim_start_matches("0x").chars().all(|it| it.is_ascii_hexdigit()) && line.ends_with(')');
    is_address || line.contains('`') || line.contains("+0x")
}

fn text_name(head: &[u8]) -> Option<&'static str> {
    let text = decoded(head);
    let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let by_phrase = PHRASES.iter().find(|(phrases, _)| phrases.iter().any(|phrase| spaced.contains(phrase)));
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let by_shape = || {
        SHAPES.iter().find(|(fits, _)| lines.iter().filter(|line| fits(line)).count() * 5 > lines.len() * 2)
    };
    by_phrase.map(|it| it.1).or_else(|| by_shape().map(|it| it.1))
}

pub fn looks_like(head: &[u8]) -> Option<&'static str> {
    if let Some((_, name)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
        return Some(name);
    }
    let is_text =
        head.iter().all(|&byte| !byte.is_ascii_control() || byte.is_ascii_whitespace() || byte == 0x1b);
    is_text.then(|| {
        let known =
            [&lab::FORMAT, &pin::FORMAT].into_iter().chain(stacks::FORMATS).find(|it| (it.recognises)(head));
        known.map(|format| format.name).or_else(|| text_name(head)).unwrap_or(match head.trim_ascii_start() {
            [b'<', ..] => "HTML or XML",
            [b'{', ..] => "JSON",
            _ => "text",
        })
    })
}

/// Of a file with the header of an Oracle trace, and no calls or waits.
pub fn other_trace(head: &[u8]) -> &'static str {
    let text = decoded(head);
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if has(OPTIMIZER) {
        "an optimizer trace (event 10053)"
    } else if let Some(name) = text_name(head) {
        name
    } else if has(&["(LGWR)", "(LG0"]) {
        "a trace of Oracle's log writer, with no calls or waits in it"
    } else {
        "an Oracle trace file with no calls or waits in it. They are written once SQL trace (event 10046) is on"
    }
}

/// Of a process that wrote a SQL trace, they hold that trace's lines.
pub fn if_system_calls(head: &[u8]) -> Option<&'static str> {
    text_name(head).filter(|&name| name == STRACE)
}

pub fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}
