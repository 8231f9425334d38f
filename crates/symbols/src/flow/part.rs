//! One stretch of a function's code: its own body, a cold part, or code that it shares with another.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction};

use super::{Body, Code, Doubt, Naming, Stop, probing};

pub struct Part {
    pub extent: Range<u64>,
    pub naming: Naming,
    bytes: Vec<u8>,
    /// Its instructions if it is all code, read from its start on. This is only ever a second witness.
    pub sweep: Vec<Instruction>,
}

impl Part {
    pub fn read(code: &impl Code, Body { extent, naming }: Body) -> Result<Self, Doubt> {
        let bytes = code.bytes(extent.start, extent.end - extent.start).filter(|it| !it.is_empty());
        let bytes = bytes.ok_or(Doubt::NoSize)?;
        let sweep = Decoder::with_ip(64, &bytes, extent.start, DecoderOptions::NONE).into_iter().collect();
        Ok(Self { extent, naming, bytes, sweep })
    }

    fn from(&self, address: u64) -> &[u8] {
        self.bytes.get(address.wrapping_sub(self.extent.start) as usize..).unwrap_or_default()
    }

    pub fn decode(&self, address: u64) -> Result<Instruction, Doubt> {
        let instruction = Decoder::with_ip(64, self.from(address), address, DecoderOptions::NONE).decode();
        if instruction.is_invalid() { Err(Doubt::MayBeData) } else { Ok(instruction) }
    }

    pub fn stop_at(&self, instruction: &Instruction) -> Result<Stop, Doubt> {
        probing::stop_at(instruction, self.from(instruction.ip())).ok_or(Doubt::Refused)
    }

    /// Whether the sweep agrees with a table that an instruction starts there.
    pub fn confirms(&self, address: u64) -> bool {
        self.sweep.binary_search_by_key(&address, Instruction::ip).is_ok()
    }

    pub fn is_all_code(&self) -> bool {
        !self.sweep.iter().any(Instruction::is_invalid)
    }

    /// The cheapest instruction that every call reaches with its arguments untouched.
    pub fn entry(&self) -> Result<Stop, Doubt> {
        let skipped = self.sweep.iter().take_while(|it| probing::changes_no_argument(it)).count();
        let stops = self.sweep.iter().take(skipped + 1).filter_map(|it| self.stop_at(it).ok());
        stops.min_by_key(|stop| !stop.is_emulated).ok_or(Doubt::Refused)
    }
}
