//! Turns the lines of a file into the events of a trace: it gathers statements' texts and bind values,
//! repairs what a paste did, and counts what it cannot read.

use super::{
    context,
    line::{self, Introduction, Line},
    paste::{self, Margin},
};
use crate::{Cause, text};

/// Oracle's own limit on recursive SQL is 50.
pub const DEEPEST: u64 = 250;
/// How far past an `END OF STMT` the length of a statement is believed.
const LONGEST_DOUBT: usize = 64 << 10;
const LONGEST_STATEMENT: usize = 4 << 20;
const MOST_BIND_BYTES: usize = 2000;

pub trait Listener {
    /// Any but an introduction or binds, with its number in the file.
    fn line(&mut self, line: &Line, number: u64);
    fn statement(&mut self, introduction: &Introduction, text: &[u8], is_cut: bool, number: u64);
    /// Each value is followed by a NUL.
    fn binds(&mut self, cursor: u64, values: &[u8]);
    /// A line that is none of a trace's own, such as one of a header.
    fn header(&mut self, line: &[u8]);
    /// The file is still being written, and has no more for now.
    fn pause(&mut self) {}
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Lines,
    Text(Introduction),
    Binds(Option<u64>),
    /// Inside a value that has line breaks, with the most bytes that it may still have.
    Value(Option<u64>, usize),
}

#[derive(Default)]
pub struct Reader {
    state: State,
    pub lines: u64,
    /// The statement or bind values so far.
    gathered: Vec<u8>,
    /// Where the first `END OF STMT` began in the statement, though its length says that it goes on.
    doubtful_end: Option<usize>,
    text_line: u64,
    margin: Margin,
    is_typeset: bool,
    was_ever_typeset: bool,
    /// The end of the line that gives the next value's length.
    bind_sizes: [u8; 20],
    has_trace: bool,
    /// Lines not understood, and the first one's number. Those after the last line of the trace do not count.
    pub unread: Option<(u64, u64)>,
    trailing: Option<(u64, u64)>,
    pub is_cut: bool,
    latest_time: u64,
}

#[inline]
fn is_closed(value: &[u8]) -> bool {
    value.trim_ascii_end().ends_with(b"\"") || value.trim_ascii_end().ends_with(b"\"...")
}

impl Reader {
    pub fn has_trace(&self) -> bool {
        self.has_trace
    }

    #[inline]
    pub fn take(&mut self, line: &[u8], is_ended: bool, listener: &mut impl Listener) -> Result<(), Cause> {
        self.lines += 1;
        match self.state {
            State::Text(introduction) => return self.take_text(&introduction, line, listener),
            State::Binds(_) if matches!(line, [] | [b' ', ..]) && self.margin == Margin::None => {
                self.take_bind(line);
                return Ok(());
            }
            State::Value(cursor, left) if line.len() <= left + b"\"...".len() => {
                self.state = match is_closed(line) {
                    true => State::Binds(cursor),
                    false => State::Value(cursor, left.saturating_sub(line.len() + 1)),
                };
                return Ok(());
            }
            State::Value(cursor, _) => self.state = State::Binds(cursor),
            _ => {}
        }
        match line::as_written(line) {
            Some(line) if is_ended => {
                if self.margin != Margin::None {
                    self.margin = Margin::None;
                }
                self.is_typeset = false;
                self.accept(&line, listener)
            }
            _ => self.repair(line, is_ended, listener),
        }
    }

    #[inline(always)]
    fn accept(&mut self, line: &Line, listener: &mut impl Listener) -> Result<(), Cause> {
        // A time stamp may fall among the lines of binds.
        if let (State::Binds(_), Line::Marker(_)) = (&self.state, line) {
            listener.line(line, self.lines);
            return Ok(());
        }
        if let State::Binds(cursor) = std::mem::take(&mut self.state) {
            cursor.inspect(|&cursor| listener.binds(cursor, &self.gathered));
        }
        if let Some((count, first)) = self.trailing.take() {
            let (before, first) = self.unread.unwrap_or((0, first));
            self.unread = Some((before + count, first));
        }
        match *line {
            Line::Introduction(Introduction { depth, .. }) | Line::Call(line::Call { depth, .. })
                if depth > DEEPEST =>
            {
                return Err(Cause::TooDeep { line: self.lines, limit: DEEPEST });
            }
            Line::Introduction(introduction) => {
                (self.state, self.text_line, self.doubtful_end, self.has_trace) =
                    (State::Text(introduction), self.lines, None, true);
                self.gathered.clear();
            }
            Line::Binds(cursor) => {
                self.state = State::Binds(cursor);
                self.gathered.clear();
            }
            Line::Call(line::Call { end, .. })
            | Line::Wait(line::Wait { end, .. })
            | Line::Cursorless(_, line::Call { end, .. }) => {
                (self.has_trace, self.latest_time) = (true, end.unwrap_or(self.latest_time));
                listener.line(line, self.lines);
            }
            _ => listener.line(line, self.lines),
        }
        Ok(())
    }

    #[cold]
    fn repair(&mut self, line: &[u8], is_ended: bool, listener: &mut impl Listener) -> Result<(), Cause> {
        let plain = text::plain(line);
        let (before, pieces) = paste::split(&plain);
        // Several lines in one may follow anything, such as the header that they were joined to.
        let Some(margin) =
            Margin::of(before).or((pieces.len() > 2).then_some(Margin::None)).filter(|_| !pieces.is_empty())
        else {
            return self.take_other(&plain, listener);
        };
        let ends_in_number = |piece: &&[u8]| {
            piece.rsplit(|&byte| byte == b' ').next().is_some_and(|word| word.iter().all(u8::is_ascii_digit))
        };
        let is_numbered =
            margin == Margin::Numbers || pieces.len() > 2 && pieces.iter().take(2).all(ends_in_number);
        (self.margin, self.is_typeset) = (margin, plain != line);
        self.was_ever_typeset |= self.is_typeset;
        for (position, &piece) in pieces.iter().enumerate() {
            let is_last = position + 1 == pieces.len();
            match self.state {
                State::Text(introduction) => {
                    self.take_text(&introduction, piece, listener)?;
                    continue;
                }
                State::Binds(_) if matches!(piece.first(), Some(b'v')) || piece.starts_with(b"Bind#") => {
                    let without_number =
                        piece.rsplitn(2, |&byte| byte == b' ').last().filter(|_| is_numbered && !is_last);
                    self.take_bind(without_number.unwrap_or(piece));
                    continue;
                }
                _ => {}
            }
            // A file that was cut in the middle of its last time still seems to have one.
            let seems_cut = |line: &Line| matches!(*line, Line::Call(line::Call { end: Some(end), .. }) | Line::Wait(line::Wait { end: Some(end), .. }) if end < self.latest_time / 2);
            match line::leniently(piece).filter(|line| is_ended || !is_last || !seems_cut(line)) {
                Some(line) => self.accept(&line, listener)?,
                None if is_last && !is_ended => self.is_cut = true,
                None => self.note_unread(true),
            }
            if let State::Text(introduction) = self.state {
                self.gathered = paste::joined_text(piece, is_numbered);
                if !self.gathered.is_empty() && (introduction.error.is_some() || !is_last) {
                    self.end_text(&introduction, self.gathered.len(), false, listener);
                } else if !self.gathered.is_empty() {
                    self.gathered.push(b'\n');
                }
            }
        }
        Ok(())
    }

    fn take_other(&mut self, line: &[u8], listener: &mut impl Listener) -> Result<(), Cause> {
        let stripped = self.margin.strip(line);
        let bare = text::after_line_number(line).map_or(line, |(_, rest)| rest);
        let bare = &bare[bare.iter().take_while(|byte| b" \t>|\x0c".contains(byte)).count()..];
        if let Some(line) = line::leniently(bare) {
            return self.accept(&line, listener);
        }
        if matches!(self.state, State::Binds(_)) {
            self.take_bind(stripped);
        } else if context::is_header(bare.trim_ascii()) {
            listener.header(bare.trim_ascii());
        } else if !bare.trim_ascii().is_empty() {
            self.note_unread(false);
        }
        Ok(())
    }

    /// Text that is not the trace's own counts only between lines that are.
    fn note_unread(&mut self, is_own: bool) {
        if is_own || self.has_trace {
            let (count, first) =
                if is_own { &mut self.unread } else { &mut self.trailing }.get_or_insert((0, self.lines));
            (*count, *first) = (*count + 1, self.lines.min(*first));
        }
    }

    #[inline]
    fn take_bind(&mut self, line: &[u8]) {
        match line.trim_ascii_start() {
            _ if self.gathered.len() > MOST_BIND_BYTES => {}
            [b'B', b'i', b'n', b'd', b'#', ..] | [b'b', b'i', b'n', b'd', b' ', ..] => self.gathered.push(0),
            [b'v', b'a', b'l', b'u', b'e', b'=', value @ ..] if self.gathered.pop().is_some() => {
                self.gathered.extend(
                    value.trim_ascii_end().iter().take(MOST_BIND_BYTES / 4).filter(|&&byte| byte != 0),
                );
                self.gathered.push(0);
                if let ([b'"', rest @ ..], State::Binds(cursor)) = (value, self.state)
                    && !is_closed(rest)
                    && !rest.contains(&b'"')
                    && let Some(length) = line::field(&self.bind_sizes, "avl")
                {
                    self.state =
                        State::Value(cursor, (length as usize).min(LONGEST_DOUBT).saturating_sub(rest.len()));
                }
            }
            [b'k', ..] => self.bind_sizes = line.last_chunk().copied().unwrap_or_default(),
            _ => {}
        }
    }

    fn take_text(
        &mut self,
        introduction: &Introduction,
        line: &[u8],
        listener: &mut impl Listener,
    ) -> Result<(), Cause> {
        let plain;
        // The line that introduces a failed statement has no quotes to tell by.
        let is_typeset = self.is_typeset || self.was_ever_typeset && introduction.error.is_some();
        let line = self.margin.strip(if is_typeset || line.starts_with(b"END") && !line.is_ascii() {
            plain = text::plain(line);
            &plain
        } else {
            line
        });
        // The length may count a NUL that is not printed.
        let is_long_enough = self.gathered.len() + 1 >= introduction.length;
        let is_end = line.trim_ascii_start().starts_with(b"END OF STMT");
        if is_end
            && (is_long_enough
                && (self.doubtful_end.is_none() || self.gathered.len() <= introduction.length + 1))
        {
            self.end_text(introduction, self.gathered.len(), false, listener);
            return Ok(());
        }
        if let Some(end) =
            self.doubtful_end.filter(|end| is_long_enough || self.gathered.len() > end + LONGEST_DOUBT)
        {
            return self.rewind(introduction, end, Some(line), listener);
        }
        let may_end = is_long_enough || introduction.error.is_some();
        if may_end && (introduction.error.is_some() && is_long_enough || line::as_written(line).is_some()) {
            self.end_text(introduction, self.gathered.len(), false, listener);
            self.lines -= 1;
            return self.take(line, true, listener);
        }
        if is_end {
            self.doubtful_end.get_or_insert(self.gathered.len());
        }
        if self.gathered.len() + line.len() > LONGEST_STATEMENT {
            return Err(Cause::StatementTooLong { line: self.text_line, limit: LONGEST_STATEMENT });
        }
        self.gathered.extend(line);
        self.gathered.push(b'\n');
        Ok(())
    }

    /// The first `END OF STMT` was the end after all, so what followed it is read again.
    fn rewind(
        &mut self,
        introduction: &Introduction,
        end: usize,
        next: Option<&[u8]>,
        listener: &mut impl Listener,
    ) -> Result<(), Cause> {
        let rest = self.gathered.split_off(end);
        self.end_text(introduction, end, false, listener);
        let lines: Vec<_> = rest[..rest.len() - 1].split(|&byte| byte == b'\n').skip(1).chain(next).collect();
        // Their margin is gone already.
        let margin = std::mem::take(&mut self.margin);
        // Where line breaks were lost, these are more than the file's own lines.
        let number = self.lines;
        self.lines = number.saturating_sub(lines.len() as u64);
        lines.into_iter().try_for_each(|line| self.take(line, true, listener))?;
        (self.margin, self.lines) = (margin, number);
        Ok(())
    }

    fn end_text(
        &mut self,
        introduction: &Introduction,
        end: usize,
        is_cut: bool,
        listener: &mut impl Listener,
    ) {
        let text = &self.gathered[..end];
        // Nothing marks the end of one that failed, so blank lines around it are not its own.
        let text = if introduction.error.is_some() { text.trim_ascii() } else { text };
        listener.statement(introduction, text.strip_suffix(b"\n").unwrap_or(text), is_cut, self.text_line);
        self.state = State::Lines;
    }

    pub fn finish(&mut self, listener: &mut impl Listener) -> Result<(), Cause> {
        while let State::Text(introduction) = self.state {
            match self.doubtful_end.take() {
                Some(end) => self.rewind(&introduction, end, None, listener)?,
                None => {
                    self.is_cut |= introduction.error.is_none();
                    self.end_text(&introduction, self.gathered.len(), introduction.error.is_none(), listener);
                }
            }
        }
        Ok(())
    }
}
