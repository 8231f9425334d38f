use std::io;

use crate::{Excess, text::LONGEST_LINE};

/// The message is whole: it names the file, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {file}: {cause}")]
pub struct Error {
    pub file: String,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("there is no such file. Check the name, or make a capture with `waitscope record -o FILE`")]
    Missing,
    #[error("it is a folder with no file that can be read. Name captures, SQL traces or AWR reports")]
    Folder,
    #[error(
        "permission denied. Captures have mode 0600, and traces 0640, because they hold SQL text, so read it as the user \
         who recorded it, or have them hand it over with chown"
    )]
    PermissionDenied,
    #[error("it is empty. Check that the recording or the copy that made it succeeded")]
    Empty,
    #[error(
        "{}. Give a capture made by `waitscope record -o FILE`, an Oracle SQL trace, or an AWR or Statspack report",
        looks_like.map_or("its format is not known".to_owned(), |what| format!("it looks like {what}"))
    )]
    Unrecognised { looks_like: Option<&'static str> },
    #[error(
        "it holds no latency histogram. {}Give a capture, a SQL trace, AWR reports, PyLatencyMap's <begin record> stream, \
         histograms as SystemTap, DTrace, bcc or bpftrace print them, or a latency log of fio",
        .0.as_ref().map_or(String::new(), |detail| format!("{detail}. "))
    )]
    NoHistogram(Option<String>),
    #[error(
        "{}. Give a capture made by `waitscope record --stacks`, the output of `perf script` or `perf report --stdio`, \
         or folded stacks",
        .0.map_or("it holds no stacks".to_owned(), |what| format!("it looks like {what}"))
    )]
    NoStacks(Option<&'static str>),
    #[error(
        "it has no calls as Intel Pin's debugtrace writes them{}. To trace a running program, give --pid",
        .0.map_or(String::new(), |what| format!(", and looks like {what}"))
    )]
    NoCalls(Option<&'static str>),
    /// It only ends the reading.
    #[error("no more of it is wanted")]
    Enough,
    /// Why a file of stacks would give wrong figures, and the remedy.
    #[error("{0}")]
    Stacks(&'static str),
    #[error("it has no samples of the event {asked}. {choices}")]
    NoSuchEvent { asked: String, choices: String },
    #[error("it is {0}, and tkprof's layout is only for SQL traces. Choose another --format")]
    NotATrace(&'static str),
    #[error(
        "it has the title of an AWR or Statspack report, but neither DB time nor a table of events could be read. \
         Give the file that Oracle wrote"
    )]
    NoProfile,
    #[error(
        "it is an AWR or Statspack report whose lines were wrapped or joined, as in a mail, so its columns cannot \
         be told apart. Give the file that Oracle wrote, or have it sent as an attachment"
    )]
    BrokenLines,
    #[error("it is longer than {} MiB, which no AWR report is. Give each report in a file of its own", limit >> 20)]
    ReportTooLong { limit: usize },
    #[error("it holds over {limit} reports. Divide them among several files")]
    TooManyReports { limit: usize },
    #[error(
        "it has over {lines} lines or {words} words, which no AWR report has. Give the file that Oracle wrote"
    )]
    ReportTooDense { lines: usize, words: usize },
    #[error("it is longer than {} MiB, which no lab's results are. Give the file that the lab wrote", limit >> 20)]
    ResultsTooLong { limit: u64 },
    #[error("it has a line of over {} MiB, which no trace has. Check that the file is not damaged", LONGEST_LINE >> 20)]
    LineTooLong,
    #[error("the statement at line {line} goes on for over {} MiB. Check the file there for damage", limit >> 20)]
    StatementTooLong { line: u64, limit: usize },
    #[error(
        "line {line} has a recursive depth of over {limit}, which Oracle never reaches. Check the file there for damage"
    )]
    TooDeep { line: u64, limit: u64 },
    #[error("it is a tar archive. Unpack it with `tar -xf`, and name the files in it")]
    Tar,
    #[error("it is a mail that is too large, or has too many parts. Save its attachments, and name those")]
    MailTooLarge,
    #[error("it is compressed or archived more than {limit} times over. Unpack the outer layers first")]
    NestedTooDeeply { limit: usize },
    #[error(transparent)]
    Excess(#[from] Excess),
    #[error(
        "its {packing} data cannot be unpacked ({detail}). Copy it again if it is cut off or damaged, \
         or else unpack it first"
    )]
    Unpacking { packing: &'static str, detail: String },
    #[error(
        "the zip archive could not be copied to a temporary file ({0}). Unpack it first, or set TMPDIR \
         to a folder with room"
    )]
    Spooling(io::Error),
    #[error("{0}")]
    Capture(waitscope_format::Error),
    #[error("{0}. Check the path and the disk that holds it")]
    Io(io::Error),
}

impl Cause {
    /// Whether the file is sound, and just not of a kind that is read.
    pub fn is_of_format(&self) -> bool {
        matches!(
            self,
            Self::Empty
                | Self::Unrecognised { .. }
                | Self::NoHistogram(_)
                | Self::NoStacks(_)
                | Self::NotATrace(_)
                | Self::NoProfile
                | Self::BrokenLines
                | Self::Tar
        )
    }

    /// Whether sound content would fail in this way if it ended early.
    pub(crate) fn may_come_of_a_cut(&self) -> bool {
        matches!(
            self,
            Self::Empty
                | Self::Unrecognised { .. }
                | Self::NoHistogram(_)
                | Self::NoStacks(_)
                | Self::NoCalls(_)
                | Self::Capture(waitscope_format::Error::NothingReadable)
        )
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::IsADirectory => Self::Folder,
            io::ErrorKind::PermissionDenied => Self::PermissionDenied,
            _ => Self::Io(error),
        }
    }
}

impl From<waitscope_format::Error> for Cause {
    fn from(error: waitscope_format::Error) -> Self {
        match error {
            waitscope_format::Error::Io(error) => error.into(),
            other => Self::Capture(other),
        }
    }
}
