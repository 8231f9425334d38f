//! The pages: static files that use only the REST API.

use crate::http::reply::{HTML, Reply};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));
const THEME: &[u8] = include_bytes!("../../render/page/theme.css");

pub fn find(path: &str) -> Option<Reply> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix("/static/")? };
    let (_, content) = FILES.iter().chain(&[("theme.css", THEME)]).find(|(known, _)| *known == name)?;
    let kind = match name.rsplit_once('.')?.1 {
        "html" => HTML,
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some(Reply::bytes(kind, content.to_vec()))
}

/// For a browser that went straight to a report, and would show JSON as it is.
pub fn problem(message: &str) -> Reply {
    let text = message.replace('&', "&amp;").replace('<', "&lt;");
    let styles = ["theme", "layout"]
        .map(|name| format!(r#"<link rel="stylesheet" href="/static/{name}.css">"#))
        .concat();
    let page = format!(
        r#"<!doctype html><html lang="en"><title>waitscope</title>{styles}<main><p class="problem">{text}</p></main>"#
    );
    Reply::bytes(HTML, page.into_bytes())
}
