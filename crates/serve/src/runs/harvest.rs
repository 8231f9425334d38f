//! Turning what a run fetched into results.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
};

use percent_encoding::percent_decode_str;

use super::{Ending, Run};
use crate::{
    app::App,
    data::{RUNS, files_below},
    problem::{Answer, warn},
    results::NewResult,
    store::now,
    viewer,
};

/// A host's captures and traces are `HOST.wsc`, `HOST.trc`, or below `HOST/`. Gives the host and that entry.
fn host_of(file: &str) -> Option<(&str, &str)> {
    let packed = [".gz", ".zst", ".xz", ".bz2", ".zip"].iter().find_map(|ending| file.strip_suffix(ending));
    let stem = [".wsc", ".trc"].iter().find_map(|ending| packed.unwrap_or(file).strip_suffix(ending))?;
    Some(file.split_once('/').map_or((stem, file), |(folder, _)| (folder, folder)))
}

/// The last is the whole: all hosts, or the only one.
fn results(app: &App, run: i64) -> Vec<NewResult> {
    let (files, mut hosts) = (files_below(&app.data.fetched(run)), BTreeMap::<_, (BTreeSet<_>, u64)>::new());
    for (file, size) in &files {
        let Some((host, entry)) = host_of(file) else { continue };
        // History must not name a file that a power cut could still take.
        let _ = File::open(app.data.fetched(run).join(file)).and_then(|it| it.sync_all());
        let (paths, bytes) = hosts.entry(host).or_default();
        paths.insert(format!("{RUNS}/{run}/results/{entry}"));
        *bytes += size;
    }
    let result = |kind, name, paths, bytes| NewResult { kind, name, paths, bytes, summary: None };
    let each = hosts.into_iter().rev().map(|(host, (paths, bytes))| {
        result(
            "host",
            percent_decode_str(host).decode_utf8_lossy().into_owned(),
            Vec::from_iter(paths),
            bytes,
        )
    });
    let mut results: Vec<_> = each.collect();
    if results.len() > 1 {
        let paths = results.iter().rev().flat_map(|it| it.paths.clone()).collect();
        results.push(result(
            "fleet",
            format!("All {} hosts", results.len()),
            paths,
            results.iter().map(|it| it.bytes).sum(),
        ));
    }
    results
}

/// Ends the run in the database. Reading the captures for summaries takes time, which a start or a stop has
/// not, so `summarises` is asked before each, the whole first.
pub fn finish(app: &App, run: &Run, ending: &Ending, summarises: impl Fn() -> bool) -> Answer<()> {
    let mut results = results(app, run.id);
    for result in results.iter_mut().rev().take_while(|_| summarises()) {
        let summary = viewer::summarise(app, &app.data.root, &result.paths);
        result.summary = summary.inspect_err(|problem| warn(format_args!("run {}: {problem}", run.id))).ok();
    }
    let bytes: u64 = files_below(&app.data.run(run.id)).iter().map(|(_, size)| size).sum();
    app.store.write(|db| {
        for result in &results {
            result.insert(db, Some(run.id), None, &run.user)?;
        }
        db.execute(
            "UPDATE runs SET status = ?, message = ?, exit_code = ?, bytes = ?, ended_at = ? WHERE id = ?",
            (ending.status.name(), &ending.message, ending.exit_code, bytes as i64, now(), run.id),
        )?;
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const PIECES: &[&str] = &["db1", "é", "%2F", "/", ".", ".wsc", ".trc", ".gz", ".zip"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]
        #[test]
        fn a_hosts_entry_is_the_first_part_of_its_files_path(pieces in vec(select(PIECES), 0..6)) {
            let file = pieces.concat();
            if let Some((host, entry)) = host_of(&file) {
                prop_assert_eq!(file.split('/').next(), Some(entry));
                prop_assert!(entry.starts_with(host));
            }
        }
    }
}
