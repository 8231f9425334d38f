//! Sessions in each other's way.

use crate::{
    Client, Error, Expected, Scene, Watch,
    client::sum_of,
    scene::{pause, until},
};

fn table(scene: &mut Scene, stem: &str) -> Result<String, Error> {
    let name = scene.name(stem);
    scene
        .run(&format!("CREATE UNLOGGED TABLE {name} AS SELECT id, 0 AS n FROM generate_series(1, 10) id"))?;
    Ok(name)
}

fn update(table: &str, id: u32) -> String {
    format!("UPDATE {table} SET n = n + 1 WHERE id = {id}")
}

/// A session that is idle in a transaction that has changed row 1.
fn holder(scene: &mut Scene, table: &str) -> Result<Client, Error> {
    let application = scene.name("batch");
    let mut holder = scene.client(&application)?;
    holder.run("BEGIN")?;
    holder.run(&format!("SELECT * FROM {table} WHERE id = 1 FOR UPDATE"))?;
    Ok(holder)
}

/// Starts `sql`, and returns once the server shows that it waits for a lock.
fn blocked(scene: &mut Scene, mut client: Client, sql: String) -> Result<Watch, Error> {
    let (watch, mut observer) = (client.watch.clone(), scene.client("setup")?);
    let waits = format!("SELECT 1 FROM pg_locks WHERE pid = {} AND NOT granted", client.pid);
    scene.repeat(move |_| client.timed(&sql));
    until("a session waited for a lock", || Ok(observer.value(&waits)?.is_some()))?;
    Ok(watch)
}

fn victims(scene: &mut Scene, sql: &str) -> Result<Vec<Watch>, Error> {
    let count = scene.random.usize(2..=5);
    (0..count)
        .map(|_| scene.client("checkout").and_then(|client| blocked(scene, client, sql.to_owned())))
        .collect()
}

fn expect(scene: &mut Scene, mentions: &[&str], watches: Vec<Watch>) {
    let mentions = mentions.iter().map(|phrase| phrase.to_string()).collect();
    scene.expected.push(Expected { kind: "lock", mentions, planted: sum_of(watches) });
}

pub fn row_lock(scene: &mut Scene) -> Result<(), Error> {
    let table = table(scene, "stock")?;
    let (mut holder, held) = (holder(scene, &table)?, scene.random.u64(300..1500));
    let mut watches = Vec::new();
    for _ in 0..scene.random.usize(1..=4) {
        let (mut client, sql) = (scene.client("checkout")?, update(&table, 1));
        watches.push(client.watch.clone());
        scene.repeat(move |_| client.timed(&sql).map(|()| pause(50)));
    }
    expect(scene, &[&format!("session {}", holder.pid), "idle in transaction", "FOR UPDATE"], watches);
    scene.repeat(move |_| {
        pause(held);
        holder.run("COMMIT")?;
        pause(100);
        holder.run("BEGIN")?;
        holder.run(&format!("SELECT * FROM {table} WHERE id = 1 FOR UPDATE"))
    });
    Ok(())
}

pub fn chain(scene: &mut Scene) -> Result<(), Error> {
    let table = table(scene, "accounts")?;
    let holder = holder(scene, &table)?;
    let mut watches = Vec::new();
    for link in 1..=3 {
        let mut client = scene.client(&format!("transfer-{link}"))?;
        client.run("BEGIN")?;
        client.run(&update(&table, link + 1))?;
        watches.push(blocked(scene, client, update(&table, link))?);
    }
    expect(scene, &[&format!("session {}", holder.pid), "idle in transaction"], watches);
    scene.keep(holder);
    Ok(())
}

pub fn hang(scene: &mut Scene) -> Result<(), Error> {
    let table = table(scene, "counters")?;
    let holder = holder(scene, &table)?;
    let mut watches = victims(scene, &update(&table, 1))?;
    // The sessions that watched those may take a moment to leave their slots.
    pause(100);
    while let Ok(mut client) = scene.client("checkout") {
        let sql = update(&table, 1);
        watches.push(client.watch.clone());
        scene.repeat(move |_| client.timed(&sql));
    }
    expect(scene, &[&format!("session {}", holder.pid), "had not ended"], watches);
    scene.keep(holder);
    Ok(())
}

pub fn prepared(scene: &mut Scene) -> Result<(), Error> {
    let (table, name) = (table(scene, "ledger")?, scene.name("transfer"));
    holder(scene, &table)?.run(&format!("PREPARE TRANSACTION '{name}'"))?;
    let watches = victims(scene, &update(&table, 1))?;
    expect(scene, &[&format!("prepared transaction '{name}'")], watches);
    Ok(())
}

/// Gives its pid once it has its snapshot and its lock on the table.
pub(super) fn long_reader(scene: &mut Scene, table: &str, computes: bool) -> Result<u32, Error> {
    let (mut reader, mut observer) = (scene.client("reports")?, scene.client("setup")?);
    let work = if computes {
        "(SELECT count(*) FROM (SELECT generate_series(n, 1e15::bigint)) s)"
    } else {
        "pg_sleep(1e6)"
    };
    let (pid, sql) = (reader.pid, format!("SELECT {work} FROM {table}"));
    scene.repeat(move |_| reader.run(&sql));
    let holds = format!("SELECT 1 FROM pg_locks WHERE pid = {pid} AND relation = '{table}'::regclass");
    until("a reader had its lock", || Ok(observer.value(&holds)?.is_some()))?;
    Ok(pid)
}

pub fn alter_queue(scene: &mut Scene) -> Result<(), Error> {
    let (table, computes) = (table(scene, "orders")?, scene.random.bool());
    let reader = long_reader(scene, &table, computes)?;
    let migration = scene.client("migration")?;
    let alter = blocked(scene, migration, format!("ALTER TABLE {table} ADD COLUMN note text"))?;
    let mut watches = victims(scene, &format!("SELECT n FROM {table} WHERE id = 2"))?;
    watches.push(alter);
    expect(scene, &[&format!("session {reader}"), "running"], watches);
    Ok(())
}
