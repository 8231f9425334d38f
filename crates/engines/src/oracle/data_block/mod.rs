//! A block of a datafile. Its cache header and tail are as Steve Adams described them, and the flag for
//! encryption is the one that differs between Frits Hoogland's dumps of a block before and after decryption.

mod header;
mod rows;
mod transactions;

use header::{FILE_HEADER, HEADER, Header, TABLE_OR_INDEX, TAIL, in_its_order};
use rows::Table;
use waitscope_model::block::{Check, Encryption, Holds, Integrity, Section, Value, Verdict};

use crate::blocks::{Bytes, Decoder, Fit, Format, Origin, flagged_encrypted, looks_random};

const SIZES: [usize; 5] = [8192, 2048, 4096, 16384, 32768];
const OS_HEADER_MAGIC: u64 = 0x7a7b_7c7d;

pub(crate) struct DataBlocks;

/// Block 0 has no tail, and gives the size and the count of the blocks after it.
fn os_header(block: Bytes) -> Option<(u64, u64)> {
    let block = [block, block.big_endian()].into_iter().find(|it| it.uint(28, 4) == Some(OS_HEADER_MAGIC))?;
    (block.uint(0, 1)? == 0).then_some((block.uint(20, 4)?, block.uint(24, 4)?))
}

impl Format for DataBlocks {
    fn name(&self) -> &'static str {
        "Oracle"
    }

    fn spellings(&self) -> &'static [&'static str] {
        &["oracle"]
    }

    fn sizes(&self) -> &'static [usize] {
        &SIZES
    }

    fn fit(&self, block: Bytes, size: usize) -> Fit {
        match os_header(block) {
            Some((declared, _)) if declared == size as u64 => Fit::Declared,
            Some(_) => Fit::No,
            None => Header::read(in_its_order(block, size), size).map_or(Fit::No, |it| it.fit(size)),
        }
    }

    fn open(&self, head: Bytes, size: usize, origin: &Origin) -> Box<dyn Decoder> {
        // Backup pieces begin with such a header too, and hold blocks from many places.
        let is_datafile = origin.skipped == 0 && head.uint(size, 1) == Some(FILE_HEADER);
        let last = os_header(head).filter(|_| is_datafile).map(|(_, count)| count);
        Box::new(Datafile { size, first: origin.first_block.or(last.map(|_| 0)), last })
    }
}

struct Datafile {
    size: usize,
    first: Option<u64>,
    last: Option<u64>,
}

/// With the stored checksum among them, the words of a good block cancel out.
fn parity(block: &[u8]) -> [u8; 2] {
    let words = block.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word));
    words.fold(0, |sum, word| sum ^ word).to_le_bytes()
}

impl Datafile {
    fn place(&self, index: u64) -> Option<u64> {
        self.first.map(|first| first + index)
    }

    fn body<'a>(&self, block: Bytes<'a>) -> Bytes<'a> {
        block.part(0, self.size - TAIL)
    }

    fn integrity(&self, block: Bytes, header: &Header, place: Option<u64>) -> Verdict<Integrity> {
        use Integrity::*;
        let sums_up = block.get(0, self.size).map(|whole| parity(whole) == [0, 0]);
        let (state, reason) = match header.tail.map(|tail| tail == header.due_tail()) {
            Some(false) if !header.is_plausible(self.size) => match place.zip(self.last) {
                Some((place, last)) if place > last => (Unknown, "it lies beyond the end of the datafile"),
                _ => (Corrupt, "its header is not that of a block"),
            },
            Some(false) => (Torn, "its tail does not repeat its header's SCN, type and sequence"),
            _ if header.has_checksum() && sums_up == Some(false) => {
                (Corrupt, "its checksum does not match, though its tail does")
            }
            _ if header.is_marked_corrupt() => (Corrupt, "Oracle has marked it so, with the sequence 0xff"),
            _ if place.is_some_and(|place| !header.belongs_at(place)) => {
                (Corrupt, "it has the address of another block")
            }
            None => (Unknown, "its end is missing, so neither tail nor checksum can be checked"),
            _ if !header.has_checksum() => {
                (Unknown, "its tail matches, so it is not torn, but it has no checksum")
            }
            _ if sums_up.is_none() => {
                (Unknown, "its tail matches, so it is not torn, but the checksum needs the missing bytes")
            }
            _ => (Intact, "its checksum and its tail match"),
        };
        Verdict::new(state, reason)
    }

    fn encryption(&self, block: Bytes, header: &Header) -> Verdict<Encryption> {
        let body = self.body(block);
        let contents = body.part(HEADER, self.size).until_gap();
        let table = || Table::find(body).filter(|_| header.kind == TABLE_OR_INDEX);
        if !header.is_plausible(self.size) {
            Verdict::new(Encryption::Unknown, "there is no header to say so")
        } else if header.is_encrypted() {
            flagged_encrypted("flag 0x10 says that all between header and tail is encrypted", contents)
        } else if table().is_some_and(|table| table.has_encrypted_columns()) {
            let reason = "the block is clear, but some columns have the length and the random bytes of TDE's";
            Verdict::inferred(Encryption::Columns, reason)
        } else if header.kind == TABLE_OR_INDEX
            && transactions::count(body).is_none()
            && looks_random(contents)
        {
            Verdict::inferred(Encryption::Unknown, "flag 0x10 is not set, but its bytes look random")
        } else {
            Verdict::new(Encryption::Clear, "flag 0x10 is not set")
        }
    }

    fn check_os_header(&self, block: Bytes) -> Check {
        let integrity = match block.get(0, self.size).map(parity) {
            Some([0, 0]) => Verdict::new(Integrity::Intact, "its checksum matches"),
            _ => Verdict::new(Integrity::Unknown, "it has no tail, and no checksum that matches"),
        };
        let encryption = Verdict::new(Encryption::Clear, "it is readable");
        Check { kind: "OS header", holds: Holds::Bookkeeping, number: Some(0), integrity, encryption }
    }
}

impl Decoder for Datafile {
    fn first_number(&self) -> Option<u64> {
        self.first
    }

    fn about_zeros(&self) -> &'static str {
        "every byte is zero. Oracle formats all blocks, so that is normal only in a temporary or sparse file"
    }

    fn check(&self, block: Bytes, index: u64) -> Option<Check> {
        if os_header(block).is_some() {
            return Some(self.check_os_header(block));
        }
        let (block, place) = (in_its_order(block, self.size), self.place(index));
        let header = Header::read(block, self.size)?;
        let (kind, holds) = match (header.kind, self.body(block).uint(HEADER, 1)) {
            (TABLE_OR_INDEX, Some(transactions::TABLE)) if !header.is_encrypted() => ("table", Holds::Data),
            (TABLE_OR_INDEX, Some(transactions::INDEX)) if !header.is_encrypted() => ("index", Holds::Data),
            _ => header.meaning().unwrap_or(("other", Holds::Data)),
        };
        Some(Check {
            kind,
            holds,
            number: place.or(header.sure_number()),
            integrity: self.integrity(block, &header, place),
            encryption: self.encryption(block, &header),
        })
    }

    fn sections(&self, block: Bytes, index: u64) -> Vec<Section> {
        if let Some((size, count)) = os_header(block) {
            let fields = vec![("block_size", Value::Number(size)), ("blocks", Value::Number(count))];
            return vec![Section::Fields("header", fields)];
        }
        let block = in_its_order(block, self.size);
        let Some(header) = Header::read(block, self.size) else { return Vec::new() };
        let parity = block.get(0, self.size).map(parity);
        let mut sections = header.sections(block, self.place(index), parity);
        if header.kind == TABLE_OR_INDEX && !header.is_encrypted() {
            sections.extend(transactions::sections(self.body(block)));
            sections.extend(rows::sections(self.body(block)));
        }
        sections
    }
}

#[cfg(test)]
pub(crate) mod tests;
