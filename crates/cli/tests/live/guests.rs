//! Other kernels, and the volumes that the host's kernel may lack.

use std::env;

use anyhow::{Context, Result};
use serde_json::json;

use crate::rig::{
    check, equal,
    events::{Lines, counted, sum},
    guest::Guest,
    programs::patterns,
};

/// Live tests that check each kind of data, and hold on an emulated processor.
const RECORDINGS: &[&str] = &[
    "pg15::waits::a_sleep_and_a_row_lock_are_timed_within_2_percent",
    "pg15::executions::equal_what_pgbench_sent_in_every_protocol",
    "scheduler::cpu_and_queue_time_equal_procs",
    "pg15::events::a_single_block_read_is_nested_from_statement_to_device",
    "attach::with_the_fallback_only_where_it_is_needed",
    "causes::a_chain_that_ended_is_blamed_on_its_head",
    "causes::group_commit_leads_to_the_device",
    "calls::a_hang_inside_a_procedure_names_its_statement",
    "patterns::nine_in_flight_are_reaped_in_three_ways",
    "disks::counts_and_latency_equal_fios_and_the_kernels",
    "oracle_waits::a_trace_has_gets_reads_parses_and_the_system_calls_in_each_wait",
    "oracle_causes::instances_are_told_apart_and_a_lock_leads_to_its_holder",
    "functions::formats_and_dumps_show_a_block_go_in_and_come_out",
    "mariadb::it_is_joined_in_a_hang_traced_singly_and_followed_through_a_restart",
    "stacks::sleeps_have_stacks_by_wait_event_even_from_before_the_recording",
    "stacks::a_trace_has_the_stack_of_each_system_call_and_clock_read",
    "stacks::mariadbs_threads_have_layers_and_statements",
    "pg15::round_trips::calls_rows_and_bytes_equal_the_clients_own_count",
    "round_trips::oracles_calls_are_counted_and_its_transactions_unknown",
    "guard::a_megabyte_matches_at_its_end_and_so_does_each_statement",
    "guard::an_id_from_a_report_matches_with_any_literals",
];

pub fn recordings_hold_the_right_data(guest: Guest) -> Result<()> {
    let words = env::var("WAITSCOPE_TEST_KERNELS")?;
    let is_chosen = |name: &&str| words == "all" || words.split(',').any(|word| name.contains(word));
    let chosen: Vec<_> = RECORDINGS.iter().copied().filter(is_chosen).collect();
    check(!chosen.is_empty(), format_args!("no test's name has {words}"))?;
    let (program, names) = (env::current_exe()?, chosen.join(" "));
    let each = format!(r#"CI=true '{}' --color never --exact "$name" || true"#, program.display());
    let warnings = r#"echo "warned: $(($(cat /proc/sys/kernel/tainted) >> 9 & 1))""#;
    let printed = guest.run(&format!("for name in {names}; do {each}; done; {warnings}"))?;
    check(printed.contains("warned: 0"), format_args!("the kernel printed a warning: {printed}"))?;
    equal(&printed, printed.matches("ok. 1 passed").count(), chosen.len())
}

/// A pattern of 1 MiB and its device, then each device that serves it with the way there and its bytes.
type Case = (&'static str, &'static str, &'static [(&'static str, &'static [&'static str], u64)]);

const CASES: [Case; 6] = [
    ("large-read", "loop0p1", &[("loop0", &["loop0p1"], 1 << 20)]),
    ("large-read", "dm-0", &[("loop0", &["dm-0", "loop0p1"], 1 << 20)]),
    ("large-read", "dm-1", &[("loop1", &["dm-1"], 1 << 19), ("loop2", &["dm-1"], 1 << 19)]),
    ("large-write", "md0", &[("loop3", &["md0"], 1 << 20), ("loop4", &["md0"], 1 << 20)]),
    ("large-write", "dm-2", &[("loop3", &["dm-2", "md0"], 1 << 20), ("loop4", &["dm-2", "md0"], 1 << 20)]),
    ("large-read", "dm-3", &[("dm-3", &[], 1 << 20)]),
];

pub fn each_io_is_counted_once_through_any_stack(guest: Guest) -> Result<()> {
    // The guest has temporary folders of its own.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    patterns(folder.path())?;
    let cases = CASES.map(|(pattern, device, _)| format!("{pattern} {device}\n")).concat();
    let script = include_str!("programs/volumes.sh");
    let printed = guest
        .run(&format!("PATH=$PATH:'{}'\nprintf '{cases}' >/tmp/cases\n{script}", folder.path().display()))?;
    let events =
        Lines::parse(&printed.lines().filter(|line| line.starts_with('{')).collect::<Vec<_>>().join("\n"))?;
    for (pattern, top, leaves) in CASES {
        let ran = printed.lines().find_map(|line| line.trim().strip_suffix(&format!(" ran {pattern} {top}")));
        let pid: u32 = ran.context("a case did not run")?.parse()?;
        let operation = pattern.trim_start_matches("large-");
        let all = events.each(json!({ "session": pid, "operation": operation, "repeat": false }));
        equal(
            &format!("the bytes through {top}"),
            sum(all.iter().copied(), "bytes"),
            leaves.iter().map(|leaf| leaf.2).sum::<u64>(),
        )?;
        for (device, through, bytes) in leaves {
            let stat = |when| {
                printed
                    .lines()
                    .find_map(|line| line.strip_prefix(&format!("{pid} {when} /sys/block/{device}/stat:")))
                    .map(counted)
            };
            let (before, after) = stat("before").zip(stat("after")).context("a device has no statistics")?;
            let at = if operation == "read" { 0 } else { 2 };
            // Before Linux 5.12, no hook names the partition.
            let through: Vec<_> =
                through.iter().filter(|it| guest.kernel != "5.10" || !it.ends_with("p1")).collect();
            let own = events.each(json!({ "session": pid, "operation": operation, "device": device, "through": through, "repeat": false, "unfinished": false }));
            let found = [own.len() as u64, sum(own, "bytes")];
            let holds =
                found == [after[at] - before[at], *bytes] && found[1] == after[at + 1] - before[at + 1];
            check(
                holds,
                format_args!(
                    "{device} under {top} has {found:?}, and went from {before:?} to {after:?}: {all:?}"
                ),
            )?;
        }
    }
    Ok(())
}
