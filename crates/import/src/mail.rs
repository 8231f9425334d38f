//! Undoes what a mail program does to whole lines: it encodes them, or breaks the long ones.

use std::io::{self, BufRead, BufReader, Read};

use memchr::memmem;

use crate::{text::LONGEST_LINE, trace};

const ENCODING: &[u8] = b"Content-Transfer-Encoding: quoted-printable";

#[derive(Clone, Copy)]
pub enum Damage {
    QuotedPrintable,
    /// Lines were broken at a space, or at any byte if there is no `glue`.
    Wrapped {
        width: usize,
        glue: &'static [u8],
    },
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

impl Damage {
    pub fn of(head: &[u8]) -> Option<Self> {
        let lines: Vec<_> = head.split_inclusive(|&byte| byte == b'\n').map(without_ending).collect();
        let width = text_width(lines.iter().copied());
        let is_encoded = lines.iter().any(|line| line.eq_ignore_ascii_case(ENCODING))
            || width <= 76 && memmem::find_iter(head, "=3D").nth(10).is_some();
        if is_encoded {
            return Some(Self::QuotedPrintable);
        }
        let mended = |glue: &'static [u8]| {
            let was_one = |pair: &&[&[u8]]| {
                was_broken(pair[0], pair[1], width, glue) && trace::is_exact_line(&pair.join(glue))
            };
            (lines.windows(2).filter(was_one).count(), glue)
        };
        let (count, glue) = (width <= 132).then(|| mended(b" ").max(mended(b"")))?;
        (count > 0).then_some(Self::Wrapped { width, glue })
    }
}

/// A mail program leaves a long word whole.
pub fn text_width<'a>(lines: impl Iterator<Item = &'a [u8]>) -> usize {
    lines.filter(|line| line.trim_ascii().contains(&b' ')).map(<[u8]>::len).max().unwrap_or(0)
}

fn was_broken(line: &[u8], next: &[u8], width: usize, glue: &[u8]) -> bool {
    let next_word = next.split(|&byte| byte == b' ').next().unwrap_or_default();
    let is_full = match glue {
        [] => line.len() == width && !next.is_empty(),
        _ => !next_word.is_empty() && line.len() + 1 + next_word.len() > width,
    };
    is_full && !trace::starts_line(next)
}

pub struct Mended<R> {
    input: BufReader<R>,
    damage: Damage,
    previous: Option<Vec<u8>>,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: Read> Mended<R> {
    pub fn new(input: R, damage: Damage) -> Self {
        Self { input: BufReader::new(input), damage, previous: None, ready: io::Cursor::default() }
    }

    /// `None` at the end.
    fn next_piece(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut whole = Vec::new();
        (&mut self.input).take(LONGEST_LINE as u64).read_until(b'\n', &mut whole)?;
        let line = without_ending(&whole);
        Ok(match self.damage {
            Damage::QuotedPrintable if whole.is_empty() => None,
            Damage::QuotedPrintable if line.eq_ignore_ascii_case(ENCODING) => Some(Vec::new()),
            Damage::QuotedPrintable => {
                let (text, ending) =
                    line.strip_suffix(b"=").map_or((line, &whole[line.len()..]), |it| (it, &[]));
                // The decoder drops spaces at the end, which count before a soft break.
                let spaces = &text[text.trim_ascii_end().len()..];
                let decoded = quoted_printable::decode(text, quoted_printable::ParseMode::Robust);
                Some([&decoded.map_err(io::Error::other)?, spaces, ending].concat())
            }
            Damage::Wrapped { .. } if whole.is_empty() => {
                self.previous.take().map(|last| last[without_ending(&last).len()..].to_vec())
            }
            Damage::Wrapped { width, glue } => {
                let joint = match &self.previous {
                    Some(previous) if was_broken(without_ending(previous), line, width, glue) => glue,
                    Some(previous) => &previous[without_ending(previous).len()..],
                    None => &[],
                };
                let piece = [joint, line].concat();
                self.previous = Some(whole);
                Some(piece)
            }
        })
    }
}

impl<R: Read> Read for Mended<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.ready.read(buffer)? {
                0 if !buffer.is_empty() => match self.next_piece()? {
                    Some(piece) => self.ready = io::Cursor::new(piece),
                    None => return Ok(0),
                },
                length => return Ok(length),
            }
        }
    }
}
