//! Slow devices, limits and mounts.

use std::path::Path;

use crate::{
    Error, Expected, Scene, Watch,
    client::sum_of,
    disk::{self, Disk},
    scene::pause,
};

/// More than the server's buffers hold.
const PAGES: u32 = 6000;

fn tablespace(scene: &mut Scene, folder: &Path) -> Result<String, Error> {
    let name = scene.name("space");
    scene.run(&format!(
        "CREATE TABLESPACE {name} LOCATION '{}'",
        folder.to_string_lossy().replace('\'', "''")
    ))?;
    Ok(name)
}

/// A row to a page, with none of them in any cache.
fn cold_table(scene: &mut Scene, stem: &str, tablespace: &str) -> Result<String, Error> {
    let name = scene.name(stem);
    scene.run(&format!(
        "CREATE TABLE {name} WITH (fillfactor = 10) TABLESPACE {tablespace} AS
         SELECT id, repeat('x', 700) AS note FROM generate_series(1, {PAGES}) id"
    ))?;
    // Setting the rows' hint bits now spares the readers any writes.
    scene.run(&format!("VACUUM FREEZE {name}"))?;
    scene.run("CHECKPOINT")?;
    scene.keep_cold(&name)?;
    Ok(name)
}

fn readers(scene: &mut Scene, table: &str, count: usize, rest: u64) -> Result<Vec<Watch>, Error> {
    let mut start = |_| {
        let (mut client, table) = (scene.client("lookup")?, table.to_owned());
        let watch = client.watch.clone();
        scene.repeat(move |random| {
            pause(rest);
            let rows: Vec<_> = (0..8).map(|_| format!("'({},1)'", random.u32(..PAGES))).collect();
            client.timed(&format!("SELECT id FROM {table} WHERE ctid IN ({})", rows.join(", ")))
        });
        Ok(watch)
    };
    (0..count).map(&mut start).collect()
}

/// A limit on the `upper` device is throttling. One on the lower makes the upper slow.
fn limit(scene: &mut Scene, disk: usize, upper: bool, reads: bool) -> Result<u32, Error> {
    // A commit takes more work besides than a read does, which must stay a small part of its time.
    let rates = if reads { 60..150 } else { 20..40 };
    let (device, per_second) = (scene.disks[disk].number(upper)?, scene.random.u32(rates));
    scene.cgroup("blkio")?.limit_io(device, reads, per_second).map(|()| per_second)
}

fn device(scene: &Scene, disk: usize) -> String {
    format!("device {}", scene.disks[disk].name())
}

pub fn slow_wal(scene: &mut Scene) -> Result<(), Error> {
    commit_to_disk(scene, |scene, disk| limit(scene, disk, false, false).map(drop))
}

pub fn stalled_wal(scene: &mut Scene) -> Result<(), Error> {
    commit_to_disk(scene, |scene, disk| {
        let device = scene.disks[disk].number(false)?;
        scene.cgroup("blkio")?.stall_writes(device)
    })?;
    // The hang is older than any recording.
    pause(300);
    Ok(())
}

fn commit_to_disk(
    scene: &mut Scene,
    hinder: fn(&mut Scene, usize) -> Result<(), Error>,
) -> Result<(), Error> {
    let (disk, folder) = scene.add_disk(Disk::stacked)?;
    scene.cluster.move_log(&folder)?;
    let (table, rows) = (scene.name("counters"), scene.random.u32(1..=2));
    scene.run(&format!("CREATE TABLE {table} AS SELECT id, 0 AS n FROM generate_series(1, {rows}) id"))?;
    hinder(scene, disk)?;
    let mut watches = Vec::new();
    for _ in 0..scene.random.usize(4..=8) {
        let (mut client, table) = (scene.client("checkout")?, table.clone());
        watches.push(client.watch.clone());
        scene.repeat(move |random| {
            client.timed(&format!("UPDATE {table} SET n = n + 1 WHERE id = {}", random.u32(1..=rows)))
        });
    }
    scene.expected.push(Expected {
        kind: "commit",
        mentions: vec![device(scene, disk)],
        planted: sum_of(watches),
    });
    Ok(())
}

pub fn slow_tablespace(scene: &mut Scene) -> Result<(), Error> {
    let (disk, folder) = scene.add_disk(Disk::stacked)?;
    let space = tablespace(scene, &folder)?;
    let (slow, quick) = (cold_table(scene, "archive", &space)?, cold_table(scene, "recent", "pg_default")?);
    limit(scene, disk, false, true)?;
    readers(scene, &quick, 1, 30)?;
    let count = scene.random.usize(2..=4);
    let planted = sum_of(readers(scene, &slow, count, 0)?);
    scene.expected.push(Expected { kind: "slow-device", mentions: vec![device(scene, disk), slow], planted });
    Ok(())
}

pub fn iops_limit(scene: &mut Scene) -> Result<(), Error> {
    let (disk, folder) = scene.add_disk(Disk::stacked)?;
    let space = tablespace(scene, &folder)?;
    let table = cold_table(scene, "events", &space)?;
    let per_second = limit(scene, disk, true, true)?;
    let count = scene.random.usize(2..=4);
    let planted = sum_of(readers(scene, &table, count, 0)?);
    let mentions = vec![
        device(scene, disk),
        format!("{per_second} reads a second"),
        scene.cgroup("blkio")?.name(),
        "throttling, and not the device".to_owned(),
    ];
    scene.expected.push(Expected { kind: "disk-read", mentions, planted });
    Ok(())
}

pub fn spill(scene: &mut Scene) -> Result<(), Error> {
    let (disk, folder) = scene.add_disk(Disk::stacked)?;
    // Otherwise temporary files are gone before they leave the page cache.
    disk::run("chattr", &["+S"], &folder)?;
    let (space, column) = (tablespace(scene, &folder)?, scene.name("rank"));
    limit(scene, disk, false, false)?;
    let mut client = scene.client("reports")?;
    client.run(&format!("SET temp_tablespaces = {space}; SET work_mem = '64kB'"))?;
    let rows = scene.random.u32(6000..12_000);
    let sql = format!("SELECT -generate_series(1, {rows}) AS {column} ORDER BY 1 OFFSET {rows}");
    let mentions = vec![device(scene, disk), column, "temporary files".to_owned()];
    scene.expected.push(Expected { kind: "disk-write", mentions, planted: client.time_off_cpu() });
    scene.repeat(move |_| client.timed(&sql));
    Ok(())
}

pub fn network_fs(scene: &mut Scene) -> Result<(), Error> {
    let rate = scene.random.u32(400_000..800_000);
    let (disk, folder) = scene.add_disk(|parent| Disk::remote(parent, rate))?;
    let (space, table) = (tablespace(scene, &folder)?, scene.name("shared"));
    // Moving it there only writes, and leaves none of it in the server's buffers.
    let local = cold_table(scene, "local", "pg_default")?;
    scene
        .run(&format!("ALTER TABLE {local} RENAME TO {table}; ALTER TABLE {table} SET TABLESPACE {space}"))?;
    scene.keep_cold(&table)?;
    let planted = sum_of(readers(scene, &table, 2, 0)?);
    let mentions = vec![format!("mount {}", scene.disks[disk].path().display()), table];
    scene.expected.push(Expected { kind: "slow-device", mentions, planted });
    Ok(())
}

/// Nothing but the kernel can time its reclaim, so this one expects no figure.
pub fn memory(scene: &mut Scene) -> Result<(), Error> {
    let table = scene.name("history");
    scene.cgroup("memory")?.limit_memory(48)?;
    scene.run(&format!(
        "CREATE UNLOGGED TABLE {table} WITH (fillfactor = 10) AS
         SELECT id, repeat('x', 700) AS note FROM generate_series(1, {}) id",
        2 * PAGES
    ))?;
    let mut client = scene.client("reports")?;
    scene.repeat(move |_| client.run(&format!("SELECT count(*) FROM {table}")));
    Ok(())
}
