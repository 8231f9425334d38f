//! Single events as lines of text, as they come.

use std::collections::HashSet;
use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use waitscope_analysis::events::{Line, What};
use waitscope_analysis::{Seconds, WallTime};
use waitscope_model::{Access, BlockAddress, Operation, Reaping, SECOND, Served, Session};

use crate::escape::Printable;
use crate::units::{count, seconds, shortened};

const LONGEST_STATEMENT: usize = 400;
const EVENT_COLUMN: usize = 34;
const MOST_SESSIONS: usize = 100_000;

pub struct EventText {
    color: bool,
    /// Each session's id and pid.
    introduced: HashSet<(u32, Option<u32>)>,
    has_header: bool,
}

/// With microseconds. It is made for every line, so it keeps clear of the calendar.
pub(crate) fn time_of_day(at: Option<WallTime>, offset: Seconds) -> String {
    let Some(at) = at else { return format!("{:15.6}", offset.as_f64()) };
    let local = at.instant.as_nanosecond() + i128::from(at.zone.seconds()) * i128::from(SECOND);
    let micros = (local / 1000).rem_euclid(86_400_000_000) as u64;
    let whole = micros / 1_000_000;
    format!("{:02}:{:02}:{:02}.{:06}", whole / 3600, whole / 60 % 60, whole % 60, micros % 1_000_000)
}

fn time(length: Seconds) -> String {
    seconds(length.as_f64())
}

fn place(out: &mut String, file: Option<&str>, offset: Option<u64>, bytes: Option<i64>) -> fmt::Result {
    file.map_or(Ok(()), |file| write!(out, " {}", Printable(file)))?;
    offset.map_or(Ok(()), |offset| write!(out, " at {offset}"))?;
    bytes.map_or(Ok(()), |bytes| write!(out, "{} {bytes} B", if file.is_some() { "," } else { "" }))
}

fn result(out: &mut String, result: i64) -> fmt::Result {
    match result {
        -4095..0 => match syscalls::Errno::new(-result as i32).name() {
            Some(name) => write!(out, " = {name}"),
            None => write!(out, " = {result}"),
        },
        0x1_0000_0000.. => write!(out, " = {result:#x}"),
        _ => write!(out, " = {result}"),
    }
}

fn access_name(access: Access) -> &'static str {
    match access {
        Access::Hit => "hit",
        Access::Miss => "miss",
        Access::Change => "change",
        Access::Consistent => "consistent get",
        Access::Current => "current get",
        Access::Read => "physical read for",
        Access::Buffer => "buffer for",
        Access::Check => "check of",
    }
}

fn block_address(out: &mut String, address: BlockAddress, block: u64) -> fmt::Result {
    write!(out, "tablespace {}", address.tablespace)?;
    address.file.map_or(Ok(()), |file| write!(out, " file {file}"))?;
    write!(out, " block {block}")?;
    match address.bigfile {
        Some(true) => out.push_str(" (bigfile)"),
        Some(false) => {}
        None => write!(out, " (or if bigfile, block {})", address.rdba)?,
    }
    address.object.map_or(Ok(()), |object| write!(out, ", object {object}"))?;
    let data_object = address.data_object.filter(|_| address.data_object != address.object);
    data_object.map_or(Ok(()), |object| write!(out, ", data object {object}"))
}

fn describe(out: &mut String, line: &Line) -> fmt::Result {
    match line.what {
        What::Statement { text, continued, began_earlier } => {
            let note = if continued {
                "(continued) "
            } else if began_earlier {
                "(began earlier) "
            } else {
                ""
            };
            write!(
                out,
                "{note}{}",
                Printable(&shortened(text.unwrap_or("(unknown statement)"), LONGEST_STATEMENT))
            )
        }
        What::Parse { text } => write!(
            out,
            "hard parse {}",
            Printable(&shortened(text.unwrap_or("(unknown statement)"), LONGEST_STATEMENT))
        ),
        What::Logical { relation, fork, block, access, address } => {
            write!(out, "{} ", access_name(access))?;
            match address {
                Some(address) => block_address(out, address, block),
                None => write!(out, "{} {} block {block}", Printable(relation), Printable(fork)),
            }
        }
        What::Wait { class, parameters, object } => {
            let (name, class) = (line.wait.unwrap_or("unknown"), class.unwrap_or("Other"));
            write!(out, "wait {} ({})", Printable(name), Printable(class))?;
            parameters.map_or(Ok(()), |[p1, p2, p3]| write!(out, " p1={p1} p2={p2} p3={p3}"))?;
            object.map_or(Ok(()), |object| write!(out, " obj#={object}"))
        }
        What::Syscall {
            name,
            purpose,
            file,
            offset,
            bytes,
            result: outcome,
            timeout_s,
            in_flight,
            served,
        } => {
            write!(out, "{}", Printable(name))?;
            purpose.map_or(Ok(()), |purpose| write!(out, " {}", Printable(purpose)))?;
            place(out, file, offset, bytes)?;
            timeout_s.map_or(Ok(()), |it| {
                if it.0 == 0 { write!(out, " poll") } else { write!(out, " timeout {}", time(it)) }
            })?;
            outcome.map_or(Ok(()), |outcome| result(out, outcome))?;
            in_flight.map_or(Ok(()), |requests| write!(out, ", with {requests} in flight"))?;
            out.write_str(match served {
                Some(Served::PageCache) => ", from the page cache",
                Some(Served::AfterWaiting) => ", after waiting for no request of its own",
                Some(Served::Device) | None => "",
            })
        }
        What::Async {
            interface,
            operation,
            file,
            offset,
            bytes,
            in_flight,
            result: outcome,
            reaped,
            reaped_after_s,
            reaped_in_wait,
        } => {
            write!(out, "{interface} {}", operation.name())?;
            let has_range = operation != Operation::Flush;
            place(out, file, has_range.then_some(offset), has_range.then_some(bytes as i64))?;
            outcome.map_or(Ok(()), |outcome| result(out, outcome))?;
            write!(out, ", {in_flight} in flight")?;
            let (after, wait) = (
                reaped_after_s.map(time).unwrap_or_default(),
                if reaped_in_wait == Some(true) { " in a wait" } else { "" },
            );
            match reaped {
                None => write!(out, ", not seen reaped"),
                Some(Reaping::BySystemCall) => write!(out, ", reaped{wait} after {after}"),
                Some(Reaping::ByPoll) => write!(out, ", reaped by a poll{wait} after {after}"),
                Some(Reaping::InUserSpace) => write!(out, ", reaped in user space within {after}"),
                Some(Reaping::Posted) if wait.is_empty() => Ok(()),
                Some(Reaping::Posted) => write!(out, ", ended in a wait"),
            }
        }
        What::Block {
            device,
            through,
            operation,
            sector,
            bytes,
            queue_s,
            service_s,
            failed,
            journal,
            repeat,
            ..
        } => {
            through.iter().try_for_each(|volume| write!(out, "{} > ", Printable(volume)))?;
            write!(out, "{} {}", Printable(device), operation.name())?;
            if bytes > 0 {
                write!(out, " sector {sector}, {bytes} B")?;
            }
            queue_s.zip(service_s).map_or(Ok(()), |(queue, service)| {
                write!(out, ": queue {}, service {}", time(queue), time(service))
            })?;
            let notes = [
                (queue_s.is_some() && service_s.is_none(), ", its end was not seen"),
                (failed, ", failed"),
                (journal, ", by the journal"),
                (repeat, ", shared with an earlier line"),
            ];
            notes.iter().filter(|(holds, _)| *holds).try_for_each(|(_, note)| out.write_str(note))
        }
        What::Clock { name } => write!(out, "clock {}", Printable(name)),
        What::Gap { lost_events } => {
            write!(out, "--- gap: events dropped here: {} ---", count(lost_events as f64))
        }
    }
}

fn style(what: &What) -> Style {
    match what {
        What::Statement { .. } => AnsiColor::Cyan.on_default().bold(),
        What::Parse { .. } => AnsiColor::Cyan.on_default(),
        What::Wait { .. } => AnsiColor::Yellow.on_default(),
        What::Block { .. } => AnsiColor::Blue.on_default(),
        What::Gap { .. } => AnsiColor::Red.on_default().bold(),
        What::Logical { .. } | What::Clock { .. } => Style::new().dimmed(),
        What::Syscall { .. } | What::Async { .. } => Style::new(),
    }
}

fn introduction(session: &Session) -> String {
    let known =
        [("user", &session.user), ("database", &session.database), ("application", &session.application)];
    let known = known.into_iter().filter_map(|(name, value)| Some(format!(", {name} {}", value.as_ref()?)));
    let leader = session.leader_pid.map(|pid| format!(" of {pid}")).unwrap_or_default();
    format!("# {}{leader}{}", session.role, known.collect::<String>())
}

impl EventText {
    pub fn new(color: bool) -> Self {
        Self { color, introduced: HashSet::new(), has_header: false }
    }

    pub fn write(&mut self, line: &Line, out: &mut String) {
        self.try_write(line, out).expect("a string takes any text");
    }

    fn try_write(&mut self, line: &Line, out: &mut String) -> fmt::Result {
        let paint = |style: Style| if self.color { style } else { Style::new() };
        let faint = paint(Style::new().dimmed());
        if !std::mem::replace(&mut self.has_header, true) {
            writeln!(out, "{faint}{:<15} {:>7} {:>8}  Event{faint:#}", "Began", "Session", "Took")?;
        }
        let (began, pid) = (
            time_of_day(line.at, line.offset_s),
            line.session.map(|pid| pid.to_string()).unwrap_or_default(),
        );
        if self.introduced.len() >= MOST_SESSIONS {
            self.introduced.clear();
        }
        if let Some(session) =
            line.who.filter(|it| line.depth == 0 && self.introduced.insert((it.id.0, it.host_pid)))
        {
            writeln!(
                out,
                "{faint}{:15} {pid:>7} {:8}  {}{faint:#}",
                "",
                "",
                Printable(&introduction(session))
            )?;
        }
        let is_longer = line.unfinished || matches!(line.what, What::Statement { began_earlier: true, .. });
        let took = line
            .seconds
            .map(|length| if is_longer { format!(">{}", time(length)) } else { time(length) })
            .unwrap_or_default();
        let style = paint(style(&line.what));
        write!(out, "{began} {pid:>7} {took:>8}  {:indent$}{style}", "", indent = 2 * line.depth)?;
        describe(out, line)?;
        writeln!(out, "{style:#}")?;
        let Some(frames) = line.stack else { return Ok(()) };
        let names = frames.iter().rev().map(|frame| &frame.name[..]);
        let names = Vec::from_iter(names.chain((line.stack_is_cut == Some(true)).then_some("…")));
        let indent = EVENT_COLUMN + 2 * line.depth + 2;
        writeln!(out, "{:indent$}{faint}stack: {}{faint:#}", "", Printable(&names.join(" < ")))
    }
}
