//! From a function's registers to its caller's, on x86-64.
//!
//! It follows every register and expression, since OpenSSL's ciphers keep their frames in unusual places.

use gimli::{
    CfaRule, Encoding, EvaluationResult, Location, Register, RegisterRule, UnwindContext, UnwindExpression,
    Value, X86_64,
};

use super::Module;

const MOST_STEPS_OF_AN_EXPRESSION: u32 = 100;

/// As DWARF numbers them. The last is the instruction's address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers(pub [Option<u64>; 17]);

/// How to leave the function from one of its instructions.
pub struct Rule {
    frame: CfaRule<usize>,
    saved: Vec<(Register, RegisterRule<usize>)>,
    encoding: Encoding,
    /// Its caller was interrupted by a signal, and is not at a return address.
    pub is_signal: bool,
}

#[expect(clippy::large_enum_variant, reason = "it is only returned, and nearly always the large one")]
pub enum Caller {
    Found(Registers),
    /// The thread began here.
    None,
    Unknown,
}

type Memory<'a> = &'a dyn Fn(u64) -> Option<u64>;

impl Registers {
    pub fn at(stack: u64, instruction: u64) -> Self {
        Self::default().with(X86_64::RSP, Some(stack)).with(X86_64::RA, Some(instruction))
    }

    fn get(&self, register: Register) -> Option<u64> {
        *self.0.get(usize::from(register.0))?
    }

    fn with(mut self, register: Register, value: Option<u64>) -> Self {
        self.0.get_mut(usize::from(register.0)).into_iter().for_each(|place| *place = value);
        self
    }

    pub fn instruction(&self) -> Option<u64> {
        self.get(X86_64::RA)
    }

    pub fn stack(&self) -> Option<u64> {
        self.get(X86_64::RSP)
    }

    pub fn frame_pointer(&self) -> Option<u64> {
        self.get(X86_64::RBP)
    }

    pub fn with_frame_pointer(self, value: u64) -> Self {
        self.with(X86_64::RBP, Some(value))
    }

    /// For code without a rule, such as a JIT compiler's.
    pub fn caller_by_frame_pointer(&self, memory: Memory) -> Caller {
        let caller = || {
            let frame = self.frame_pointer().filter(|&frame| Some(frame) >= self.stack())?;
            let above = frame.checked_add(16)?;
            Some(Self::at(above, memory(above - 8)?).with_frame_pointer(memory(frame)?))
        };
        caller().map_or(Caller::Unknown, Caller::Found)
    }
}

impl Rule {
    pub fn needs_frame_pointer(&self) -> bool {
        matches!(self.frame, CfaRule::RegisterAndOffset { register: X86_64::RBP, .. })
    }
}

impl Module {
    /// Finding it is slow, so keep it.
    pub fn rule_at(&self, address: u64) -> Option<Rule> {
        let (entry, mut context) = (self.frames.entry_at(address)?, UnwindContext::new());
        let section = self.frames.section();
        let row = entry.unwind_info_for_address(&section, &self.frames.bases, &mut context, address).ok()?;
        Some(Rule {
            frame: row.cfa().clone(),
            saved: row.registers().cloned().collect(),
            encoding: entry.cie().encoding(),
            is_signal: entry.is_signal_trampoline(),
        })
    }

    /// `rule` is one of this module's, and `memory` reads a word of the stack.
    pub fn caller(&self, rule: &Rule, own: &Registers, memory: Memory) -> Caller {
        let returns = |(register, how): &(_, _)| *register == X86_64::RA && *how != RegisterRule::Undefined;
        if !rule.saved.iter().any(returns) {
            return Caller::None;
        }
        let evaluate = |expression, frame| self.evaluate(expression, rule.encoding, frame, own, memory);
        let frame = match &rule.frame {
            CfaRule::RegisterAndOffset { register, offset } => {
                own.get(*register).and_then(|base| base.checked_add_signed(*offset))
            }
            CfaRule::Expression(expression) => evaluate(expression, None),
        };
        let Some(frame) = frame else { return Caller::Unknown };
        // OpenSSL keeps a frame in rax across calls that it knows to leave that alone.
        let mut caller = own.with(X86_64::RSP, Some(frame));
        for (register, how) in &rule.saved {
            let value = match how {
                RegisterRule::SameValue => own.get(*register),
                RegisterRule::Offset(offset) => memory(frame.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => own.get(*other),
                RegisterRule::Expression(expression) => evaluate(expression, Some(frame)).and_then(memory),
                RegisterRule::ValExpression(expression) => evaluate(expression, Some(frame)),
                _ => None,
            };
            caller = caller.with(*register, value);
        }
        if caller.instruction().is_some() { Caller::Found(caller) } else { Caller::Unknown }
    }

    fn evaluate(
        &self,
        expression: &UnwindExpression<usize>,
        encoding: Encoding,
        frame: Option<u64>,
        registers: &Registers,
        memory: Memory,
    ) -> Option<u64> {
        let mut evaluation = expression.get(&self.frames.section()).ok()?.evaluation(encoding);
        evaluation.set_max_iterations(MOST_STEPS_OF_AN_EXPRESSION);
        frame.into_iter().for_each(|frame| evaluation.set_initial_value(frame));
        let mut state = evaluation.evaluate().ok()?;
        loop {
            let next = match state {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(registers.get(register)?))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(memory(address)?))
                }
                _ => return None,
            };
            state = next.ok()?;
        }
        match evaluation.as_result().last()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
