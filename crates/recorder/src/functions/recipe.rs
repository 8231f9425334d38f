//! How one function's calls are shown: what the probes must read, and what is made of it.

use std::sync::Arc;

use waitscope_capture::functions::{Origin, Read};
use waitscope_model::{FunctionName, MemoryDump, NamedValue, Readings};

use super::formats::{Dumped, Format, Place, Shown};

const USUAL_ARGUMENTS: u8 = 3;

/// What the probes have told of one read.
pub struct Piece {
    pub depth: usize,
    pub read: usize,
    pub address: u64,
    pub wanted: u64,
    pub bytes: Vec<u8>,
}

pub struct Recipe {
    pub name: Arc<FunctionName>,
    /// The dumps' come first.
    pub reads: Vec<Read>,
    dumps: Vec<Dumped>,
    /// With the position of its read.
    values: Vec<(Shown, Option<usize>)>,
}

impl Recipe {
    pub fn new(name: FunctionName, mut values: Vec<Shown>, mut dumps: Vec<Dumped>) -> Result<Self, String> {
        let usual = |origin| Shown(Place::of(origin), Format::Hex);
        if values.iter().all(|it| it.0.origin == Origin::Result) {
            values.extend((0..USUAL_ARGUMENTS).map(Origin::Argument).map(usual));
        }
        if values.iter().all(|it| it.0.origin != Origin::Result) {
            values.push(usual(Origin::Result));
        }
        // Of two at one place, the later counts.
        dumps.reverse();
        dumps.sort_by_key(|dump| dump.0.text.clone());
        dumps.dedup_by_key(|dump| dump.0.text.clone());
        let mut reads: Vec<_> = dumps.iter().map(Dumped::read).collect();
        let with_read = |value: Shown| {
            let at = value.read().map(|read| {
                reads.push(read);
                reads.len() - 1
            });
            (value, at)
        };
        let values = values.into_iter().map(with_read).collect();
        if reads.len() > Read::MOST || dumps.len() > Read::MOST_DUMPS {
            return Err(format!(
                "too much is asked of {}. A function can have {} fields, strings and dumps, of which {} may be dumps",
                name.name,
                Read::MOST,
                Read::MOST_DUMPS
            ));
        }
        Ok(Self { name: name.into(), reads, dumps, values })
    }

    pub fn on_entry(&self, arguments: [u64; 6], depth: usize, pieces: &[Piece]) -> Readings {
        let register =
            |origin| if let Origin::Argument(at) = origin { Some(arguments[usize::from(at)]) } else { None };
        self.readings(register, false, depth, pieces)
    }

    pub fn on_return(&self, result: u64, depth: usize, pieces: &[Piece]) -> Readings {
        self.readings(|origin| (origin == Origin::Result).then_some(result), true, depth, pieces)
    }

    fn readings(
        &self,
        register: impl Fn(Origin) -> Option<u64>,
        is_return: bool,
        depth: usize,
        pieces: &[Piece],
    ) -> Readings {
        let piece = |read| pieces.iter().find(|piece| (piece.depth, piece.read) == (depth, read));
        let value = |(shown, read): &(Shown, Option<usize>)| {
            let whole = read.and_then(piece).filter(|it| it.bytes.len() as u64 >= it.wanted);
            let value = shown.value(register(shown.0.origin)?, whole.map(|it| &it.bytes[..]));
            Some(NamedValue { place: shown.0.text.clone(), value })
        };
        let dump = |(read, Dumped(place, _)): (usize, &Dumped)| {
            let piece = piece(read).filter(|_| is_return || place.origin != Origin::Result)?;
            let address = Some(piece.address).filter(|&it| it != 0);
            Some(MemoryDump {
                place: place.text.clone(),
                address,
                wanted: piece.wanted,
                bytes: piece.bytes.clone(),
            })
        };
        Readings {
            values: self.values.iter().filter_map(value).collect(),
            dumps: self.dumps.iter().enumerate().filter_map(dump).collect(),
        }
    }
}
