//! Why a request was not done.

use std::{fmt, io};

use hyper::StatusCode;
use waitscope_render::printable;

pub type Answer<T> = Result<T, Problem>;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    /// The cause and the remedy.
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl fmt::Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl fmt::Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn conflict(message: impl fmt::Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    /// What the user may not see is missing too, in the same words.
    pub fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}, or it is not yours to see"))
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        Self::internal(format_args!("the server's database failed: {error}"))
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::internal(format_args!("the server cannot use its files: {error}"))
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format_args!("the server's data is damaged: {error}"))
    }
}

/// To whoever watches the server.
pub fn warn(message: impl fmt::Display) {
    let _ = io::Write::write_all(
        &mut io::stderr(),
        format!("warning: {}\n", printable(&message.to_string())).as_bytes(),
    );
}

/// For names and notes, which pages and logs show on one line.
pub fn check_line(what: &str, text: &str, most_characters: usize) -> Answer<()> {
    if text.chars().count() > most_characters {
        Err(Problem::invalid(format_args!("{what} is too long. Use at most {most_characters} characters")))
    } else if text.contains(char::is_control) || printable(text) != text {
        Err(Problem::invalid(format_args!("{what} holds a control character. Use one line of plain text")))
    } else {
        Ok(())
    }
}

/// No shell, option parser or template language sees anything in such a word, and it is no path.
pub fn is_plain_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it))
}
