//! Faults between a server and its standby.

use std::time::Instant;

use super::locks::long_reader;
use crate::{Error, Expected, Scene, client::sum_of, scene::until};

fn add_standby(scene: &mut Scene, settings: &[&str]) -> Result<(), Error> {
    scene.standby = Some(scene.cluster.standby(settings)?);
    let mut observer = scene.client("setup")?;
    until("the standby streamed", || {
        Ok(observer.value("SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'")?.is_some())
    })
}

/// From now on, replay does nothing else.
fn expect_all_the_time(scene: &mut Scene, kind: &'static str, culprit: String) {
    let since = Instant::now();
    let mentions = vec![culprit, "standby's replay".to_owned()];
    scene.expected.push(Expected {
        kind,
        mentions,
        planted: Box::new(move || since.elapsed().as_secs_f64()),
    });
}

pub fn synchronous(scene: &mut Scene) -> Result<(), Error> {
    let delay = format!("recovery_min_apply_delay={}ms", scene.random.u32(30..120));
    add_standby(scene, &[&delay])?;
    scene.run("ALTER SYSTEM SET synchronous_standby_names = '*'")?;
    scene.run("SELECT pg_reload_conf()")?;
    let mut client = scene.client("checkout")?;
    until("the standby was synchronous", || {
        Ok(client.value("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'")?.is_some())
    })?;
    client.run("SET synchronous_commit = remote_apply")?;
    let mentions = vec!["synchronous standby".to_owned(), "walsender".to_owned()];
    scene.expected.push(Expected { kind: "commit", mentions, planted: sum_of(vec![client.watch.clone()]) });
    scene.repeat(move |_| client.timed("INSERT INTO items VALUES (0, 0)"));
    Ok(())
}

/// `changes` on the primary conflict with a reader on the standby.
fn conflict(scene: &mut Scene, changes: fn(&str) -> [String; 2]) -> Result<(), Error> {
    let (table, computes) = (scene.name("orders"), scene.random.bool());
    scene.run(&format!("CREATE TABLE {table} AS SELECT id, 0 AS n FROM generate_series(1, 1000) id"))?;
    add_standby(scene, &[])?;
    scene.traces_standby = true;
    let reader = long_reader(scene, &table, computes)?;
    changes(&table).iter().try_for_each(|sql| scene.run(sql))?;
    scene.run("CHECKPOINT")?;
    let mut observer = scene.client("setup")?;
    let waits = "SELECT 1 FROM pg_stat_activity WHERE backend_type = 'startup' AND wait_event_type IN ('Lock', 'IPC')";
    until("replay waited", || Ok(observer.value(waits)?.is_some()))?;
    expect_all_the_time(scene, "lock", format!("session {reader}"));
    Ok(())
}

pub fn lock(scene: &mut Scene) -> Result<(), Error> {
    conflict(scene, |table| [format!("ALTER TABLE {table} ADD COLUMN note text"), format!("ANALYZE {table}")])
}

pub fn snapshot(scene: &mut Scene) -> Result<(), Error> {
    conflict(scene, |table| {
        [format!("DELETE FROM {table} WHERE id % 2 = 1"), format!("VACUUM (TRUNCATE false) {table}")]
    })
}

pub fn behind(scene: &mut Scene) -> Result<(), Error> {
    add_standby(scene, &[])?;
    let mut writer = scene.client("loader")?;
    scene.traces_standby = true;
    let percent = scene.random.u32(2..=4);
    scene.cgroup("cpu")?.limit_cpu(percent)?;
    let update = "UPDATE items SET price = price + 1";
    (0..200).try_for_each(|_| writer.run(update))?;
    scene.repeat(move |_| writer.run(update).map(|()| crate::scene::pause(5)));
    expect_all_the_time(scene, "replay", "falling behind".to_owned());
    Ok(())
}
