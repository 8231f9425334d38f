//! What went wrong, in terms that hold for every database. No message holds a password.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The connection string is at fault.
    Usage,
    /// The server wants a password, or another one.
    Password,
    /// A privilege is missing. Oracle says the same of a view that does not exist.
    Denied,
    /// The connection is of no more use, or could not be made.
    Lost,
    Other,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

impl ErrorKind {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

impl Error {
    pub(crate) fn with_remedy(self, remedy: &str) -> Self {
        self.kind.because(format!("{}. {remedy}", self.message.trim_end_matches('.')))
    }
}
