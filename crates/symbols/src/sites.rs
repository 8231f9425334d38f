//! Choosing the instruction for a uprobe. The kernel emulates a `push` or a jump, and must single-step
//! most others, which takes ten times as long.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

/// The offset of the first such instruction that every call reaches with its first argument unchanged,
/// or else 0.
pub fn cheapest_in_x86_64(code: &[u8]) -> u64 {
    let is_emulated = |it: &Instruction| match it.mnemonic() {
        Mnemonic::Push => it.op0_kind() == OpKind::Register,
        _ => it.op0_kind() == OpKind::NearBranch64,
    };
    let keeps_argument = |it: &Instruction| {
        use Mnemonic::*;
        let is_argument =
            matches!(it.op0_register(), Register::RDI | Register::EDI | Register::DI | Register::DIL);
        match it.mnemonic() {
            Endbr64 | Nop | Test | Cmp => true,
            Mov | Movsxd | Movzx | Lea | Sub | Xor => !is_argument,
            _ => false,
        }
    };
    let first_other = Decoder::new(64, code, DecoderOptions::NONE).into_iter().find(|it| !keeps_argument(it));
    first_other.filter(is_emulated).map_or(0, |it| it.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_is_taken_only_while_the_argument_stands() {
        let (endbr64, push, keeps, changes) =
            ([0xf3, 0x0f, 0x1e, 0xfa], [0x55], [0x48, 0x89, 0xfe], [0x48, 0x89, 0xf7]);
        assert_eq!(cheapest_in_x86_64(&[&endbr64[..], &keeps, &push].concat()), 7);
        assert_eq!(cheapest_in_x86_64(&[&endbr64[..], &changes, &push].concat()), 0);
    }
}
