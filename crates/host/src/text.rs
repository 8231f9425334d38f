//! Small files that people write, as any editor may have saved them.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

const LONGEST: u64 = 1 << 20;

/// With a line feed after each line, whatever ended it.
pub fn decoded(bytes: &[u8]) -> String {
    let text: String = match Encoding::for_bom(bytes) {
        Some((marked, _)) => marked.decode(bytes).0.into_owned(),
        // Line by line, so that one comment from an old editor does not garble a password.
        None => {
            let encoding = |line| if str::from_utf8(line).is_ok() { UTF_8 } else { WINDOWS_1252 };
            let lines = bytes.split_inclusive(|&byte| byte == b'\n' || byte == b'\r');
            lines.map(|line| encoding(line).decode_without_bom_handling(line).0).collect()
        }
    };
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// [`decoded`], or [`ErrorKind::FileTooLarge`] past 1 MiB.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LONGEST + 1).read_to_end(&mut bytes)? as u64 > LONGEST {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is longer than {} MiB", LONGEST >> 20),
        ));
    }
    Ok(decoded(&bytes))
}

/// What an editor shows no sign of, and a server that takes the bytes as they are trips over. It follows "it".
pub fn hidden_flaw(bytes: &[u8]) -> Option<&'static str> {
    let ends_alone = |pair: &[u8]| pair[0] == b'\r' && !b"\r\n".contains(&pair[1]);
    match Encoding::for_bom(bytes) {
        Some((_, 2)) => Some("is in UTF-16"),
        Some(_) => Some("begins with a byte order mark"),
        None if bytes.contains(&0) => None,
        None => bytes.windows(2).any(ends_alone).then_some("has lines that end in a carriage return alone"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_text_and_tells_whether_a_server_would_mind() {
        let text = "# café\n\nuser=zoë\n";
        let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let forms: [(Vec<u8>, bool); 7] = [
            (text.into(), false),
            (text.replace('\n', "\r\n").into(), false),
            (text.replace('\n', "\r\r\n").into(), false),
            (b"# caf\xe9\n\nuser=zo\xc3\xab\n".into(), false),
            (text.replace('\n', "\r").into(), true),
            (format!("\u{feff}{text}").into(), true),
            (wide, true),
        ];
        for (bytes, is_flawed) in forms {
            assert_eq!((&decoded(&bytes)[..], hidden_flaw(&bytes).is_some()), (text, is_flawed), "{bytes:?}");
        }
    }
}
