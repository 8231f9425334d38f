//! Places at which a function holds a value in one spot only, so that a debugger can put another there with
//! a single write. Only for x86-64.

use std::path::Path;

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};
use waitscope_model::probe::Trap;

use crate::Program;

/// In the order in which the kernel saves them.
const SAVED: [Register; 15] = {
    use Register::*;
    [R15, R14, R13, R12, RBP, RBX, R11, R10, R9, R8, RAX, RCX, RDX, RSI, RDI]
};
const KEPT_BY_CALLS: usize = 6;
const STACK_POINTER: u8 = 19;

/// Registers go by their position among those that the kernel saves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Register(u8),
    Memory { base: u8, offset: i64 },
}

#[derive(Clone, Debug)]
pub struct Handover {
    pub trap: Trap,
    /// The register that has the value at the trap.
    pub seen_in: u8,
    /// The address at which a signal that is raised at the trap is taken.
    pub stop: u64,
    /// Where the value is at the stop.
    pub home: Home,
}

fn position(register: Register) -> Option<u8> {
    SAVED.iter().position(|&it| it == register).map(|at| at as u8)
}

fn uses(instruction: &Instruction, register: Register) -> bool {
    let mut factory = InstructionInfoFactory::new();
    factory.info(instruction).used_registers().iter().any(|it| it.register().full_register() == register)
}

impl Program {
    /// Where `function` makes exactly these calls with no jump between them: the result of the last but one,
    /// as the last begins. `None` unless there is one such place, and the result has one home there.
    pub fn result_handover(
        &self,
        function: &str,
        calls: &[&str],
        file: &Path,
        bias: u64,
    ) -> Option<Handover> {
        let targets: Vec<u64> = calls.iter().map(|name| self.export(name)).collect::<Option<_>>()?;
        let instructions = self.instructions(function)?;
        let (call, home) = result_kept(&instructions, &targets)?;
        Some(Handover {
            trap: self.trap(call, file, bias)?,
            seen_in: position(Register::RAX)?,
            stop: call.near_branch_target().wrapping_add(bias),
            home,
        })
    }

    /// The second argument, after the function's first instruction, if that leaves it and the third alone.
    pub fn argument_handover(&self, function: &str, file: &Path, bias: u64) -> Option<Handover> {
        let instructions = self.instructions(function)?;
        let first =
            instructions.iter().find(|it| !matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Endbr64))?;
        let is_plain = matches!(first.mnemonic(), Mnemonic::Push | Mnemonic::Mov | Mnemonic::Sub)
            && !uses(first, Register::RSI)
            && !uses(first, Register::RDX);
        let seen_in = position(Register::RSI).filter(|_| is_plain)?;
        let (trap, stop) = (self.trap(first, file, bias)?, first.next_ip().wrapping_add(bias));
        Some(Handover { trap, seen_in, stop, home: Home::Register(seen_in) })
    }
}

fn result_kept<'a>(instructions: &'a [Instruction], targets: &[u64]) -> Option<(&'a Instruction, Home)> {
    let leaves = |at: &usize| instructions[*at].flow_control() != FlowControl::Next;
    let exits: Vec<usize> = (0..instructions.len()).filter(leaves).collect();
    let is_call_of = |(&at, &target): (&usize, &u64)| {
        instructions[at].mnemonic() == Mnemonic::Call && instructions[at].near_branch_target() == target
    };
    let mut runs = exits.windows(targets.len()).filter(|run| run.iter().zip(targets).all(is_call_of));
    let &[.., producer, last] = runs.next().filter(|_| runs.next().is_none())? else { return None };
    let between = instructions[producer].next_ip()..=instructions[last].ip();
    if instructions.iter().any(|it| between.contains(&it.near_branch_target())) {
        return None;
    }
    Some((&instructions[last], only_copy(&instructions[producer + 1..last])?))
}

/// Of `rax`, once a call that follows these instructions has pushed its return address.
fn only_copy(instructions: &[Instruction]) -> Option<Home> {
    let at = instructions.iter().position(|it| uses(it, Register::RAX))?;
    let (copy, later) = (&instructions[at], &instructions[at + 1..]);
    let is_untouched = |register| !later.iter().any(|it| uses(it, register));
    let is_simple = |it: &Instruction| {
        matches!(it.mnemonic(), Mnemonic::Mov | Mnemonic::Lea | Mnemonic::Xor)
            && it.op0_register() != Register::RSP
    };
    let is_copy = copy.mnemonic() == Mnemonic::Mov && copy.op1_register() == Register::RAX;
    if !is_copy || !is_untouched(Register::RAX) || !instructions.iter().all(is_simple) {
        return None;
    }
    if copy.op0_kind() == OpKind::Register {
        let home = position(copy.op0_register()).filter(|&at| usize::from(at) < KEPT_BY_CALLS)?;
        return is_untouched(copy.op0_register()).then_some(Home::Register(home));
    }
    let (base, offset) = (copy.memory_base(), copy.memory_displacement64().cast_signed());
    let disturbs = |it: &Instruction| {
        it.op0_register() == base
            || it.memory_base() == base && it.memory_displacement64().cast_signed() == offset
    };
    match base {
        _ if copy.memory_index() != Register::None || later.iter().any(disturbs) => None,
        Register::RSP => Some(Home::Memory { base: STACK_POINTER, offset: offset + 8 }),
        Register::RBP => Some(Home::Memory { base: position(base)?, offset }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::functions::decode;

    const TO_RBX: &[u8] = &[0x48, 0x89, 0xc3];
    const TO_RDI: &[u8] = &[0x48, 0x89, 0xc7];
    const TO_STACK: &[u8] = &[0x48, 0x89, 0x44, 0x24, 0x48];
    const RBX_TO_R12: &[u8] = &[0x49, 0x89, 0xdc];
    const SET_ESI: &[u8] = &[0xbe, 2, 0, 0, 0];

    /// Between a call of 0x100 and one of 0x200.
    fn home(between: &[&[u8]], after: &[u8]) -> Option<Home> {
        let call =
            |target: usize, at: usize| [&[0xe8][..], &((target - at - 5) as u32).to_le_bytes()].concat();
        let code = [call(0x100, 0), between.concat()].concat();
        let code = [&code[..], &call(0x200, code.len()), after].concat();
        result_kept(&decode(&code, 0), &[0x100, 0x200]).map(|(_, home)| home)
    }

    #[test]
    fn a_result_with_one_home_is_found() {
        assert_eq!(home(&[SET_ESI, TO_RBX], &[]), Some(Home::Register(5)));
        assert_eq!(home(&[TO_STACK, SET_ESI], &[]), Some(Home::Memory { base: STACK_POINTER, offset: 0x50 }));
    }

    #[test]
    fn one_with_two_homes_or_another_way_in_is_refused() {
        for between in [&[TO_RBX, TO_STACK][..], &[TO_RBX, RBX_TO_R12], &[TO_RDI], &[SET_ESI]] {
            assert_eq!(home(between, &[]), None, "{between:x?}");
        }
        let jump_back_to_the_copy = [0xeb, 0xf6];
        assert_eq!(home(&[TO_RBX], &jump_back_to_the_copy), None);
    }
}
