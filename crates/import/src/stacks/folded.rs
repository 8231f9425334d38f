//! Folded stacks: a line has frames from the outermost, apart by semicolons, and then a count.

use waitscope_model::{Frame, Sample, Sampling, Source, Weight};

use super::frames::{Name, engine_of_functions};
use super::output::{MOST_FRAMES, Output, Task};
use super::{each_line, lines_of, no_such_event};
use crate::Cause;
use crate::formats::{Input, Job};

/// Counts with fractions are kept in millionths.
const FRACTIONS: f64 = 1e6;

fn split(line: &str) -> Option<(&str, f64)> {
    let (stack, count) = line.trim().rsplit_once(' ')?;
    let is_number = count.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    Some((stack.trim_end(), count.parse().ok().filter(|_| is_number)?))
}

fn is_remark(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with('#')
}

pub fn recognises(head: &[u8]) -> bool {
    let lines: Vec<_> = lines_of(head).into_iter().filter(|line| !is_remark(line)).collect();
    let stacks: Vec<_> = lines.iter().filter_map(|line| split(line)).collect();
    // A table with semicolons has numbers between them.
    let has_frames = |stack: &str| {
        stack.contains(';')
            && !stack.contains("; ")
            && stack.split(';').any(|it| it.contains(char::is_alphabetic))
    };
    stacks.len() * 2 >= lines.len()
        && stacks.iter().filter(|it| has_frames(it.0)).count() * 3 >= stacks.len().max(1)
}

fn names(stack: &str) -> Vec<Name> {
    let mut is_in_kernel = false;
    let name = |frame: &str| {
        // bcc's tools put it between the program's frames and the kernel's.
        is_in_kernel |= frame == "-";
        let marked = ["_[k]", "_[i]", "_[j]", "_[w]"].iter().find_map(|mark| frame.strip_suffix(mark));
        let module = (is_in_kernel || frame.ends_with("_[k]")).then_some(Frame::KERNEL);
        (!["-", ""].contains(&frame)).then(|| Name::new(marked.unwrap_or(frame), module))
    };
    let excess = stack.matches(';').count().saturating_sub(MOST_FRAMES);
    stack.split(';').filter_map(name).skip(excess).collect()
}

pub fn read(input: Input, job: &mut Job) -> Result<(), Cause> {
    if let Some(asked) = job.watch.stacks.and_then(|it| it.event) {
        return Err(no_such_event(asked, std::iter::empty()));
    }
    let lines = lines_of(input.head);
    let first: Vec<_> = lines.iter().filter(|line| !is_remark(line)).filter_map(|line| split(line)).collect();
    if first.iter().all(|(stack, _)| split(stack).is_some()) {
        return Err(Cause::Stacks(
            "its lines have two counts, as those of difffolded.pl do. Give each profile by itself",
        ));
    }
    let scale = if first.iter().any(|(_, count)| count.fract() != 0.0) { FRACTIONS } else { 1.0 };
    let first: Vec<_> = first.iter().map(|(stack, _)| names(stack)).collect();
    let mut output = Output::new(job);
    // The outermost frame is often the command.
    let by_command = first.iter().find_map(|names| output.namer.engine_of(&names.first()?.function));
    let functions = first.iter().flatten().filter(|it| it.module.is_none()).map(|it| &it.function[..]);
    let by_functions = engine_of_functions(functions);
    output.namer.usual_engine = by_functions.filter(|_| by_command.is_none());
    let unit = if scale == 1.0 { Weight::Events } else { Weight::Relative };
    let sampling = Some(Sampling { event: None, hertz: None, unit, has_sleeps: false });
    output.begin(
        by_command.or(by_functions),
        Source { method: "folded stacks".into(), sampling, ..Source::default() },
    );
    output.namer.outermost_is_command = true;

    let mut number = 0;
    each_line(input, |line, _| {
        number += 1;
        match split(line) {
            _ if is_remark(line) => {}
            Some((stack, count)) => {
                let sample = Sample { weight: (count * scale).round() as u64, ..Sample::default() };
                output.sample(&Task::default(), &names(stack), sample);
            }
            None => output.skip_line(number),
        }
        Ok(())
    })?;
    output.finish();
    Ok(())
}
