//! Tests that trace real servers through the real kernel, and compare with independent references.
//!
//! `WAITSCOPE_TEST_POSTGRES` names more installations' bin folders, separated by colons.
//! `WAITSCOPE_TEST_KERNELS` adds the long tests on other kernels: `all`, or words of their names, apart by commas.
//! `WAITSCOPE_TEST_PACKAGES` names the folder of `./dev package`, and adds a test of its files.
//! `WAITSCOPE_TEST_SEED` repeats the sizes, names and instants of planted faults.
//! `WAITSCOPE_TEST_SOAK` adds the soak of half an hour.

mod always_on;
mod any_program;
mod attach;
mod calls;
mod causes;
mod decode;
mod demo;
mod diff;
mod disks;
mod doctor;
mod events;
mod executions;
mod exports;
mod failures;
mod findings;
mod fleet;
mod functions;
mod guard;
mod guests;
mod heat;
mod lab_encryption;
mod lab_io;
mod live_views;
mod lives;
mod lock_table;
mod mariadb;
mod net_model;
mod net_packets;
mod net_probe;
mod oracle_causes;
mod oracle_checks;
mod oracle_waits;
mod patterns;
mod processes;
mod refusals;
mod rig;
mod round_trips;
mod scheduler;
mod serve;
mod snap;
mod stacks;
mod statements;
mod top;
mod trials;
mod trust;
mod waits;

use std::process::ExitCode;

use anyhow::Result;
use rig::Rig;

type Test = fn(&Rig) -> Result<()>;

macro_rules! tests {
    ($($module:ident::$test:ident),* $(,)?) => {
        &[$((concat!(stringify!($module), "::", stringify!($test)), $module::$test)),*]
    };
}

/// These depend on the server's memory layout.
const ON_EVERY_VERSION: &[(&str, Test)] = tests![
    waits::every_wait_word_has_the_servers_name,
    executions::a_large_result_is_one,
    statements::counters_and_query_ids_equal_pg_stat_statements,
    lock_table::agrees_with_pg_blocking_pids,
    calls::statements_in_procedures_and_triggers_have_their_own_time,
    processes::sessions_say_who_they_are,
    processes::background_roles_have_the_servers_names,
    events::a_single_block_read_is_nested_from_statement_to_device,
    events::logical_reads_equal_explains_buffers,
    snap::postgres_deltas_equal_a_known_workload,
    guard::statements_are_blocked_shortened_and_lengthened,
];

/// These depend on its behaviour. Between the system's version and the newest, they are `[long]`.
const ON_TWO_VERSIONS: &[(&str, Test)] = tests![
    waits::a_sleep_and_a_row_lock_are_timed_within_2_percent,
    waits::a_commit_wait_belongs_to_its_autocommit_statement,
    executions::equal_what_pgbench_sent_in_every_protocol,
    executions::a_pipeline_is_counted_and_declared,
    lives::add_up,
    lock_table::ages_reach_back_and_commands_end_the_blockers,
    attach::in_the_middle_of_a_hang,
    processes::workers_count_toward_their_leader_in_a_container,
    events::an_insert_changes_a_block_and_its_commit_flushes_the_log,
    round_trips::calls_rows_and_bytes_equal_the_clients_own_count,
];

const ON_ONE_VERSION: &[(&str, Test)] = tests![
    waits::cpu_time_inside_a_wait_is_estimated_from_samples,
    waits::idle_in_transaction_is_apart,
    diff::a_planted_slowdown_of_a_fifth_is_found_in_its_row,
    scheduler::cpu_and_queue_time_equal_procs,
    scheduler::a_last_call_has_no_stolen_time_as_cpu_time,
    causes::a_chain_that_ended_is_blamed_on_its_head,
    causes::waits_that_time_out_are_blamed_on_the_holder,
    causes::a_deadlock_is_called_one,
    causes::a_flush_is_one_wait_however_often_it_sleeps,
    causes::group_commit_leads_to_the_device,
    causes::a_pause_with_no_wait_event_is_a_timer,
    causes::a_leader_waits_for_its_workers,
    causes::a_relation_is_named_through_a_login,
    causes::a_major_fault_is_memory,
    causes::reclaim_is_memory,
    calls::a_hang_inside_a_procedure_names_its_statement,
    calls::slow_ones_have_a_profile_and_a_timeline,
    calls::too_many_slow_ones_are_counted,
    executions::are_counted_through_tls,
    statements::literals_and_list_lengths_make_no_new_statement,
    statements::literals_are_kept_on_request_and_passwords_never,
    statements::a_server_that_tracks_no_activity_still_adds_up,
    lives::add_up_with_500_sessions,
    lives::every_sleeper_in_a_crowded_table_is_counted,
    lives::idle_sessions_add_up_over_any_range_and_are_still_blamed,
    lives::add_up_with_tiny_maps_and_a_stalled_recorder,
    lives::processes_beyond_the_table_are_declared,
    guard::a_dump_is_never_rewritten,
    guard::tls_makes_no_difference,
    guard::a_megabyte_matches_at_its_end_and_so_does_each_statement,
    guard::no_invalid_character_reaches_another_encoding,
    guard::a_prepared_statement_stays_rewritten_and_the_user_is_told,
    guard::long_after_a_session_has_ended_its_pid_is_not_named_for_ending,
    guard::it_only_logs_until_told_to_enforce,
    guard::an_id_from_a_report_matches_with_any_literals,
    guard::sighup_reloads_a_bad_file_keeps_the_old_rules_and_rules_expire,
    guard::ten_thousand_rewrites_are_right_and_memory_does_not_grow,
    guard::some_kills_leave_no_process_stopped_and_no_wrong_result,
    guard::two_hundred_kills_leave_no_process_stopped_and_no_wrong_result,
    guard::a_hang_lets_the_statement_run_unchanged_and_is_logged,
    guard::signals_crashes_and_restarts_work_as_without_it,
    guard::one_session_is_guarded_alone_also_in_a_container,
    guard::it_refuses_without_ptrace_beside_another_guard_or_with_no_audit_log,
    guard::it_refuses_mariadb,
    guard::the_stand_in_for_oracle_parses_the_new_texts,
    attach::to_one_session,
    attach::with_the_fallback_only_where_it_is_needed,
    attach::to_the_only_server_or_list_several,
    attach::through_a_restart,
    attach::after_an_upgrade_but_never_to_an_unknown_version,
    failures::kill_9_leaves_a_capture_and_no_probe,
    failures::a_full_disk_leaves_a_capture,
    failures::a_disk_that_is_full_from_the_start_leaves_no_file,
    trust::kill_9_at_any_instant_costs_the_last_second_and_harms_no_client,
    trust::long_run_of_kills,
    trust::a_stopped_recorder_holds_up_no_client_and_loses_no_time,
    trust::a_sessions_workers_are_traced_however_slowly_they_start,
    trust::a_backend_that_starts_slowly_is_connecting_and_no_postmaster,
    trust::a_hang_that_began_with_full_buffers_gets_its_statement,
    trust::a_hang_in_a_cached_thread_is_its_new_connections,
    trust::a_holders_lost_sleeps_are_no_cpu_time,
    trust::a_server_whose_disk_hangs_is_recorded,
    trust::a_hang_after_dropped_events_is_traced_while_it_lasts,
    trust::long_suspension_is_left_out_and_stated,
    trust::a_filling_disk_keeps_room_for_the_database,
    trust::a_trace_keeps_room_for_the_database_too,
    trust::two_recorders_agree_and_one_outlives_the_other,
    trust::a_killed_backend_resets_the_server_and_nothing_is_lost,
    trust::a_killed_postmaster_leaves_a_gap_that_is_stated_only_where_it_is,
    trust::another_users_server_is_not_taken_for_the_one_that_stopped,
    trust::five_hundred_connections_a_second_are_each_a_session,
    trust::five_hundred_connections_a_second_to_mariadb_are_each_a_session,
    trust::a_containers_pid_is_a_new_session_each_time,
    trust::a_hosts_pid_is_a_new_process_each_time_or_is_counted_as_lost,
    trust::long_way_round_the_hosts_pids_gives_new_sessions,
    trust::long_steps_of_the_wall_clock_change_no_length_of_time,
    trust::a_servers_names_reach_no_terminal_as_codes,
    trust::a_pid_file_that_is_no_file_is_not_opened,
    trust::noise_in_a_backends_memory_costs_names_and_no_time,
    failures::too_high_a_cost_sheds_and_then_stops,
    refusals::name_the_cause_and_write_nothing,
    refusals::a_capture_is_private_to_the_user_who_ran_sudo,
    decode::postgres_pages_agree_with_pageinspect_and_pg_checksums,
    decode::innodb_tables_are_told_encrypted_or_clear_in_every_format,
    lab_encryption::innodb_ciphers_what_it_reads_and_writes_and_nothing_that_is_cached,
    lab_encryption::pgcrypto_gives_the_baselines_answers_and_has_its_time_in_cipher_and_hash,
    lab_encryption::a_users_postgres_is_left_as_it_was_and_a_false_cipher_is_found_out,
    lab_encryption::a_users_mariadb_keeps_its_settings_and_gets_no_key,
    always_on::waits_for_its_server_and_its_files_and_metrics_add_up,
    always_on::the_units_capabilities_are_enough_and_each_is_needed,
    always_on::detail_comes_back_after_the_cost_limit,
    always_on::a_server_that_takes_no_login_is_recorded_and_gives_names_later,
    always_on::a_nearly_full_disk_is_not_filled,
    exports::duckdb_and_pprof_read_back_the_reports_totals,
    demo::shows_its_load_and_cleans_up,
    demo::cleans_up_on_ctrl_c,
    demo::plants_the_fault_that_is_named,
    events::the_io_level_counts_and_times_reads_from_the_page_cache,
    events::the_io_level_goes_on_through_a_restart_and_gives_way_to_the_cost_limit,
    events::a_full_capture_agrees_in_every_view,
    events::filters_choose_sessions_statements_layers_and_lengths,
    events::a_backend_that_ran_our_own_statement_is_still_followed,
    patterns::a_trace_ends_with_its_program_though_a_child_had_ended_before,
    events::a_wait_is_shown_while_it_hangs,
    patterns::an_asynchronous_read_of_two_requests,
    patterns::nine_in_flight_are_reaped_in_three_ways,
    patterns::one_submit_has_126_requests,
    patterns::a_log_write_goes_to_two_devices_at_once,
    patterns::merged_requests_count_once,
    patterns::vectors_flushes_and_the_page_cache,
    patterns::an_offset_that_no_call_names_is_the_files_own_or_unknown,
    patterns::memory_semaphores_sockets_and_clock_reads,
    patterns::events_that_find_no_room_are_counted_and_marked,
    patterns::counts_and_bytes_equal_fios_and_the_kernels,
    disks::counts_and_latency_equal_fios_and_the_kernels,
    disks::the_slow_one_of_four_is_named,
    disks::a_stall_is_shown_while_it_lasts_and_timed_within_10_percent,
    disks::a_flush_that_hangs_is_stuck_and_counted_once,
    disks::a_slow_request_has_its_statement,
    disks::an_unknown_device_gets_the_choices,
    top::leads_to_the_head_of_a_lock_chain_and_replays_the_same,
    top::prints_blocks_without_a_terminal,
    heat::two_planted_modes_are_two_bands,
    heat::waits_and_statements_are_in_the_buckets_of_their_sleeps,
    heat::system_calls_are_counted_in_a_server_and_in_any_program,
    heat::fios_own_logs_have_its_counts_and_time,
    snap::postgres_samples_find_a_lock_and_make_a_capture_for_every_view,
    snap::postgres_intervals_repeat_and_a_command_keeps_its_outcome,
    snap::postgres_resets_ended_sessions_and_lost_connections_are_declared,
    snap::postgres_names_missing_grants_and_nothing_is_created,
    snap::postgres_logins_follow_libpq_and_never_show_the_password,
    snap::mariadb_deltas_equal_a_known_workload,
    snap::mariadb_resets_reused_ids_and_missing_grants_are_declared,
    snap::mariadb_logins_follow_its_option_files,
    snap::mariadb_names_an_ipv6_client_and_a_late_kill_is_no_work,
    snap::mariadb_blames_no_bystander_for_a_shared_lock_and_a_resting_thread_is_no_work,
    snap::mariadb_is_asked_ever_more_rarely_once_it_refuses_the_login,
    snap::a_changed_password_is_tried_once_for_names,
    snap::logins_that_hang_do_not_pile_up,
    snap::a_look_after_a_stall_does_not_stand_for_it,
    snap::a_view_that_is_read_late_or_not_at_the_start_is_warned_of,
    snap::a_command_goes_on_when_its_watcher_fails,
    snap::a_pooler_hands_none_of_our_settings_on_to_the_application,
    snap::oracle_sessions_have_snappers_figures,
    snap::oracle_instances_have_waits_histograms_and_samples,
    lab_io::postgres_read_requests_equal_the_devices,
    lab_io::mariadb_read_requests_equal_the_devices,
    lab_io::reads_from_memory_are_called_so_also_without_root,
    lab_io::the_users_postgres_is_left_as_it_was,
    lab_io::the_users_mariadb_is_left_as_it_was,
    oracle_waits::a_replay_agrees_with_its_trace_in_the_12_1_layout,
    oracle_waits::a_replay_agrees_with_its_trace_in_the_19c_layout,
    oracle_waits::a_replay_is_verified_wait_by_wait_in_threaded_mode_and_at_other_addresses,
    oracle_waits::sessions_keep_their_own_time_from_before_the_recording_and_on_a_shared_process,
    oracle_waits::a_trace_has_gets_reads_parses_and_the_system_calls_in_each_wait,
    oracle_checks::a_wrong_layout_is_detected_and_the_rest_recorded,
    oracle_checks::a_login_supplies_names_and_offsets_and_the_offsets_are_kept,
    oracle_causes::log_file_sync_leads_through_the_log_writer_to_a_raw_disk,
    oracle_causes::instances_are_told_apart_and_a_lock_leads_to_its_holder,
    oracle_causes::a_restarted_instance_is_checked_and_traced_again,
    oracle_causes::a_flood_of_waits_has_the_probes_taken_off_and_the_rest_goes_on,
    mariadb::sleeps_row_locks_and_executions_equal_the_servers_counters,
    mariadb::a_routine_is_one_statement_and_a_metadata_lock_one_wait,
    mariadb::page_reads_equal_innodbs_own_count,
    mariadb::commits_lead_to_a_slow_log_device,
    mariadb::it_is_joined_in_a_hang_traced_singly_and_followed_through_a_restart,
    mariadb::a_thread_pool_has_states_and_says_what_is_missing,
    net_packets::postgres_agrees_with_tshark_and_pgbench_live_and_from_a_file,
    net_packets::mariadb_agrees_with_tshark_and_its_own_counters,
    net_packets::planted_times_and_losses_are_found_at_either_end,
    net_packets::drops_are_counted_and_missing_privileges_named,
    live_views::top_and_heatmap_show_oracles_and_mariadbs_waits,
    functions::recursion_tail_calls_loops_and_longjmp_nest_rightly,
    functions::formats_and_dumps_show_a_block_go_in_and_come_out,
    functions::text_has_values_and_dumps_and_no_control_codes,
    functions::under_finds_callees_to_a_depth_and_mistakes_are_refused,
    functions::limits_stop_it_and_what_is_lost_is_counted,
    functions::exceptions_pass_through_probed_frames,
    functions::postgres_is_counted_exactly_and_survives_10000_errors_and_our_kill,
    functions::mariadb_survives_exceptions_in_failing_statements,
    functions::oracles_sessions_join_by_name_and_another_instances_do_not,
    net_probe::every_method_agrees_with_sockperf_within_10_percent_by_ipv4_and_ipv6,
    net_probe::mariadb_answers_with_and_without_a_login_and_sees_no_broken_handshake,
    net_probe::a_new_mariadb_that_demands_tls_sees_no_broken_handshake,
    net_probe::blocked_and_unprivileged_icmp_are_reported_while_the_others_run,
    net_probe::loss_is_counted_in_either_direction,
    net_probe::throughput_is_the_planted_rate_each_way,
    net_probe::the_rate_is_bounded_and_the_listener_is_out_of_reach_by_default,
    net_model::one_capture_predicts_pgbench_at_2_and_10_ms_within_15_percent,
    any_program::has_its_cpu_time_and_the_causes_of_its_sleeps,
    round_trips::network_and_think_time_are_recovered_through_tls,
    round_trips::a_slow_reader_stalls_and_lost_replies_are_the_networks_time,
    round_trips::calls_without_a_statement_are_counted_and_a_slow_login_is_not,
    round_trips::a_pooler_is_named_and_nothing_is_predicted,
    round_trips::mariadbs_connections_on_one_thread_are_kept_apart,
    round_trips::oracles_calls_are_counted_and_its_transactions_unknown,
    stacks::pgcrypto_is_encryption_and_a_scan_is_not,
    stacks::workers_procedures_and_brief_sessions_have_their_statements,
    stacks::mariadbs_threads_have_layers_and_statements,
    stacks::oracles_samples_have_their_session_statement_and_wait,
    stacks::logging_in_and_out_are_no_statements_cost,
    stacks::nearly_all_reach_main,
    stacks::pass_through_openssls_assembly,
    stacks::come_from_every_kind_of_symbols_and_are_never_a_neighbours,
    stacks::sleeps_have_stacks_by_wait_event_even_from_before_the_recording,
    stacks::a_trace_has_the_stack_of_each_system_call_and_clock_read,
    doctor::a_healthy_host_has_no_problem_with_root_or_without,
    doctor::a_missing_tracepoint_is_named_with_the_commands_that_need_it,
    doctor::a_clock_that_is_a_system_call_and_a_quota_are_found,
    doctor::ora_27140_is_seen_before_it_strikes,
    doctor::unused_semaphores_are_in_doubt_and_open_devices_are_found,
    doctor::each_containers_keystore_and_master_key_are_checked,
    doctor::mariadbs_key_file_and_a_lost_key_are_found,
    serve::an_operator_records_two_hosts_in_chromium_and_the_report_names_the_faulty_one,
    serve::every_page_works_and_unknown_host_keys_are_refused,
    fleet::an_installed_collection_records_at_once_with_one_fork_and_a_dead_host,
    fleet::a_host_stops_and_cleans_up_when_the_controller_is_killed,
    fleet::doctor_keeps_each_hosts_checkup,
    fleet::a_failing_host_is_named_and_the_other_outlasts_its_patience,
    fleet::the_program_is_installed_once_kept_from_a_broken_one_and_removed,
    fleet::fetch_takes_only_new_recent_captures_within_the_limit,
    fleet::the_services_are_set_up_once_with_units_that_systemd_accepts,
];

const ON_THE_NEWEST: &[(&str, Test)] = tests![
    executions::a_long_copy_is_one_and_a_function_call_none,
    snap::postgres_statements_get_neither_function_calls_nor_counts_from_before_their_reset,
    events::a_multi_block_read_is_split_in_the_block_layer,
    events::io_workers_that_are_left_out_are_named,
    events::io_uring_has_nine_in_flight_and_its_wait_is_no_latency,
    stacks::nearly_all_reach_main_in_a_stripped_copy,
    stacks::the_top_five_agree_with_perfs,
];

/// The same tests must pass with these flags.
const FALLBACKS: &[(&str, &[(&str, Test)])] = &[
    ("--sends-by-syscall", tests![executions::a_large_result_is_one]),
    // The scheduler's totals stand in for wake-ups that were not seen.
    ("--without-probe=waking", tests![scheduler::cpu_and_queue_time_equal_procs]),
];

/// `./dev test --kernels` runs all tests so.
const WITH_EVERY_FALLBACK: &[(&str, Test)] = tests![
    executions::equal_what_pgbench_sent_in_every_protocol,
    attach::with_the_fallback_only_where_it_is_needed,
    lives::add_up_with_tiny_maps_and_a_stalled_recorder,
    causes::group_commit_leads_to_the_device,
    failures::too_high_a_cost_sheds_and_then_stops,
    events::a_single_block_read_is_nested_from_statement_to_device,
    patterns::events_that_find_no_room_are_counted_and_marked,
    disks::a_stall_is_shown_while_it_lasts_and_timed_within_10_percent,
    stacks::sleeps_have_stacks_by_wait_event_even_from_before_the_recording,
    oracle_waits::a_replay_is_verified_wait_by_wait_in_threaded_mode_and_at_other_addresses,
    functions::formats_and_dumps_show_a_block_go_in_and_come_out,
    round_trips::calls_rows_and_bytes_equal_the_clients_own_count,
];

/// The same tests must find a wrong figure with these flags, which shows that they can.
const SABOTAGE: &[(&str, &[(&str, Test)])] = &[
    (
        "--without-probe=switch",
        tests![
            lives::add_up,
            waits::a_sleep_and_a_row_lock_are_timed_within_2_percent,
            scheduler::cpu_and_queue_time_equal_procs
        ],
    ),
    ("--without-probe=waking", tests![causes::group_commit_leads_to_the_device]),
    ("--without-probe=block", tests![findings::a_limit_is_told_from_a_slow_device]),
    ("--without-probe=fork", tests![lives::add_up]),
    ("--without-probe=send", tests![executions::equal_what_pgbench_sent_in_every_protocol]),
    ("--without-probe=sample", tests![waits::cpu_time_inside_a_wait_is_estimated_from_samples]),
];

/// `./dev test` runs the others beside a compiler. Those with these words in their names need the CPUs to
/// themselves: they count microseconds, name who else used them, or must find only their own server or probes.
const NEED_QUIET: &[&str] = &[
    "attach::to_the_only_server",
    "functions::postgres_is_counted",
    "findings::none",
    "findings::procedure",
    "cpu-hog",
    "cpu-quota",
    "heavy-query",
    "scheduler::a_last_call",
    "cpu_and_queue_time_equal_procs",
    "oracle_waits::a_replay",
    "oracle_causes::log_file_sync",
    "net_model::",
    "trust::five_hundred_connections_a_second_are",
    "round_trips::network_and",
];

/// It runs those that start so, and the repeats on other versions, beside the rest.
const ASIDE: &[&str] = &[
    "guests::each_io",
    "snap::",
    "guard::",
    "net_packets::",
    "lives::idle_sessions",
    "lives::every_sleeper",
    "always_on::",
    "attach::after_an_upgrade",
    "attach::through_a_restart",
    "exports::",
    "calls::",
    "decode::",
    "demo::",
    "lab_encryption::",
    "top::",
    "trust::",
    "mariadb::it_is_joined",
];

/// Those that start so are left to `./dev test --long`.
const LONG: &[&str] = &[
    "guard::two_hundred",
    "guard::long_",
    "fleet::a_failing",
    "fleet::the_",
    "fleet::fetch",
    "serve::every_page",
    "trust::long_",
    "trust::a_killed_backend",
    "trust::another_users",
];

fn main() -> ExitCode {
    trials::run()
}
