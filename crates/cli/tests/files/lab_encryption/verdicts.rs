//! Runs are made up from planted costs, and each claim must be judged by what was planted.

use serde_json::json;
use waitscope_analysis::lab::{
    Case, LabFile, Run,
    encryption::{Cache, EncryptionReport, Scheme, Step, Trial, Verdict, Verdict::*, figure},
};

const ROWS: f64 = 100_000.0;
const BLOCKS: f64 = 1000.0;
const BASELINE_S: f64 = 0.1;

/// Seconds of CPU time that encryption adds.
#[derive(Clone, Copy)]
struct World {
    read: f64,
    write: f64,
    hit: f64,
    direct: f64,
    value: f64,
    row: f64,
    check: f64,
    /// Each run is off by up to this share.
    noise: f64,
    is_sampled: bool,
    repeats: usize,
}

const HOOGLANDS: World = World {
    read: 20e-6,
    write: 30e-6,
    hit: 0.0,
    direct: 20e-6,
    value: 1e-6,
    row: 0.0,
    check: 2e-6,
    noise: 0.01,
    is_sampled: false,
    repeats: 6,
};

impl World {
    fn run(self, Trial { scheme, step, cache }: Trial, dice: &mut fastrand::Rng) -> Run {
        let for_block = match (step, cache) {
            _ if scheme != Scheme::Tablespace => 0.0,
            (Step::Write, _) => self.write,
            (_, Some(Cache::Cold)) => self.read,
            (_, Some(Cache::Direct)) => self.direct,
            _ => self.hit,
        };
        let (for_row, for_check) = match scheme {
            Scheme::Column { .. } if step == Step::Count => (self.row, 0.0),
            Scheme::Column { has_mac, .. } => (self.row + self.value, if has_mac { self.check } else { 0.0 }),
            _ => (0.0, 0.0),
        };
        let (cipher, hash) = (for_block * BLOCKS + for_row * ROWS, for_check * ROWS);
        let seconds = (BASELINE_S + cipher + hash) * (1.0 + self.noise * (2.0 * dice.f64() - 1.0));
        let mut figures = vec![
            (figure::ROWS, ROWS),
            (figure::BLOCKS_READ, if cache == Some(Cache::Cached) { 0.0 } else { BLOCKS }),
            (figure::BLOCKS_WRITTEN, BLOCKS),
            (figure::BLOCKS_DECRYPTED, if for_block > 0.0 { BLOCKS } else { 0.0 }),
        ];
        let sampled =
            [(figure::SAMPLES, seconds), (figure::CIPHER_SAMPLES, cipher), (figure::HASH_SAMPLES, hash)];
        figures.extend(
            sampled.map(|(name, time)| (name, (time * 1000.0).round())).iter().filter(|_| self.is_sampled),
        );
        let figures = figures.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Run { elapsed_s: 2.0 * seconds, cpu_s: Some(seconds), operations: 1, figures, ..Run::default() }
    }

    fn file(self, seed: u64) -> LabFile {
        let mut dice = fastrand::Rng::with_seed(seed);
        let case = |trial: Trial| Case {
            runs: (0..self.repeats).map(|_| self.run(trial, &mut dice)).collect(),
            ..trial.case("Oracle")
        };
        let cases: Vec<_> = Trial::all().map(case).collect();
        let (lab, started) = ("encryption".to_owned(), String::new());
        let (servers, settings, warnings) = Default::default();
        LabFile { lab, schema: 1, started, machine: None, servers, settings, cases, warnings }
    }

    fn report(self) -> EncryptionReport {
        EncryptionReport::of(&self.file(1), Vec::new())
    }
}

/// On reads, writes, cache hits, the direct path, values and the check.
fn verdicts(report: &EncryptionReport) -> Vec<Verdict> {
    report.claims.iter().map(|claim| claim.verdict).collect()
}

#[test]
fn all_hold_where_their_costs_are_planted_and_the_figures_are_those_costs() {
    for is_sampled in [false, true] {
        let report = World { is_sampled, noise: 0.0001, ..HOOGLANDS }.report();
        assert_eq!(verdicts(&report), [Holds; 6]);
        let expected = [(0, "20.0 µs"), (1, "30.0 µs"), (4, "2.00 µs"), (5, "check added 2.00 µs")];
        for (claim, figure) in expected.map(|(at, figure)| (&report.claims[at], figure)) {
            assert!(claim.text.contains(figure), "{figure} is not in {claim:?}");
        }
        let is_wanted =
            |cost: &&serde_json::Value| cost["scheme"] == "aes128+hmac" && cost["step"] == "aggregate";
        let costs = json!(report.costs);
        let cost = costs.as_array().unwrap().iter().find(is_wanted).unwrap();
        assert!((cost["cpu_ratio"]["value"].as_f64().unwrap() - 4.0).abs() < 0.01, "{cost}");
        let shares = if is_sampled { json!([0.25, 0.5]) } else { json!([null, null]) };
        assert_eq!(json!([cost["cipher_share"], cost["hash_share"]]), shares);
        assert_eq!(report.no_shares_because.is_some(), !is_sampled);
    }
}

#[test]
fn each_fails_alone_where_its_opposite_is_planted() {
    let opposites = [
        World { read: 0.0, ..HOOGLANDS },
        World { write: 0.0, ..HOOGLANDS },
        World { hit: 20e-6, ..HOOGLANDS },
        World { direct: 0.0, ..HOOGLANDS },
        World { value: 0.0, row: 1e-6, check: 1.5e-6, ..HOOGLANDS },
        World { check: 0.3e-6, ..HOOGLANDS },
    ];
    for (at, world) in opposites.into_iter().enumerate() {
        let mut expected = [Holds; 6];
        expected[at] = DoesNotHold;
        for is_sampled in [false, true] {
            assert_eq!(verdicts(&World { is_sampled, ..world }.report()), expected, "{at}, {is_sampled}");
        }
    }
}

#[test]
fn noise_or_a_single_run_decides_nothing_but_samples_see_through_it() {
    let faint = World { read: 2e-6, write: 4e-6, value: 1e-8, check: 1e-8, noise: 0.6, ..HOOGLANDS };
    let undecided = [TooNoisy, TooNoisy, TooNoisy, Holds, TooNoisy, TooNoisy];
    assert_eq!(verdicts(&faint.report()), undecided);
    assert_eq!(verdicts(&World { repeats: 1, ..HOOGLANDS }.report()), undecided);
    assert_eq!(verdicts(&World { is_sampled: true, ..faint }.report())[..3], [Holds; 3]);
}

#[test]
fn a_cost_that_is_not_there_is_seldom_found() {
    let free = World { read: 0.0, write: 0.0, value: 0.0, check: 0.0, noise: 0.3, repeats: 5, ..HOOGLANDS };
    let all: Vec<_> =
        (0..200).map(|seed| verdicts(&EncryptionReport::of(&free.file(seed), Vec::new()))).collect();
    for (claim, wrong) in [(0, Holds), (1, Holds), (2, DoesNotHold), (4, Holds), (5, Holds)] {
        let count = all.iter().filter(|verdicts| verdicts[claim] == wrong).count();
        assert!(count <= 14, "claim {claim} was wrong {count} times in 200");
    }
}

#[test]
fn what_was_not_run_is_not_judged() {
    let mut file = HOOGLANDS.file(1);
    let is_kept = |name: &str| !["cold", "write", "direct", "hmac"].iter().any(|word| name.contains(word));
    file.cases.retain(|case| is_kept(&case.name));
    let report = EncryptionReport::of(&file, Vec::new());
    assert_eq!(verdicts(&report), [NotMeasured, NotMeasured, Holds, NotMeasured, Holds, NotMeasured]);
}
