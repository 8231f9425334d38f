//! Files that real tools wrote, where `WAITSCOPE_CORPUS` names a folder of them.

use std::collections::BTreeMap;
use std::fs;

use super::*;
use crate::oracle::corpus::files;

/// Without what FlameGraph's script changes in names: parameters, and its own idea of what is the kernel.
pub fn stack_weights(folded: &str) -> BTreeMap<String, u64> {
    let mut weights = BTreeMap::new();
    for (stack, weight) in folded.lines().filter_map(|line| line.rsplit_once(' ')) {
        let frames = stack.split(';').map(|frame| frame.trim_end_matches("_[k]").trim_end_matches("_[j]"));
        let names: Vec<_> = frames.map(|it| it.split('(').next().unwrap().replace(' ', "_")).collect();
        *weights.entry(names.join(";")).or_default() += weight.parse::<u64>().unwrap();
    }
    weights
}

/// Each row's shares, by rules that share nothing with the program's. Gives how many there were.
pub fn assert_as_printed(report: &str) -> usize {
    let profile = profile(report, &[]);
    assert_adds_up(&profile);
    assert_eq!(warnings(&profile), "");
    let rows: Vec<_> =
        report.lines().filter_map(|line| line.split_once(" [.] ").or(line.split_once(" [k] "))).collect();
    let name = |row: &(&str, &str)| {
        row.1.trim().split("  ").next().unwrap().trim_end_matches(" (inlined)").to_owned()
    };
    let mut counts = BTreeMap::<_, usize>::new();
    rows.iter().for_each(|row| *counts.entry(name(row)).or_default() += 1);
    for row in rows.iter().filter(|row| counts[&name(row)] == 1) {
        let printed: Vec<_> = row.0.split_whitespace().filter_map(|word| word.strip_suffix('%')).collect();
        let function = items(&profile["functions"]).iter().find(|it| it["name"] == name(row));
        let found = function.map(|it| ["total_share", "self_share"].map(|field| percent(&it[field])));
        assert_eq!(found.expect(row.1)[2 - printed.len()..], printed, "{}", row.1);
    }
    rows.len()
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn every_file_of_stacks_agrees_with_its_own_figures_or_is_refused_by_name() {
    let mut checked = [0; 3];
    for path in files().into_iter().filter(|path| path.iter().any(|it| it == "stacks")) {
        println!("{}", path.display());
        let (name, text) =
            (path.to_str().unwrap(), String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned());
        let refusals =
            [("dtrace", "DTrace"), ("ora_", "Canali"), ("strace", "strace"), ("counters", "Snapper")];
        if let Some((_, what)) =
            refusals.iter().find(|it| path.file_name().unwrap().to_str().unwrap().contains(it.0))
        {
            run(&text, &[]).assert_refused(1, &[what]);
        } else if name.contains("perf.rpt") {
            checked[0] += assert_as_printed(&text);
        } else if let Ok(truth) = fs::read_to_string(name.replace(".txt", "") + "-collapsed-all.txt") {
            // FlameGraph sums the first event, and drops a last sample that no blank line follows.
            let text = &text[..text.rfind("\n\n").unwrap() + 1];
            let event = if name.contains("instructions") { "instructions" } else { "cpu-clock" };
            let ours = run(text, &["--format=folded", "--event", event]);
            assert_eq!(stack_weights(ours.result()), stack_weights(&truth));
            checked[1] += 1;
        } else {
            let profile = profile(&text, &[]);
            assert_adds_up(&profile);
            let event = format!(" {}:", profile["sampling"]["event"].as_str().unwrap_or("no event"));
            let samples =
                text.lines().filter(|line| line.contains(&format!("{event} ")) || line.ends_with(&event));
            assert_eq!(profile["samples"].as_u64().unwrap_or(0), samples.count() as u64);
            checked[2] += 1;
        }
    }
    assert!(checked.iter().all(|&count| count > 0), "{checked:?}");
}
