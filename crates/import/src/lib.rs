//! Opens any input as a stream of records, recognising it by its content.

mod archive;
mod compression;
mod error;
mod formats;
mod importer;
mod lookalikes;

use std::fs::File;
use std::io;
use std::path::Path;

pub use error::{Cause, Error};
pub use waitscope_format::Resolution;
use waitscope_model::Record;

use crate::importer::{Importer, Place};

/// Gives every record of the file at `path` to `sink`. `-` is standard input.
///
/// What could be read only in part ends in `Loss` records, not in an error.
pub fn read(path: &Path, resolution: Resolution, sink: &mut dyn FnMut(Record)) -> Result<(), Error> {
    let mut importer = Importer::new(resolution, sink);
    if path == Path::new("-") {
        importer.read(&mut io::stdin().lock(), &Place::new("standard input"))?;
    } else {
        let place = Place::new(&path.to_string_lossy());
        let file = File::open(path).map_err(|error| place.error(error))?;
        importer.read(&mut &file, &place.backed_by(&file))?;
    }
    importer.report_warnings();
    Ok(())
}
