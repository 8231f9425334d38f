//! Files that real databases wrote. They are not ours to ship, so these tests run only where
//! `WAITSCOPE_CORPUS` names a folder of them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::tkprof::sections;
use super::{items, microseconds};
use crate::program::{Folder, Run};
use crate::{contract, shown};

pub fn files() -> Vec<PathBuf> {
    fn within(folder: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        paths.flat_map(|path| if path.is_dir() { within(&path) } else { vec![path] }).collect()
    }
    within(Path::new(&env::var_os("WAITSCOPE_CORPUS").expect("WAITSCOPE_CORPUS must name a folder")))
}

fn run(file: &Path, flags: &[&str]) -> Run {
    Folder::new().run(&[&["report", file.to_str().unwrap()], flags].concat())
}

fn text(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).replace('\r', "")
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn every_file_adds_up_or_is_refused_with_what_it_is() {
    for file in files() {
        println!("{}", file.display());
        let (run, content) = (run(&file, &["--format=json"]), text(&file));
        let is_ours = content.lines().any(|line| {
            ["EXEC #", "WAIT #", "WORKLOAD REPOSITORY", "STATSPACK"].iter().any(|it| line.starts_with(it))
        });
        if run.code != Some(0) && !is_ours {
            run.assert_refused(1, &["it looks like"]);
            continue;
        }
        contract::of_json(run.result());
        assert!(shown::in_json(run.result()).adds_up());
        let report = run.json();
        if !report["span_s"].is_null()
            && items(&report["sessions"]).count() == 1
            && !super::warns(&report, "goes back")
        {
            assert!(
                (microseconds(&report["span_s"]) - microseconds(&report["duration_s"])).abs() <= 1000,
                "{file:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn tkprof_s_own_counts_are_met_exactly_and_its_times_to_a_hundredth() {
    let (files, mut pairs) = (files(), 0);
    for reference in files.iter().map(|file| text(file)).filter(|text| text.contains("TKPROF: Release")) {
        let name = reference.lines().find_map(|line| line.strip_prefix("Trace file: ")).unwrap().trim();
        let Some(trace) =
            files.iter().find(|file| file.file_name().unwrap().to_str().unwrap().starts_with(name))
        else {
            continue;
        };
        let ours = sections(run(trace, &["--format=tkprof"]).result());
        let is_near = |(a, b): (&String, &String)| {
            a == b
                || a.contains('.') && (a.parse::<f64>().unwrap() - b.parse::<f64>().unwrap()).abs() < 0.0101
        };
        for (text, lines) in sections(&reference) {
            let agrees = |other: &Vec<Vec<String>>| {
                lines.len() == other.len() && lines.iter().flatten().zip(other.iter().flatten()).all(is_near)
            };
            assert!(
                ours.iter().any(|(own, other)| *own == text && agrees(other)),
                "{name}: {text}\n{lines:?}\n{:?}",
                ours.iter().find(|it| it.0 == text)
            );
        }
        pairs += 1;
    }
    println!("{pairs} pairs");
    assert!(pairs > 0);
}

/// The figures in the first row after `title` that starts with `name`.
fn printed(rows: &[String], title: &str, name: &str) -> Option<Vec<f64>> {
    let row = rows.iter().skip_while(|row| !row.starts_with(title)).find_map(|row| row.strip_prefix(name))?;
    Some(row.split(' ').filter_map(|word| word.replace(',', "").parse().ok()).collect())
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn each_report_gives_the_db_time_cpu_and_top_events_that_it_prints() {
    let mut checked = 0;
    for file in files() {
        let content = text(&file);
        if !content.contains("Begin Snap:") {
            continue;
        }
        let bare: String = match content.contains("<table") {
            true => content
                .replace("<tr", "\n<tr")
                .split('<')
                .map(|piece| piece.split_once('>').map_or("", |it| it.1).to_owned() + " ")
                .collect(),
            false => content,
        };
        let rows: Vec<_> =
            bare.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        let report = run(&file, &["--format=json"]).json();
        let own = |name: &str| {
            items(&report["profile"]).find(|row| row["name"] == name).unwrap()["seconds"].as_f64().unwrap()
        };
        assert_eq!(
            printed(&rows, "sql execute elapsed", "DB time ").unwrap()[0],
            report["db_time_s"],
            "{file:?}"
        );
        assert_eq!(printed(&rows, "sql execute elapsed", "DB CPU ").unwrap()[0], own("CPU"), "{file:?}");
        for row in items(&report["profile"])
            .filter(|row| row["count"].is_u64() && row["seconds"].as_f64() >= Some(2.0))
            .take(5)
        {
            let name = row["name"].as_str().unwrap();
            let mut candidates = rows.iter().filter(|line| line.starts_with(&name[..name.len().min(25)]));
            let has_both = |line: &String| {
                let figures = printed(std::slice::from_ref(line), "", "").unwrap();
                figures.contains(&row["count"].as_f64().unwrap()) && figures.contains(&own(name))
            };
            assert!(candidates.any(has_both), "{file:?}: {row}");
        }
        checked += 1;
    }
    println!("{checked} reports");
    assert!(checked > 0);
}
