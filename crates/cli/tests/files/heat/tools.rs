//! What each tool's buckets and counts mean.

use serde_json::json;

use super::{printers::*, *};

#[test]
fn every_tool_gives_the_same_buckets_and_columns() {
    for (name, content) in all() {
        let map = map_with(&content, &["--interval=2"]);
        assert_eq!(buckets(&map), BUCKETS, "{name}");
        assert_eq!(sums(&map), [60, 50, 70].map(Some), "{name}");
        assert_eq!(lengths(&map), [Some(2.0); 3], "{name}");
        let at_start: u64 = BUCKETS.iter().map(|(start, count)| start * count).sum();
        let expected = if name == "fio" { (at_start + 180 * 5, false) } else { (at_start * 3 / 2, true) };
        assert_eq!((microseconds(&map["time_s"]), map["estimated"] == true), expected, "{name}");
    }
}

#[test]
fn columns_have_the_tool_s_own_times() {
    for (content, from) in [
        (records(&CUMULATIVE), "2024-03-05T10:00:00"),
        (dtrace(&CUMULATIVE), "2024-03-05T10:00:00"),
        (bcc(&INTERVALS), "10:00:00"),
    ] {
        let map = map(content);
        assert_eq!((&map["columns"][0]["from"], lengths(&map)), (&json!(from), vec![Some(2.0); 3]));
    }
}

#[test]
fn oracle_s_records_are_known_by_their_label_where_they_name_no_source() {
    let bare = oracle_records(&CUMULATIVE).replace("datasource, oracle", "");
    let (labelled, unlabelled) = (map(bare.replace("Reads", "reads from gv$event_histogram")), map(bare));
    assert_eq!(buckets(&labelled), BUCKETS);
    assert_eq!(buckets(&unlabelled), BUCKETS.map(|(start, count)| (2 * start, count)));
    assert_says(&unlabelled, "datasource,oracle");
}

#[test]
fn a_reset_is_a_gap_and_no_spike() {
    let reset = [&CUMULATIVE[..], &[(8, [20, 0, 0, 3]), (10, [70, 0, 0, 8])]].concat();
    for content in [records(&reset), systemtap(&reset), bpftrace(&reset)] {
        let map = map(content);
        assert_eq!(sums(&map), [Some(60), Some(50), Some(70), None, Some(55)]);
        assert_says(&map, "reset");
    }
}

#[test]
fn counts_that_were_only_missing_once_are_no_spike() {
    let lapse = [&CUMULATIVE[..], &[(8, [500, 9, 2, 70]), (10, [1130, 17, 5, 145])]].concat();
    let map = map(records(&lapse));
    assert_eq!(sums(&map), [Some(60), Some(50), Some(70), None, Some(110)]);
    assert_eq!(lengths(&map), [2.0, 2.0, 2.0, 4.0].map(Some));
}

#[test]
fn counts_that_were_missing_for_longer_leave_a_gap_at_each_end() {
    let lapse =
        [(8, [500, 9, 2, 70]), (10, [530, 9, 2, 70]), (12, [1190, 17, 5, 145]), (14, [1250, 17, 5, 145])];
    let map = map(records(&[&CUMULATIVE[..], &lapse].concat()));
    assert_eq!(sums(&map)[2..], [Some(70), None, Some(30), None, Some(60)]);
    assert_says(&map, "leap back");
}

#[test]
fn a_slight_fall_is_no_reset() {
    let counts = [100, 103, 105, 101, 104, 108, 110, 107];
    let samples: Vec<_> = (1..).zip(counts).map(|(second, count)| (second, [count, 0, 0, 0])).collect();
    assert_eq!(sums(&map(systemtap(&samples))), counts.map(Some));
}

#[test]
fn bpftrace_s_quiet_intervals_and_last_words_keep_the_rates() {
    let quiet = map(bpftrace(&INTERVALS).replace("10:00:06", "10:00:06\n10:00:08\n10:00:10"));
    assert_eq!((sums(&quiet), lengths(&quiet)), ([60, 50, 0, 0, 70].map(Some).into(), vec![Some(2.0); 5]));
    let ended = map(bpftrace(&INTERVALS).replace("10:00:06", "^C"));
    assert_eq!((sums(&ended), lengths(&ended)), ([60, 50, 70].map(Some).into(), vec![Some(2.0); 3]));
}

#[test]
fn a_clock_that_is_put_back_is_a_gap() {
    let map = map(bcc(&INTERVALS) + &bcc(&INTERVALS).replace("10:00", "09:00").replace("Tracing", ""));
    assert_eq!(sums(&map), [Some(60), Some(50), Some(70), None, Some(60), Some(50), Some(70)]);
    assert_says(&map, "goes back");
}

#[test]
fn another_label_begins_other_counts_unless_each_record_has_its_own() {
    let writes = records(&[(8, [90_000, 17, 5, 135]), (10, [90_009, 17, 5, 135])]).replace("Reads", "Writes");
    assert_eq!(sums(&map(records(&CUMULATIVE) + &writes)), [Some(60), Some(50), Some(70), None, Some(9)]);
    let numbered =
        CUMULATIVE.map(|sample| records(&[sample]).replace("Reads", &format!("Reads {}", sample.0)));
    assert_eq!(sums(&map(numbered.concat())), [60, 50, 70].map(Some));
}

#[test]
fn the_kind_of_counts_can_be_said() {
    let rising = [(2, [1, 0, 0, 0]), (4, [2, 0, 0, 0]), (6, [4, 0, 0, 0])];
    assert_eq!(sums(&map(bcc(&rising))), [1, 2, 4].map(Some));
    assert_eq!(sums(&map_with(bcc(&rising), &["--counts=cumulative"])), [1, 2].map(Some));
    assert_eq!(sums(&map_with(records(&rising), &["--counts=interval"])), [1, 2, 4].map(Some));
    assert_eq!(
        sums(&map(records(&[&INTERVALS[..], &[(8, [9, 0, 0, 0])]].concat()))),
        [60, 50, 70, 9].map(Some)
    );
}

#[test]
fn missing_time_is_a_gap_in_every_format() {
    let (late, late_sum) = ((60, [10, 0, 0, 0]), (60, [1040, 17, 5, 135]));
    let twice = bcc(&INTERVALS) + &bcc(&[late, (62, [1, 0, 0, 0])]);
    for content in
        [records(&[&CUMULATIVE[..], &[late_sum]].concat()), bcc(&[&INTERVALS[..], &[late]].concat()), twice]
    {
        let folder = Folder::with("input", &content);
        let drawn = map(&content);
        assert_eq!(sums(&drawn)[2..5], [Some(70), None, Some(10)]);
        assert_eq!([&drawn["columns"][3]["from_offset_s"], &drawn["columns"][3]["to_offset_s"]], [6.0, 58.0]);
        assert!(folder.run(&["heatmap", "input"]).result().contains("╱╱╱"));
        assert!(folder.run(&["heatmap", "--format=svg", "input"]).result().contains(">gap</text>"));
    }
}

#[test]
fn midnight_is_no_gap() {
    let content = bcc(&INTERVALS)
        .replace("10:00:02", "23:59:57")
        .replace("10:00:04", "23:59:59")
        .replace("10:00:06", "00:00:01");
    assert_eq!(lengths(&map(content)), [Some(2.0); 3]);
}

fn without_times(content: &str) -> String {
    content.lines().filter(|line| !line.contains("10:00:")).map(|line| format!("{line}\n")).collect()
}

#[test]
fn histograms_with_no_times_have_no_rates_until_an_interval_is_given() {
    let content = without_times(&bcc(&INTERVALS));
    let (plain, folder) = (map(&content), Folder::with("input", &content));
    assert_eq!((sums(&plain), lengths(&plain)), ([60, 50, 70].map(Some).into(), vec![None; 3]));
    assert!(folder.run(&["heatmap", "input"]).result().contains("Operations a histogram"));
    folder.run(&["heatmap", "--format=latencymap", "input"]).assert_refused(2, &["--interval"]);
    assert_eq!(lengths(&map_with(&content, &["-i5"])), [Some(5.0); 3]);
    assert_eq!(sums(&map(content + &bcc(&INTERVALS))), [60, 50, 70, 60, 50, 70].map(Some));
}

#[test]
fn series_are_added_or_chosen_and_sizes_are_left_out() {
    let table = |name: &str, count| format!("@{name}:\n[0]   1 |@  |\n[1K, 2K)   {count} |@@@|\n\n");
    let content = table("us[read]", 20) + &table("us[\n  write+4\n  main+9\n]", 300) + &table("bytes", 4000);
    assert_eq!(buckets(&map(&content)), [(0, 2), (1024, 320)]);
    assert_says(&map(&content), "@bytes");
    assert_eq!(buckets(&map_with(&content, &["--series=write"])), [(0, 1), (1024, 300)]);
    Folder::with("input", content)
        .run(&["heatmap", "--series=trim", "input"])
        .assert_refused(2, &["@us[read]"]);
}

#[test]
fn a_unit_that_is_not_printed_is_assumed_aloud_or_given() {
    let content = systemtap(&INTERVALS).replace("read latency (us)", "");
    assert_says(&map(&content), "--unit");
    assert_eq!(
        buckets(&map_with(&content, &["--unit=ms"])),
        BUCKETS.map(|(start, count)| (1000 * start, count))
    );
}

#[test]
fn bcc_s_own_sum_is_the_time_and_its_first_bucket_is_not_split() {
    let table = "     usecs : count     distribution\n  0 -> 1 : 3 |***|\n  2 -> 3 : 1 |*|\n\navg = 1 usecs, total: 5 usecs, count: 4\n";
    let map = map(table);
    assert_eq!((microseconds(&map["time_s"]), &map["timing"]), (5, &json!("divided")));
    assert_eq!([&map["buckets"][0]["from_s"], &map["buckets"][0]["to_s"]], [0.0, 2e-6]);
}

#[test]
fn fio_s_means_are_not_taken_for_operations() {
    let map = map("1000, 300000, 0, 0\n2001, 310000, 0, 0\n3000, 2000000, 0, 0\n");
    assert_eq!(
        (&map["counted"], &map["time_s"], sums(&map)),
        (&json!("means"), &json!(null), vec![Some(1); 3])
    );
    let bandwidth = Folder::with("job_bw.1.log", "1000, 300000, 0, 0\n");
    bandwidth.run(&["heatmap", "job_bw.1.log"]).assert_refused(1, &["bandwidth"]);
}

#[test]
fn fio_s_jobs_and_two_columns_of_numbers_are_drawn() {
    let folder = Folder::with("job_clat.1.log", fio(&INTERVALS));
    std::fs::write(folder.path("job_clat.2.log"), fio(&INTERVALS[..1])).unwrap();
    assert_eq!(sums(&folder.run(&["heatmap", "--format=json", "-i2", "."]).json()), [120, 50, 70].map(Some));
    // These time the same I/Os again.
    std::fs::write(folder.path("job_lat.1.log"), fio(&INTERVALS[1..])).unwrap();
    std::fs::write(folder.path("job_slat.1.log"), "").unwrap();
    let all = ["heatmap", "--format=json", "job_clat.1.log", "job_lat.1.log", "job_slat.1.log"];
    assert_eq!(folder.run(&all).json()["count"], 180);
    assert_eq!(folder.run(&[&all[..], &["--series=lat"]].concat()).json()["count"], 120);
    let pairs = map("TIMEus DELTAus\n7000000 300\n7500000 600\n8999999 610\n");
    assert_eq!((buckets(&pairs), microseconds(&pairs["time_s"])), (vec![(256, 1), (512, 2)], 1510));
}
