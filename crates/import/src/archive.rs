//! Reads every member of a zip archive.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use zip::ZipArchive;
use zip::read::{ZipFile, read_zipfile_from_stream, read_zipfile_from_stream_with_compressed_size};
use zip::result::{ZipError, ZipResult};

use crate::budget::Budget;
use crate::importer::{Importer, Place};
use crate::{Cause, Error};

const PACKING: &str = "zip";
/// The largest archive that is copied from a pipe or from another archive to a temporary file.
const MAX_SPOOLED: u64 = 4 << 30;

pub fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// Members that cannot be read are warnings, unless none can be.
pub fn read_zip(importer: &mut Importer, input: &mut dyn Read, place: &Place) -> Result<(), Error> {
    let file =
        &seekable(input, place.file, &place.budget).map_err(|error| place.error(Cause::Spooling(error)))?;
    let mut members = Members { importer, place, any_read: false, first_error: None };
    match ZipArchive::new(BufReader::new(file)) {
        Ok(mut archive) => {
            place.budget.add_members(archive.len()).map_err(|excess| place.error(excess))?;
            for index in 0..archive.len() {
                place.check_budget()?;
                let name =
                    archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().into_owned();
                members.read(&name, archive.by_index(index));
            }
        }
        Err(error) => {
            members.read_without_directory(BufReader::new(file)).map_err(|error| place.error(error))?;
            members.importer.warn_of_fault(PACKING, &error.to_string(), place);
            members.first_error.get_or_insert(unpacking_error(&error, place));
        }
    }
    if members.any_read { Ok(()) } else { Err(members.first_error.unwrap_or(place.error(Cause::Empty))) }
}

/// An archive's directory is at its end, so reading one needs a file to seek in. `own` has the bytes of `input`.
pub fn seekable(input: &mut dyn Read, own: Option<&File>, budget: &Budget) -> io::Result<File> {
    if let Some(file) = own.filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file())) {
        budget.earn_rest_of(file)?;
        return file.try_clone();
    }
    let mut file = tempfile::tempfile()?;
    if io::copy(&mut input.take(MAX_SPOOLED), &mut file)? == MAX_SPOOLED {
        return Err(io::Error::other(format!("it is larger than {} GiB", MAX_SPOOLED >> 30)));
    }
    Ok(file)
}

pub fn unpacking_error(error: &ZipError, place: &Place) -> Error {
    place.error(Cause::Unpacking { packing: PACKING, detail: error.to_string() })
}

struct Members<'a, 'b> {
    importer: &'a mut Importer<'b>,
    place: &'a Place<'a>,
    any_read: bool,
    first_error: Option<Error>,
}

impl Members<'_, '_> {
    fn read(&mut self, name: &str, member: ZipResult<ZipFile<impl Read>>) {
        // macOS adds a file of attributes for each member.
        if name.ends_with('/') || name.starts_with("__MACOSX/") {
            return;
        }
        let place = self.place.member(name);
        let member = member.map_err(|error| unpacking_error(&error, &place));
        match member.and_then(|it| self.importer.read_packed(&mut place.budget.spending(it), PACKING, &place))
        {
            Ok(()) => self.any_read = true,
            Err(error) => {
                self.importer.warn(format!("The member {} was skipped: {}.", error.file, error.cause));
                self.first_error.get_or_insert(error);
            }
        }
    }

    /// Walks a cut-off archive from its start.
    fn read_without_directory(&mut self, mut file: BufReader<&File>) -> io::Result<()> {
        let len = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        loop {
            let start = file.stream_position()?;
            if !self.read_next(read_zipfile_from_stream(&mut file)) {
                // A streamed member gives its size only after its data, so it is taken as the last.
                file.seek(SeekFrom::Start(start))?;
                self.read_next(read_zipfile_from_stream_with_compressed_size(&mut file, len - start));
                return Ok(());
            }
        }
    }

    fn read_next(&mut self, member: ZipResult<Option<ZipFile<impl Read>>>) -> bool {
        let (Ok(Some(member)), Ok(())) = (member, self.place.budget.add_members(1)) else { return false };
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        self.read(&name, Ok(member));
        true
    }
}
