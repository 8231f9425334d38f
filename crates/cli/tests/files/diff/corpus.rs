//! Real files, where `WAITSCOPE_CORPUS` names a folder of them and an `articles` folder lies beside it.

use std::{env, fs, path::Path};

use super::*;

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn the_growth_across_the_traces_in_lockards_article_is_unaccounted() {
    let corpus = env::var_os("WAITSCOPE_CORPUS").expect("WAITSCOPE_CORPUS must name a folder");
    let article =
        fs::read_to_string(Path::new(&corpus).join("../articles/lockard-encryption-sql-traces.txt")).unwrap();
    let traces: Vec<_> = article.lines().filter(|line| line.starts_with("1 WAIT #")).map(Vec::from).collect();
    oracle::assert_growth_is_unaccounted(traces.try_into().unwrap());
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn each_report_against_the_next_adds_up() {
    let mut files = crate::oracle::corpus::files();
    files.retain(|file| file.components().any(|it| it.as_os_str() == "awr"));
    files.sort();
    let runs = files.windows(2).map(|pair| {
        Folder::new().run(&["diff", "--format=json", pair[0].to_str().unwrap(), pair[1].to_str().unwrap()])
    });
    let (compared, refused): (Vec<_>, Vec<_>) = runs.partition(|run| run.code == Some(0));
    refused.iter().for_each(|run| run.assert_refused(1, &["it looks like"]));
    assert!(!compared.is_empty());
    compared.iter().for_each(|run| assert_adds_up(&run.json()));
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn one_period_as_text_and_as_html_has_the_same_statements_and_no_restart() {
    let mut files = crate::oracle::corpus::files();
    files.retain(|file| file.file_stem().is_some_and(|it| it == "awr_1830_1845"));
    let [a, b] = [0, 1].map(|at| files[at].to_str().unwrap());
    let found = Folder::new().run(&["diff", "--format=json", a, b]).json();
    assert_eq!(found["reboot_is_confounded"], false);
    assert!(items(&found["statements"]).iter().all(|it| it["presence"] == "both"), "{}", found["statements"]);
}
