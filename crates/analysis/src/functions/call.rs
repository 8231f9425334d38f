//! One call, as it is shown.

use std::{path::PathBuf, sync::Arc};

use serde::{Serialize, Serializer, ser::SerializeMap};
use waitscope_model::{CallEnding, CallValue, FunctionName, NamedValue};

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// From 1, in the order in which calls began.
    pub id: u64,
    pub parent: Option<u64>,
    pub depth: usize,
    pub thread: Option<u32>,
    #[serde(flatten, serialize_with = "function")]
    pub function: Arc<FunctionName>,
    /// Its parent jumped to it.
    pub tail_call: bool,
    /// Only its return is in the trace.
    pub began_earlier: bool,
    pub offset_s: Option<f64>,
    pub seconds: Option<f64>,
    /// An estimate of how much of `seconds` is the probes' own.
    pub probes_s: Option<f64>,
    pub ending: CallEnding,
    pub arguments: Vec<Value>,
    pub returned: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dumps: Vec<Dump>,
}

pub(super) fn function<S: Serializer>(function: &FunctionName, out: S) -> Result<S::Ok, S::Error> {
    let mut fields = out.serialize_map(None)?;
    fields.serialize_entry("function", &function.name)?;
    fields.serialize_entry("module", &function.module)?;
    if let Some(address) = function.address {
        fields.serialize_entry("address", &format!("{address:#x}"))?;
    }
    fields.end()
}

#[derive(Clone, Debug)]
pub struct Value(pub NamedValue);

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("place", &self.0.place)?;
        match &self.0.value {
            CallValue::Hex(number) => fields.serialize_entry("value", &format!("{number:#x}")),
            CallValue::Signed(number) => fields.serialize_entry("value", number),
            CallValue::Unsigned(number) => fields.serialize_entry("value", number),
            CallValue::Unreadable => fields.serialize_entry("value", &()),
            CallValue::Text { bytes, is_cut } => {
                fields.serialize_entry("value", &String::from_utf8_lossy(bytes))?;
                fields.serialize_entry("cut", is_cut)
            }
        }?;
        fields.end()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Entry,
    Return,
}

impl Moment {
    pub fn name(self) -> &'static str {
        if self == Self::Entry { "entry" } else { "return" }
    }
}

#[derive(Clone, Debug)]
pub struct Dump {
    pub moment: Moment,
    pub memory: Arc<waitscope_model::MemoryDump>,
    /// Where its bytes are to go, if not into the output.
    pub file: Option<PathBuf>,
}

impl Serialize for Dump {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (mut fields, memory) = (out.serialize_map(None)?, &self.memory);
        fields.serialize_entry("place", &memory.place)?;
        fields.serialize_entry("on", self.moment.name())?;
        fields.serialize_entry("address", &memory.address.map(|it| format!("{it:#x}")))?;
        fields.serialize_entry("wanted", &memory.wanted)?;
        fields.serialize_entry("bytes", &memory.bytes.len())?;
        match &self.file {
            Some(file) => fields.serialize_entry("file", &file.to_string_lossy()),
            None => {
                let hex: String = memory.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                fields.serialize_entry("hex", &hex)
            }
        }?;
        fields.end()
    }
}

/// A call is one line, unless others lie beneath it or it takes long.
#[derive(Clone, Debug)]
pub enum Line {
    Whole(Call),
    Open(Call),
    Close(Call),
    Lost { thread: Option<u32>, events: u64 },
}

impl Line {
    /// Those that no earlier line had.
    pub fn new_dumps(&self) -> impl Iterator<Item = &Dump> {
        let (dumps, seen) = match self {
            Self::Whole(call) | Self::Open(call) => (&call.dumps[..], None),
            Self::Close(call) => (&call.dumps[..], Some(Moment::Entry)),
            Self::Lost { .. } => (&[][..], None),
        };
        dumps.iter().filter(move |dump| Some(dump.moment) != seen)
    }
}
