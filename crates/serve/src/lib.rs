//! `waitscope serve`: users, templates, runs of playbooks and their reports, as pages and a REST API.
//!
//! Only `http` is async. Each request is answered by an ordinary function on a thread of its own.

mod accounts;
mod api;
mod app;
mod data;
mod gate;
mod http;
mod pages;
mod playbooks;
mod problem;
mod results;
mod retention;
mod runs;
mod settings;
mod store;
mod supervisor;
mod viewer;

pub use accounts::rescue::{Rescue, Rescued};
pub use http::Server;
pub use settings::{Keep, Limits, Protection, Settings};
pub use supervisor::supervise;
