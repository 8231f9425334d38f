//! Inside calls: the statements of procedures, and single slow calls.

use anyhow::{Context, Result};

use crate::rig::{
    Rig, check,
    clients::{Client, together, until_asleep},
    equal, mentions, pause,
    report::{Nested, Rows},
    within,
};

fn child<'a>(children: &'a [Nested], fragment: &str) -> Result<&'a Nested> {
    children
        .iter()
        .find(|child| child.text.contains(fragment))
        .with_context(|| format!("no {fragment} in {children:#?}"))
}

pub fn statements_in_procedures_and_triggers_have_their_own_time(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    client.run(
        "CREATE TABLE t (n int);
         CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN PERFORM pg_sleep(0.2) AS in_trigger; RETURN NEW; END $$;
         CREATE TRIGGER audit BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION audit();
         CREATE PROCEDURE nightly() LANGUAGE plpgsql AS $$
         DECLARE found_row record;
         BEGIN
             PERFORM pg_sleep(0.3) AS first_step, 'a secret';
             INSERT INTO t SELECT 1 FROM pg_sleep(0.1);
             FOR found_row IN SELECT pg_sleep(0.15) AS in_loop LOOP NULL; END LOOP;
             EXECUTE 'SELECT pg_sleep(0.05) AS made_up';
         END $$",
    )?;
    let recorder = rig.record(&cluster, &[])?;
    let took = client.run("CALL nightly()")?;
    let capture = recorder.stop()?;
    let report = capture.report(&[])?;

    let call = report.statement("CALL nightly")?;
    within(2.0, "the call's inclusive time", call.inclusive_s, 0.8..=took)?;
    let (insert, slack) = (child(&call.children, "INSERT")?, took - 0.8);
    for (what, found, planted) in [
        ("the first step", child(&call.children, "first_step")?.seconds, 0.3),
        ("the loop's query", child(&call.children, "in_loop")?.seconds, 0.15),
        ("the dynamic statement", child(&call.children, "made_up")?.seconds, 0.05),
        ("the insert's own time", insert.seconds, 0.1),
        ("the insert's inclusive time", insert.inclusive_s, 0.3),
        ("the trigger", child(&insert.children, "in_trigger")?.seconds, 0.2),
        ("the call's own time", call.seconds, 0.0),
    ] {
        within(2.0, what, found, planted..=planted + slack)?;
    }
    check(!report.statement("first_step")?.text.contains("secret"), "a literal was kept")?;
    within(
        0.01,
        "the time of the call's filter",
        capture.report(&["--statement", "CALL nightly"])?.db_time_s,
        call.inclusive_s..=call.inclusive_s,
    )
}

pub fn a_hang_inside_a_procedure_names_its_statement(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["deadlock_timeout=1h"])?;
    let (mut holder, client) = (Client::of(&cluster)?, Client::of(&cluster)?);
    holder.run("SELECT pg_advisory_lock(1)")?;
    let (pid, _stuck) =
        (client.pid, client.begin("DO $$ BEGIN PERFORM pg_advisory_lock(1) AS stuck; END $$"));
    holder.until_waiting(pid, "Lock")?;
    until_asleep(pid)?;
    let recorder = rig.record(&cluster, &[])?;
    pause(0.3);
    let report = recorder.report()?;
    let waited = child(&report.statement("DO ")?.children, "stuck")?.seconds;
    within(1.0, "the nested statement's wait", waited, report.duration_s..=report.duration_s)
}

pub fn slow_ones_have_a_profile_and_a_timeline(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (mut holder, mut client) = (Client::of(&cluster)?, Client::of(&cluster)?);
    let (pid, recorder) = (client.pid, rig.record(&cluster, &["--slow=1s"])?);
    let quick = (0..30).map(|turn| {
        client.run(&format!("SELECT pg_sleep({}) AS quick", if turn == 17 { 0.2 } else { 0.001 }))
    });
    let longest = quick.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max);
    holder.run("SELECT pg_advisory_lock(1)")?;
    let slow = client.begin("SELECT pg_sleep(0.5), pg_advisory_lock(1), pg_sleep(0.25)");
    holder.until_waiting(pid, "Lock")?;
    // Longer than the recorder remembers single sleeps.
    pause(3.0);
    holder.run("SELECT pg_advisory_unlock(1)")?;
    let (client, took) = slow.end()?;
    let _running = client.begin("SELECT pg_sleep(100) AS endless");
    holder.until_waiting(pid, "Timeout")?;
    pause(1.2);
    let report = recorder.report()?;

    let call = |fragment: &str| {
        report.slow_calls.iter().find(|call| call.text.contains(fragment)).context("a call is missing")
    };
    let (slow, quick, endless) = (call("), pg_advisory_lock")?, call("quick")?, call("endless")?);
    equal(
        "which are over the limit",
        [slow, quick, endless].map(|it| (it.over_limit, it.unfinished)),
        [(true, false), (false, false), (true, true)],
    )?;
    within(2.0, "the slowest of the quick", quick.seconds, 0.2..=longest)?;
    within(1.0, "the slow call", slow.seconds, 3.75..=took)?;
    let slack = took - 3.75;
    within(
        1.0,
        "its wait for the holder",
        slow.profile.under(&[&format!("session {}", holder.pid)]),
        3.0..=3.0 + slack,
    )?;
    let stretches: Vec<_> = slow.timeline.iter().filter(|stretch| stretch.length_s > 0.1).collect();
    let mut names: Vec<_> = stretches.iter().map(|stretch| &stretch.name[..]).collect();
    names.dedup();
    equal("its timeline", names, ["PgSleep", "advisory", "PgSleep"])?;
    within(1.0, "the start of its lock wait", stretches[1].offset_s, 0.5..=0.5 + slack)
}

pub fn too_many_slow_ones_are_counted(rig: &Rig) -> Result<()> {
    const CALLS: usize = 300;
    let cluster = rig.cluster(&[])?;
    let clients = (0..10).map(|_| Client::of(&cluster)).collect::<Result<Vec<_>>>()?;
    let recorder = rig.record(&cluster, &["--slow=10ms"])?;
    together(clients, |mut client| {
        (0..CALLS / 10).try_for_each(|_| client.run("SELECT pg_sleep(0.02)").map(drop))
    })?;
    let report = recorder.report()?;
    let kept = report.slow_calls.iter().filter(|call| call.over_limit).count();
    check((1..CALLS).contains(&kept), format_args!("{kept} calls were kept"))?;
    mentions(&report.all_warnings(), &[&format!("kept singly: {}.", CALLS - kept)])
}
