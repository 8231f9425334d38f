//! Choosing the instruction for a uprobe. The kernel emulates a `push`, a jump or a call, and must
//! single-step most others, which takes ten times as long.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

/// Those of the first two arguments, each with its parts.
const REGISTERS: [[Register; 4]; 2] = [
    [Register::RDI, Register::EDI, Register::DI, Register::DIL],
    [Register::RSI, Register::ESI, Register::SI, Register::SIL],
];

pub fn is_emulated(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Push => instruction.op0_kind() == OpKind::Register,
        _ => instruction.op0_kind() == OpKind::NearBranch64,
    }
}

/// The offset of the first such instruction that every call reaches, and which argument's register
/// then holds the first argument. Without one, the function's start.
pub fn cheapest_in_x86_64(code: &[u8]) -> (u64, u8) {
    let mut holds = [true, false];
    for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
        use Mnemonic::*;
        match (instruction.mnemonic(), holds.iter().position(|&it| it)) {
            (_, Some(register)) if is_emulated(&instruction) => return (instruction.ip(), register as u8),
            (Endbr64 | Nop | Test | Cmp, _) => {}
            (mnemonic @ (Mov | Movsxd | Movzx | Lea | Sub | Xor), _) => {
                let copies = mnemonic == Mov
                    && (0..2).any(|at| holds[at] && REGISTERS[at][0] == instruction.op1_register());
                let written = REGISTERS.iter().position(|parts| parts.contains(&instruction.op0_register()));
                written.into_iter().for_each(|register| holds[register] = copies);
            }
            _ => break,
        }
    }
    (0, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_argument_is_followed_to_the_first_cheap_instruction() {
        let (endbr64, push, call) = ([0xf3, 0x0f, 0x1e, 0xfa], [0x55], [0xe8, 0, 0, 0, 0]);
        let (copy_to_rsi, clear_rdi) = ([0x48, 0x89, 0xfe], [0x31, 0xff]);
        assert_eq!(cheapest_in_x86_64(&[&endbr64[..], &copy_to_rsi, &push].concat()), (7, 0));
        assert_eq!(cheapest_in_x86_64(&[&copy_to_rsi[..], &clear_rdi, &call].concat()), (5, 1));
        assert_eq!(cheapest_in_x86_64(&[&endbr64[..], &clear_rdi, &push].concat()), (0, 0));
    }
}
