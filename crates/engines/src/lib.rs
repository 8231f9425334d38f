//! What waitscope knows of each database: how to find its processes, where the probes should look,
//! and what the bytes that they bring back mean.

pub mod blocks;
mod clock;
mod discovery;
mod facts;
#[doc(hidden)]
pub mod fuzzing;
mod gates;
mod image;
mod instance;
pub mod layers;
mod mariadb;
pub mod oracle;
pub mod postgres;
mod program;

pub use clock::clock_site;
pub use discovery::*;
pub use facts::*;
pub use gates::{Gate, Gateway, Guarded, Home, Sender};
use image::Image;
pub use instance::*;

const ENGINES: &[&dyn Engine] = &[&postgres::Postgres, &oracle::Oracle, &mariadb::MariaDb];

pub fn names() -> impl Iterator<Item = &'static str> {
    ENGINES.iter().map(|engine| engine.name())
}
