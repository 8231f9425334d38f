//! Finding the variables that machine code uses.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// The value at this address is used.
    Value(u64),
    /// This address is taken, or indexed.
    Array(u64),
}

impl Reference {
    pub fn address(self) -> u64 {
        let (Self::Value(address) | Self::Array(address)) = self;
        address
    }
}

/// A smaller displacement is an offset into a structure or the stack, not a program's address.
const LOWEST_ADDRESS: i64 = 0x10000;
/// Each is compared with all before it, and looked up in the server's memory.
const MOST_REFERENCES: usize = 256;

/// A program that `is_fixed` in memory takes an address by moving a constant.
pub fn in_x86_64(code: &[u8], address: u64, is_fixed: bool) -> Vec<Reference> {
    let mut found = Vec::new();
    for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        let constant = || moved_constant(&instruction).filter(|_| is_fixed).map(Reference::Array);
        found
            .extend(reference(&instruction).or_else(constant).filter(|reference| !found.contains(reference)));
        if found.len() == MOST_REFERENCES {
            break;
        }
    }
    found
}

fn moved_constant(instruction: &Instruction) -> Option<u64> {
    let constant = instruction.try_immediate(1).ok().filter(|_| instruction.mnemonic() == Mnemonic::Mov)?;
    (LOWEST_ADDRESS..i32::MAX.into()).contains(&(constant as i64)).then_some(constant)
}

fn reference(instruction: &Instruction) -> Option<Reference> {
    if !instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
        return None;
    }
    let address = instruction.memory_displacement64();
    let relative = instruction.memory_base() == Register::RIP;
    if relative && instruction.mnemonic() != Mnemonic::Lea {
        Some(Reference::Value(address))
    } else {
        (relative || address as i64 >= LOWEST_ADDRESS).then_some(Reference::Array(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_and_fixed_addresses_are_found_once() {
        let code = [
            0x8b, 0x05, 0x10, 0, 0, 0, // mov eax, [rip + 0x10]
            0x8b, 0x05, 0x0a, 0, 0, 0, // the same variable again
            0x48, 0x8d, 0x15, 0x20, 0, 0, 0, // lea rdx, [rip + 0x20]
            0x0f, 0xb6, 0x80, 0, 0, 0xc0, 0, // movzx eax, byte [rax + 0xc00000]
            0x8b, 0x45, 0xf8, // mov eax, [rbp - 8]
            0xbe, 0, 0, 0x50, 0, // mov esi, 0x500000
            0xb8, 0xff, 0xff, 0xff, 0xff, // mov eax, -1
        ];
        let expected = [Reference::Value(0x1016), Reference::Array(0x1033), Reference::Array(0xc0_0000)];
        assert_eq!(in_x86_64(&code, 0x1000, false), expected);
        assert_eq!(in_x86_64(&code, 0x1000, true)[3..], [Reference::Array(0x50_0000)]);
    }
}
