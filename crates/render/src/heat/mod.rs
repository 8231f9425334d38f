//! Heat maps for a terminal, as SVG, HTML or JSON, and as PyLatencyMap's records.

mod json;
mod latency_map;
mod scale;
mod svg;
pub(crate) mod terminal;
mod words;

pub use json::json;
pub use latency_map::LatencyMapStream;
pub use scale::Maxima;
pub(crate) use svg::figure;
pub use svg::{html, svg};
pub use terminal::{Canvas, text};
