//! A stand-in for Oracle Database that differs from what is published gets no wrong name.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;

use crate::rig::{
    Rig, check, equal, mentions,
    oracle::{Home, Instance, Layout, Setup, Step, Variation, Wait},
    pause,
    recorder::{Recorder, Running, waitscope},
    report::{Report, Rows},
    seconds_since, within,
};

const EVENT: &str = "buffer busy waits";

/// What a recording showed of one wait: its name, and its session.
fn shown(instance: &Instance, recorder: Recorder) -> Result<((bool, bool), Report)> {
    let began = std::time::Instant::now();
    let mut session = instance.connect()?;
    // In 12.1 only a hard parse shows a text.
    session.execute(&format!("select c{} from dual", session.sid), &[Step::Wait(Wait::of(EVENT, 0.1))])?;
    session.until_idle()?;
    let busy = seconds_since(began);
    pause(0.1);
    let report = recorder.report()?;
    // Whatever is missing, the time is there, and idle time is apart.
    within(5.0, "DB time", report.db_time_s, 0.1..=busy)?;
    let named: Vec<_> =
        report.profile.iter().filter(|row| row.count.is_some()).map(|row| &row.name[..]).collect();
    check(
        named.is_empty() || named == [EVENT, "SQL*Net message to client"],
        format_args!("it shows {named:?}"),
    )?;
    let sids: Vec<_> = report.sessions.iter().filter_map(|it| it.pid).collect();
    check(sids.is_empty() || sids == [session.sid], format_args!("it shows the SIDs {sids:?}"))?;
    equal("whether it shows the statement", report.statement("dual").is_ok(), !sids.is_empty())?;
    Ok(((report.profile.seconds(EVENT) > 0.09, !sids.is_empty()), report))
}

pub fn a_wrong_layout_is_detected_and_the_rest_recorded(rig: &Rig) -> Result<()> {
    for (layout, variation, has_waits, reason) in [
        (
            Layout::V12,
            Variation::EventInOtherRegister,
            false,
            "did not end with the event that they began with",
        ),
        (Layout::V19, Variation::WiderEvents, false, "`ksledt_`, is not laid out"),
        (Layout::V19, Variation::Version("21.0.0.0.0"), false, "are not published, and are not guessed"),
        (Layout::V19, Variation::WrongOffsets, true, "did not lead to one that shows"),
        (Layout::V12, Variation::SessionElsewhere, true, "did not lead to one that shows"),
    ] {
        let instance = Home::build(layout, &[variation])?.start("ORCL", &Setup::default())?;
        let (found, report) = shown(&instance, rig.record_pid(instance.pmon, &[])?)?;
        equal(&format!("what {variation:?} shows"), found, (has_waits, false))?;
        mentions(&report.all_warnings(), &["are missing", reason])?;
    }
    Ok(())
}

/// A `sqlplus` that gives this instance's answers as HTML, and only to the instance's owner.
fn plant_sqlplus(home: &Path, instance: &Instance) -> Result<()> {
    let table = |name: &str, rows: Vec<Vec<String>>| {
        let cells =
            |row: &Vec<String>| row.iter().map(|it| format!("<td>\n{it}\n</td>\n")).collect::<String>();
        fs::write(
            home.join(name),
            rows.iter().map(|row| format!("<tr>\n{}</tr>\n", cells(row))).collect::<String>(),
        )
    };
    let words = |line: &str| line.split(' ').map(str::to_owned).collect();
    table("pmon", vec![words(&format!("{} ORCL", instance.pmon))])?;
    table(
        "events",
        instance.event_names()?.into_iter().enumerate().map(|(at, it)| vec![at.to_string(), it]).collect(),
    )?;
    let columns =
        ["KSUSEOPC 1602 2", "KSUSENUM 1704 2", "KSUSESQH 1868 4", "KSUUDNAM 140 30", "KSUSEPNM 0 48"];
    table("columns", columns.map(|column| words(&format!("X$KSUSE {column}"))).into())?;
    let script = r#"#!/bin/sh
[ "$(id -un)" = nobody ] || exit
while read -r line; do
    case $line in
    *PMON*) cat "$ORACLE_HOME/pmon" ;;
    *event_name*) cat "$ORACLE_HOME/events" ;;
    *kqfco*) cat "$ORACLE_HOME/columns" ;;
    PROMPT*) echo "${line#PROMPT }" ;;
    esac
done
"#;
    fs::write(home.join("bin/sqlplus"), script)?;
    Ok(fs::set_permissions(home.join("bin/sqlplus"), fs::Permissions::from_mode(0o755))?)
}

pub fn a_login_supplies_names_and_offsets_and_the_offsets_are_kept(_: &Rig) -> Result<()> {
    const LOGIN: &[&str] = &["--connect", "/ as sysdba"];
    let cache = tempfile::tempdir()?;
    let record = |instance: &Instance, flags: &[&str]| {
        let mut command = waitscope();
        command.env("WAITSCOPE_CACHE_DIR", cache.path());
        command.args(["record", "--max-cost=100", &format!("--pid={}", instance.pmon)]).args(flags);
        command
    };
    let runs: [(_, &[(&[&str], _)]); 2] = [
        (Variation::NoTables, &[(&[], (true, false)), (LOGIN, (true, true)), (&[], (true, true))]),
        (Variation::WiderEvents, &[(LOGIN, (true, true))]),
    ];
    for (variation, runs) in runs {
        let home = Home::build(Layout::V12, &[variation])?;
        let instance = home.start("ORCL", &Setup::default())?;
        plant_sqlplus(home.path(), &instance)?;
        for &(flags, expected) in runs {
            let (found, report) = shown(&instance, Recorder::start(record(&instance, flags))?)?;
            equal(&format!("what {variation:?} shows with {flags:?}"), found, expected)?;
            equal("whether a login is advised", report.all_warnings().contains("--connect"), !found.1)?;
        }
        let other = home.start("TEST", &Setup::default())?;
        let ended = Running::start(record(&other, LOGIN).args(["-o", "-"]))?.wait()?;
        mentions(&ended.stderr, &["reaches another instance (ORCL)"])?;
    }
    Ok(())
}
