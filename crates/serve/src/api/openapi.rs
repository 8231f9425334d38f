//! The table of routes as an OpenAPI document.

use serde_json::{Value, json};

use super::{
    call::Call,
    routes::{Kind, ROUTES, Route, Shape},
    schemas::{self, list, named},
};
use crate::{
    http::reply::{BINARY, JSON, Reply},
    problem::Answer,
};

fn content(shape: Shape) -> Option<Value> {
    let text = json!({ "schema": { "type": "string" } });
    Some(match shape {
        Shape::Nothing => return None,
        Shape::One(name) => json!({ JSON: { "schema": named(name) } }),
        Shape::List(name) => json!({ JSON: { "schema": list(named(name)) } }),
        Shape::Text => json!({ "text/plain": text }),
        Shape::File => json!({ BINARY: { "schema": { "type": "string", "format": "binary" } } }),
        Shape::View => {
            json!({ "text/html": text, "text/plain": text, JSON: { "schema": { "type": "object" } } })
        }
    })
}

fn schema(kind: Kind) -> Value {
    match kind {
        Kind::Integer => json!({ "type": "integer", "format": "int64", "minimum": 0 }),
        Kind::Boolean => json!({ "type": "boolean" }),
        Kind::Text => json!({ "type": "string" }),
        Kind::Format => json!({ "type": "string", "enum": ["html", "json", "text"] }),
    }
}

fn operation(route: &Route) -> Value {
    let in_path =
        route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).map(|name| {
            let kind = if name == "name" { Kind::Text } else { Kind::Integer };
            json!({ "name": name, "in": "path", "required": true, "schema": schema(kind) })
        });
    let in_query = route.query.iter().map(|it| {
        json!({
            "name": it.name,
            "in": "query",
            "required": it.is_required,
            "description": it.description,
            "schema": schema(it.kind),
        })
    });
    let status = route.status.as_str();
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "tags": [route.name.split('_').next()],
        "x-least-role": route.least_role,
        "parameters": in_path.chain(in_query).collect::<Vec<_>>(),
        "responses": {
            status: { "description": route.status.canonical_reason() },
            "default": { "description": "The cause and the remedy", "content": content(Shape::One("Error")) },
        },
    });
    if let Some(content) = content(route.gives) {
        operation["responses"][status]["content"] = content;
    }
    if let Some(content) = content(route.takes) {
        operation["requestBody"] = json!({ "required": true, "content": content });
    }
    if route.least_role.is_none() {
        operation["security"] = json!([]);
    }
    operation
}

pub fn describe(_: &mut Call) -> Answer<Reply> {
    let mut paths = json!({});
    ROUTES.iter().for_each(|route| paths[route.path][route.method.to_lowercase()] = operation(route));
    let about_cookie = "From POST /api/session. With TLS or a proxy its name begins with __Host-. \
        All methods but GET also need the session's csrf_token in the header X-CSRF-Token.";
    Reply::json(json!({
        "openapi": "3.1.0",
        "info": {
            "title": "waitscope",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Each operation's x-least-role is viewer, operator or admin. What you may not see answers 404.",
        },
        "security": [{ "token": [] }, { "session": [] }],
        "paths": paths,
        "components": {
            "schemas": schemas::all(),
            "securitySchemes": {
                "token": { "type": "http", "scheme": "bearer" },
                "session": { "type": "apiKey", "in": "cookie", "name": "waitscope_session", "description": about_cookie },
            },
        },
    }))
}
