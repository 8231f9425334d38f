//! Writes pages and their expected figures, and has `tests/browser` check them in Chromium.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use waitscope_analysis::cpu::CpuOptions;
use waitscope_analysis::diff::{self, Diff, Runs};
use waitscope_analysis::{Filter, Fold};
use waitscope_model::{Record, StackId};

use crate::recording::{Recording, between, fold};
use crate::{rendered, sampled, scenes};

fn find_program(names: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    names
        .iter()
        .flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(name)))
        .find(|it| it.is_file())
}

/// Node and Chromium, or what is missing.
fn tools(root: &Path) -> Result<(PathBuf, PathBuf), &'static str> {
    let chromium =
        find_program(&["chromium", "chromium-browser", "google-chrome"]).ok_or("Chromium is not on PATH")?;
    let node = find_program(&["node"]).ok_or("Node.js is not on PATH")?;
    let has_driver = root.join("node_modules/playwright-core").is_dir();
    if has_driver { Ok((node, chromium)) } else { Err("`npm ci` has not been run in crates/render") }
}

/// B has three and a half times the samples in the scan's own function.
fn comparison(a: &Recording) -> Diff {
    let mut b = a.clone();
    for record in &mut b.records {
        if let Record::Sample(sample) = record
            && sample.stack == StackId(3)
        {
            sample.weight = sample.weight * 7 / 2;
        }
    }
    let [a, b] = [("before.wsc", a), ("after.wsc", &b)].map(|(name, recording)| {
        let mut runs = Runs::new(Filter::default(), true);
        runs.begin(name);
        recording.records.iter().for_each(|record| runs.add(record.clone()));
        runs.finish().unwrap()
    });
    diff::compare(&[&a[0]], &[&b[0]], diff::Options { limit: None, wants_graphs: true }).unwrap()
}

#[test]
fn the_page_works_in_chromium() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (node, chromium) = match tools(root) {
        Ok(tools) => tools,
        Err(reason) if env::var("CI").is_ok_and(|it| it == "true") => panic!("{reason}, and CI may not skip"),
        Err(reason) => {
            // The test harness would swallow eprintln.
            let message = format!("skipping the browser test: {reason}\n");
            return std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes()).unwrap();
        }
    };
    // Kept after the run, with screenshots, for a person to look at.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("report-pages");
    fs::create_dir_all(&folder).unwrap();
    let (shop, crowd) = (scenes::shop(), scenes::crowd());
    let sealed = sampled::encrypted(scenes::HOSTILE);
    for (name, report) in [
        ("shop", shop.report()),
        ("shop-selected", fold(&[&shop], between("50s", "1m30s")).unwrap()),
        ("crowd", crowd.report()),
        ("crowd-selected", fold(&[&crowd], between("0s", "20s")).unwrap()),
        ("layers", sealed.report()),
        ("layers-selected", fold(&[&sealed], between("1s", "4s")).unwrap()),
        ("trace", scenes::oracle("every-line.trc")),
        ("awr", scenes::oracle("awr-19c.txt")),
        ("sums", scenes::sums_only().report()),
        ("hostile", scenes::foreign(scenes::HOSTILE, 1_000_000).report()),
    ] {
        fs::write(folder.join(format!("{name}.html")), rendered(&report, waitscope_render::html)).unwrap();
        fs::write(folder.join(format!("{name}.json")), rendered(&report, waitscope_render::json)).unwrap();
    }
    for (name, statement, off_cpu) in
        [("flames", None, false), ("flames-scan", Some("sealed"), false), ("flames-off", None, true)]
    {
        let filter =
            Filter { statements: statement.map(str::to_owned).into_iter().collect(), ..Filter::default() };
        let mut fold = Fold::for_stacks(filter, CpuOptions { off_cpu, ..CpuOptions::default() });
        sealed.records.iter().for_each(|record| fold.add(record.clone()));
        let (profile, file) = (fold.finish_stacks().unwrap(), |ending| {
            fs::File::create(folder.join(name).with_extension(ending)).unwrap()
        });
        waitscope_render::cpu::html(&profile, &mut file("html")).unwrap();
        waitscope_render::json(&profile, &mut file("json")).unwrap();
    }
    let (change, file) = (comparison(&sealed), |name| fs::File::create(folder.join(name)).unwrap());
    waitscope_render::diff::html(&change, &mut file("diff.html")).unwrap();
    waitscope_render::json(&change, &mut file("diff.json")).unwrap();
    let map = &shop.report().heat_maps[0];
    waitscope_render::heat::html(
        map,
        Default::default(),
        &mut fs::File::create(folder.join("heat.html")).unwrap(),
    )
    .unwrap();
    let output = Command::new(node)
        .arg(root.join("tests/browser/page.test.js"))
        .env("CHROMIUM", chromium)
        .env("PAGES", folder)
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}{stderr}");
}

#[test]
fn a_page_lists_only_the_largest_statements() {
    let page = rendered(&scenes::crowd().report(), waitscope_render::html);
    assert!((500..=1000).contains(&page.matches("FROM table_").count()));
}
