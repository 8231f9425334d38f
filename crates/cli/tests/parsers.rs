//! The fuzzer's targets, on their seeds and on changes of those that are the same in every run.

#[path = "../../../fuzz/src/mutation.rs"]
mod mutation;
#[path = "../../../fuzz/src/targets/mod.rs"]
mod targets;

use std::{
    collections::BTreeSet,
    env, fs, panic,
    path::{Path, PathBuf},
};

use targets::TARGETS;

/// Of each target, shared among its seeds.
const CHANGES: usize = 80;
/// It compiles a dozen patterns for each input.
const SLOW: (&str, usize) = ("settings", 8);

fn listed(folder: &str) -> BTreeSet<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(folder);
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn each_target_understands_its_seeds() {
    assert_eq!(listed("").len(), TARGETS.len());
    let mut refused = Vec::new();
    for (name, target) in TARGETS {
        refused.extend(listed(name).into_iter().filter(|seed| !target(&fs::read(seed).unwrap())));
    }
    assert!(refused.is_empty(), "{refused:#?}");
}

#[test]
fn no_change_of_a_seed_makes_a_parser_panic() {
    let first = env::var("WAITSCOPE_TEST_SEED").map_or(0, |seed| seed.parse::<u32>().unwrap());
    let mut failures = Vec::new();
    for &(name, target) in TARGETS {
        let count = if name == SLOW.0 { SLOW.1 } else { CHANGES };
        for (number, seed) in (u64::from(first) << 16..).zip(listed(name).iter().cycle().take(count)) {
            let input = mutation::changed(&fs::read(seed).unwrap(), number);
            if panic::catch_unwind(|| target(&input)).is_err() {
                let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{number}"));
                fs::write(&kept, input).unwrap();
                failures.push(kept);
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
