//! The operating system's counters of the sessions' tasks, where the server runs on this host.

use std::fs;

use waitscope_analysis::snap::Unit;
use waitscope_host::Host;
use waitscope_model::Nanos;

use crate::{
    counters::Row,
    engine::Server,
    presence::{Key, Task},
};

pub const CPU: &str = "cpu_s";
const TICKS_A_SECOND: f64 = 100.0;
/// Between the start of a process and the time that its server notes for that, in seconds.
const AGE_TOLERANCE: f64 = 3.0;

pub struct Tasks<'a> {
    host: &'a Host,
    server: &'a Server,
    now: Nanos,
    uptime: f64,
    /// Some task's I/O counters are closed to us.
    pub lacks_io: bool,
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.trim().parse().ok())
}

impl<'a> Tasks<'a> {
    /// `None` if the server says that it is on another host.
    pub fn of(host: &'a Host, server: &'a Server, now: Nanos) -> Option<Self> {
        let short = |name: &str| name.split('.').next().map(str::to_lowercase);
        let is_here =
            server.host.as_deref().is_none_or(|it| short(it) == host.name().as_deref().and_then(short));
        let uptime = fs::read_to_string(host.path("proc/uptime")).ok()?.split(' ').next()?.parse().ok()?;
        is_here.then_some(Self { host, server, now, uptime, lacks_io: false })
    }

    fn age(&self, started: u64) -> f64 {
        (self.uptime - started as f64 / TICKS_A_SECOND).max(0.0)
    }

    /// `None` unless the task of this number here is the server's. On another host or in a container it is not.
    pub fn row(&mut self, session: Key, Task { tid, age }: Task) -> Option<Row> {
        let read = |file| fs::read(self.host.path(format!("proc/{tid}/task/{tid}/{file}"))).ok();
        let text = |file| read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let status = text("status")?;
        let process = self.host.process(field(&status, "Tgid")? as u32).stat().ok()?;
        // The server's clock may have been set since it started.
        let is_as_old =
            age.is_none_or(|age| (age - self.age(process.started)).abs() < AGE_TOLERANCE + age / 1000.0);
        if !is_as_old || !self.server.programs.iter().any(|start| process.name.starts_with(start)) {
            return None;
        }
        let (stat, scheduler, io) = (text("stat")?, text("schedstat").unwrap_or_default(), text("io"));
        self.lacks_io |= io.is_none();
        let (after_name, io) = (stat.rsplit_once(") ")?.1, io.unwrap_or_default());
        let nth = |line: &str, at| line.split_whitespace().nth(at)?.parse::<u64>().ok();
        let ticks = |at| nth(after_name, at)?.checked_mul((1e6 / TICKS_A_SECOND) as u64);
        // A kernel that does not keep these shows zeros.
        let scheduled = |at| nth(&scheduler, at).filter(|_| scheduler != "0 0 0\n").map(|nanos| nanos / 1000);
        let started = nth(after_name, 19)?;
        let born = Some(self.now.saturating_sub((self.age(started) * 1e9) as Nanos));
        let row = Row {
            session: Some(session),
            born,
            is_never_reset: true,
            ..Row::new(format!("{tid} {started}"))
        };
        let figures = [
            (CPU, Unit::Time, scheduled(0).or_else(|| ticks(11)?.checked_add(ticks(12)?))),
            ("cpu_user_s", Unit::Time, ticks(11)),
            ("cpu_system_s", Unit::Time, ticks(12)),
            ("cpu_queue_s", Unit::Time, scheduled(1)),
            ("minor_faults", Unit::Count, nth(after_name, 7)),
            ("major_faults", Unit::Count, nth(after_name, 9)),
            ("sleeps", Unit::Count, field(&status, "voluntary_ctxt_switches")),
            ("preemptions", Unit::Count, field(&status, "nonvoluntary_ctxt_switches")),
            ("read_calls", Unit::Count, field(&io, "syscr")),
            ("write_calls", Unit::Count, field(&io, "syscw")),
            ("read_bytes", Unit::Bytes, field(&io, "rchar")),
            ("written_bytes", Unit::Bytes, field(&io, "wchar")),
            ("disk_read_bytes", Unit::Bytes, field(&io, "read_bytes")),
            ("disk_written_bytes", Unit::Bytes, field(&io, "write_bytes")),
        ];
        Some(figures.into_iter().fold(row, |row, (name, unit, value)| row.with(name, unit, value)))
    }
}
