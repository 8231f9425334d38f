//! Names the files that are given by mistake.

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\x7fELF", "a program or a core dump"),
    (b"PERFILE2", "a perf.data file"),
    (b"PGDMP", "a pg_dump archive"),
    (b"SQLite format 3", "a SQLite database"),
    (b"%PDF", "a PDF document"),
    (b"\x89PNG", "a PNG image"),
    (b"\x89WSC", "one that was cut off at once, or copied in text mode"),
    (b"\xd4\xc3\xb2\xa1", "a packet capture"),
    (b"\x0a\x0d\x0d\x0a", "a packet capture"),
    (b"7z\xbc\xaf", "a 7-Zip archive, which has to be unpacked first"),
    (b"\x04\x22\x4d\x18", "an LZ4 file, which has to be unpacked first"),
];

pub fn looks_like(head: &[u8]) -> Option<&'static str> {
    if let Some((_, name)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
        return Some(name);
    }
    let is_text = head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    is_text.then(|| match head.trim_ascii_start() {
        [b'<', ..] => "HTML or XML",
        [b'{', ..] => "JSON",
        _ => "text",
    })
}

pub fn is_tar(head: &[u8]) -> bool {
    head.get(257..262) == Some(b"ustar")
}
