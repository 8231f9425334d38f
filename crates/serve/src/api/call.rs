//! What a route's function is given.

use std::{collections::HashMap, fmt, str::FromStr, sync::Arc, time::Duration};

use hyper::StatusCode;
use rusqlite::Connection;
use serde::de::DeserializeOwned;

use super::{guard, routes::Route};
use crate::{
    accounts::{credentials::Login, users::User},
    app::App,
    http::request::Request,
    problem::{Answer, Problem},
    store::audit::Actor,
};

const LARGEST_JSON: u64 = 64 << 10;
const LONGEST_LIST: i64 = 1000;

pub struct Call<'a> {
    pub app: &'a Arc<App>,
    pub request: &'a mut Request,
    /// The path's parameters and the query's.
    values: HashMap<String, String>,
    login: Option<Login>,
}

impl<'a> Call<'a> {
    pub fn new(
        app: &'a Arc<App>,
        request: &'a mut Request,
        route: &Route,
        path: &matchit::Params,
        login: Option<Login>,
    ) -> Answer<Self> {
        let mut values = HashMap::new();
        for (name, value) in form_urlencoded::parse(request.head.uri.query().unwrap_or_default().as_bytes()) {
            // A misspelt filter must not give the unfiltered figures.
            if !route.query.iter().any(|known| known.name == name) {
                return Err(Problem::invalid(format_args!(
                    "this route has no parameter {name:?}. /api/openapi.json lists them"
                )));
            } else if value.contains('\0')
                || value.len() > 1000
                || values.insert(name.to_string(), value.to_string()).is_some()
            {
                return Err(Problem::invalid(format_args!("give {name} once, as up to 1000 bytes of text")));
            }
        }
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        values.extend(path.iter().map(|(name, value)| (name.to_owned(), decoded(value))));
        Ok(Self { app, request, values, login })
    }

    pub fn login(&self) -> &Login {
        self.login.as_ref().expect("the route needs a role")
    }

    pub fn user(&self) -> &User {
        &self.login().user
    }

    pub fn audit(&self, db: &Connection, action: &str, detail: impl fmt::Display) -> Answer<()> {
        let address = Some(guard::address(self.app, self.request));
        Actor { name: Some(&self.user().name), address }.did(db, action, detail)
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Answer<Option<T>> {
        let wrong = |text| {
            Problem::invalid(format_args!("{name} cannot be {text:?}. /api/openapi.json gives its type"))
        };
        self.values.get(name).map(|text| text.parse().map_err(|_| wrong(text))).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Answer<T> {
        self.optional(name)?.ok_or_else(|| {
            Problem::invalid(format_args!("the parameter {name} is missing. Add it to the query"))
        })
    }

    pub fn id(&self) -> Answer<i64> {
        self.required("id")
    }

    /// Below which id a list begins, and how long it is.
    pub fn page(&self) -> Answer<(i64, i64)> {
        match self.optional("count")?.unwrap_or(100) {
            count @ 1..=LONGEST_LIST => Ok((self.optional("before")?.unwrap_or(i64::MAX), count)),
            _ => Err(Problem::invalid(format_args!("count must be from 1 to {LONGEST_LIST}"))),
        }
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Answer<T> {
        // No form on another site can send this type, which protects the login itself.
        let is_json =
            self.request.header("content-type").is_some_and(|it| it.starts_with("application/json"));
        if !is_json && self.login.is_none() {
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "send JSON, with `Content-Type: application/json`",
            ));
        }
        let mut text = Vec::new();
        self.request.receive(&mut text, LARGEST_JSON, Duration::from_secs(20))?;
        let text = match text.trim_ascii() {
            [] => b"{}",
            text @ [b'{', ..] => text,
            _ => return Err(Problem::invalid("the body is no JSON object. /api/openapi.json describes it")),
        };
        serde_json::from_slice(text)
            .map_err(|error| Problem::invalid(format_args!("the body does not fit: {error}")))
    }
}
