//! Which instructions take a probe, and what a probe must know of them.

use iced_x86::{ConditionCode, EncodingKind, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::{Computation, Stop};
use crate::sites::is_emulated;

/// The kernel refuses these: four segments and `lock`. The last changes the size of addresses.
const BAD_PREFIXES: [u8; 6] = [0x26, 0x2e, 0x36, 0x3e, 0xf0, 0x67];
const OPERAND_SIZE: u8 = 0x66;

/// `bytes` start with the instruction's own.
pub fn stop_at(instruction: &Instruction, bytes: &[u8]) -> Option<Stop> {
    let is_prefix =
        |byte: &u8| BAD_PREFIXES.contains(byte) || matches!(byte, 0x64..=0x66 | 0xf2 | 0xf3 | 0x40..=0x4f);
    let (prefixes, opcode) = bytes.split_at(bytes.iter().take_while(|byte| is_prefix(byte)).count());
    let is_plain = match instruction.flow_control() {
        FlowControl::Next => !instruction.is_string_instruction() && !instruction.is_privileged(),
        FlowControl::Interrupt | FlowControl::Exception | FlowControl::XbeginXabortXend => false,
        _ => !prefixes.contains(&OPERAND_SIZE) && !instruction.is_loop() && !instruction.is_loopcc(),
    };
    // Older kernels refuse the NOP `66 90`, and take some vector instructions for the jumps with their opcodes.
    let is_safe = is_plain
        && instruction.encoding() == EncodingKind::Legacy
        && instruction.mnemonic() != Mnemonic::Nop
        && !prefixes.iter().any(|it| BAD_PREFIXES.contains(it))
        && !matches!(opcode, [0x0f, 0x00 | 0x01 | 0x05 | 0x34 | 0xae, ..] | [0x8e | 0x9c | 0x9d | 0xe3, ..]);
    is_safe.then(|| Stop { address: instruction.ip(), is_emulated: is_emulated(instruction) })
}

/// Whether an entry's probe can as well be set after it.
pub fn changes_no_argument(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    match instruction.mnemonic() {
        Nop | Endbr64 | Vzeroupper | Vzeroall => true,
        Vmovd | Vmovq | Vmovdqa | Vmovdqu | Vpxor | Vpxord | Vpxorq | Vpbroadcastb | Vpbroadcastd => {
            instruction.op0_kind() == OpKind::Register && instruction.op0_register().is_vector_register()
        }
        _ => false,
    }
}

pub fn taken_when(instruction: &Instruction) -> u32 {
    let is_taken = |flags: &u32| {
        let [carry, parity, zero, sign, overflow] = [0, 1, 2, 3, 4].map(|bit| flags >> bit & 1 == 1);
        match instruction.condition_code() {
            ConditionCode::None => true,
            ConditionCode::o => overflow,
            ConditionCode::no => !overflow,
            ConditionCode::b => carry,
            ConditionCode::ae => !carry,
            ConditionCode::e => zero,
            ConditionCode::ne => !zero,
            ConditionCode::be => carry || zero,
            ConditionCode::a => !carry && !zero,
            ConditionCode::s => sign,
            ConditionCode::ns => !sign,
            ConditionCode::p => parity,
            ConditionCode::np => !parity,
            ConditionCode::l => sign != overflow,
            ConditionCode::ge => sign == overflow,
            ConditionCode::le => zero || sign != overflow,
            ConditionCode::g => !zero && sign == overflow,
        }
    };
    (0..32).filter(is_taken).map(|flags| 1 << flags).sum()
}

/// Of an indirect jump's target.
pub fn computation(jump: &Instruction) -> Computation {
    let number = |register: Register| register.is_gpr64().then(|| register.number() as u8);
    let is_in_memory = jump.op0_kind() == OpKind::Memory;
    let (base, displacement) = match is_in_memory {
        false => (number(jump.op0_register()), 0),
        true if jump.is_ip_rel_memory_operand() => {
            (Some(Computation::HERE), jump.ip_rel_memory_address().wrapping_sub(jump.ip()))
        }
        true => (number(jump.memory_base()), jump.memory_displacement64()),
    };
    let (index, scale) = (number(jump.memory_index()), jump.memory_index_scale() as u8);
    Computation { base, index, scale, displacement: displacement.cast_signed(), is_in_memory }
}
