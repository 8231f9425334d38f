//! Who is asking, from where, and whether they may.

use std::net::IpAddr;

use hyper::{StatusCode, http::uri::Authority};
use subtle::ConstantTimeEq;

use super::routes::Route;
use crate::{
    accounts::{
        credentials::{self, Login, SESSION_LIFE},
        users::Role,
    },
    app::App,
    http::request::Request,
    problem::{Answer, Problem},
    settings::Protection,
    store::audit::Actor,
};

/// Another site can point its own name at 127.0.0.1, and so reach a server without TLS through a browser.
pub fn check_host(app: &App, request: &Request) -> Answer<()> {
    let is_local = |name: &str| {
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
    };
    let host = request.header("host").and_then(|it| it.parse::<Authority>().ok());
    if app.settings.protection != Protection::Loopback || host.is_some_and(|it| is_local(it.host())) {
        return Ok(());
    }
    let message =
        "this server answers only as localhost. Start it with --behind-proxy if a proxy stands before it";
    Err(Problem::new(StatusCode::MISDIRECTED_REQUEST, message))
}

/// Only the last of the forwarded addresses is the proxy's own word.
pub fn address(app: &App, request: &Request) -> IpAddr {
    let forwarded =
        request.header("x-forwarded-for").filter(|_| app.settings.protection == Protection::Proxy);
    forwarded
        .and_then(|list| list.rsplit(',').next()?.trim().parse::<IpAddr>().ok())
        .unwrap_or(request.peer)
        .to_canonical()
}

/// Its name and its last attribute. With the prefix, browsers let no other host set it.
fn cookie_form(app: &App) -> (&'static str, &'static str) {
    match app.settings.protection {
        Protection::Loopback => ("waitscope_session", ""),
        _ => ("__Host-waitscope_session", "; Secure"),
    }
}

/// Without a secret, it removes the cookie.
pub fn cookie(app: &App, secret: Option<&str>) -> String {
    let ((name, secure), life) = (cookie_form(app), secret.map_or(0, |_| SESSION_LIFE.as_secs()));
    format!(
        "{name}={}; Path=/; Max-Age={life}; HttpOnly; SameSite=Strict{secure}",
        secret.unwrap_or_default()
    )
}

fn identify(app: &App, request: &Request) -> Answer<Option<Login>> {
    let authorization = request.header("authorization").and_then(|it| it.split_once(' '));
    if let Some((_, token)) = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        return credentials::recognise(&app.store.read(), token.trim(), false);
    }
    let mut cookies =
        request.header("cookie").unwrap_or_default().split(';').filter_map(|it| it.trim().split_once('='));
    let ours = cookies.find(|(name, _)| *name == cookie_form(app).0);
    ours.map_or(Ok(None), |(_, secret)| credentials::recognise(&app.store.read(), secret, true))
}

pub fn admit(app: &App, request: &Request, route: &Route, least_role: Role) -> Answer<Login> {
    let unknown = || {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "log in, or send a valid API token as `Authorization: Bearer TOKEN`",
        )
    };
    let login = identify(app, request)?.ok_or_else(unknown)?;
    if let Some(expected) = login.csrf_token().filter(|_| route.method != "GET") {
        let given = request.header("x-csrf-token").unwrap_or_default();
        if !bool::from(given.as_bytes().ct_eq(expected.as_bytes())) {
            return Err(Problem::forbidden(
                "the header X-CSRF-Token is missing or wrong. Reload the page, or use an API token",
            ));
        }
    }
    if login.user.role < least_role {
        let actor = Actor { name: Some(&login.user.name), address: Some(address(app, request)) };
        app.store
            .write(|db| actor.did(db, "access.deny", format_args!("{} {}", route.method, route.path)))?;
        return Err(Problem::forbidden(format_args!(
            "this needs the role {}. Ask an admin",
            least_role.name()
        )));
    }
    Ok(login)
}
