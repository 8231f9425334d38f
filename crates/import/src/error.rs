use std::io;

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
    #[error("it is a folder. Name the capture files in it instead")]
    Folder,
    #[error(
        "permission denied. Captures have mode 0600 because they hold SQL text, so read it as the user \
         who recorded it, or have them hand it over with chown"
    )]
    PermissionDenied,
    #[error("it is empty. Check that the recording or the copy that made it succeeded")]
    Empty,
    #[error(
        "it is not a waitscope capture{}. Give a file made by `waitscope record -o FILE`",
        looks_like.map(|what| format!(", and looks like {what}")).unwrap_or_default()
    )]
    Unrecognised { looks_like: Option<&'static str> },
    #[error("it is a tar archive. Unpack it with `tar -xf`, and name the captures in it")]
    Tar,
    #[error("it is compressed or archived more than {limit} times over. Unpack the outer layers first")]
    NestedTooDeeply { limit: usize },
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
    /// Whether sound content would fail in this way if it ended early.
    pub(crate) fn may_come_of_a_cut(&self) -> bool {
        matches!(
            self,
            Self::Empty | Self::Unrecognised { .. } | Self::Capture(waitscope_format::Error::NothingReadable)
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
