//! The lines of `perf script`. Its -F leaves out any field, and a command may hold spaces and digits.

use waitscope_model::{Frame, Nanos, SECOND};

use crate::stacks::frames::{Name, module_of};
use crate::stacks::output::Task;

const LOWEST_KERNEL_ADDRESS: u64 = 0xff00 << 48;

/// `command pid/tid [cpu] time: period event: rest`
#[derive(Debug, Default, PartialEq)]
pub struct Header<'a> {
    pub task: Task,
    pub at: Option<Nanos>,
    pub period: Option<u64>,
    /// Empty if it is not printed.
    pub event: &'a str,
    /// Without call chains, the sampled frame. For a tracepoint, its fields.
    pub rest: &'a str,
}

fn time(word: &str) -> Option<Nanos> {
    let (seconds, fraction) = word.strip_suffix(':')?.split_once('.')?;
    let scale = 10u64.pow(9u32.checked_sub(fraction.len() as u32)?);
    seconds.parse::<u64>().ok()?.checked_mul(SECOND)?.checked_add(fraction.parse::<u64>().ok()? * scale)
}

fn event(word: &str) -> Option<&str> {
    word.strip_suffix(':').filter(|name| name.starts_with(|it: char| it.is_ascii_alphabetic()))
}

/// The process and the thread. perf prints -1 for one that it does not know.
fn ids(word: &str) -> Option<(Option<u32>, Option<u32>)> {
    let id = |text: &str| text.parse::<i32>().ok().map(|id| u32::try_from(id).ok());
    match word.split_once('/') {
        Some((process, thread)) => Some((id(process)?, id(thread)?)),
        None => Some((None, id(word)?)),
    }
}

fn is_cpu(word: &str) -> bool {
    word.strip_prefix('[').and_then(|it| it.strip_suffix(']')).is_some_and(|it| it.parse::<i32>().is_ok())
}

/// From the words before the time.
pub fn task(words: &[&str]) -> Task {
    let words = &words[..words.iter().rposition(|word| is_cpu(word)).unwrap_or(words.len())];
    let ids = words.last().and_then(|word| ids(word));
    let command = words[..words.len() - usize::from(ids.is_some())].join(" ");
    let (process, thread) = ids.unwrap_or_default();
    Task { command: Some(command).filter(|it| !it.is_empty()), process, thread }
}

impl<'a> Header<'a> {
    /// `None` for a line with neither a time nor an event.
    pub fn of(line: &'a str) -> Option<Self> {
        if !line.contains(": ") && !line.ends_with(':') {
            return None;
        }
        let words: Vec<_> = line.split_whitespace().collect();
        let number = |at: usize| words.get(at)?.parse::<u64>().ok();
        let (before, at, period, mut next) = match words.iter().position(|word| time(word).is_some()) {
            Some(place) => {
                // An address may be all digits too, but its function comes next.
                let is_address =
                    |word: &str| address(word).is_some() && word.contains(|it: char| it.is_ascii_digit());
                let ends_number =
                    |word: &&str| event(word).is_some() || is_address(word) && words.len() > place + 3;
                let period = number(place + 1).filter(|_| words.get(place + 2).is_none_or(ends_number));
                (place, time(words[place]), period, place + 1 + usize::from(period.is_some()))
            }
            None => {
                let follows_task = |at: usize| ids(words[at - 1]).is_some() || is_cpu(words[at - 1]);
                let place = (2..words.len()).find(|&at| event(words[at]).is_some() && follows_task(at))?;
                let period = number(place - 1).filter(|_| place > 2 && follows_task(place - 1));
                (place - usize::from(period.is_some()), None, period, place)
            }
        };
        let event = words.get(next).and_then(|word| event(word));
        next += usize::from(event.is_some());
        let rest =
            words.get(next).map_or("", |word| &line[word.as_ptr() as usize - line.as_ptr() as usize..]);
        Some(Self { task: task(&words[..before]), at, period, event: event.unwrap_or_default(), rest })
    }
}

fn address(word: &str) -> Option<u64> {
    u64::from_str_radix(word, 16).ok().filter(|_| !word.starts_with('+'))
}

/// `address function+offset (module)`
#[derive(Debug, PartialEq)]
pub struct Place<'a> {
    pub address: u64,
    function: &'a str,
    pub object: Option<&'a str>,
}

/// The text before a last group in parentheses that stands by itself, and that group's content.
fn split_object(text: &str) -> Option<(&str, &str)> {
    let (inner, mut depth) = (text.strip_suffix(')')?, 1);
    let start = inner.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    let before = &inner[..start];
    (before.is_empty() || before.ends_with(' ')).then(|| (before.trim_end(), &inner[start + 1..]))
}

impl<'a> Place<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let (first, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let (address, rest) = (address(first)?, rest.trim_start());
        let (function, object) =
            split_object(rest).map_or((rest, None), |(name, object)| (name, Some(object)));
        let is_offset = |(_, offset): &(&str, &str)| offset.bytes().all(|byte| byte.is_ascii_hexdigit());
        let function = function.rsplit_once("+0x").filter(is_offset).map_or(function, |it| it.0);
        Some(Self { address, function, object })
    }

    pub fn is_inlined(&self) -> bool {
        self.object == Some("inlined")
    }

    /// Unwinding by DWARF ends with it.
    pub fn is_end_mark(&self) -> bool {
        self.address == u64::MAX
    }

    pub fn name(&self) -> Name {
        let module = match self.object {
            _ if self.address >= LOWEST_KERNEL_ADDRESS && self.object != Some("[vsyscall]") => {
                Some(Frame::KERNEL)
            }
            object => object.filter(|_| !self.is_inlined()).and_then(module_of),
        };
        Name::new(if self.function.is_empty() { Frame::UNKNOWN } else { self.function }, module)
    }
}

/// What `-F +srcline` adds under a frame: `file.c:12`, or `module[address]`.
pub fn is_source_line(line: &str) -> bool {
    let line = line.trim().trim_end_matches(" (inlined)");
    let number = line.rsplit_once(':').is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    !line.contains(' ') && (number || line.ends_with(']'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_read_whichever_fields_they_have() {
        let read = |line| {
            let Header { task, at, period, event, rest } = Header::of(line).unwrap();
            format!(
                "{}|{:?}|{:?}|{at:?}|{period:?}|{event}|{rest}",
                task.command.unwrap(),
                task.process,
                task.thread
            )
        };
        for (line, expected) in [
            ("dd 7 1.5: 250 cpu-clock:u: ", "dd|None|Some(7)|Some(1500000000)|Some(250)|cpu-clock:u|"),
            ("Pool 2 7/8 [001] 1.000000001: cycles:", "Pool 2|Some(7)|Some(8)|Some(1000000001)|None|cycles|"),
            ("postgres: io 7 cycles: ", "postgres: io|None|Some(7)|None|None|cycles|"),
            ("a 7 [000] 99 cycles:", "a|None|Some(7)|None|Some(99)|cycles|"),
            (
                "  :-1 -1 2.0: 1 cycles:  4005 f (/x)",
                ":-1|None|None|Some(2000000000)|Some(1)|cycles|4005 f (/x)",
            ),
            ("a 7 2.0: 4005 f (/x)", "a|None|Some(7)|Some(2000000000)|None||4005 f (/x)"),
        ] {
            assert_eq!(read(line), expected);
        }
        assert_eq!(Header::of("  4005 label: (/x)"), None);
    }

    #[test]
    fn a_functions_own_parentheses_are_not_its_module() {
        for (line, function, module) in [
            (
                "1a A<int (int)>::operator()+0x1f (/lib/b.so (deleted))",
                "A<int (int)>::operator()",
                Some("b.so"),
            ),
            ("1a run(int, char)", "run(int, char)", None),
            ("ffffffffc09ace93 bpf_prog_1+0xb80 (bpf_prog_1)", "bpf_prog_1", Some(Frame::KERNEL)),
            ("414b3b fsnotify (/lib/modules/4.1/build/vmlinux)", "fsnotify", Some(Frame::KERNEL)),
            ("0 [unknown] ([unknown])", Frame::UNKNOWN, None),
        ] {
            assert_eq!(Place::of(line).unwrap().name(), Name::new(function, module));
        }
    }
}
