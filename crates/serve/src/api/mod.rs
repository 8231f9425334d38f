//! The REST API: from a request to its route, past the checks that all share.

mod audit;
mod call;
mod guard;
mod openapi;
mod reports;
mod routes;
mod runs;
mod schemas;
mod session;
mod templates;
mod tokens;
mod uploads;
mod users;

use std::sync::{Arc, LazyLock};

use call::Call;
use hyper::{Method, StatusCode, header};
use matchit::Router;
use routes::{ROUTES, Route};
use serde_json::json;

use crate::{
    app::App,
    http::{
        reply::{JSON, Reply},
        request::Request,
    },
    pages,
    problem::{Answer, Problem, warn},
};

/// From a request's path to the pattern that the table has for it.
static PATTERNS: LazyLock<Router<&str>> = LazyLock::new(|| {
    let mut router = Router::new();
    // A path with several methods is refused the second time.
    ROUTES.iter().for_each(|route| _ = router.insert(route.path, route.path));
    router
});

pub fn answer(app: &Arc<App>, request: &mut Request) -> Reply {
    let answered = guard::check_host(app, request).and_then(|()| dispatch(app, request));
    answered.unwrap_or_else(|problem| refusal(request, problem))
}

fn refusal(request: &Request, Problem { status, message }: Problem) -> Reply {
    if status == StatusCode::INTERNAL_SERVER_ERROR {
        warn(format_args!("{} {}: {message}", request.head.method, request.head.uri.path()));
    }
    let mut reply = match request.header("accept") {
        Some(kinds) if kinds.starts_with("text/html") => pages::problem(&message),
        _ => Reply::bytes(JSON, format!("{}\n", json!({ "error": message })).into_bytes()),
    };
    reply.status = status;
    if status == StatusCode::UNAUTHORIZED { reply.with(header::WWW_AUTHENTICATE, "Bearer") } else { reply }
}

fn dispatch(app: &Arc<App>, request: &mut Request) -> Answer<Reply> {
    let path = request.head.uri.path().to_owned();
    let method = if request.head.method == Method::HEAD { Method::GET } else { request.head.method.clone() };
    let Ok(found) = PATTERNS.at(&path) else {
        let missing = || {
            Problem::new(StatusCode::NOT_FOUND, "there is nothing here. /api/openapi.json lists the routes")
        };
        return pages::find(&path).filter(|_| method == Method::GET).ok_or_else(missing);
    };
    let on_path: Vec<&Route> = ROUTES.iter().filter(|route| route.path == *found.value).collect();
    let Some(route) = on_path.iter().find(|route| route.method == method.as_str()) else {
        let allowed = on_path.iter().map(|route| route.method).collect::<Vec<_>>().join(", ");
        let problem = Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes only {allowed}"));
        return Ok(refusal(request, problem).with(header::ALLOW, &allowed));
    };
    let login = route.least_role.map(|role| guard::admit(app, request, route, role)).transpose()?;
    let mut reply = (route.handler)(&mut Call::new(app, request, route, &found.params, login)?)?;
    reply.status = route.status;
    Ok(reply)
}
