//! Where exceptions resume, from the tables in `.gcc_except_table`. No jump leads there.

use gimli::{DwEhPe, EndianSlice, NativeEndian, Pointer, Reader, constants};

use super::{Module, frames::Bytes};

/// A table's header has three encodings and two numbers. The shortest has a byte for each but one.
const HEADER_BYTES: [u64; 2] = [16, 4];

fn number(bytes: &mut Bytes, encoding: DwEhPe) -> Option<u64> {
    match encoding {
        constants::DW_EH_PE_uleb128 => bytes.read_uleb128().ok(),
        constants::DW_EH_PE_udata4 => bytes.read_u32().ok().map(u64::from),
        _ => None,
    }
}

impl Module {
    /// Of the function that starts there. `None` if it has no such table, or one in an unusual form.
    pub(crate) fn landing_pads(&self, start: u64) -> Option<Vec<u64>> {
        let entry = self.frames.entry_at(start).filter(|entry| entry.initial_address() == start)?;
        let Pointer::Direct(address) = entry.lsda()? else { return None };
        let header = HEADER_BYTES.into_iter().find_map(|size| self.bytes(address, size))?;
        let rest = &mut EndianSlice::new(&header, NativeEndian);
        let [base, types] = [rest.read_u8().ok()?, rest.read_u8().ok()?].map(DwEhPe);
        if !base.is_absent() || !types.is_absent() && rest.read_uleb128().is_err() {
            return None;
        }
        let (encoding, size) = (DwEhPe(rest.read_u8().ok()?), rest.read_uleb128().ok()?);
        let table = self.bytes(address + (header.len() - rest.len()) as u64, size)?;
        let (calls, mut pads) = (&mut EndianSlice::new(&table, NativeEndian), Vec::new());
        while !calls.is_empty() {
            let [_from, _length, pad] = [(); 3].map(|()| number(calls, encoding));
            let _action = calls.read_uleb128().ok()?;
            pads.extend(start.checked_add(pad?).filter(|&pad| pad != start));
        }
        Some(pads)
    }
}
