//! /api/runs

use std::fs::File;

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::call::Call;
use crate::{
    accounts::credentials,
    data::files_below,
    http::reply::{BINARY, Reply, TEXT},
    playbooks::{parameters, templates},
    problem::{Answer, Problem, check_line},
    retention::{self, Kept},
    runs::{self, Run, log, queue},
    store::{Queries, now},
};

const MOST_QUEUED_BY_A_USER: i64 = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewRun {
    template: i64,
    #[serde(default)]
    parameters: Map<String, Value>,
    #[serde(default)]
    limit: Vec<String>,
    #[serde(default)]
    note: String,
}

fn find(call: &Call) -> Answer<Run> {
    runs::find(&call.app.store.read(), call.user(), call.id()?)
}

pub fn list(call: &mut Call) -> Answer<Reply> {
    Reply::json(runs::list(&call.app.store.read(), call.user(), call.optional("template")?, call.page()?)?)
}

pub fn show(call: &mut Call) -> Answer<Reply> {
    Reply::json(find(call)?)
}

pub fn start(call: &mut Call) -> Answer<Reply> {
    let (NewRun { template, parameters, limit, note }, user) = (call.json()?, call.user());
    let id = call.app.store.write(|db| {
        let template = templates::find(db, user, template)?;
        let values = json!(parameters::fill(&template.parameters.unwrap_or_default(), parameters)?).to_string();
        if !limit.is_empty() && !template.allow_limit {
            return Err(Problem::invalid("this template runs on its whole inventory. Leave the limit out"));
        }
        parameters::check_limit(&limit)?;
        check_line("the note", &note, 200)?;
        let queued = db.number("SELECT count(*) FROM runs WHERE status = 'queued' AND user_id = ?", [user.id])?;
        if queued >= MOST_QUEUED_BY_A_USER {
            let message = format!("{queued} of your runs are queued. Wait, or cancel some");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        let insert = "INSERT INTO runs (template_id, template_name, user_id, user_name, playbook, inventory,
            key_file, parameters, host_limit, note, status, created_at)
            SELECT id, name, ?, ?, playbook, inventory, key_file, ?, ?, ?, 'queued', ? FROM templates WHERE id = ?";
        db.execute(insert, (user.id, &user.name, &values, json!(limit).to_string(), note, now(), template.id))?;
        let id = db.last_insert_rowid();
        let with = if values == "{}" { String::new() } else { format!(" with {values}") };
        let hosts = if limit.is_empty() { String::new() } else { format!(" on {}", limit.join(", ")) };
        call.audit(db, "run.start", format_args!("run {id} of {}{hosts}{with}", template.name)).map(|()| id)
    })?;
    queue::advance(call.app)?;
    Reply::json(runs::find(&call.app.store.read(), user, id)?)
}

pub fn cancel(call: &mut Call) -> Answer<Reply> {
    let run = find(call)?;
    queue::cancel(call.app, &run, &call.user().name)?;
    call.app.store.write(|db| call.audit(db, "run.cancel", format_args!("run {}", run.id)))?;
    show(call)
}

pub fn delete(call: &mut Call) -> Answer<Reply> {
    let run = find(call)?;
    if !run.status.has_ended() {
        return Err(Problem::conflict("this run has not ended. Cancel it first"));
    }
    let detail = format!("run {} of {}", run.id, run.template_name);
    retention::remove(call.app, Kept::Run(run.id), |db| call.audit(db, "run.delete", detail))?;
    Ok(Reply::empty())
}

pub fn log(call: &mut Call) -> Answer<Reply> {
    let (id, follows) = (find(call)?.id, call.optional("follow")?.unwrap_or(false));
    let (app, login, offset) = (call.app.clone(), call.login().clone(), call.optional::<u32>("offset")?);
    // It also ends with the login or the grant.
    let goes_on = move || {
        let db = app.store.read();
        let login = credentials::recognise(&db, &login.secret, login.is_session).ok().flatten();
        follows
            && login
                .and_then(|it| runs::find(&db, &it.user, id).ok())
                .is_some_and(|run| !run.status.has_ended())
    };
    Ok(Reply::stream(TEXT, log::follow(call.app.data.log(id), offset.unwrap_or(0).into(), goes_on)))
}

pub fn files(call: &mut Call) -> Answer<Reply> {
    let files = files_below(&call.app.data.fetched(find(call)?.id));
    Reply::json(files.iter().map(|(name, bytes)| json!({ "name": name, "bytes": bytes })).collect::<Vec<_>>())
}

pub fn download(call: &mut Call) -> Answer<Reply> {
    let (folder, name) = (call.app.data.fetched(find(call)?.id), call.required::<String>("name")?);
    if !files_below(&folder).iter().any(|(listed, _)| *listed == name) {
        return Err(Problem::missing("file"));
    }
    Ok(Reply::file(BINARY, File::open(folder.join(&name))?)?.attachment(&name.replace('/', "-")))
}
