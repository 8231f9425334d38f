//! Unwraps an input for a reader that makes no records, such as that of packet captures.

use std::{
    fs::File,
    io::{BufReader, Read},
};

use zip::ZipArchive;

use crate::{
    Cause, Error, archive,
    compression::{self, UntilFault},
    importer::{MAX_LAYERS, Place},
    lookalikes,
};

/// Enough for any signature, and little, since a pipe may be slow.
const HEAD_LEN: u64 = 8;

/// Gives what `input` holds to `take`, with a name for messages: once, or for each member of a zip archive.
/// `file` is the input itself, if that is a plain file. The result is the warnings.
pub fn unpack<E: From<Error>>(
    input: &mut dyn Read,
    file: Option<&File>,
    name: &str,
    take: &mut dyn FnMut(&mut dyn Read, &str) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let mut unpacker = Unpacker { take, warnings: Vec::new() };
    let place = Place::new(name);
    let result = unpacker.open(&mut place.budget.earning(input), file, &place, 0);
    place.check_budget()?;
    result.map(|()| unpacker.warnings)
}

/// What an input that begins so seems to be, as in "an ASH report".
pub fn looks_like(head: &[u8]) -> Option<&'static str> {
    if waitscope_format::is_capture(head) {
        Some("a capture of waitscope's own, which `waitscope report` reads")
    } else if lookalikes::is_tar(head) {
        Some("a tar archive, which has to be unpacked first")
    } else {
        lookalikes::looks_like(head)
    }
}

struct Unpacker<'a, E> {
    take: &'a mut dyn FnMut(&mut dyn Read, &str) -> Result<(), E>,
    warnings: Vec<String>,
}

impl<E: From<Error>> Unpacker<'_, E> {
    fn open(
        &mut self,
        input: &mut dyn Read,
        file: Option<&File>,
        place: &Place,
        layers: usize,
    ) -> Result<(), E> {
        if layers > MAX_LAYERS {
            return Err(place.error(Cause::NestedTooDeeply { limit: MAX_LAYERS }).into());
        }
        let mut head = Vec::new();
        input.take(HEAD_LEN).read_to_end(&mut head).map_err(|error| place.error(error))?;
        let input = &mut head.as_slice().chain(input);
        if let Some(compression) = compression::recognise(&head) {
            let mut decoder = (compression.open)(input).map_err(|error| place.error(error))?;
            return self.open_packed(&mut decoder, compression.name, place, layers);
        } else if !archive::is_zip(&head) {
            return (self.take)(input, &place.name);
        }
        let file = archive::seekable(input, file, &place.budget);
        let file = file.map_err(|error| place.error(Cause::Spooling(error)))?;
        let refusal = |error| archive::unpacking_error(&error, place);
        let mut members = ZipArchive::new(BufReader::new(file)).map_err(refusal)?;
        place.budget.add_members(members.len()).map_err(|excess| place.error(excess))?;
        for index in 0..members.len() {
            place.check_budget()?;
            let mut member = members.by_index(index).map_err(refusal)?;
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            if !name.ends_with('/') && !name.starts_with("__MACOSX/") {
                self.open_packed(&mut member, "zip", &place.member(&name), layers)?;
            }
        }
        Ok(())
    }

    fn open_packed(
        &mut self,
        decoder: &mut dyn Read,
        packing: &'static str,
        place: &Place,
        layers: usize,
    ) -> Result<(), E> {
        let mut decoder = place.budget.spending(decoder);
        let mut content = UntilFault::new(&mut decoder);
        let result = self.open(&mut content, None, place, layers + 1);
        let Some(detail) = content.fault.map(|fault| fault.to_string()) else { return result };
        self.warnings.push(format!("The {packing} data of {} is cut off or damaged ({detail}).", place.name));
        result.map_err(|_| place.error(Cause::Unpacking { packing, detail }).into())
    }
}
