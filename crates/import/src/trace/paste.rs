//! Finding a trace's lines in text that was indented, quoted, numbered, or has lost its line breaks.

use xxhash_rust::xxh3::xxh3_64;

use crate::text::after_line_number;

/// Each starts a line of a trace, wherever it stands.
const STARTS: [&str; 19] = [
    "PARSING IN CURSOR #",
    "PARSE ERROR #",
    "PARSE #",
    "EXEC #",
    "FETCH #",
    "CLOSE #",
    "WAIT #",
    "STAT #",
    "BINDS #",
    "ERROR #",
    "SORT UNMAP #",
    "UNMAP #",
    "XCTEND rlbk",
    "END OF STMT",
    "RPC CALL:",
    "RPC BINDS:",
    "RPC EXEC:",
    "Bind#",
    "value=",
];

const WITH_FREE_WORDS: [&[u8]; 3] = [b"WAIT #", b"PARSING IN CURSOR #", b"PARSE ERROR #"];

/// The length of the word that starts a line here, if one does.
fn start_at(text: &[u8], at: usize) -> Option<usize> {
    let (rest, before) = (&text[at..], at.checked_sub(1).map_or(b' ', |before| text[before]));
    let run = |wanted: fn(&u8) -> bool| rest.iter().take_while(|byte| wanted(byte)).count();
    match rest[0] {
        _ if before.is_ascii_alphabetic() || before == b'_' => None,
        b'*' => rest
            .starts_with(b"*** ")
            .then_some(3)
            .filter(|_| before != b'*' && rest[4..].first().is_some_and(|it| !it.is_ascii_lowercase())),
        b'=' => Some(run(|&byte| byte == b'=')).filter(|&length| length >= 21),
        b'L' if rest.starts_with(b"LOB") => Some(run(u8::is_ascii_uppercase))
            .filter(|&name| [&b": c="[..], b": type="].iter().any(|it| rest[name..].starts_with(it))),
        first @ (b'A'..=b'Z' | b'v') => {
            let mut alike = STARTS.iter().map(|start| start.as_bytes()).filter(|start| start[0] == first);
            alike.find(|start| rest.starts_with(start)).map(<[u8]>::len)
        }
        _ => None,
    }
}

/// What stands before the first line of a trace in `text`, and those lines.
pub fn split(text: &[u8]) -> (&[u8], Vec<&[u8]>) {
    let (mut starts, mut at) = (Vec::<usize>::new(), 0);
    while at < text.len() {
        // A mutex wait has a parameter of that name, and a statement may have such a column.
        let is_own_word = || {
            let line = starts.last().map_or(&[][..], |&start| &text[start..]);
            text[at..].starts_with(b"value=") && WITH_FREE_WORDS.iter().any(|it| line.starts_with(it))
        };
        let length = start_at(text, at).filter(|_| !is_own_word());
        starts.extend(length.map(|_| at));
        at += length.unwrap_or(1);
    }
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let lines = starts.iter().zip(ends).map(|(&start, end)| text[start..end].trim_ascii_end()).collect();
    (&text[..starts.first().copied().unwrap_or(text.len())], lines)
}

/// What a paste has put before each line.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Margin {
    #[default]
    None,
    Numbers,
    Fixed(Vec<u8>),
}

impl Margin {
    /// `None` if `before` is more than a margin, so that the line only speaks of a trace.
    pub fn of(before: &[u8]) -> Option<Self> {
        let is_margin = |bytes: &[u8]| bytes.iter().all(|byte| b" \t>|\"'`\x0c".contains(byte));
        match after_line_number(before) {
            _ if before.is_empty() => Some(Self::None),
            Some((_, rest)) if is_margin(rest) => Some(Self::Numbers),
            _ => is_margin(before).then(|| Self::Fixed(before.to_vec())),
        }
    }

    pub fn strip<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        match self {
            Self::None => line,
            Self::Numbers => after_line_number(line).map_or(line, |(_, rest)| rest),
            Self::Fixed(margin) if line.trim_ascii_end() == margin.trim_ascii_end() => &[],
            Self::Fixed(margin) => line.strip_prefix(&margin[..]).unwrap_or(line),
        }
    }
}

/// The statement that follows its introduction on the same line. If the paste is numbered, so are its lines.
pub fn joined_text(introduction: &[u8], is_numbered: bool) -> Vec<u8> {
    let is_field = |word: &&[u8]| {
        let keys = ["len=", "dep=", "uid=", "oct=", "lid=", "tim=", "hv=", "ad=", "sqlid=", "err="];
        word.is_empty() || keys.iter().any(|key| word.starts_with(key.as_bytes()))
    };
    let after_cursor = introduction.splitn(2, |&byte| byte == b'#').last().unwrap_or_default();
    let mut words = after_cursor.split(|&byte| byte == b' ').skip(1).skip_while(is_field).peekable();
    let number = |word: &[u8]| str::from_utf8(word).ok()?.parse::<u64>().ok();
    let mut next = words.next_if(|_| is_numbered).and_then(number).and_then(|first| first.checked_add(1));
    let mut text = Vec::new();
    for word in words {
        if next.is_some() && number(word) == next {
            next = next.and_then(|it| it.checked_add(1));
            text.push(b'\n');
        } else {
            text.extend(text.last().filter(|&&last| last != b'\n').map(|_| b' '));
            text.extend(word);
        }
    }
    let text = text.trim_ascii_end();
    match memchr::memmem::find(text, b"--").filter(|&at| !is_numbered && is_outside_quotes(&text[..at])) {
        // Nothing tells where the comment ended. A hint stands for the rest, and keeps statements apart.
        Some(at) => {
            [&text[..at], format!("/*+ line breaks lost, {:x} */", xxh3_64(text) as u32).as_bytes()].concat()
        }
        None => text.to_vec(),
    }
}

fn is_outside_quotes(before: &[u8]) -> bool {
    memchr::memchr_iter(b'\'', before).count().is_multiple_of(2)
}
