//! Templates: a playbook, an inventory, a key file and parameters, under a name that can be granted.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{built_in, folders::Folders, parameters::Parameter};
use crate::{
    accounts::users::User,
    problem::{Answer, Problem, check_line},
    store::{Queries, if_name_is_taken},
};

const MOST_PARAMETERS: usize = 32;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    /// Ignored in a request, so that what was read can be written back.
    #[serde(default)]
    pub id: i64,
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub playbook: String,
    pub inventory: String,
    pub key_file: Option<String>,
    #[serde(default)]
    pub allow_limit: bool,
    /// Left out of a request, they are those that the playbook comes with.
    pub parameters: Option<Vec<Parameter>>,
}

const SELECT: &str = "SELECT json_object(
    'id', id, 'name', name, 'description', description, 'playbook', playbook, 'inventory', inventory,
    'key_file', key_file, 'allow_limit', json(iif(allow_limit, 'true', 'false')), 'parameters', json(parameters))
    FROM templates";

pub fn granted(db: &Connection, user: &User) -> Answer<Vec<Template>> {
    let all: Vec<Template> = db.objects(&format!("{SELECT} ORDER BY name"), [])?;
    Ok(all.into_iter().filter(|it| user.is_granted(it.id)).collect())
}

pub fn find(db: &Connection, user: &User, id: i64) -> Answer<Template> {
    let found = db.object(&format!("{SELECT} WHERE id = ?"), [id])?;
    found.filter(|_| user.is_granted(id)).ok_or_else(|| Problem::missing("template"))
}

/// Our playbooks are safe with their own parameters, which a template may only narrow.
fn check_against(ours: &[Parameter], parameter: &Parameter) -> Answer<()> {
    let Some(own) = ours.iter().find(|it| it.name == parameter.name && it.kind == parameter.kind) else {
        let name = &parameter.name;
        return Err(Problem::invalid(format_args!(
            "this playbook takes no parameter {name} of that type. Set it in the inventory"
        )));
    };
    let bounds = [parameter.min, parameter.max].into_iter().flatten().map(Into::into);
    let choices = parameter.choices.iter().flatten().map(|it| it.as_str().into());
    bounds.chain(choices).try_for_each(|value| own.check(&value))
}

impl Template {
    pub fn checked(mut self, folders: &Folders) -> Answer<Self> {
        self.name = self.name.trim().to_owned();
        if self.name.is_empty() {
            return Err(Problem::invalid("a template needs a name"));
        }
        check_line("the name", &self.name, 100)?;
        check_line("the description", &self.description, 500)?;
        let ours = built_in::find(&self.playbook).map(|it| it.parameters);
        if ours.is_none() {
            folders.playbooks.resolve(&self.playbook)?;
        }
        folders.inventories.resolve(&self.inventory)?;
        self.key_file.as_deref().map(|name| folders.keys.resolve(name)).transpose()?;
        let parameters = self.parameters.get_or_insert_with(|| ours.clone().unwrap_or_default());
        if parameters.len() > MOST_PARAMETERS {
            return Err(Problem::invalid(format_args!(
                "a template takes at most {MOST_PARAMETERS} parameters"
            )));
        }
        for (at, parameter) in parameters.iter().enumerate() {
            parameter.check_definition()?;
            ours.iter().try_for_each(|ours| check_against(ours, parameter))?;
            if parameters[..at].iter().any(|earlier| earlier.name == parameter.name) {
                return Err(Problem::invalid(format_args!(
                    "two parameters are named {}. Remove one",
                    parameter.name
                )));
            }
        }
        Ok(self)
    }

    /// As a new one, if there is no `id`.
    pub fn save(&mut self, db: &Connection, id: Option<i64>) -> Answer<()> {
        let Self { name, description, playbook, inventory, key_file, allow_limit, parameters, .. } = &*self;
        let upsert = "INSERT INTO templates (id, name, description, playbook, inventory, key_file, allow_limit, parameters)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (id) DO UPDATE SET
            name = ?2, description = ?3, playbook = ?4, inventory = ?5, key_file = ?6, allow_limit = ?7, parameters = ?8";
        let row = (
            id,
            name,
            description,
            playbook,
            inventory,
            key_file,
            allow_limit,
            serde_json::to_string(parameters)?,
        );
        db.execute(upsert, row).map_err(if_name_is_taken(name))?;
        self.id = id.unwrap_or(db.last_insert_rowid());
        Ok(())
    }
}
