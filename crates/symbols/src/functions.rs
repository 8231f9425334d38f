//! What a function's machine code tells: where to mark it, and which members it uses. Only for x86-64.

use std::path::Path;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use object::Architecture;
use waitscope_model::probe::Trap;

use crate::{Extent, Program, sites::is_emulated};

impl Program {
    pub(crate) fn instructions(&self, function: &str) -> Option<Vec<Instruction>> {
        let extent = self.extent(function).filter(|_| self.architecture == Architecture::X86_64)?;
        // A function written in assembly may have no size.
        let extent = Extent { size: if extent.size == 0 { 16 } else { extent.size }, ..extent };
        Some(decode(self.bytes(extent)?, extent.address))
    }

    /// `file` is this program's path, and `bias` how far it was moved when it was loaded.
    pub(crate) fn trap(&self, instruction: &Instruction, file: &Path, bias: u64) -> Option<Trap> {
        let offset = self.offset(Extent { address: instruction.ip(), size: 1 })?;
        let address = instruction.ip().wrapping_add(bias);
        Some(Trap { file: file.to_owned(), offset, address, is_emulated: is_emulated(instruction) })
    }

    /// The cheapest that every call reaches with its arguments as they came.
    pub fn entry_trap(&self, function: &str, file: &Path, bias: u64) -> Option<Trap> {
        self.trap(entry(&self.instructions(function)?)?, file, bias)
    }

    /// The calls that `function` makes of any of `callees`, in order, each with its callee's position.
    pub fn calls(&self, function: &str, callees: &[&str], file: &Path, bias: u64) -> Vec<(usize, Trap)> {
        let targets: Vec<_> = callees.iter().map(|callee| self.export(callee)).collect();
        let call = |it: &Instruction| {
            let target = (it.mnemonic() == Mnemonic::Call).then(|| it.near_branch_target())?;
            Some((targets.iter().position(|&known| known == Some(target))?, self.trap(it, file, bias)?))
        };
        self.instructions(function).iter().flatten().filter_map(call).collect()
    }

    /// The offsets at which a function that only gives a member looks for it, outermost first.
    pub fn members(&self, accessor: &str) -> Vec<i64> {
        members(&self.instructions(accessor).unwrap_or_default())
    }

    /// The offset of the 32-bit member in which `function` clears these bits.
    pub fn member_cleared(&self, function: &str, bits: u32) -> Option<i64> {
        let clears = |it: &&Instruction| {
            it.mnemonic() == Mnemonic::And && it.try_immediate(1).is_ok_and(|mask| mask as u32 == !bits)
        };
        self.instructions(function)?.iter().filter(clears).find_map(member)
    }
}

pub(crate) fn decode(code: &[u8], address: u64) -> Vec<Instruction> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().collect()
}

/// Kernels before December 2022 refuse a probe on the two-byte NOP that Intel's compiler opens with.
fn entry(instructions: &[Instruction]) -> Option<&Instruction> {
    use Mnemonic::*;
    let is_padding = |it: &Instruction| matches!(it.mnemonic(), Nop | Endbr64);
    let first = instructions.iter().position(|it| !is_padding(it))?;
    let keeps_arguments = |it: &&Instruction| match it.mnemonic() {
        Mov | Sub => {
            it.op0_kind() == OpKind::Memory || matches!(it.op0_register(), Register::RSP | Register::RBP)
        }
        mnemonic => matches!(mnemonic, Test | Cmp),
    };
    let next = instructions[first..].iter().find(|it| !keeps_arguments(it));
    next.filter(|it| is_emulated(it)).or(instructions.get(first))
}

fn member(instruction: &Instruction) -> Option<i64> {
    let offset = instruction.memory_displacement64() as i64;
    let is_thread_pointer = instruction.memory_segment() == Register::FS && offset == 0;
    let is_member = instruction.op_kinds().any(|kind| kind == OpKind::Memory)
        && !matches!(instruction.memory_base(), Register::RSP | Register::RBP | Register::RIP)
        && instruction.mnemonic() != Mnemonic::Nop;
    (is_member && !is_thread_pointer).then_some(offset)
}

fn members(instructions: &[Instruction]) -> Vec<i64> {
    instructions.iter().take_while(|it| it.mnemonic() != Mnemonic::Ret).filter_map(member).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUSH: &[u8] = &[0x55];

    #[test]
    fn an_entry_is_past_the_opening_nop_and_before_any_argument_changes() {
        let offset =
            |parts: &[&[u8]]| entry(&decode(&parts.concat(), 0)).map(|it| (it.ip(), is_emulated(it)));
        let (nop, test_rdi, jump, clear_rsi): (&[u8], &[u8], &[u8], &[u8]) =
            (&[0x66, 0x90], &[0x48, 0x85, 0xff], &[0x74, 0x10], &[0x31, 0xf6]);
        assert_eq!(offset(&[PUSH]), Some((0, true)));
        assert_eq!(offset(&[nop, PUSH]), Some((2, true)));
        assert_eq!(offset(&[test_rdi, jump]), Some((3, true)));
        assert_eq!(offset(&[nop, clear_rsi, PUSH]), Some((2, false)));
    }

    #[test]
    fn an_accessor_gives_its_offsets() {
        let code: [&[u8]; 6] = [
            PUSH,
            &[0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0], // mov rax, fs:[0]
            &[0x48, 0x8b, 0x40, 0x98],                   // mov rax, [rax - 0x68]
            &[0x48, 0x8b, 0x00],                         // mov rax, [rax]
            &[0xc3],
            &[0x48, 0x8b, 0x40, 0x08],
        ];
        assert_eq!(members(&decode(&code.concat(), 0)), [-0x68, 0]);
    }
}
