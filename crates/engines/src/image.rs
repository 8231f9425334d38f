//! A running server's program and memory. All its processes have the same addresses.

use std::path::PathBuf;

use memchr::memmem;
use waitscope_host::{Memory, Process};
use waitscope_model::probe::{Site, Trap};
use waitscope_symbols::{Handover, Place, Program, Reference};

use crate::Unsupported;

pub struct Image {
    pub program: Program,
    path: PathBuf,
    /// How far the program was moved when it was loaded.
    bias: u64,
    pub memory: Memory,
}

impl Image {
    pub fn of(process: &Process) -> Option<Self> {
        Self::with(process, Program::read(process.open_program().ok()?).ok()?)
    }

    pub fn with(process: &Process, program: Program) -> Option<Self> {
        let bias = process.entry_address().ok()?.wrapping_sub(program.entry());
        Some(Self { program, path: process.program_path(), bias, memory: process.memory().ok()? })
    }

    pub fn address(&self, symbol: &str) -> Result<u64, Unsupported> {
        match self.program.symbol(symbol).map(|symbol| symbol.place) {
            Some(Place::InProgram(address)) => Ok(address.wrapping_add(self.bias)),
            Some(Place::Absolute(address)) => Ok(address),
            _ => Err(Unsupported(format!("its program does not export `{symbol}`. Use a stock build"))),
        }
    }

    pub fn u32(&self, symbol: &str) -> Option<u32> {
        self.memory.u32(self.address(symbol).ok()?)
    }

    pub fn pointer(&self, symbol: &str) -> Option<u64> {
        self.memory.pointer(self.address(symbol).ok()?)
    }

    /// The variables that `function` uses, at their addresses in memory.
    pub fn references(&self, function: &str) -> Vec<Reference> {
        self.in_memory(self.program.references(function))
    }

    /// The same for the code at an address in memory.
    pub fn references_at(&self, address: u64, size: u64) -> Vec<Reference> {
        self.in_memory(self.program.references_at(address.wrapping_sub(self.bias), size))
    }

    fn in_memory(&self, references: Option<Vec<Reference>>) -> Vec<Reference> {
        let moved = |reference| match reference {
            Reference::Value(address) => Reference::Value(address.wrapping_add(self.bias)),
            Reference::Array(address) => Reference::Array(address.wrapping_add(self.bias)),
        };
        references.into_iter().flatten().map(moved).collect()
    }

    pub fn site(&self, function: &str) -> Option<Site> {
        self.program.site(function, &self.path)
    }

    pub fn entry_trap(&self, function: &str) -> Option<Trap> {
        self.program.entry_trap(function, &self.path, self.bias)
    }

    pub fn calls(&self, function: &str, callees: &[&str]) -> Vec<(usize, Trap)> {
        self.program.calls(function, callees, &self.path, self.bias)
    }

    pub fn result_handover(&self, function: &str, calls: &[&str]) -> Option<Handover> {
        self.program.result_handover(function, calls, &self.path, self.bias)
    }

    pub fn argument_handover(&self, function: &str) -> Option<Handover> {
        self.program.argument_handover(function, &self.path, self.bias)
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.program.is_code(address.wrapping_sub(self.bias))
    }

    pub fn has_string(&self, text: &str) -> bool {
        let with_nul = [text.as_bytes(), b"\0"].concat();
        self.program.constants().is_some_and(|constants| memmem::find(constants, &with_nul).is_some())
    }

    /// The number that follows `prefix` in a constant, such as `15.4` or `19beta1`.
    pub fn version_after(&self, prefix: &str) -> Option<String> {
        let constants = self.program.constants()?;
        let rest = &constants[memmem::find(constants, prefix.as_bytes())? + prefix.len()..];
        let number = rest.iter().take(20).take_while(|&&byte| byte == b'.' || byte.is_ascii_alphanumeric());
        Some(number.map(|&byte| char::from(byte)).collect())
    }
}
