//! The same latencies as each tool prints them.

/// The starts of the buckets, in microseconds.
pub const STARTS: [u64; 4] = [128, 256, 512, 1024];

/// The seconds after 10:00:00 at which it was printed, and its counts.
pub type Sample = (u64, [u64; 4]);

/// Three intervals of two seconds, with 60, 50 and 70 operations.
pub const INTERVALS: [Sample; 3] = [(2, [40, 0, 0, 20]), (4, [30, 10, 0, 10]), (6, [60, 0, 5, 5])];
pub const BUCKETS: [(u64, u64); 4] = [(128, 130), (256, 10), (512, 5), (1024, 35)];

/// The same, added up on top of what was counted before.
pub const CUMULATIVE: [Sample; 4] =
    [(0, [900, 7, 0, 100]), (2, [940, 7, 0, 120]), (4, [970, 17, 0, 130]), (6, [1030, 17, 5, 135])];

fn each(
    samples: &[Sample],
    head: impl Fn(String, u64) -> String,
    row: impl Fn(u64, u64) -> String,
    end: &str,
) -> String {
    let one = |&(second, counts): &Sample| {
        let rows: String =
            STARTS.into_iter().zip(counts).map(|(start, count)| row(start, count) + "\n").collect();
        format!("{}\n{rows}{end}\n", head(format!("10:{:02}:{:02}", second / 60, second % 60), second))
    };
    samples.iter().map(one).collect()
}

fn record_head(source: &str) -> impl Fn(String, u64) -> String {
    move |time, second| {
        format!(
            "<begin record>\ntimestamp, microsec, {}, Tue Mar  5 {time} 2024 CET\nlabel, Reads\nlatencyunit, microsec\n{source}",
            (500 + second) * 1_000_000
        )
    }
}

pub fn records(samples: &[Sample]) -> String {
    each(
        samples,
        record_head("datasource, systemtap"),
        |start, count| format!("{start},{count}"),
        "<end record>",
    )
}

/// Two instances each have a part of the counts.
pub fn oracle_records(samples: &[Sample]) -> String {
    let row = |start, count| format!("{0}, {1}\n{0}, {2}", 2 * start, count / 2, count - count / 2);
    each(samples, record_head("datasource, oracle"), row, "<end record>\n\n9 rows selected.\n")
}

const SYSTEMTAP: &str = "value |-------------------------------------------------- count";
const DTRACE: &str = "           value  ------------- Distribution ------------- count    ";

fn bar_row(start: u64, count: u64) -> String {
    format!("{start:>16} |{:40} {count}", "@".repeat(count.min(40) as usize))
}

/// With no connector.
pub fn systemtap_records(samples: &[Sample]) -> String {
    each(samples, record_head(SYSTEMTAP), bar_row, "      ~\n\n<end record>")
}

pub fn systemtap(samples: &[Sample]) -> String {
    each(samples, |time, _| format!("Tue Mar  5 {time} 2024\nread latency (us)\n{SYSTEMTAP}"), bar_row, "")
}

pub fn dtrace(samples: &[Sample]) -> String {
    let head = |time, _| format!("  3  72639   :tick-2s \n2024 Mar  5 {time}\n  microseconds\n{DTRACE}");
    format!(" CPU     ID   FUNCTION:NAME\n{}", each(samples, head, bar_row, ""))
}

pub fn bcc(samples: &[Sample]) -> String {
    let row = |start, count: u64| {
        format!(
            "{start:>10} -> {:<10} : {count:<8} |{:40}|",
            2 * start - 1,
            "*".repeat(count.min(40) as usize)
        )
    };
    let head = |time, _| format!("\n{time}\n     usecs               : count     distribution");
    format!("Tracing block device I/O... Hit Ctrl-C to end.\n{}", each(samples, head, row, ""))
}

pub fn bpftrace(samples: &[Sample]) -> String {
    let short = |value: u64| if value < 1024 { value.to_string() } else { format!("{}K", value / 1024) };
    let row = |start, count: u64| {
        format!(
            "{:16}{count:>8} |{:52}|",
            format!("[{}, {})", short(start), short(2 * start)),
            "@".repeat(count.min(52) as usize)
        )
    };
    format!("Attaching 3 probes...\n{}", each(samples, |time, _| format!("{time}\n@usecs: "), row, ""))
}

/// Each I/O takes 5 µs more than its bucket's start. The last ends with its interval.
pub fn fio(samples: &[Sample]) -> String {
    let mut lines = Vec::new();
    for &(second, counts) in samples {
        let all: Vec<_> = STARTS
            .into_iter()
            .zip(counts)
            .flat_map(|(start, count)| vec![start + 5; count as usize])
            .collect();
        let at = |position: u64| second * 1000 - 2000 + (position + 1) * 1999 / all.len() as u64;
        lines.extend((0..).zip(&all).map(|(position, latency)| {
            format!("{}, {}, {}, 8192, 0\n", at(position), latency * 1000, position % 2)
        }));
    }
    lines.concat()
}

/// Each has the 180 operations of [`INTERVALS`].
pub fn all() -> [(&'static str, String); 10] {
    [
        ("records", records(&CUMULATIVE)),
        ("Oracle's records", oracle_records(&CUMULATIVE)),
        ("SystemTap's records", systemtap_records(&CUMULATIVE)),
        ("SystemTap", systemtap(&CUMULATIVE)),
        ("SystemTap, deleting", systemtap(&INTERVALS)),
        ("DTrace", dtrace(&CUMULATIVE)),
        ("bcc", bcc(&INTERVALS)),
        ("bpftrace", bpftrace(&INTERVALS)),
        ("bpftrace, not clearing", bpftrace(&CUMULATIVE)),
        ("fio", fio(&INTERVALS)),
    ]
}
