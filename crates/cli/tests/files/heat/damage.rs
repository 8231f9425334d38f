//! Malformed and pasted input.

use super::{printers::*, *};

fn line_of(content: &str, words: &str) -> usize {
    content.lines().position(|line| line.contains(words)).unwrap() + 1
}

#[test]
fn a_malformed_record_is_skipped_with_its_line_and_the_next_has_its_counts() {
    let sound = records(&[&CUMULATIVE[..], &[(8, [1040, 17, 5, 135])]].concat());
    for bad in ["128,9x0", "100,970", "ORA-03113: end-of-file", "128,970\nlatencyunit,fortnight", "128,-4"] {
        let content = sound.replace("128,970", bad);
        let map = map(&content);
        assert_eq!(sums(&map), [Some(60), None, Some(120), Some(10)], "{bad}");
        assert_says(&map, &format!("line {} ", line_of(&content, bad.lines().last().unwrap())));
    }
}

#[test]
fn a_record_with_no_end_or_a_last_that_is_cut_is_skipped() {
    let sound = records(&CUMULATIVE);
    let cut = map(&sound[..sound.len() - 18]);
    assert_eq!(sums(&cut), [60, 50].map(Some));
    assert_says(&cut, "no end");
    assert_eq!(map(sound.replacen("1024,130\n<end record>", "", 1))["count"], 180);
}

#[test]
fn a_malformed_histogram_or_line_of_a_log_is_skipped_with_its_line() {
    let content = bcc(&INTERVALS).replace(": 30 ", ": 3?0 ");
    let drawn = map(&content);
    assert_eq!(sums(&drawn), [Some(60), None, Some(70)]);
    assert_says(&drawn, &format!("line {} ", line_of(&content, "3?0")));

    let log = map(fio(&INTERVALS).replacen(", 1, 8192", "; oops", 1));
    assert_eq!(log["count"], 179);
    assert_says(&log, "line 2 ");
}

#[test]
fn input_with_no_histogram_is_refused_with_what_was_expected() {
    let damaged_bins = format!("1000, 0, 4096{}, 4611686018427387904\n", ", 0".repeat(1855));
    for (content, cause) in [
        ("hello\n", "looks like text"),
        ("<begin record>\nnonsense\n<end record>\n", "Line 2"),
        (&damaged_bins, "damaged"),
    ] {
        let run = Folder::with("input", content).run(&["heatmap", "input"]);
        run.assert_refused(1, &["no latency histogram", cause, "<begin record>", "bpftrace", "fio"]);
    }
}

#[test]
fn pastes_give_the_clean_file_s_map() {
    type Paste = fn(&str) -> Vec<u8>;
    let pastes: [(&str, Paste); 7] = [
        ("CRLF and a BOM", |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
        ("UTF-16", |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("quoted", |text| text.lines().flat_map(|line| ["> ", line, "\n"]).collect::<String>().into()),
        ("double spaced", |text| text.replace('\n', "\n\n").into()),
        ("no-break spaces", |text| text.replace(' ', "\u{a0}").into()),
        ("from a page", |text| text.replace('<', "&lt;").replace('>', "&gt;").into()),
        ("among words", |text| format!("Here is what we saw:\n\n{text}\nAny idea?\n").into()),
    ];
    for (tool, content) in all() {
        for (how, paste) in pastes {
            assert_eq!(sums(&map_with(paste(&content), &["-i2"])), [60, 50, 70].map(Some), "{tool}, {how}");
        }
    }
}

#[test]
fn no_change_to_a_file_makes_it_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let words = [
        "18446744073709551615",
        "0",
        "-1",
        "9223372036854775808",
        "4294967296",
        "é",
        "\n",
        "",
        "99999999999999",
    ];
    for (_, content) in all().iter().cycle().take(150) {
        let mut pieces: Vec<_> = content.split_inclusive([' ', ',', '\n']).map(str::to_owned).collect();
        for _ in 0..6 {
            let at = random.usize(..pieces.len());
            let ending = pieces[at].pop().unwrap_or(' ');
            pieces[at] = format!("{}{ending}", words[random.usize(..words.len())]);
        }
        let format = format!("--format={}", ["text", "svg", "html", "json", "latencymap"][random.usize(..5)]);
        let run = Folder::with("input", pieces.concat()).run(&["heatmap", &format, "input"]);
        assert!(
            matches!(run.code, Some(0..=2)) && !run.stderr.contains("panicked"),
            "{}{}",
            run.stderr,
            pieces.concat()
        );
    }
}
