//! The lines of any text, for a reader that makes no records, such as that of error logs.

use std::io::Read;

use crate::{
    Cause,
    mail::{Damage, Mended},
    text,
};

const HEAD_LEN: u64 = 8 << 10;

/// Gives each line of an [unpacked](crate::unpack) input, without what an encoding, a mail program, a web page or a
/// terminal has put into it. The result is whether the input looks like text at all.
pub fn plain_lines(input: &mut dyn Read, take: &mut dyn FnMut(&str)) -> Result<bool, Cause> {
    let mut head = Vec::new();
    input.take(HEAD_LEN).read_to_end(&mut head)?;
    let mut input: Box<dyn Read> = Box::new(head.as_slice().chain(input));
    if let Some(encoding) = text::wide_encoding(&head) {
        input = Box::new(text::narrowed(input, encoding));
    } else if head.iter().filter(|&&byte| (1..b'\x07').contains(&byte)).count() * 200 > head.len() {
        // NULs do not count: a crash leaves them in a log.
        return Ok(false);
    } else if let Some(damage @ Damage::QuotedPrintable) = Damage::of(&head) {
        input = Box::new(Mended::new(input, damage));
    }
    let each = |_: &mut (), line: &[u8], _| {
        match str::from_utf8(line) {
            Ok(line) if line.is_ascii() && memchr::memchr2(b'&', 0x1b, line.as_bytes()).is_none() => {
                take(line)
            }
            _ => take(&text::without_codes(line)),
        }
        Ok(())
    };
    text::follow_lines(&mut input, None, &mut (), each, |_| {}).map(|()| true)
}
