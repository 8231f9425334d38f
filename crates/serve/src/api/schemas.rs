//! The JSON that routes take and give. Tests hold every reply against these.

use serde_json::{Map, Value, json};

use crate::{accounts::passwords, runs::Status};

pub fn named(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

pub fn list(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}

/// A type's name, a schema's, `[TYPE]` for a list, or `TYPE|null`.
fn kind(text: &str) -> Value {
    if let Some(inner) = text.strip_suffix("|null") {
        return json!({ "anyOf": [kind(inner), { "type": "null" }] });
    }
    match text {
        "time" => json!({ "type": "string", "format": "date-time" }),
        "password" => json!({ "type": "string", "format": "password", "minLength": passwords::SHORTEST }),
        "scalar" => json!({ "type": ["string", "integer", "boolean"] }),
        "values" => json!({ "type": "object", "additionalProperties": kind("scalar") }),
        _ if text.starts_with('[') => list(kind(&text[1..text.len() - 1])),
        _ if text.starts_with(char::is_uppercase) => named(text),
        _ => json!({ "type": text }),
    }
}

/// Fields are `NAME:TYPE`, or `NAME?:TYPE` if they can be left out.
fn object(fields: &str) -> Value {
    let fields = fields.split_whitespace().filter_map(|field| field.split_once(':'));
    let required: Vec<_> = fields.clone().map(|(name, _)| name).filter(|name| !name.ends_with('?')).collect();
    let properties: Map<_, _> =
        fields.map(|(name, text)| (name.trim_end_matches('?').to_owned(), kind(text))).collect();
    json!({ "type": "object", "required": required, "properties": properties })
}

const OBJECTS: &[(&str, &str)] = &[
    ("Error", "error:string"),
    ("Health", "status:string"),
    ("Credentials", "name:string password:string"),
    ("Session", "user:User csrf_token:string|null server:Server"),
    ("Server", "version:string upload_limit_bytes:integer upload_quota_bytes:integer
        keep_age_s:number keep_bytes:integer"),
    ("PasswordChange", "current_password:string new_password:password"),
    ("Token", "id:integer name:string user:string created_at:time expires_at:time|null last_used_at:time|null"),
    ("NewToken", "name:string expires_in_days?:integer|null"),
    ("IssuedToken", "token:Token secret:string"),
    ("User", "id:integer name:string role:Role disabled:boolean templates:[integer] created_at:time last_login_at:time|null"),
    ("NewUser", "name:string role:Role password:password"),
    ("UserChange", "role?:Role|null password?:password|null disabled?:boolean|null"),
    ("Catalog", "playbooks:[Playbook] inventories:[string] key_files:[string] folders:Folders"),
    ("Playbook", "name:string built_in:boolean description:string parameters:[Parameter]"),
    ("Folders", "playbooks:string inventories:string keys:string"),
    (
        "Parameter",
        "name:string label?:string type:ParameterType default?:scalar|null min?:integer|null max?:integer|null
        choices?:[string]|null max_length?:integer|null",
    ),
    (
        "Template",
        "id:integer name:string description:string playbook:string inventory:string key_file:string|null
        allow_limit:boolean parameters:[Parameter]",
    ),
    (
        "NewTemplate",
        "name:string description?:string playbook:string inventory:string key_file?:string|null
        allow_limit?:boolean parameters?:[Parameter]|null",
    ),
    (
        "Run",
        "id:integer template:integer|null template_name:string user:string playbook:string inventory:string
        key_file:string|null parameters:values limit:[string] note:string status:RunStatus message:string|null
        exit_code:integer|null created_at:time started_at:time|null ended_at:time|null",
    ),
    ("NewRun", "template:integer parameters?:values limit?:[string] note?:string"),
    ("File", "name:string bytes:integer"),
    (
        "Result",
        "id:integer kind:ResultKind name:string run:integer|null template_name:string|null note:string|null
        user:string bytes:integer db_time_s:number|null finding:string|null created_at:time",
    ),
    ("AuditEntry", "id:integer at:time user:string|null address:string|null action:string detail:string"),
];

const CHOICES: &[(&str, &[&str])] = &[
    ("Role", &["viewer", "operator", "admin"]),
    ("ParameterType", &["integer", "boolean", "choice", "text"]),
    ("RunStatus", &Status::NAMES),
    ("ResultKind", &["upload", "host", "fleet"]),
];

pub fn all() -> Map<String, Value> {
    let objects = OBJECTS.iter().map(|(name, fields)| (*name, object(fields)));
    let choices = CHOICES.iter().map(|(name, words)| (*name, json!({ "type": "string", "enum": words })));
    let all = objects.chain(choices).chain([("OpenApi", kind("object"))]);
    all.map(|(name, schema)| (name.to_owned(), schema)).collect()
}
