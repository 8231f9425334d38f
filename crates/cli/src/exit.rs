//! Messages and exit codes.

use std::{
    fmt,
    io::{self, Write},
    process::ExitCode,
};

use waitscope_recorder::Ending;
use waitscope_render::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    CheckFailed = 3,
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Self::Done,
            Ending::CostLimit => Self::CheckFailed,
            Ending::ServerChanged => Self::Failed,
        }
    }
}

/// An error in what was asked for, which the argument parser could not see.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Writes to standard error. Messages quote servers and files, so their control codes are defused.
pub fn say(message: impl fmt::Display) {
    let lines: Vec<String> = message.to_string().lines().map(printable).collect();
    // Nobody is left to tell if this fails.
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// For a command that a message suggests.
pub fn shell_word(text: &str) -> String {
    let plain = text.chars().all(|letter| letter.is_alphanumeric() || "/._-+:,@".contains(letter));
    if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

pub fn finish(result: anyhow::Result<Outcome>) -> ExitCode {
    let outcome = result.unwrap_or_else(|error| {
        say(format_args!("waitscope: {error}"));
        if error.is::<Usage>() { Outcome::WrongUsage } else { Outcome::Failed }
    });
    ExitCode::from(outcome as u8)
}
