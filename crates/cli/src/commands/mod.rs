pub mod demo;
pub mod disk;
pub mod heatmap;
pub mod record;
pub mod report;
pub mod snap;
pub mod top;
pub mod trace;
