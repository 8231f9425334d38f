//! Captures with stacks, against figures worked out from the made-up one.

use serde_json::json;
use waitscope_model::{Entity, Frame, LossKind, Record, Sample, Stack, StackId};

use super::*;
use crate::program::PROGRAM;

#[test]
fn checking_beneath_decryption_is_encryptions_cost_and_other_checking_is_not() {
    let profile = profile(sealed(), &[]);
    assert_adds_up(&profile);
    assert_eq!(
        shares(&profile["layers"], "name"),
        "encryption and hashing 60.00 [block checking 43.00, cipher 17.00], parse and plan 20.00, execute 10.00, \
         kernel I/O 5.00, block checking 2.50, other 2.50"
    );
    let whole = ["samples", "seconds", "whole_stacks", "estimated"].map(|field| &profile[field]);
    assert_eq!(json!(whole), json!([400, 4.0, 0.975, true]));
    assert_eq!(json!([profile["sampling"]["clock"], profile["cost"]["cpu_s"]]), json!(["pmu", 0.004]));
    let checking = function(&profile, "kdr4chk");
    let fields = ["module", "layer", "part", "self_s"].map(|field| &checking[field]);
    assert_eq!(json!(fields), json!(["oracle", "encryption and hashing", "block checking", 1.22]));
}

#[test]
fn a_function_has_its_own_share_and_a_total_that_counts_recursion_once() {
    let profile = profile(sealed(), &[]);
    let found = ["kdb4chk1", "kkoqbc", "kdsttgr", "main"].map(|name| figures(&profile, name));
    assert_eq!(found, ["15.00 43.00", "20.00 20.00", "10.00 75.00", "0.00 97.50"]);
}

#[test]
fn callers_and_callees_divide_a_functions_total() {
    let of = |name| {
        let function = &profile(sealed(), &["--function", name])["function"];
        [shares(&function["callers"], "name"), shares(&function["callees"], "name")]
    };
    assert_eq!(of("kcbchk_ctx"), ["kcbz_encdec_tbsblk 43.00, opiexe 2.50", "kdb4chk1 43.00, kdr4chk 2.50"]);
    assert_eq!(of("KKOQBC"), ["opiodr 20.00", ""]);
    run(sealed(), &["--function", "kdr4check"])
        .assert_refused(2, &["nearest names in the samples are: kdr4chk, kdb4chk1"]);
}

#[test]
fn db_time_is_apart_from_other_work_and_is_divided_by_statement_session_and_wait() {
    let db = profile(sealed(), &[]);
    assert_eq!(shares(&db["work"], "name"), "db 90.91, idle 1.82, background 7.27");
    assert_eq!(
        shares(&db["statements"], "text"),
        "SELECT count(*) FROM sealed 75.00, UPDATE stock SET a = :1 25.00"
    );
    assert_eq!(
        shares(&db["statements"][1]["layers"], "name"),
        "parse and plan 80.00, block checking 10.00, other 10.00"
    );
    assert_eq!(shares(&db["sessions"], "user"), "analyst 75.00, app 25.00");
    assert_eq!(shares(&db["waits"], "name"), "null 95.00, direct path read 5.00");
    assert_eq!(
        shares(&profile(sealed(), &["--work=all"])["roles"], "role"),
        "client backend 92.73, LGWR 7.27"
    );
    for flags in [["--work", "background"], ["--session", "103"]] {
        assert_eq!(shares(&profile(sealed(), &flags)["layers"], "name"), "redo or WAL 100.00");
    }
}

#[test]
fn each_filter_takes_its_own_samples() {
    for (flags, samples) in [
        (&["--statement", "update"][..], 100),
        (&["--user", "analyst", "--to", "1s"], 75),
        (&["--from", "2s", "--layer", "checking"], 86),
        (&["--layer", "block-checking"], 182),
        (&["--layer", "parse", "--layer", "io"], 100),
        (&["--wait", "User I/O:direct path read"], 20),
        (&["--wait", "none", "--application", "reports"], 280),
    ] {
        let profile = profile(sealed(), flags);
        assert_adds_up(&profile);
        assert_eq!(profile["samples"], samples, "{flags:?}");
    }
    assert!(run(sealed(), &["--layer", "clock"]).result().contains("On CPU: no samples"));
}

#[test]
fn sleeps_are_scaled_to_exact_totals_where_there_are_any() {
    let scaled = profile(sealed(), &["--off-cpu"]);
    assert_adds_up(&scaled);
    let seconds = |profile: &Value| {
        items(&profile["waits"]).iter().map(|it| json!([it["name"], it["seconds"]])).collect::<Value>()
    };
    assert_eq!(seconds(&scaled), json!([["direct path read", 1.2], ["log file sync", 0.16]]));
    assert_eq!(
        json!(["pread", "[not sampled]"].map(|name| &function(&scaled, name)["total_s"])),
        json!([0.8, 0.16])
    );
    assert_eq!(shares(&scaled["sessions"], "user"), "analyst 88.24, app 11.76");
    let folded = run(sealed(), &["--off-cpu", "--wait", "direct path read", "--format=folded"]);
    let way = "client backend;User I/O:direct path read;main;opiodr;opifch2;qertbFetch;kdsttgr";
    assert_eq!(
        folded.result(),
        format!(
            "{way};io_getevents;schedule_[k] 400000000\n{way};pread;vfs_read_[k];schedule_[k] 800000000\n"
        )
    );

    let mut alone = encrypted("stock");
    alone.records.retain(|record| !matches!(record, Record::Total(_)));
    let sampled = profile(capture(&alone), &["--off-cpu"]);
    assert_eq!(seconds(&sampled), json!([["direct path read", 0.6]]));
    assert_eq!([&scaled, &sampled].map(|it| it["sampling"]["sleeps_are_scaled"] == true), [true, false]);
}

#[test]
fn lost_samples_are_a_warning() {
    let profile = profile(capture(encrypted("stock").loss(LossKind::SamplesDropped, 7, None)), &[]);
    assert!(warnings(&profile).contains("faster than they could be read: 7."));
    assert_eq!(profile["cost"]["lost_events"], 7);
}

#[test]
fn the_text_shows_the_find_at_a_glance() {
    let texts = [&[][..], &["--function", "kcbchk_ctx"], &["--off-cpu", "--top", "2"]]
        .map(|flags| run(sealed(), flags).result().to_owned());
    insta::assert_snapshot!(texts.join("\n----\n"));
}

#[test]
fn names_stay_text_and_fit_the_terminal() {
    let folder = Folder::with("input", capture(&encrypted(&"\x1b[2J\u{202e};</script>表\n".repeat(20))));
    for width in [60, 80, 120] {
        let run = Run::of(folder.command(PROGRAM, &["cpu", "input"]).env("COLUMNS", width.to_string()));
        let columns = |line: &str| line.chars().count() + line.matches('表').count();
        assert_eq!(run.result().lines().map(columns).max(), Some(width));
    }
    for format in ["text", "json", "folded", "html"] {
        let run = folder.run(&["cpu", "input", "--format", format]);
        assert!(run.result().contains("2J") && !run.result().contains(['\x1b', '\u{202e}']), "{format}");
        assert!(format != "html" || run.result().matches("</script>").count() == 2);
        assert!(format != "folded" || run.result().lines().count() == 8);
    }
}

#[test]
fn past_the_limit_on_memory_stacks_lose_their_callers_and_no_time() {
    use waitscope_analysis::{Filter, Fold};
    let mut fold = Fold::for_stacks(Filter::default(), Default::default());
    fold.add(encrypted("stock").records.swap_remove(0));
    let names: Vec<_> = (0..100).map(|number| Frame::from(&*format!("f{number}"))).collect();
    for number in 0..510_000 {
        let frames = [number / 10_000, number / 100 % 100, number % 100].map(|at| names[at].clone()).into();
        fold.add(Entity::Stack(Stack { id: StackId(0), frames, ..Stack::default() }).into());
        fold.add(Record::Sample(Sample { weight: 1, count: Some(1), ..Sample::default() }));
    }
    let profile = fold.finish_stacks().unwrap();
    assert_eq!((profile.samples, profile.flames.flames.len()), (Some(510_000), 500_100));
    assert!(profile.functions.iter().all(|it| it.self_samples == Some(5100) && it.total_share.is_none()));
    assert!(profile.setting.warnings[0].contains("more different stacks than are kept"));
}

#[test]
fn a_stored_capture_keeps_its_names_and_layers() {
    let stored = include_bytes!("../../../../../testdata/captures/v1-stacks.wsc");
    let (running, asleep) = (profile(stored, &[]), profile(stored, &["--off-cpu"]));
    let busiest = ["name", "module", "layer"].map(|field| &running["functions"][0][field]);
    assert_eq!(json!(busiest), json!(["_crypt_blowfish_rn", "pgcrypto.so", "encryption and hashing"]));
    assert_eq!(json!([running["whole_stacks"], asleep["waits"][0]["name"]]), json!([1.0, "PgSleep"]));
}
