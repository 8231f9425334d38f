//! What the registers hold along one path: enough to know the stack's depth, and the table of a `switch`.

use iced_x86::{
    ConditionCode, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    pub address: u64,
    /// Its entries are 32-bit distances from it, and not addresses.
    pub is_relative: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Known {
    #[default]
    Nothing,
    /// So many bytes below the stack pointer at the entry.
    Stack(i64),
    Address(u64),
    /// An entry of the relative table at this address.
    Distance(u64),
    Case(Table),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Values {
    registers: [Known; 16],
    compared_with: Option<u64>,
    /// The number of cases, from the latest check of a range.
    pub cases: Option<u64>,
}

fn immediate(instruction: &Instruction) -> Option<u64> {
    instruction.try_immediate(1).ok()
}

impl Values {
    pub fn at_entry() -> Self {
        let mut values = Self::default();
        values.set(Register::RSP, Known::Stack(0));
        values
    }

    pub fn depth(&self) -> Option<i64> {
        if let Known::Stack(depth) = self.get(Register::RSP) { Some(depth) } else { None }
    }

    /// The one from which an indirect jump takes its target.
    pub fn table(&self, jump: &Instruction) -> Option<Table> {
        let target =
            if jump.op0_kind() == OpKind::Memory { self.load(jump) } else { self.get(jump.op0_register()) };
        if let Known::Case(table) = target { Some(table) } else { None }
    }

    /// For one side of a conditional jump.
    pub fn after_branch(mut self, jump: &Instruction, is_taken: bool) -> Self {
        match (jump.condition_code(), is_taken) {
            (ConditionCode::a, false) | (ConditionCode::be, true) => {
                self.cases = self.compared_with.and_then(|last| last.checked_add(1));
            }
            _ => self.cases = None,
        }
        self
    }

    pub fn step(&mut self, instruction: &Instruction, factory: &mut InstructionInfoFactory) {
        let (result, stack) = (self.result(instruction), self.stack_after(instruction));
        for used in factory.info(instruction).used_registers() {
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess) {
                self.set(used.register(), Known::Nothing);
            }
        }
        result.into_iter().chain(stack).for_each(|(register, known)| self.set(register, known));
        if instruction.rflags_modified() != 0 {
            self.compared_with = immediate(instruction).filter(|_| instruction.mnemonic() == Mnemonic::Cmp);
        }
    }

    fn get(&self, register: Register) -> Known {
        if register.is_gpr() { self.registers[register.full_register().number()] } else { Known::Nothing }
    }

    fn set(&mut self, register: Register, known: Known) {
        if register.is_gpr() {
            self.registers[register.full_register().number()] = known;
        }
    }

    fn stack_after(&self, instruction: &Instruction) -> Option<(Register, Known)> {
        let (from, growth) = match (instruction.mnemonic(), instruction.flow_control()) {
            (_, FlowControl::Call | FlowControl::IndirectCall) => (Register::RSP, 0),
            (Mnemonic::Leave, _) => (Register::RBP, -8),
            _ if instruction.is_stack_instruction() => {
                (Register::RSP, -instruction.stack_pointer_increment())
            }
            _ => return None,
        };
        Some((Register::RSP, lowered(self.get(from), growth.into())))
    }

    fn load(&self, instruction: &Instruction) -> Known {
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let start = match (self.get(base), self.get(index), instruction.memory_index_scale()) {
            _ if index == Register::None => return Known::Nothing,
            _ if base == Register::None => 0,
            (_, Known::Address(start), 1) | (Known::Address(start), ..) => start,
            _ => return Known::Nothing,
        };
        let address = start.wrapping_add(instruction.memory_displacement64());
        match instruction.memory_size().size() {
            4 => Known::Distance(address),
            8 => Known::Case(Table { address, is_relative: false }),
            _ => Known::Nothing,
        }
    }

    fn result(&self, instruction: &Instruction) -> Option<(Register, Known)> {
        use Mnemonic::*;
        let (to, from) = (instruction.op0_register(), instruction.op1_register());
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let known = match (instruction.mnemonic(), immediate(instruction)) {
            (Cdqe, _) => return Some((Register::RAX, self.get(Register::RAX))),
            (Mov, Some(address)) => Known::Address(address),
            (Mov | Movsxd, None) if instruction.op1_kind() == OpKind::Memory => self.load(instruction),
            (Mov | Movsxd, None) => self.get(from),
            (Lea, _) if instruction.is_ip_rel_memory_operand() => {
                Known::Address(instruction.ip_rel_memory_address())
            }
            (Lea, _) if index == Register::None => {
                lowered(self.get(base), instruction.memory_displacement64().cast_signed().wrapping_neg())
            }
            (Lea, _) => sum(self.get(base), self.get(index)),
            (Add, None) => sum(self.get(to), self.get(from)),
            (Add, Some(bytes)) => lowered(self.get(to), bytes.cast_signed().wrapping_neg()),
            (Sub, Some(bytes)) => lowered(self.get(to), bytes.cast_signed()),
            _ => return None,
        };
        Some((to, known))
    }
}

fn lowered(known: Known, bytes: i64) -> Known {
    if let Known::Stack(depth) = known { Known::Stack(depth.wrapping_add(bytes)) } else { Known::Nothing }
}

fn sum(one: Known, other: Known) -> Known {
    match (one, other) {
        (Known::Distance(table), Known::Address(address))
        | (Known::Address(address), Known::Distance(table))
            if table == address =>
        {
            Known::Case(Table { address, is_relative: true })
        }
        _ => Known::Nothing,
    }
}
