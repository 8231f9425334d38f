//! /api/uploads

use std::{
    fs::{self, File},
    slice,
    time::Duration,
};

use hyper::StatusCode;
use rusqlite::Connection;
use waitscope_analysis::units;

use super::call::Call;
use crate::{
    data::{self, UPLOADS},
    gate::Gate,
    http::reply::{BINARY, Reply},
    problem::{Answer, Problem, check_line},
    results::{self, NewResult},
    retention::{self, Kept},
    store::Queries,
    viewer,
};

/// The quota counts only what has arrived, so this bounds the rest.
static ARRIVING: Gate = Gate::new(8);
const PATIENCE: Duration = Duration::from_secs(3600);

/// Reports name their files, so it stays close to what the user gave.
fn file_name(name: &str) -> String {
    let plain =
        name.chars().map(|it| if it.is_ascii_alphanumeric() || "._-".contains(it) { it } else { '_' });
    Some(plain.skip_while(|it| ".-".contains(*it)).collect::<String>())
        .filter(|it| !it.is_empty())
        .unwrap_or("upload".into())
}

fn check_quota(call: &Call, db: &Connection, more: u64) -> Answer<()> {
    let (quota, used) = (
        call.app.settings.limits.upload_quota,
        db.number("SELECT sum(bytes) FROM results WHERE user_id = ?", [call.user().id])?,
    );
    if used as u64 + more <= quota {
        return Ok(());
    }
    let message =
        format!("your uploads would take more than {}. Delete some first", units::bytes(quota as f64));
    Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

pub fn create(call: &mut Call) -> Answer<Reply> {
    let app = call.app;
    let name = call
        .optional::<String>("name")?
        .filter(|it| !it.trim().is_empty())
        .unwrap_or_else(|| "upload".to_owned());
    check_line("the name", &name, 200)?;
    check_quota(call, &app.store.read(), 1)?;
    let _pass = ARRIVING.enter()?;
    let (folder, stored_name) = (tempfile::tempdir_in(app.data.scratch())?, file_name(&name));
    let mut file = File::create(folder.path().join(&stored_name))?;
    let bytes = call.request.receive(&mut file, app.settings.limits.upload_bytes, PATIENCE)?;
    file.sync_all()?;
    let summary = Some(viewer::summarise(app, folder.path(), slice::from_ref(&stored_name))?);
    let (result, user) = (NewResult { kind: "upload", name, paths: Vec::new(), bytes, summary }, call.user());
    let stored = app.store.write(|db| {
        check_quota(call, db, bytes)?;
        let id = result.insert(db, None, Some(user.id), &user.name)?;
        db.execute(
            "UPDATE results SET paths = json_array(?) WHERE id = ?",
            (format!("{UPLOADS}/{id}/{stored_name}"), id),
        )?;
        call.audit(db, "upload.create", format_args!("upload {id} ({})", result.name))?;
        // A failed commit may have left this id's folder.
        data::remove(&app.data.upload(id))?;
        fs::rename(folder.path(), app.data.upload(id))?;
        results::find(db, user, id)
    })?;
    retention::sweep(app)?;
    Reply::json(stored)
}

/// Its id and its name.
fn find(call: &Call) -> Answer<(i64, String)> {
    let result = results::find(&call.app.store.read(), call.user(), call.id()?)
        .map_err(|_| Problem::missing("upload"))?;
    let name = result["name"]
        .as_str()
        .filter(|_| result["kind"] == "upload")
        .ok_or_else(|| Problem::missing("upload"))?;
    Ok((call.id()?, name.to_owned()))
}

pub fn download(call: &mut Call) -> Answer<Reply> {
    let (id, name) = find(call)?;
    let path = results::paths(&call.app.store.read(), call.user(), id)?.concat();
    Ok(Reply::file(BINARY, File::open(call.app.data.root.join(path))?)?.attachment(&name))
}

pub fn delete(call: &mut Call) -> Answer<Reply> {
    let (id, name) = find(call)?;
    retention::remove(call.app, Kept::Upload(id), |db| {
        call.audit(db, "upload.delete", format_args!("upload {id} ({name})"))
    })?;
    Ok(Reply::empty())
}
