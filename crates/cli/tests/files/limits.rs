//! Past the limits in docs/inputs.md, a reader refuses, and needs little memory or time to do so.

use waitscope_format::{MAX_PAYLOAD, Writer};

use crate::program::{Folder, PROGRAM, Run};

const TRACE: &[u8] = include_bytes!("../../../../testdata/oracle/9i.trc");
const AWR: &[u8] = include_bytes!("../../../../testdata/oracle/awr-19c.txt");
const PACKETS: &[u8] = include_bytes!("../../../../fuzz/seeds/packets/postgres.pcap");
const MIB: usize = 1 << 20;
const BOMB: &[&str] = &["over 1100 times its size", "unpack it first"];

/// With 400 MiB of data and 20 s of CPU time. Without its limit, a reader would need far more of one.
fn capped(command: &str, input: &[u8]) -> Run {
    let script = format!("ulimit -d {} && ulimit -t 20 && exec \"$0\" {command}", 400 << 10);
    Run::of(&mut Folder::with("in", input).command("sh", &["-c", &script, PROGRAM]))
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

/// `start`, and then `piece` for 100 GiB or so.
fn bomb(start: &[u8], piece: &[u8]) -> Vec<u8> {
    let frames = packed(&piece.repeat(MIB / piece.len())).repeat(1000);
    [packed(&packed(start)), packed(&frames).repeat(100)].concat()
}

/// Its directory names the one stored member `count` times.
fn zip_repeating(member: &[u8], count: u16) -> Vec<u8> {
    let figures = [crc32fast::hash(member), member.len() as u32, member.len() as u32].map(u32::to_le_bytes);
    let about = [&[20, 0][..], &[0; 8], &figures.concat(), &[5, 0, 0, 0]].concat();
    let content = [b"PK\x03\x04", &about[..], b"00000", member].concat();
    let entry =
        |number| [b"PK\x01\x02\x14\0", &about[..], &[0; 14], format!("{number:05}").as_bytes()].concat();
    let directory: Vec<_> = (0..count).flat_map(entry).collect();
    let places = [directory.len() as u32, content.len() as u32].map(u32::to_le_bytes).concat();
    [&content, &directory, &b"PK\x05\x06\0\0\0\0"[..], &count.to_le_bytes().repeat(2), &places, &[0, 0]]
        .concat()
}

fn empty_capture() -> Vec<u8> {
    Writer::new(Vec::new()).unwrap().finish().unwrap()
}

/// Of a chunk of totals.
fn chunk_header(stored_len: usize, checksum: u32) -> Vec<u8> {
    let figures = [stored_len as u32, MAX_PAYLOAD as u32, checksum].map(u32::to_le_bytes).concat();
    let header = [&b"\x89WSK\x03\0"[..], &[0; 32], &figures].concat();
    [&header[..], &crc32fast::hash(&header).to_le_bytes()].concat()
}

#[test]
fn every_way_in_refuses_a_decompression_bomb() {
    capped("report in", &bomb(&empty_capture(), b"x")).assert_refused(1, BOMB);
    capped("report - < in", &zip_repeating(&bomb(&empty_capture(), b"x"), 9)).assert_refused(1, BOMB);
    capped("decode --summary in", &bomb(b"\x01", b"\x01")).assert_refused(1, BOMB);
    let frame = [[0, 0, 60_000, 60_000].map(u32::to_le_bytes).concat(), vec![0; 60_000]].concat();
    capped("net packets in", &bomb(&PACKETS[..24], &frame)).assert_refused(1, BOMB);
}

#[test]
fn a_datafile_of_mostly_zeros_is_no_bomb() {
    let start = include_bytes!("../../../../fuzz/seeds/blocks/postgres-heap");
    let file = packed(&[packed(start), packed(&vec![0; MIB]).repeat(40)].concat());
    assert!(capped("decode --summary in", &file).result().contains("5,121 blocks"));
}

#[test]
fn a_captures_own_compression_counts_too() {
    // No value begins with this byte.
    let stored = packed(&vec![0xc1; MAX_PAYLOAD]);
    let chunk = [chunk_header(stored.len(), crc32fast::hash(&stored)), stored].concat();
    capped("report in", &packed(&[empty_capture(), chunk.repeat(10_000)].concat())).assert_refused(1, BOMB);
}

#[test]
fn false_chunks_cannot_have_the_same_bytes_checked_again_and_again() {
    let capture = [empty_capture(), chunk_header(MAX_PAYLOAD, 0).repeat(600_000)].concat();
    capped("report in", &capture).assert_refused(1, &["chunks that overlap", "Copy it again"]);
}

#[test]
fn layers_members_and_windows_are_limited_for_every_command() {
    let layers = (0..5).fold(TRACE.to_vec(), |bytes, _| packed(&bytes));
    let members = zip_repeating(b"x", 50_001);
    // Each header asks for 2 GiB.
    let windows = [
        &b"\x28\xb5\x2f\xfd\x00\xa8\x09\0\0x"[..],
        b"\x5d\0\0\0\x80\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0",
    ];
    for command in ["report in", "decode in", "net packets in"] {
        capped(command, &layers).assert_refused(1, &["more than 4 times"]);
        capped(command, &members).assert_refused(1, &["over 50000 members"]);
        windows.iter().for_each(|input| capped(command, input).assert_refused(1, &["memory"]));
    }
}

#[test]
fn an_endless_line_is_refused_in_every_text_format() {
    let formats: [(&str, &[u8]); 4] = [
        ("report in", TRACE),
        ("heatmap in", include_bytes!("../../../../fuzz/seeds/latencies/bcc.txt")),
        ("cpu in", include_bytes!("../../../../fuzz/seeds/stacks/script.txt")),
        ("decode in", include_bytes!("../../../../fuzz/seeds/hex/xxd.txt")),
    ];
    for (command, start) in formats {
        capped(command, &bomb(start, b"x")).assert_refused(1, &["a line of over 16 MiB"]);
    }
    capped("doctor --explain in", &bomb(b"ORA-00001\n", b"x")).assert_refused(1, &["it is not text"]);
}

#[test]
fn files_that_are_read_whole_have_a_size() {
    let padded = |start: &[u8], length| [start, &vec![b' '; length]].concat();
    capped("report in", &padded(AWR, 64 * MIB)).assert_refused(1, &["longer than 64 MiB"]);
    capped("diff in in", &padded(b"{\"waitscope_lab\"", 32 * MIB)).assert_refused(1, &["longer than 32 MiB"]);
    capped("report in", &[AWR, &vec![b'\n'; 20 * MIB]].concat()).assert_refused(1, &["over 500000 lines"]);
}

#[test]
fn a_mail_of_parts_within_parts_is_refused() {
    let part = |depth| format!("Content-Type: multipart/mixed; boundary={depth}x\n\n--{depth}x\n");
    capped("report in", (0..3000).map(part).collect::<String>().as_bytes()).assert_refused(1, &["mail"]);
}

#[test]
fn a_wide_table_or_a_long_title_is_not_copied_for_each_row() {
    let db_time = |more: String| {
        capped("report in --format=json", &[AWR, more.as_bytes()].concat()).json()["db_time_s"]
            .as_f64()
            .unwrap()
    };
    let wide = format!("\nEvent\n{}\n{}", "-- ".repeat(8000), "a  1\n".repeat(8000));
    let titled = format!("\n{} DB/Inst:\n{}", "x".repeat(200_000), "a\n-- --\n".repeat(4000));
    assert_eq!([db_time(wide), db_time(titled)], [db_time(String::new()); 2]);
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames() {
    let folded = format!("db;main 1\ndb;{}leaf 2\n", "a;".repeat(100_000));
    let run = capped("cpu in --format=folded", folded.as_bytes());
    let deep = run.result().lines().find(|line| line.ends_with(";leaf 2")).unwrap();
    assert!((4090..4100).contains(&deep.split(';').count()));
    capped("cpu in --format=html", folded.as_bytes()).result();
}

#[test]
fn a_packet_that_claims_gigabytes_ends_the_reading() {
    let record = [0, 0, u32::MAX, 100].map(u32::to_le_bytes).concat();
    let run = capped("net packets in", &bomb(&[PACKETS, &record].concat(), b"x"));
    assert!(run.result().contains("1 connection") && run.stderr.contains("damaged at byte"), "{run:?}");
}
