//! The text of `perf report`, whose shares must come out as they were printed.

use serde_json::json;

use super::profiles::HEADING;
use super::*;

fn folded(text: &str) -> String {
    run(text, &["--format=folded"]).result().replace("0000000\n", "\n").replace("db;", "")
}

fn with_children(rows: &str) -> String {
    format!("{HEADING}# Children      Self  Command  Shared Object  Symbol\n{rows}")
}

/// perf's default. The branch from `other` to `leaf` is under the threshold.
const CALLER_ORDER: &str = "\
#
   100.00%     0.00%  db       db             [.] main
            |
            ---main
               |
               |--70.00%--work
               |          |
               |           --50.00%--leaf
               |
                --30.00%--other

    70.00%    20.00%  db       db             [.] work
            |
            |--50.00%--work
            |          leaf
            |
             --20.00%--main
                       work

    50.50%    50.50%  db       db             [.] leaf
            |
            ---main
               |
                --50.00%--work
                          leaf

    30.00%    29.50%  db       db             [.] other
            |
             --29.50%--main
                       other
";

#[test]
fn in_caller_order_what_the_threshold_hid_is_kept_and_totals_are_as_printed() {
    let by_count = [("70.00", 140), ("50.00", 100), ("30.00", 60), ("29.50", 59), ("20.00", 40)]
        .iter()
        .fold(CALLER_ORDER.to_owned(), |text, (share, count)| {
            text.replace(&format!("-{share}%-"), &format!("-{count}-"))
        });
    for text in [CALLER_ORDER, &by_count].map(with_children) {
        assert_eq!(folded(&text), "main;[...];leaf 1\nmain;other 59\nmain;work 40\nmain;work;leaf 100\n");
        let profile = profile(&text, &["--function", "other"]);
        assert_eq!(["main", "other"].map(|name| figures(&profile, name)), ["0.00 100.00", "29.50 30.00"]);
        assert_eq!(shares(&profile["function"]["callees"], "name"), "[...] 0.50");
        assert_eq!(json!([profile["samples"], profile["whole_stacks"]]), json!([200, null]));
    }
}

#[test]
fn a_fractal_graph_is_of_the_branch_above() {
    let fractal = profiles::report().replace("-27.50%-", "-93.22%-").replace("-2.00%-", "-6.78%-");
    assert_eq!(shares(&profile(fractal, &[])["layers"], "name"), profiles::LAYERS);
}

#[test]
fn without_children_a_total_that_hidden_branches_may_add_to_is_null() {
    let text = profiles::report().replace("-2.00%-", "-1.50%-");
    let profile = profile(&text, &[]);
    assert_eq!(figures(&profile, "kcbchk_ctx"), "0.00 null");
    assert_eq!(percent(&function(&profile, "kcbchk_ctx")["least_total_share"]), "44.50");
    assert!(run(text, &[]).result().contains("≥44.5%"));
}

#[test]
fn in_callee_order_with_children_only_shared_callers_are_a_rows_own() {
    let rows = "    60.00%    40.00%  db  db  [.] work\n            |\n            ---work\n               run\n\
                \x20              |--45.00%--main\n                --15.00%--start_thread\n\n\
                \x20   60.00%    60.00%  db  db  [.] leaf\n            |\n            ---leaf\n               main\n";
    assert_eq!(folded(&with_children(rows)), "[...];run;work 80\nmain;leaf 120\n");
}

#[test]
fn sorted_by_symbol_a_graph_begins_with_the_caller_even_if_that_is_the_same_function() {
    let rows = "# Overhead  Symbol\n    60.00%  [.] leaf\n            |\n            ---main\n\n\
                \x20   30.00%  [.] nest\n            |\n            ---nest\n               main\n\n\
                \x20   10.00%  [.] work\n            |\n            ---main\n";
    assert_eq!(folded(&format!("{HEADING}{rows}")), "main;leaf 120\nmain;nest;nest 60\nmain;work 20\n");
}

/// As older releases print `--sort comm`, cut off by whoever pasted it.
#[test]
fn a_pasted_graph_of_a_whole_command_keeps_its_shares() {
    let text = "\
$ perf report --sort comm
# Samples: 9K of event 'cycles'
# Event count (approx.): 30000000000
#
# Children      Self  Command
# ........  ........  ...............
#
   100.00%   100.00%  oracle_12_db
            |
            |--41.27%-- kdr4chk
            |          |
            |          |--75.00%-- kdb4chk1
            |          |          kcbz_encdec_tbsblk
------------------------------
            |--33.37%-- cipher_loop_p3
             --20.02%-- [...]

That is where the time goes.
";
    let profile = profile(text, &[]);
    assert_adds_up(&profile);
    assert_eq!(["kdr4chk", "[...]"].map(|name| figures(&profile, name)), ["41.27 null", "25.36 null"]);
    let layers = "encryption and hashing 64.32 [cipher 33.37, block checking 30.95], unknown 25.36, block checking 10.32";
    assert_eq!(shares(&profile["layers"], "name"), layers);
    assert_eq!(
        json!(["samples", "seconds", "weight"].map(|field| &profile[field])),
        json!([null, null, 3e10])
    );
}

#[test]
fn rounding_moves_no_printed_share_and_missing_rows_stay_missing() {
    let rows = |count| (0..count).map(|at| format!("     0.45%  my db  db  [.] f{at}\n")).collect::<String>();
    let whole = profile(rows(223), &[]);
    assert_adds_up(&whole);
    assert!(
        items(&whole["functions"])
            .iter()
            .all(|it| percent(&it["self_share"]) == "0.45" && it["total_share"].is_null())
    );
    assert_eq!(shares(&whole["roles"], "role"), "my db 100.00");
    assert_eq!(figures(&profile(rows(100), &[]), "[...]"), "55.00 null");
    run(rows(300), &[]).assert_refused(1, &["over 100%", "perf script"]);
}

#[test]
fn a_graph_of_a_whole_command_in_caller_order_knows_no_functions_own_share() {
    let graph = |inner| {
        format!(
            "{HEADING}# Children      Self  Command\n   100.00%   100.00%  db\n            |\n            ---main\n\
             \x20              |--60.00%--work\n               |           --{inner}%--leaf\n                --40.00%--other\n"
        )
    };
    let profile = profile(graph("45.00"), &[]);
    assert_eq!(
        (figures(&profile, "work"), percent(&function(&profile, "work")["least_total_share"])),
        ("null null".into(), "60.00".into())
    );
    run(graph("100.00"), &[]).assert_refused(1, &["fractal and in caller order", "-g graph"]);
}

#[test]
fn one_report_of_several_is_read_and_a_graph_that_lost_its_shape_is_not() {
    let other = "# Samples: 3 of event 'faults'\n# Overhead  Symbol\n   100.00%  [.] touch\n";
    let both = format!("{other}{}", profiles::report());
    assert!(
        warnings(&profile(&both, &[])).contains("Only cpu-clock:ppp is summed. The input also has faults")
    );
    assert_eq!(figures(&profile(&both, &["--event", "faults"]), "touch"), "100.00 null");

    let squeezed: String = profiles::report()
        .lines()
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect();
    let rows = profile(squeezed, &[]);
    assert_eq!(figures(&rows, "kdr4chk"), "29.50 null");
    assert!(warnings(&rows).contains("lost their indentation"));
}
