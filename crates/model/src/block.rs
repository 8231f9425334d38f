//! A data block as `decode` shows it, in terms that fit any engine. Captures hold none of this.

use std::borrow::Cow;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Integrity {
    Intact,
    /// Its parts are from different writes.
    Torn,
    Corrupt,
    Unknown,
    Empty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Encryption {
    Encrypted,
    /// The block is clear, and some values in its rows are not.
    Columns,
    Clear,
    Unknown,
    Empty,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Verdict<State> {
    pub state: State,
    /// It rests on how the bytes look, and not on a flag or a checksum.
    pub inferred: bool,
    pub reason: Cow<'static, str>,
}

impl<State> Verdict<State> {
    pub fn new(state: State, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { state, inferred: false, reason: reason.into() }
    }

    pub fn inferred(state: State, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { state, inferred: true, reason: reason.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    /// Users' values, or so it may.
    Data,
    /// Headers and maps of space, which engines may leave clear in an encrypted file.
    Bookkeeping,
    Nothing,
}

/// What is found out about every block of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Check {
    pub kind: &'static str,
    pub holds: Holds,
    /// As its engine counts.
    pub number: Option<u64>,
    pub integrity: Verdict<Integrity>,
    pub encryption: Verdict<Encryption>,
}

impl Check {
    pub fn is_damaged(&self) -> bool {
        matches!(self.integrity.state, Integrity::Torn | Integrity::Corrupt)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Number(u64),
    /// With its width in bytes.
    Hex(u64, usize),
    /// With its width in bytes, and the names of the bits that are set.
    Flags(u64, usize, Vec<&'static str>),
    Text(String),
    Bytes(Vec<u8>),
    Columns(Vec<Column>),
    /// The input lacks these bytes, or the field does not apply.
    Missing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// `None` is SQL's null.
    pub bytes: Option<Vec<u8>>,
    pub looks_encrypted: bool,
}

pub type Fields = Vec<(&'static str, Value)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Section {
    Fields(&'static str, Fields),
    /// Every item has the same fields.
    List(&'static str, Vec<Fields>),
    Note(String),
}

/// Where in a text a block was printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Printed {
    pub line: u64,
    pub style: &'static str,
    pub address: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Block {
    pub engine: Option<&'static str>,
    pub size: Option<usize>,
    pub bytes_present: usize,
    /// In bytes from the start of its file or dump.
    pub offset: u64,
    pub printed: Option<Printed>,
    #[serde(flatten)]
    pub check: Check,
    /// `None` if the block is only counted.
    #[serde(skip)]
    pub sections: Option<Vec<Section>>,
}
