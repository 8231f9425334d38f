//! /api/results and /api/diff

use hyper::header::CONTENT_SECURITY_POLICY;

use super::{
    call::Call,
    routes::{Kind, REPORT},
};
use crate::{
    http::reply::{HTML, JSON, Reply, TEXT},
    problem::{Answer, Problem},
    results, viewer,
};

/// A report holds what users uploaded. Beside the policy that it carries, it gets an origin of its own, without the session.
const SANDBOX: &str = "sandbox allow-scripts; frame-ancestors 'self'";

pub fn list(call: &mut Call) -> Answer<Reply> {
    let (run, only_wholes) = (call.optional("run")?, call.optional("whole")?.unwrap_or(false));
    Reply::json(results::list(&call.app.store.read(), call.user(), run, only_wholes, call.page()?)?)
}

pub fn show(call: &mut Call) -> Answer<Reply> {
    Reply::json(results::find(&call.app.store.read(), call.user(), call.id()?)?)
}

fn paths(call: &Call, parameter: &str) -> Answer<Vec<String>> {
    results::paths(&call.app.store.read(), call.user(), call.required(parameter)?)
}

fn view(call: &Call, command: &str, arguments: Vec<String>) -> Answer<Reply> {
    let format = call.optional("format")?.unwrap_or_else(|| "html".to_owned());
    let kind = match format.as_str() {
        "html" => HTML,
        "json" => JSON,
        "text" => TEXT,
        _ => return Err(Problem::invalid("format must be html, json or text")),
    };
    let arguments = [vec![command.to_owned(), format!("--format={format}")], arguments].concat();
    let output = viewer::view(call.app, &call.app.data.root, &arguments)?;
    Ok(Reply::file(kind, output)?.with(CONTENT_SECURITY_POLICY, SANDBOX))
}

pub fn report(call: &mut Call) -> Answer<Reply> {
    let mut arguments = paths(call, "id")?;
    for filter in REPORT.iter().filter(|it| matches!(it.kind, Kind::Text)) {
        arguments
            .extend(call.optional::<String>(filter.name)?.map(|value| format!("--{}={value}", filter.name)));
    }
    arguments.extend(call.optional("redact")?.filter(|it| *it).map(|_: bool| "--redact".to_owned()));
    view(call, "report", arguments)
}

pub fn diff(call: &mut Call) -> Answer<Reply> {
    view(
        call,
        "diff",
        [vec!["-a".to_owned()], paths(call, "a")?, vec!["-b".to_owned()], paths(call, "b")?].concat(),
    )
}
