//! Other tools' formats.

mod csv;
mod parquet;
mod perfetto;
mod stacks;
mod tables;

use std::io;

pub use csv::Csv;
pub use parquet::Parquet;
pub use perfetto::Perfetto;
pub use stacks::{Stacks, folded, pprof};
pub use tables::{JsonRows, Table};
use waitscope_analysis::export::Item;

/// Writes items as they come.
pub trait Exporter: Send {
    fn add(&mut self, item: &Item) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}
