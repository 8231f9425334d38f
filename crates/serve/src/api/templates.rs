//! /api/templates and /api/catalog

use serde_json::json;

use super::call::Call;
use crate::{
    http::reply::Reply,
    playbooks::{
        built_in,
        folders::Folders,
        templates::{self, Template},
    },
    problem::Answer,
};

pub fn catalog(call: &mut Call) -> Answer<Reply> {
    let Folders { playbooks, inventories, keys } = &call.app.folders;
    let ours = built_in::all().into_iter().map(|it| {
        json!({ "name": it.name(), "built_in": true, "description": it.description, "parameters": it.parameters })
    });
    let theirs = playbooks
        .names()
        .into_iter()
        .map(|name| json!({ "name": name, "built_in": false, "description": "", "parameters": [] }));
    let [playbooks_path, inventories_path, keys_path] =
        [playbooks, inventories, keys].map(|it| it.path.to_string_lossy());
    Reply::json(json!({
        "playbooks": ours.chain(theirs).collect::<Vec<_>>(),
        "inventories": inventories.names(),
        "key_files": keys.names(),
        "folders": { "playbooks": playbooks_path, "inventories": inventories_path, "keys": keys_path },
    }))
}

pub fn list(call: &mut Call) -> Answer<Reply> {
    Reply::json(templates::granted(&call.app.store.read(), call.user())?)
}

pub fn show(call: &mut Call) -> Answer<Reply> {
    Reply::json(templates::find(&call.app.store.read(), call.user(), call.id()?)?)
}

fn save(call: &mut Call, id: Option<i64>, action: &str) -> Answer<Reply> {
    let mut template = call.json::<Template>()?.checked(&call.app.folders)?;
    call.app.store.write(|db| {
        id.map(|id| templates::find(db, call.user(), id)).transpose()?;
        template.save(db, id)?;
        let Template { id, name, playbook, inventory, key_file, .. } = &template;
        let key = key_file.as_ref().map_or(String::new(), |name| format!(" with the key {name}"));
        call.audit(db, action, format_args!("template {id} ({name}): {playbook} on {inventory}{key}"))?;
        Reply::json(&template)
    })
}

pub fn create(call: &mut Call) -> Answer<Reply> {
    save(call, None, "template.create")
}

pub fn replace(call: &mut Call) -> Answer<Reply> {
    save(call, Some(call.id()?), "template.change")
}

pub fn delete(call: &mut Call) -> Answer<Reply> {
    call.app.store.write(|db| {
        let Template { id, name, .. } = templates::find(db, call.user(), call.id()?)?;
        db.execute("DELETE FROM templates WHERE id = ?", [id])?;
        call.audit(db, "template.delete", format_args!("template {id} ({name})"))?;
        Ok(Reply::empty())
    })
}
