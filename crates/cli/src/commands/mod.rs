pub mod demo;
pub mod record;
pub mod report;
