//! The running postmaster's program and memory. Its children have the same addresses.

use std::path::PathBuf;

use memchr::memmem;
use waitscope_host::{Memory, Process};
use waitscope_model::probe::Site;
use waitscope_symbols::{Program, Reference};

use crate::Unsupported;

pub struct Image {
    program: Program,
    path: PathBuf,
    /// How far the program was moved when it was loaded.
    bias: u64,
    pub memory: Memory,
}

impl Image {
    pub fn of(process: &Process) -> Option<Self> {
        let program = Program::read(process.open_program().ok()?).ok()?;
        let bias = process.entry_address().ok()?.wrapping_sub(program.entry());
        Some(Self { program, path: process.program_path(), bias, memory: process.memory().ok()? })
    }

    pub fn address(&self, symbol: &str) -> Result<u64, Unsupported> {
        let address = self.program.export(symbol).map(|address| address.wrapping_add(self.bias));
        address.ok_or_else(|| {
            Unsupported(format!("its program does not export `{symbol}`. Use a stock build of PostgreSQL"))
        })
    }

    pub fn u32(&self, symbol: &str) -> Option<u32> {
        self.memory.u32(self.address(symbol).ok()?)
    }

    pub fn pointer(&self, symbol: &str) -> Option<u64> {
        self.memory.pointer(self.address(symbol).ok()?)
    }

    /// The variables that `function` uses, at their addresses in memory.
    pub fn references(&self, function: &str) -> Vec<Reference> {
        let references = self.program.references(function).unwrap_or_default();
        let moved = |reference| match reference {
            Reference::Value(address) => Reference::Value(address.wrapping_add(self.bias)),
            Reference::Array(address) => Reference::Array(address.wrapping_add(self.bias)),
        };
        references.into_iter().map(moved).collect()
    }

    pub fn site(&self, function: &str) -> Option<Site> {
        self.program.site(function, &self.path)
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.program.is_code(address.wrapping_sub(self.bias))
    }

    pub fn has_string(&self, text: &str) -> bool {
        let with_nul = [text.as_bytes(), b"\0"].concat();
        self.program.constants().is_some_and(|constants| memmem::find(constants, &with_nul).is_some())
    }

    /// The number that `postgres --version` would print, such as `15.4` or `19beta1`.
    pub fn version(&self) -> Option<String> {
        const PREFIX: &[u8] = b"postgres (PostgreSQL) ";
        let constants = self.program.constants()?;
        let rest = &constants[memmem::find(constants, PREFIX)? + PREFIX.len()..];
        let number = rest.iter().take(20).take_while(|&&byte| byte == b'.' || byte.is_ascii_alphanumeric());
        Some(number.map(|&byte| char::from(byte)).collect())
    }
}
