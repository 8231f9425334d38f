//! Finding the variables that machine code uses.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// The value at this address is used.
    Value(u64),
    /// This address is taken, or indexed.
    Array(u64),
}

/// A smaller displacement is an offset into a structure or the stack, not a program's address.
const LOWEST_ADDRESS: i64 = 0x10000;

pub fn in_x86_64(code: &[u8], address: u64) -> Vec<Reference> {
    let mut found = Vec::new();
    for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        found.extend(reference(&instruction).filter(|reference| !found.contains(reference)));
    }
    found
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
        ];
        let expected = [Reference::Value(0x1016), Reference::Array(0x1033), Reference::Array(0xc0_0000)];
        assert_eq!(in_x86_64(&code, 0x1000), expected);
    }
}
