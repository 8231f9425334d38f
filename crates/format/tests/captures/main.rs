//! Writes captures and reads them back, through the public interface only.

mod compatibility;
mod damage;
mod fixtures;
mod golden;
mod round_trip;
mod size;
