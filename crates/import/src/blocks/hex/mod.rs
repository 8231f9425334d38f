//! Finds the hex dumps in a text, among prompts, call trees and prose.

mod line;
mod oracle_header;
mod run;

use std::{io::Read, ops::Range};

use line::{BYTEA, Family, Line, ORACLE, Row};
use oracle_header::OracleHeader;
use run::Run;
use waitscope_engines::blocks::{Bytes, Medium, begins_a_block};
use waitscope_model::block::Printed;

use super::BlockError;
use crate::text;

pub const LONGEST_DUMP: usize = 16 << 20;
/// A shorter line of bare numbers does not interrupt a dump.
const LEAST_BYTES: usize = 8;
const MOST_DOUBTFUL: usize = 8;
const MOST_WARNINGS: usize = 10;

pub struct Dump {
    pub bytes: Vec<u8>,
    pub gaps: Vec<Range<usize>>,
    pub printed: Printed,
    pub medium: Option<Medium>,
    /// The engine, if these are only the header and the tail of a block of unknown size.
    pub header_of: Option<&'static str>,
}

impl Dump {
    fn begins_a_block(&self) -> bool {
        begins_a_block(Bytes::new(&self.bytes, &self.gaps))
    }
}

struct Reader<'a> {
    take: &'a mut dyn FnMut(Dump),
    line: u64,
    run: Option<Run>,
    header: Option<OracleHeader>,
    /// Where Oracle has said that its next row begins.
    from: Option<u64>,
    follows_break: bool,
    /// The line before is the one with which `waitscope functions` announces a dump.
    follows_call: bool,
    /// Half of a byte, which a wrapped line has left for the next.
    odd_digit: Option<char>,
    /// Given only if the text has nothing better.
    doubtful: Vec<Dump>,
    has_given: bool,
    warnings: Vec<String>,
    too_long_at: Option<u64>,
}

/// Returns warnings.
pub fn read(input: &mut dyn Read, take: &mut dyn FnMut(Dump)) -> Result<Vec<String>, BlockError> {
    let mut reader = Reader {
        take,
        line: 0,
        run: None,
        header: None,
        from: None,
        follows_break: false,
        follows_call: false,
        odd_digit: None,
        doubtful: Vec::new(),
        has_given: false,
        warnings: Vec::new(),
        too_long_at: None,
    };
    let add = |reader: &mut Reader, line: &[u8], _| {
        if reader.too_long_at.is_none() {
            reader.add(&line::uncoloured(&text::decoded(&text::plain(line))));
        }
        Ok(())
    };
    text::follow_lines(input, None, &mut reader, add, |_| {})?;
    reader.finish()
}

impl Reader<'_> {
    fn add(&mut self, text: &str) {
        self.line += 1;
        let family = self.run.as_ref().map(|run| run.family);
        let line = line::read(text);
        let is_break = !matches!(line, Line::Row(_) | Line::Digits { .. } | Line::Repeat(_));
        match line {
            Line::Row(row) => self.row(row),
            Line::Digits { digits, width, is_bytea } => self.digits(digits, width, is_bytea, text),
            Line::Repeat(times) => {
                self.run.iter_mut().for_each(|run| run.repeat(times));
                if family == Some(Family::Plain) && times.is_none() {
                    self.end_run();
                }
            }
            Line::From(address) => self.from = Some(address - address % 4),
            Line::Blank => {}
            // With no addresses, nothing tells where the next row belongs.
            Line::Elision | Line::Other if family == Some(Family::Plain) => self.end_run(),
            Line::Elision => self
                .run
                .iter_mut()
                .filter(|run| run.repeats_without_end())
                .for_each(|run| run.repeat(Some(0))),
            Line::Other => {}
        }
        self.follows_break = is_break;
        self.follows_call = is_break && (text.contains(" on entry: ") || text.contains(" on return: "));
        if let Some(header) = OracleHeader::begun_by(self.line, text) {
            self.end_run();
            self.end_header();
            self.header = Some(header);
        }
        self.header.iter_mut().for_each(|header| header.add(text));
    }

    fn row(&mut self, mut row: Row) {
        let is_noise = row.family != Family::Gdb && row.text.is_empty() && row.bytes.len() < LEAST_BYTES;
        if let Some(from) =
            self.from.take().filter(|from| row.style == ORACLE && from.wrapping_sub(row.address) < 16)
        {
            row.address = from;
        }
        match &self.run {
            Some(run) if run.goes_on_with(&row) => {}
            Some(_) if is_noise => return,
            _ => self.end_run(),
        }
        if row.style == ORACLE {
            // These rows say the same, and more.
            self.header = None;
        }
        self.end_header();
        let is_from_memory = row.family == Family::Gdb || row.style == BYTEA || self.follows_call;
        let run = self.run.get_or_insert_with(|| Run::of(&row, is_from_memory.then_some(Medium::Memory)));
        run.add(self.line, &row, self.follows_break);
        self.too_long_at = self.too_long_at.or(run.is_too_long().then(|| run.line()));
    }

    fn digits(&mut self, mut digits: String, width: usize, is_bytea: bool, text: &str) {
        let (family, style) = (Family::Plain, if is_bytea { BYTEA } else { "plain hex" });
        let mut row =
            Row { family, style, address: 0, address_digits: 0, bytes: Vec::new(), width, text: "" };
        match &mut self.run {
            _ if is_bytea => self.end_run(),
            // hexdump and od end with an address alone.
            Some(run) if run.family == Family::Words && run.address_digits == digits.len() => {
                (row.family, row.address) = (run.family, line::number(&digits).unwrap_or_default());
                if run.goes_on_with(&row) {
                    run.add(self.line, &row, false);
                }
                return self.end_run();
            }
            Some(run) if run.family == Family::Gdb && !self.follows_break && text.contains("0x") => {
                run.lengthen(&line::bytes_of(&digits).collect::<Vec<_>>(), width);
                return self.too_long_at = run.is_too_long().then(|| run.line());
            }
            Some(run) if run.family == Family::Plain => {
                digits.insert_str(0, &String::from_iter(self.odd_digit.take()))
            }
            Some(_) if digits.len() < 2 * LEAST_BYTES => return,
            None if digits.len() < 2 * LEAST_BYTES && !digits.len().is_multiple_of(2) => return,
            _ => self.end_run(),
        }
        row.bytes = line::bytes_of(&digits).collect();
        self.row(row);
        self.odd_digit = digits.chars().last().filter(|_| !digits.len().is_multiple_of(2));
    }

    fn give(&mut self, dump: Dump) {
        self.has_given = true;
        (self.take)(dump);
    }

    fn end_header(&mut self) {
        if let Some(dump) = self.header.take().and_then(|header| header.dump()) {
            self.give(dump);
        }
    }

    fn end_run(&mut self) {
        let (Some(run), has_odd_digit) = (self.run.take(), self.odd_digit.take().is_some()) else { return };
        let Some(dumps) = run.dumps() else { return self.too_long_at = Some(run.line()) };
        let is_sure = run.is_surely_a_dump() || dumps.iter().any(Dump::begins_a_block);
        let flaw = match run.repeats_without_end() {
            true => {
                Some("has a * with no address after it, and is read only that far. Dump it again with -v")
            }
            false => has_odd_digit.then_some("has an odd number of digits, so one was lost or added"),
        };
        if let Some(flaw) = flaw.filter(|_| is_sure && self.warnings.len() < MOST_WARNINGS) {
            self.warnings.push(format!("The dump at line {} {flaw}.", run.line()));
        }
        for dump in dumps {
            if is_sure {
                self.give(dump);
            } else if self.doubtful.len() < MOST_DOUBTFUL {
                self.doubtful.push(dump);
            }
        }
    }

    fn finish(mut self) -> Result<Vec<String>, BlockError> {
        if self.too_long_at.is_none() {
            self.end_run();
            self.end_header();
        }
        match self.too_long_at {
            Some(line) => return Err(BlockError::DumpTooLong { line }),
            None if self.has_given => {}
            None if self.doubtful.is_empty() => return Err(BlockError::NoDump),
            None => self.doubtful.into_iter().for_each(self.take),
        }
        Ok(self.warnings)
    }
}

#[cfg(test)]
mod tests;
