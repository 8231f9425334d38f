//! The forms of a map, and PyLatencyMap's options.

use std::fs;

use super::{printers::*, *};
use crate::tmux::Terminal;

#[test]
fn text_has_both_maps_the_latest_histogram_and_their_scales() {
    insta::assert_snapshot!(Folder::with("input", bcc(&INTERVALS)).run(&["heatmap", "input"]).result());
}

#[test]
fn the_records_that_it_writes_give_the_same_map() {
    let with_gap = bcc(&INTERVALS) + &bcc(&[(60, [10, 0, 0, 0]), (62, [1, 0, 0, 0])]);
    for (name, content) in all().into_iter().chain([("a gap", with_gap)]) {
        let written = Folder::with("input", &content).run(&["heatmap", "--format=latencymap", "input"]);
        let (first, second) = (map(&content), map(written.result()));
        let busy = |map| sums(map).into_iter().filter(|sum| *sum != Some(0)).collect::<Vec<_>>();
        assert_eq!((buckets(&first), busy(&first)), (buckets(&second), busy(&second)), "{name}");
        // What PyLatencyMap itself accepts.
        for fields in written
            .stdout
            .lines()
            .filter(|it| !it.starts_with('<'))
            .map(|it| it.split(',').collect::<Vec<_>>())
        {
            assert_eq!(fields.len(), if fields[0] == "timestamp" { 4 } else { 2 }, "{fields:?}");
            assert!(fields[0].parse().map_or(true, u64::is_power_of_two), "{fields:?}");
        }
    }
}

#[test]
fn pylatencymap_s_options_fold_rows_keep_columns_and_fix_scales() {
    let flags = ["--min_bucket", "8", "--max_bucket=9", "-n", "2", "--screen_delay", "0.1", "-d", "0"];
    let folded = map_with(records(&CUMULATIVE), &flags);
    assert_eq!((buckets(&folded), sums(&folded)), (vec![(0, 100), (512, 20)], vec![Some(50), Some(70)]));
    assert!(folded["buckets"][1]["to_s"].is_null());
    let by_oracle = map_with(oracle_records(&CUMULATIVE), &["--min_bucket=9", "--max_bucket=10", "-n2"]);
    assert_eq!(by_oracle["buckets"], folded["buckets"]);
    assert_eq!(
        buckets(&map_with(bcc(&INTERVALS), &["--min-latency=512us", "--max-latency=512us"])),
        [(0, 140), (512, 40)]
    );
    assert_eq!(
        buckets(&map_with(records(&CUMULATIVE), &["--min_bucket", "-1", "--max_bucket", "64"])),
        BUCKETS
    );

    let folder = Folder::with("input", records(&CUMULATIVE));
    let fixed = folder.run(&["heatmap", "input", "--frequency_maxval=600", "--intensity_maxval", "60000"]);
    assert!(fixed.result().contains("█>500 ") && fixed.result().contains("█>50.0 ms"), "{}", fixed.stdout);
    folder
        .run(&["heatmap", "input", "--min_bucket=9", "--max_bucket=3"])
        .assert_refused(2, &["above the highest"]);
}

#[test]
fn a_label_stays_text_in_every_form() {
    let content = records(&CUMULATIVE).replace("Reads", "'><b id=planted>\x07\u{202e}</svg>");
    let folder = Folder::with("input", content);
    for ending in ["txt", "svg", "html", "json"] {
        let name = format!("map.{ending}");
        folder.run(&["heatmap", "input", "-o", &name]).result();
        let written = fs::read_to_string(folder.path(&name)).unwrap();
        assert!(written.contains("id=planted") && !written.contains(['\x07', '\u{202e}']), "{ending}");
        assert_eq!(written.contains("<b id"), ["txt", "json"].contains(&ending), "{ending}");
    }
}

#[test]
fn a_terminal_gets_pylatencymap_s_colours_unless_they_are_unwanted() -> anyhow::Result<()> {
    let folder = Folder::with("input", bcc(&INTERVALS));
    for (setting, has_colors) in [("", true), ("NO_COLOR=1", false)] {
        let terminal =
            Terminal::run(&format!("{setting} waitscope heatmap input"), &folder.path(""), (80, 24))?;
        assert!(terminal.is_restored(0)?.starts_with("bcc"));
        let codes = terminal.tmux(&["capture-pane", "-p", "-e"])?;
        assert_eq!(
            [51, 21, 226, 196].map(|color| codes.contains(&format!("48;5;{color}m"))),
            [has_colors; 4],
            "{codes}"
        );
    }
    Ok(())
}
