//! `waitscope serve` through its API, with real ansible-playbook on this machine. The live tests add Chromium and SSH.

mod accounts;
mod changes;
mod client;
mod network;
mod results;
mod routes;
mod runs;
mod schema;
mod server;
mod storage;
mod templates;

pub use server::Server;
