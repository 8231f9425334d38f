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
fn a_wide_page_or_a_repeated_heading_is_not_gone_through_for_each_row() {
    let page = include_str!("../../../../fuzz/seeds/awr/awr-rac-german.html");
    let db_time = |text: &[u8]| capped("report in --format=json", text).json()["db_time_s"].as_f64().unwrap();
    let (head, rows) = ("<th>a".repeat(10_000), "<tr><td>a".repeat(10_000));
    let wide = format!("{page}<p>Foreground<table><tr>{head}<th>Event<th>Waits<th>Time(s){rows}</table>");
    assert_eq!(db_time(wide.as_bytes()), db_time(page.as_bytes()));
    let repeated = [AWR, &b"\nContainer DB Id\n1 again".repeat(3)].concat();
    assert!(capped("report in --format=json", &repeated).result().matches("again").count() <= 1);
}

#[test]
fn a_list_of_events_is_cut_and_db_time_stays_whole() {
    let (text, next) = (String::from_utf8_lossy(AWR), "latch: redo allocation ret         400");
    let row = |number| format!("event {number:<20}         400    25        0  750.00us      0.0     .0\n");
    let long = text.replacen(next, &((0..10_000).map(row).collect::<String>() + next), 1);
    let [long, usual] = [long.as_bytes(), AWR].map(|it| capped("report in --format=json", it).json());
    assert_eq!(long["db_time_s"], usual["db_time_s"]);
    assert!((2900..3100).contains(&long["profile"].as_array().unwrap().len()));
}

#[test]
fn a_waits_buckets_are_cut_and_its_count_stays_whole() {
    let table = |first: usize| {
        let bounds: String = (first..first + 10).map(|it| format!(" <{it}ms")).collect();
        let (rule, shares) = (" ------".repeat(12), "    5.0".repeat(10));
        format!(
            "\nWait Event Histogram DB/Inst: SHOP/shop1\n\n{:<25} to 32m{bounds}   >=1s\n{}{rule}\n\
             {:<25}      1{shares}   50.0\n",
            "Event",
            "-".repeat(25),
            "log file sync"
        )
    };
    let (more, next) = ((100..600).step_by(10).map(table).collect::<String>(), "SQL ordered by Elapsed");
    let long = String::from_utf8_lossy(AWR).replacen(next, &(more + next), 1);
    let waits = &capped("report in --format=json", long.as_bytes()).json()["waits"][1];
    let last = waits["histogram"].as_array().unwrap().last().unwrap();
    // The report's own table has seven bounds.
    assert_eq!((waits["count"].as_u64(), last["from_s"].as_f64()), (Some(200_000), Some(0.292)), "{waits}");
}

#[test]
fn a_perf_report_is_measured_before_it_is_parsed() {
    let report = include_bytes!("../../../../fuzz/seeds/stacks/report.txt");
    capped("cpu in", &report.repeat(260 * MIB / report.len()))
        .assert_refused(1, &["over 256 MiB", "perf script"]);
}

#[test]
fn a_pipe_that_is_copied_has_a_size() {
    let rules = b"[[rule]]\nname = 'r'\naction = 'log'\ncontains = 'orders'\n";
    capped("guard --rules in --check - </dev/zero", rules).assert_refused(1, &["over 1 GB"]);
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

#[test]
fn a_mail_has_a_size_and_a_number_of_parts() {
    let start = b"Content-Type: multipart/mixed; boundary=x\n\n";
    for rest in [b"--x\n\n".repeat(100_001), vec![b' '; 64 * MIB]] {
        capped("report in", &[start, &rest[..]].concat())
            .assert_refused(1, &["too large, or has too many parts"]);
    }
}

#[test]
fn a_trace_and_a_spool_of_reports_have_their_bounds() {
    let statement = "PARSING IN CURSOR #1 len=9 dep=0 uid=5 oct=3 lid=5 tim=1 hv=1 ad='1'\n";
    let endless =
        [TRACE, statement.as_bytes(), format!("{}\n", "x".repeat(MIB)).repeat(5).as_bytes()].concat();
    capped("report in", &endless).assert_refused(1, &["goes on for over 4 MiB"]);
    let deep = [TRACE, b"EXEC #1:c=0,e=1,p=0,cr=0,cu=0,mis=0,r=0,dep=251,og=4,tim=2\n"].concat();
    capped("report in", &deep).assert_refused(1, &["recursive depth of over 250"]);
    capped("report in", &[AWR, &b"\nWORKLOAD REPOSITORY".repeat(2000)].concat())
        .assert_refused(1, &["over 2000 reports"]);
    capped("report in", &[AWR, &vec![b'<'; 5_000_000]].concat()).assert_refused(1, &["5000000 words"]);
}

#[test]
fn a_folder_is_searched_eight_levels_down() {
    let (folder, eighth) = (Folder::new(), "d/".repeat(9));
    std::fs::create_dir_all(folder.path(&eighth).join("d")).unwrap();
    std::fs::write(folder.path(&eighth).join("d/a.trc"), TRACE).unwrap();
    folder.run(&["report", "d"]).assert_refused(1, &["a folder with no file"]);
    folder.run(&["report", "d/d"]).result();
}

#[test]
fn histograms_have_a_number_of_rows_and_of_series() {
    let record = |second: usize, label: usize, rows: &str| {
        format!(
            "<begin record>\ntimestamp, microsec, {second}000000, x\nlabel, s{label}\nlatencyunit, microsec\n\
             datasource, systemtap\n{rows}<end record>\n"
        )
    };
    let series = |label| record(500, label, "128,1\n") + &record(502, label, "128,5\n");
    let long = series(0) + &record(504, 0, &"128,9\n".repeat(2002));
    assert!(capped("heatmap in --format=json", long.as_bytes()).result().contains("past the most rows"));
    let many: String = (0..202).map(series).collect();
    let map = capped("heatmap in --format=json --series=other", many.as_bytes()).json();
    assert_eq!(
        map["buckets"].as_array().unwrap().iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(),
        8
    );
}

#[test]
fn a_dump_a_wrapped_call_and_a_logs_errors_have_their_bounds() {
    let row = "06 a2 00 00 8b 03 00 00  f4 9a 4e 00 00 00 01 06  |..........N.....|";
    let dump = format!("00000000  {row}\n00000010  {row}\n*\n40000000  {row}\n");
    capped("decode in", dump.as_bytes()).assert_refused(1, &["more than 16 MiB"]);

    let calls = include_str!("../../../../fuzz/seeds/calls/shortened.txt");
    let wrapped = format!("{calls}> lost(0x1,\n{}0x3)\n", "0x2,\n".repeat(1000));
    let run = capped("functions in", wrapped.as_bytes());
    assert!(!run.result().contains("lost") && run.stderr.contains("left out: 1, from line 7"), "{run:?}");

    let log: String = (0..502).map(|number| format!("ORA-{}: x\n\n", 40_000 + number)).collect();
    assert!(
        capped("doctor --explain in --format=json", log.as_bytes()).stdout.contains("2 more were left out")
    );
}

#[test]
fn interfaces_beyond_65536_end_the_reading() {
    let interface = [1, 20, 1, 0, 20].map(u32::to_le_bytes).concat().repeat(65_536);
    let packets = include_bytes!("../../../../fuzz/seeds/packets/mysql.pcapng");
    let run = capped("net packets in", &[packets, &interface[..]].concat());
    assert!(run.result().contains("1 connection") && run.stderr.contains("damaged at byte"), "{run:?}");
}

#[test]
fn rules_and_the_sql_that_they_are_checked_on_have_their_bounds() {
    let rule = |(name, pattern)| format!("[[rule]]\nname = 'r{name}'\naction = 'log'\n{pattern}\n");
    let many: String = (0..=1000).zip(std::iter::repeat("contains = 'orders'")).map(rule).collect();
    let [large, one] = [(0, "regex = '(a{1000}){1000}'"), (0, "contains = 'orders'")].map(rule);
    for (rules, phrase) in
        [("#".repeat(MIB + 1), "over 1 MB"), (many, "1000 rules at most"), (large, "line 4")]
    {
        let run = capped("guard --rules in --check 'select 1'", rules.as_bytes());
        assert!(run.code == Some(1) && run.stdout.is_empty() && run.stderr.contains(phrase), "{run:?}");
    }
    let folder = Folder::with("rules", one);
    std::fs::write(folder.path("in.sql"), "select 1;\n".repeat(MIB / 2)).unwrap();
    folder.run(&["guard", "--rules=rules", "--check", "in.sql"]).assert_refused(1, &["SQL of up to 4 MB"]);
}

#[test]
fn a_state_of_gigabytes_is_not_read() {
    let folder = Folder::new();
    std::fs::File::create(folder.path("in")).unwrap().set_len(1 << 36).unwrap();
    folder.run(&["snap", "end", "--state=in"]).assert_refused(1, &["is not from"]);
}

#[test]
fn a_value_nested_without_end_is_damage() {
    let stored = packed(&[&b"\x81\xa1x"[..], &vec![0x91; MIB]].concat());
    let chunk = [chunk_header(stored.len(), crc32fast::hash(&stored)), stored].concat();
    let sound = include_bytes!("../../../../fuzz/seeds/capture/v1-clients.wsc");
    let [before, after] =
        [&sound[..], &[sound, &chunk[..]].concat()].map(|it| capped("report in --format=json", it).json());
    assert_eq!(after["db_time_s"], before["db_time_s"]);
    assert_ne!(after["warnings"], before["warnings"]);
}
