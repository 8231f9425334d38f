//! Why there is no report. Messages are one line each, and may quote text from the input.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "\"{0}\" is not a time. Give an offset from the start (90, 5s, 1m30s), a time of day (03:00, \
         03:00:15), or a date and time (2025-06-01T03:00, with Z or +02:00 if it is not the host's time)"
    )]
    BadTime(String),

    #[error("{flag} cannot be used: {input} does not divide its time by {dimension}. Leave {flag} out")]
    MissingDimension { flag: &'static str, dimension: &'static str, input: String },

    #[error("{flag} \"{value}\" matches nothing. {choices}")]
    NoMatch { flag: &'static str, value: String, choices: String },

    #[error("nothing was recorded in the range {asked}. The input covers {recorded}; choose a range in that")]
    EmptyRange { asked: String, recorded: String },

    #[error(
        "nothing was recorded in the range {asked}. The input has a gap from {gap}; choose a range outside that"
    )]
    InGap { asked: String, gap: String },

    #[error(
        "the range {asked} is too short: time is kept by the second, or by the report, and each counts where its \
         middle lies. Widen the range"
    )]
    NarrowRange { asked: String },

    #[error("{0} has no wall-clock times. Report it alone, with offsets from its start such as --from 5s")]
    NoClock(String),

    #[error(
        "--from and --to count from the first file, but a later file begins earlier. Name the oldest file \
         first, or give dates and times"
    )]
    InputsOutOfOrder,

    #[error("the input passes the time of day of --from on two days. Give its date too, or give --to")]
    TimeOnTwoDays,

    #[error(
        "files {first} and {second} hold the same part of one recording, which would be counted twice. \
         Leave one of them out"
    )]
    Duplicate { first: usize, second: usize },

    #[error("{0} holds no single events. Record with --detail full, or name no file to watch live")]
    NoEvents(String),

    #[error("{0} holds no stacks. Record with `waitscope record --stacks`, or name no file to sample live")]
    NoStacks(String),

    #[error(
        "{0} holds no stacks of sleeps. Leave --off-cpu out, or use it on a capture made with `waitscope record \
         --stacks`, or live"
    )]
    NoSleeps(String),

    #[error(
        "the inputs' samples cannot be added together: one has {first}, and another {second}. Name one at a time"
    )]
    MixedSamples { first: String, second: String },

    #[error("the input holds no {0}")]
    NoLatencies(&'static str),

    #[error("{0} has no wall-clock times, so it has no place beside the other inputs. Draw it alone")]
    NoPlaceInTime(String),

    #[error("the input holds no recording. Check that the recorder had attached before it was stopped")]
    NoSource,
}

impl Error {
    /// Whether a filter was wrong, rather than the input.
    pub fn is_usage(&self) -> bool {
        !matches!(self, Self::Duplicate { .. } | Self::NoSource | Self::NoLatencies(_))
    }
}
