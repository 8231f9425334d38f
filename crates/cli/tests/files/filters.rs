//! Each filter flag reaches the fold. The analysis crate tests their finer points.

use crate::inputs::{capture, four_sessions};
use crate::program::Folder;
use crate::shown;

#[test]
fn each_flag_keeps_its_own_share_in_every_format() {
    let folder = Folder::with("in.wsc", capture(&four_sessions()));
    for (flags, seconds) in [
        ("", 1.5),
        ("--from 1s", 1.4),
        ("--to 3s", 0.7),
        ("--from 23:59:51 --to 23:59:53", 0.6),
        ("--session 102", 0.2),
        ("--session 101,104", 0.9),
        ("--user app", 1.3),
        ("--database shop", 1.1),
        ("--application cron", 1.2),
        ("--statement update", 0.6),
        ("--session 102 --session 104", 1.0),
        ("--user app --database shop --from 1s", 0.8),
    ] {
        for (format, read) in
            [("text", shown::in_text as fn(&str) -> _), ("json", shown::in_json), ("html", shown::in_html)]
        {
            let line = format!("report in.wsc --format {format} {flags}");
            let figure = read(folder.run(&line.split_whitespace().collect::<Vec<_>>()).result());
            assert!(figure.agrees_with(seconds), "{line} gives {} s, not {seconds}", figure.seconds);
        }
    }
}

#[test]
fn a_filter_that_matches_nothing_lists_the_choices() {
    let folder = Folder::with("in.wsc", capture(&four_sessions()));
    let run = |flag, value| folder.run(&["report", "in.wsc", flag, value]);
    run("--user", "guest").assert_refused(2, &["matches nothing", "Choose from:", "app", "batch"]);
    run("--from", "1h").assert_refused(2, &["nothing was recorded", "choose a range in that"]);
}
