//! `--format tkprof`: its layout, its options and its own rules.

use super::fixture;
use super::tracer::Tracer;
use crate::program::Folder;

/// A statement's text or a total's title without spaces, and its lines of figures, each as its words.
pub type Section = (String, Vec<Vec<String>>);

pub fn sections(report: &str) -> Vec<Section> {
    let report = report
        .replace(&"-".repeat(80), &"*".repeat(80))
        .replace("\nOVERALL", &format!("{}OVERALL", "*".repeat(80)));
    let section = |part: &str| {
        let (text, figures) = part.split_once("\ncall  ")?;
        let text = text
            .lines()
            .filter(|line| !line.starts_with("SQL ID") && !line.starts_with("Plan Hash"))
            .flat_map(str::split_whitespace)
            .collect();
        let (calls, waits) = figures.split_once("Waited  ----").unwrap_or((figures, ""));
        let is_call = |line: &&str| {
            ["Parse ", "Execute ", "Fetch ", "total ", "Misses "].iter().any(|start| line.starts_with(start))
        };
        let mut waits: Vec<_> = waits.lines().skip(1).take_while(|line| line.starts_with("  ")).collect();
        waits.sort_unstable();
        Some((
            text,
            calls
                .lines()
                .filter(is_call)
                .chain(waits)
                .map(|line| line.split_whitespace().map(str::to_owned).collect())
                .collect(),
        ))
    };
    report.split(&"*".repeat(80)).filter_map(section).collect()
}

#[test]
fn the_layout_and_the_warning_about_unknown_cursors() {
    let run = Folder::with("in.trc", fixture("every-line.trc")).run(&["report", "--format=tkprof", "in.trc"]);
    assert!(run.stderr.contains("text is not in the trace: 1. As tkprof does"), "{run:?}");
    insta::assert_snapshot!(run.result().replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn the_options_order_hide_merge_and_shorten() {
    let mut tracer = Tracer::new(1, 0);
    for (sql, reads) in
        [("select a from t", 1), ("select b from obj$", 9), ("select c from t", 5), ("select a from t", 1)]
    {
        tracer.query(1, sql, "1", reads);
    }
    let folder = Folder::with("in", &tracer.text);
    for (flags, listed) in [
        ("", "abc"),
        ("--sort=prsela,exeela,fchela", "bca"),
        ("--sort=execnt", "abc"),
        ("--sort=fchela --sys=no", "ca"),
        ("--sort=FCHELA --print=1", "b"),
        ("--aggregate=no", "abca"),
    ] {
        let flags: Vec<_> = flags.split_whitespace().collect();
        let sections =
            sections(folder.run(&[&["report", "--format=tkprof", "in"], &flags[..]].concat()).result());
        let letters: String =
            sections.iter().filter_map(|(text, _)| text.strip_prefix("select")?.chars().next()).collect();
        assert_eq!(letters, listed, "{flags:?}");
        // Four parses, executes and fetches, whichever are listed.
        assert_eq!(sections[letters.len()].1[3][..2], ["total", "12"]);
    }
    folder.run(&["report", "in", "--sort=exeela"]).assert_refused(2, &["--format tkprof"]);
    folder
        .run(&["report", "in", "--format=tkprof", "--from=1s"])
        .assert_refused(2, &["--from 1s cannot be used"]);
    folder.run(&["report", "in", "--format=tkprof", "--session=2"]).assert_refused(2, &["matches no call"]);
}

#[test]
fn a_filter_keeps_only_the_calls_under_its_action() {
    let run = Folder::with("in", fixture("every-line.trc")).run(&[
        "report",
        "--format=tkprof",
        "--action=close",
        "in",
    ]);
    let texts: Vec<_> = sections(run.result())
        .into_iter()
        .map(|(text, _)| text)
        .filter(|it| !it.starts_with("OVERALL"))
        .collect();
    assert_eq!(texts, ["insertintonotesvalues(1)"]);
}
