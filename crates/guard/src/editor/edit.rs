//! Giving a stopped process a new text. All is prepared where the process does not look, and then one write of its
//! registers, or of one word, switches it over. So it is never half edited.

use std::io;

use waitscope_capture::guard::Hold;

use super::{
    detour::{Detour, Libraries},
    room::Room,
    tracee::{RIP, RSP, Tracee},
    wire::Stop,
};

pub enum Progress {
    /// Only [`Switch::make`] is left.
    Ready(Switch),
    /// The process is getting more memory. Try again after that.
    Away(Detour),
}

pub enum Switch {
    Registers(super::tracee::Registers),
    Word { address: u64, value: u64 },
}

/// `room` remembers the process's between calls.
pub fn prepare(
    tracee: Tracee,
    (hold, stop): (&Hold, Stop),
    text: &[u8],
    room: &mut Option<Room>,
    libraries: &mut Libraries,
) -> io::Result<Progress> {
    let (mut registers, memory) = (tracee.registers()?, tracee.memory()?);
    let register = usize::from(stop.register);
    let slot = stop.offset.map(|offset| registers[register].wrapping_add_signed(offset));
    let is_in_place =
        || Ok::<_, io::Error>(slot.map_or(Ok(registers[register]), |it| memory.word(it))? == hold.text);
    if registers[RIP] != stop.address || slot.is_some_and(|it| it % 8 != 0) || !is_in_place()? {
        return Err(io::Error::other(
            "it stopped in another place, as it does when another signal comes first",
        ));
    }

    let known = room.take().map_or_else(|| Room::of(tracee), Ok)?;
    let place = known.place(&memory, registers[RSP])?;
    if let Some(range) = known.lack(place, text)? {
        return Detour::to_map(tracee, range, libraries).map(Progress::Away);
    }
    *room = Some(known);
    let value = place.fill(&memory, text)?;
    if let Some(address) = slot {
        return Ok(Progress::Ready(Switch::Word { address, value }));
    }
    registers[register] = value;
    if let Some(length) = stop.length.map(usize::from) {
        let counts_nul = registers[length] as u32 > hold.length;
        registers[length] = text.len() as u64 + u64::from(counts_nul);
    }
    Ok(Progress::Ready(Switch::Registers(registers)))
}

impl Switch {
    pub fn make(self, tracee: Tracee) -> io::Result<()> {
        match self {
            Self::Registers(registers) => tracee.set_registers(registers),
            Self::Word { address, value } => tracee.set_word(address, value),
        }
    }
}
