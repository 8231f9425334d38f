//! Removing what is too old, or too much.

use std::fs;

use rusqlite::Connection;

use crate::{
    app::App,
    data::{self, RUNS, UPLOADS},
    problem::Answer,
    store::{Queries, ago, audit::Actor, now},
};

#[derive(Clone, Copy)]
pub enum Kept {
    Run(i64),
    Upload(i64),
}

/// The row goes first, so a crash leaves at worst a folder for `remove_strays`.
pub fn remove(app: &App, kept: Kept, audit: impl FnOnce(&Connection) -> Answer<()>) -> Answer<()> {
    let (delete, id, folder) = match kept {
        Kept::Run(id) => ("DELETE FROM runs WHERE id = ?", id, app.data.run(id)),
        Kept::Upload(id) => ("DELETE FROM results WHERE id = ?", id, app.data.upload(id)),
    };
    app.store.write(|db| if db.execute(delete, [id])? > 0 { audit(db) } else { Ok(()) })?;
    Ok(data::remove(&folder)?)
}

pub fn sweep(app: &App) -> Answer<()> {
    let keep = &app.settings.keep;
    // The newest stays whatever its size, or it would vanish as it arrives.
    let due: Vec<(String, i64)> = app.store.read().objects(
        "SELECT json_array(kind, id) FROM (
            SELECT kind, id, at, sum(bytes) OVER newest AS total, row_number() OVER newest AS place FROM (
                SELECT 'run' AS kind, id, ended_at AS at, bytes FROM runs WHERE ended_at IS NOT NULL
                UNION ALL SELECT kind, id, created_at, bytes FROM results WHERE kind = 'upload')
            WINDOW newest AS (ORDER BY at DESC, id DESC))
        WHERE at < ? OR total > ? AND place > 1",
        (ago(keep.age), keep.bytes as i64),
    )?;
    for (kind, id) in due {
        let kept = if kind == "run" { Kept::Run(id) } else { Kept::Upload(id) };
        remove(app, kept, |db| Actor::default().did(db, "retention.delete", format_args!("{kind} {id}")))?;
    }
    app.store.write(|db| {
        db.execute("DELETE FROM audit WHERE at < ?", [ago(keep.audit)])?;
        db.execute("DELETE FROM credentials WHERE expires_at < ?", [now()])?;
        Ok(())
    })
}

/// Folders that a crash left without their rows. Only before requests are served.
pub fn remove_strays(app: &App) -> Answer<()> {
    let db = app.store.read();
    for (folder, table) in [(RUNS, "runs"), (UPLOADS, "results")] {
        for entry in fs::read_dir(app.data.root.join(folder))?.flatten() {
            let Some(id) = entry.file_name().to_str().and_then(|it| it.parse::<i64>().ok()) else { continue };
            if db.number(&format!("SELECT count(*) FROM {table} WHERE id = ?"), [id])? == 0 {
                data::remove(&entry.path())?;
            }
        }
    }
    Ok(())
}
