pub mod demo;
pub mod disk;
pub mod record;
pub mod report;
pub mod trace;
