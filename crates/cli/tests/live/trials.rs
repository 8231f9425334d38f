//! Making trials of the lists of tests: on which versions each runs, with which flags, and in which lane.

use std::{env, process::ExitCode};

use anyhow::Result;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use waitscope_host::Host;
use waitscope_lab::{FAULTS, Installation};

use crate::{
    ASIDE, FALLBACKS, LONG, NEED_QUIET, ON_EVERY_VERSION, ON_ONE_VERSION, ON_THE_NEWEST, ON_TWO_VERSIONS,
    SABOTAGE, Test, WITH_EVERY_FALLBACK, findings, fleet, guests,
    rig::{Mismatch, Rig, guest::GUESTS, recorder::forcing_fallbacks},
    trust,
};

fn installations() -> Result<Vec<Installation>> {
    waitscope_recorder::check_host(&Host::local())?;
    let others = env::var_os("WAITSCOPE_TEST_POSTGRES").unwrap_or_default();
    let others = env::split_paths(&others).filter(|folder| !folder.as_os_str().is_empty());
    let all = [Installation::newest()].into_iter().chain(others.map(|folder| Installation::at(&folder)));
    Ok(all.map(|found| found.map(Installation::with_template)).collect::<Result<_, _>>()?)
}

fn skip(reason: &anyhow::Error) -> Result<Completion, Failed> {
    if env::var("CI").is_ok_and(|value| value == "true") {
        return Err(format!("CI may not skip: {reason}").into());
    }
    Ok(Completion::ignored_with(reason))
}

fn trial(name: String, run: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    let kind = if NEED_QUIET.iter().any(|words| name.contains(words)) {
        "quiet"
    } else if LONG.iter().any(|start| name.starts_with(start)) {
        "long"
    } else if ASIDE.iter().any(|start| name.starts_with(start)) {
        "aside"
    } else {
        ""
    };
    let trial = Trial::ignorable_test(name, move || match run() {
        Ok(()) => Ok(Completion::Completed),
        Err(error) if matches!(error.downcast_ref(), Some(waitscope_lab::Error::Lacks(_))) => skip(&error),
        Err(error) => Err(format!("{error:#}").into()),
    });
    trial.with_kind(kind)
}

fn trials(installations: &[Installation]) -> Vec<Trial> {
    let mut trials = Vec::new();
    let rig = |installation: &Installation, flag| Rig { installation: installation.clone(), flag };
    let newest =
        installations.iter().max_by_key(|installation| installation.major).unwrap_or(&installations[0]);
    for (at, installation) in installations.iter().enumerate() {
        let further = if installation.major == newest.major { "aside" } else { "long" };
        for (tests, kind) in [(ON_EVERY_VERSION, "aside"), (ON_TWO_VERSIONS, further)] {
            for &(name, test) in tests {
                let rig = rig(installation, None);
                let trial = trial(format!("pg{}::{name}", installation.major), move || test(&rig));
                trials.push(if at > 0 { trial.with_kind(kind) } else { trial });
            }
        }
    }
    for &(name, test) in ON_ONE_VERSION {
        let rig = rig(&installations[0], None);
        trials.push(trial(name.to_owned(), move || test(&rig)));
    }
    for &(name, test) in ON_THE_NEWEST {
        let rig = rig(newest, None);
        trials.push(trial(format!("pg{}::{name}", newest.major), move || test(&rig)));
    }
    let every_fault = FAULTS
        .iter()
        .map(|fault| fault.name)
        .filter(|&name| name != findings::UNTIMED)
        .chain(findings::MIXTURES)
        .map(|it| (it, &installations[0]));
    let again = findings::ALSO_ON_THE_NEWEST.into_iter().filter(|_| newest.major != installations[0].major);
    for (names, installation) in every_fault.chain(again.map(|it| (it, newest))) {
        let (name, rig) = (format!("pg{}::findings::{names}", installation.major), rig(installation, None));
        let trial = trial(name, move || findings::name_what_was_planted(&rig, names));
        trials.push(if installation.major == installations[0].major {
            trial
        } else {
            trial.with_kind("long")
        });
    }
    let each = |table: &'static [(&str, &[(&str, Test)])]| {
        table.iter().flat_map(|&(flag, tests)| tests.iter().map(move |&(name, test)| (flag, name, test)))
    };
    for (flag, name, test) in each(FALLBACKS) {
        let rig = rig(&installations[0], Some(flag));
        trials.push(trial(format!("{name} with {flag}"), move || test(&rig)));
    }
    for &(name, test) in WITH_EVERY_FALLBACK {
        let rig = rig(&installations[0], None);
        trials.push(trial(format!("{name} with every fallback"), move || forcing_fallbacks(|| test(&rig))));
    }
    if let Some(folder) = env::var_os("WAITSCOPE_TEST_PACKAGES") {
        let rig = rig(&installations[0], None);
        let test = move || fleet::packages_are_installed_once_and_removed(&rig, folder.as_ref());
        trials.push(trial("fleet::packages_are_installed_once_and_removed".to_owned(), test));
    }
    if env::var_os("WAITSCOPE_TEST_SOAK").is_some() {
        let rig = rig(&installations[0], None);
        trials.push(trial("trust::soak_shows_flat_memory".to_owned(), move || {
            trust::soak_shows_flat_memory(&rig)
        }));
    }
    let has_all_kernels = env::var_os("WAITSCOPE_TEST_KERNELS").is_some();
    for guest in GUESTS.into_iter().take(if has_all_kernels { GUESTS.len() } else { 1 }) {
        let name = |test| format!("guests::{test} on Linux {}", guest.kernel);
        let volumes = move || guests::each_io_is_counted_once_through_any_stack(guest);
        trials.push(trial(name("each_io_is_counted_once_through_any_stack"), volumes));
        let recordings = move || guests::recordings_hold_the_right_data(guest);
        trials.extend(has_all_kernels.then(|| trial(name("recordings_hold_the_right_data"), recordings)));
    }
    for (flag, name, test) in each(SABOTAGE) {
        let rig = rig(&installations[0], Some(flag));
        trials.push(trial(format!("{name} fails with {flag}"), move || match test(&rig) {
            Ok(()) => anyhow::bail!("the test found nothing wrong"),
            Err(error) if error.is::<Mismatch>() => Ok(()),
            Err(error) => Err(error),
        }));
    }
    trials
}

pub fn run() -> ExitCode {
    // Tests time things.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    let trials = match installations() {
        Ok(installations) => trials(&installations),
        Err(reason) => vec![Trial::ignorable_test("live tests", move || skip(&reason))],
    };
    libtest_mimic::run(&arguments, trials).exit_code()
}
