//! Arguments, results and dumps as text.

use std::io::{self, Write};

use waitscope_analysis::functions::Value;
use waitscope_model::CallValue;

use crate::printable;

fn quoted(bytes: &[u8]) -> String {
    let chunk = |chunk: std::str::Utf8Chunk| {
        let valid = printable(&chunk.valid().replace('\\', r"\\").replace('"', "\\\""));
        valid + &chunk.invalid().escape_ascii().to_string()
    };
    format!("\"{}\"", bytes.utf8_chunks().map(chunk).collect::<String>())
}

/// A value goes without its place where its position tells that.
pub fn list(values: &[Value]) -> String {
    let one = |(at, Value(named)): (usize, &Value)| {
        let text = match &named.value {
            CallValue::Hex(number) => format!("{number:#x}"),
            CallValue::Signed(number) => number.to_string(),
            CallValue::Unsigned(number) => number.to_string(),
            CallValue::Text { bytes, is_cut } => quoted(bytes) + if *is_cut { "…" } else { "" },
            CallValue::Unreadable => "unreadable".to_owned(),
        };
        let is_plain = &*named.place == "ret" || *named.place == format!("arg{}", at + 1);
        if is_plain { text } else { format!("{}={text}", named.place) }
    };
    values.iter().enumerate().map(one).collect::<Vec<_>>().join(", ")
}

/// As `hexdump -C` writes it, with a `*` for lines that repeat the one before.
pub fn hexdump(bytes: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let (mut before, mut repeats) = (&[][..], 0);
    for (at, line) in bytes.chunks(16).enumerate() {
        repeats = if std::mem::replace(&mut before, line) == line { repeats + 1 } else { 0 };
        let mut halves =
            line.chunks(8).map(|half| half.iter().map(|byte| format!("{byte:02x} ")).collect::<String>());
        let [left, right] = [(); 2].map(|()| halves.next().unwrap_or_default());
        let text: String =
            line.iter().map(|&byte| if (b' '..=b'~').contains(&byte) { byte.into() } else { '.' }).collect();
        match repeats {
            0 => writeln!(out, "{:08x}  {left:24} {right:24} |{text}|", 16 * at)?,
            1 => writeln!(out, "*")?,
            _ => {}
        }
    }
    if bytes.is_empty() { Ok(()) } else { writeln!(out, "{:08x}", bytes.len()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_cannot_act_on_the_terminal_or_end_its_quotes() {
        assert_eq!(quoted(b"a\x1b[2J\"\\\xff\n\xc3\xa9"), r#""a\x1b[2J\"\\\xff\né""#);
    }

    #[test]
    fn a_dump_has_the_layout_of_hexdump() {
        let mut out = Vec::new();
        hexdump(&[&[0; 48][..], b"clear\x1btext"].concat(), &mut out).unwrap();
        let expected = "00000000  00 00 00 00 00 00 00 00  00 00 00 00 00 00 00 00  |................|\n*\n\
                        00000030  63 6c 65 61 72 1b 74 65  78 74                    |clear.text|\n0000003a\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
