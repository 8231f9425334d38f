//! Reads a saved mail (`.eml`): its attachments, or failing those, its text.

use std::io::Read;

use mailparse::{DispositionType, MailHeaderMap, ParsedMail};

use crate::importer::{Importer, Place};
use crate::{Cause, Error};

const PACKING: &str = "mail";
/// A mail is held in memory.
const LONGEST: usize = 64 << 20;
/// Each part takes memory too. The rulers of a report look the same, and are far fewer.
const MOST_BOUNDARIES: usize = 100_000;

/// A mail that is nothing but text is read as any other text.
pub fn has_parts(head: &[u8]) -> bool {
    let first_word = head.split(|&byte| byte == b' ').next().unwrap_or_default();
    let may_be_mail = first_word.ends_with(b":") || first_word == b"From";
    may_be_mail
        && mailparse::parse_headers(head).is_ok_and(|(headers, _)| {
            let has = |name, start| {
                headers.get_first_value(name).is_some_and(|it| it.to_ascii_lowercase().starts_with(start))
            };
            has("Content-Type", "multipart/") || has("Content-Transfer-Encoding", "base64")
        })
}

/// The text often quotes an attachment, and comes both plain and as HTML, so only one of them may count.
pub fn read(importer: &mut Importer, input: &mut dyn Read, place: &Place) -> Result<(), Error> {
    let mut whole = Vec::new();
    input.take(LONGEST as u64 + 1).read_to_end(&mut whole).map_err(|error| place.error(error))?;
    if whole.len() > LONGEST || memchr::memmem::find_iter(&whole, "\n--").nth(MOST_BOUNDARIES).is_some() {
        return Err(place.error(Cause::MailTooLarge));
    }
    let mail = mailparse::parse_mail(&whole).map_err(|error| damage(&error, place))?;
    let parts = mail.parts().filter(|part| part.subparts.is_empty() && !is_picture(part));
    let (attachments, texts): (Vec<_>, Vec<_>) =
        parts.map(|part| (part, name_of(part))).partition(|(_, name)| name.is_some());
    importer.options.many |= attachments.len() > 1;

    let (mut any_read, mut first_error) = (false, None);
    for (part, name) in attachments {
        match read_part(importer, part, &place.member(&name.unwrap_or_default())) {
            Ok(()) => any_read = true,
            Err(error) => {
                importer.warn(format!("The attachment {} was skipped: {}.", error.file, error.cause));
                first_error.get_or_insert(error);
            }
        }
    }
    if any_read {
        return Ok(());
    }
    for (part, _) in texts {
        match read_part(importer, part, place) {
            Err(error) if error.cause.is_of_format() => _ = first_error.get_or_insert(error),
            read => return read,
        }
    }
    Err(first_error.unwrap_or(place.error(Cause::Unrecognised { looks_like: Some("a mail of pictures") })))
}

fn read_part(importer: &mut Importer, part: &ParsedMail, place: &Place) -> Result<(), Error> {
    let content = part.get_body_raw().map_err(|error| damage(&error, place))?;
    importer.read_packed(&mut content.as_slice(), PACKING, place)
}

fn damage(error: &mailparse::MailParseError, place: &Place) -> Error {
    place.error(Cause::Unpacking { packing: PACKING, detail: error.to_string() })
}

/// `None` for the mail's own text.
fn name_of(part: &ParsedMail) -> Option<String> {
    let mut disposition = part.get_content_disposition();
    let is_attached = disposition.disposition == DispositionType::Attachment;
    let name = disposition.params.remove("filename").or_else(|| part.ctype.params.get("name").cloned());
    name.or_else(|| is_attached.then(|| part.ctype.mimetype.clone()))
}

/// Such as a signature's logo, which is worth no warning.
fn is_picture(part: &ParsedMail) -> bool {
    part.ctype.mimetype.starts_with("image/")
}
