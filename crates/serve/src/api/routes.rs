//! Every route. Requests are served from this table, and /api/openapi.json is made from it.

use hyper::StatusCode;

use super::{audit, call::Call, openapi, reports, runs, session, templates, tokens, uploads, users};
use crate::{accounts::users::Role, http::reply::Reply, problem::Answer};

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    /// `None` if it needs no login.
    pub least_role: Option<Role>,
    pub name: &'static str,
    pub summary: &'static str,
    pub query: &'static [Query],
    pub takes: Shape,
    pub gives: Shape,
    pub status: StatusCode,
    pub handler: fn(&mut Call) -> Answer<Reply>,
}

/// The names are those of `schemas`.
#[derive(Clone, Copy)]
pub enum Shape {
    Nothing,
    One(&'static str),
    List(&'static str),
    Text,
    File,
    /// HTML, JSON or text, as the query asks.
    View,
}

pub struct Query {
    pub name: &'static str,
    pub kind: Kind,
    pub is_required: bool,
    pub description: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Integer,
    Boolean,
    Text,
    Format,
}

const fn optional(name: &'static str, kind: Kind, description: &'static str) -> Query {
    Query { name, kind, is_required: false, description }
}

const fn required(name: &'static str, kind: Kind, description: &'static str) -> Query {
    Query { name, kind, is_required: true, description }
}

const BEFORE: Query =
    optional("before", Kind::Integer, "Only those with a lower id: the last one of the page before");
const COUNT: Query = optional("count", Kind::Integer, "How many, from 1 to 1000; 100 unless given");
const FORMAT: Query = optional("format", Kind::Format, "html unless given");
const RUNS: &[Query] = &[optional("template", Kind::Integer, "Only this template's"), BEFORE, COUNT];
const RESULTS: &[Query] = &[
    optional("run", Kind::Integer, "Only this run's"),
    optional("whole", Kind::Boolean, "Leave out the single hosts of runs that have several"),
    BEFORE,
    COUNT,
];
const AUDIT: &[Query] = &[optional("user", Kind::Text, "Only what this user did"), BEFORE, COUNT];
const UPLOAD: &[Query] = &[optional("name", Kind::Text, "What to call it. Its kind is told by its content")];
const DIFF: &[Query] = &[
    required("a", Kind::Integer, "The result before"),
    required("b", Kind::Integer, "The result after"),
    FORMAT,
];
const LOG: &[Query] = &[
    optional("offset", Kind::Integer, "Skip this many bytes"),
    optional("follow", Kind::Boolean, "Keep sending until the run has ended"),
];
/// Each text is passed to `waitscope report` as the flag of its name.
pub const REPORT: &[Query] = &[
    FORMAT,
    optional("redact", Kind::Boolean, "Leave out literals and bind values"),
    optional("from", Kind::Text, "An offset such as 30s, a time of day, or a date and time"),
    optional("to", Kind::Text, "Likewise"),
    optional("host", Kind::Text, "Only this host"),
    optional("session", Kind::Text, "Only these sessions, apart by commas"),
    optional("user", Kind::Text, "Only this database user"),
    optional("database", Kind::Text, "Only this database"),
    optional("application", Kind::Text, "Only this application, or Oracle module"),
    optional("statement", Kind::Text, "Only this statement, by its id or a piece of its text"),
];

const ANYONE: Option<Role> = None;
const VIEWER: Option<Role> = Some(Role::Viewer);
const OPERATOR: Option<Role> = Some(Role::Operator);
const ADMIN: Option<Role> = Some(Role::Admin);

macro_rules! routes {
    ($($method:ident $path:literal $role:ident $module:ident::$function:ident($query:expr, $takes:expr)
        -> $status:ident $gives:expr, $summary:literal;)*) => {{
        use Shape::*;
        &[$(Route {
            method: stringify!($method),
            path: $path,
            least_role: $role,
            name: concat!(stringify!($module), "_", stringify!($function)),
            summary: $summary,
            query: $query,
            takes: $takes,
            gives: $gives,
            status: StatusCode::$status,
            handler: $module::$function,
        }),*]
    }};
}

pub const ROUTES: &[Route] = routes! {
    GET "/api/health" ANYONE session::health(&[], Nothing) -> OK One("Health"),
        "Whether the server and its database answer";
    GET "/api/openapi.json" ANYONE openapi::describe(&[], Nothing) -> OK One("OpenApi"),
        "This description";
    POST "/api/session" ANYONE session::log_in(&[], One("Credentials")) -> CREATED One("Session"),
        "Log in with a password, and get a cookie";
    GET "/api/session" VIEWER session::show(&[], Nothing) -> OK One("Session"),
        "Who you are, and the server's limits";
    DELETE "/api/session" VIEWER session::log_out(&[], Nothing) -> NO_CONTENT Nothing,
        "End the session or token that makes this request";
    PUT "/api/session/password" VIEWER session::change_password(&[], One("PasswordChange")) -> NO_CONTENT Nothing,
        "Change your password, which ends all your sessions and tokens";

    GET "/api/tokens" VIEWER tokens::list(&[], Nothing) -> OK List("Token"),
        "Your API tokens, or for an admin everyone's";
    POST "/api/tokens" VIEWER tokens::create(&[], One("NewToken")) -> CREATED One("IssuedToken"),
        "Make an API token with your rights. Its secret is shown only now";
    DELETE "/api/tokens/{id}" VIEWER tokens::revoke(&[], Nothing) -> NO_CONTENT Nothing,
        "Revoke an API token";

    GET "/api/users" ADMIN users::list(&[], Nothing) -> OK List("User"),
        "All users, with their grants";
    POST "/api/users" ADMIN users::create(&[], One("NewUser")) -> CREATED One("User"),
        "Make a user";
    GET "/api/users/{id}" ADMIN users::show(&[], Nothing) -> OK One("User"),
        "One user";
    PATCH "/api/users/{id}" ADMIN users::change(&[], One("UserChange")) -> OK One("User"),
        "Change a role or password, or disable a user";
    DELETE "/api/users/{id}" ADMIN users::delete(&[], Nothing) -> NO_CONTENT Nothing,
        "Delete a user. Their runs and uploads stay";
    DELETE "/api/users/{id}/logins" ADMIN users::log_out(&[], Nothing) -> NO_CONTENT Nothing,
        "End all of a user's sessions and tokens";
    PUT "/api/users/{id}/grants/{template}" ADMIN users::grant(&[], Nothing) -> NO_CONTENT Nothing,
        "Grant a template";
    DELETE "/api/users/{id}/grants/{template}" ADMIN users::withdraw(&[], Nothing) -> NO_CONTENT Nothing,
        "Withdraw a grant";

    GET "/api/catalog" ADMIN templates::catalog(&[], Nothing) -> OK One("Catalog"),
        "The playbooks, inventories and key files that a template can name";
    GET "/api/templates" VIEWER templates::list(&[], Nothing) -> OK List("Template"),
        "The templates granted to you";
    POST "/api/templates" ADMIN templates::create(&[], One("NewTemplate")) -> CREATED One("Template"),
        "Make a template";
    GET "/api/templates/{id}" VIEWER templates::show(&[], Nothing) -> OK One("Template"),
        "One template";
    PUT "/api/templates/{id}" ADMIN templates::replace(&[], One("NewTemplate")) -> OK One("Template"),
        "Change a template";
    DELETE "/api/templates/{id}" ADMIN templates::delete(&[], Nothing) -> NO_CONTENT Nothing,
        "Delete a template. Its runs stay, for admins to see";

    GET "/api/runs" VIEWER runs::list(RUNS, Nothing) -> OK List("Run"),
        "Runs of the templates granted to you, the newest first";
    POST "/api/runs" OPERATOR runs::start(&[], One("NewRun")) -> CREATED One("Run"),
        "Queue a run";
    GET "/api/runs/{id}" VIEWER runs::show(&[], Nothing) -> OK One("Run"),
        "One run";
    DELETE "/api/runs/{id}" ADMIN runs::delete(&[], Nothing) -> NO_CONTENT Nothing,
        "Delete a run that has ended, with its log and files";
    POST "/api/runs/{id}/cancel" OPERATOR runs::cancel(&[], Nothing) -> ACCEPTED One("Run"),
        "Cancel a run";
    GET "/api/runs/{id}/log" VIEWER runs::log(LOG, Nothing) -> OK Text,
        "Ansible's output, live if you wish";
    GET "/api/runs/{id}/files" VIEWER runs::files(&[], Nothing) -> OK List("File"),
        "What a run fetched";
    GET "/api/runs/{id}/files/{name}" VIEWER runs::download(&[], Nothing) -> OK File,
        "One of those files. Write a / in its name as %2F";

    GET "/api/results" VIEWER reports::list(RESULTS, Nothing) -> OK List("Result"),
        "What you can open as a report, the newest first";
    GET "/api/results/{id}" VIEWER reports::show(&[], Nothing) -> OK One("Result"),
        "One result";
    GET "/api/results/{id}/report" VIEWER reports::report(REPORT, Nothing) -> OK View,
        "Its report, as the command report gives it";
    GET "/api/diff" VIEWER reports::diff(DIFF, Nothing) -> OK View,
        "Two results compared, as by the command diff";

    POST "/api/uploads" OPERATOR uploads::create(UPLOAD, File) -> CREATED One("Result"),
        "Upload a capture, SQL trace, or AWR or Statspack report, as the whole body";
    GET "/api/uploads/{id}" VIEWER uploads::download(&[], Nothing) -> OK File,
        "An upload as it came, by its result's id";
    DELETE "/api/uploads/{id}" OPERATOR uploads::delete(&[], Nothing) -> NO_CONTENT Nothing,
        "Delete an upload";

    GET "/api/audit" ADMIN audit::list(AUDIT, Nothing) -> OK List("AuditEntry"),
        "Who did what, the newest first";
};
