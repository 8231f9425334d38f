//! The lines of an extended SQL trace.

mod figures;
mod lenient;
mod written;

pub use figures::{after, field, number};
pub use lenient::leniently;
use waitscope_model::{CallSums, Nanos, Phase};
pub use written::as_written;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub cursor: u64,
    pub phase: Phase,
    /// With its recursive calls.
    pub sums: CallSums,
    pub depth: u64,
    pub optimizer_goal: u8,
    pub plan_hash: Option<u64>,
    pub end: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaitOf<Text> {
    pub cursor: u64,
    pub name: Text,
    pub nanos: Nanos,
    /// All that follows its length.
    pub parameters: Text,
    pub end: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Introduction {
    pub cursor: u64,
    pub length: usize,
    pub depth: u64,
    pub user: u32,
    pub command: u64,
    pub hash_value: Option<u64>,
    pub sql_id: Option<[u8; 13]>,
    /// The error, if it could not be parsed.
    pub error: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineOf<Text> {
    Call(Call),
    Wait(WaitOf<Text>),
    /// A call with no cursor, by its name: one on a LOB, or the execution of a remote procedure.
    Cursorless(Text, Call),
    RemoteCall(Text),
    /// The statement's text follows.
    Introduction(Introduction),
    Stat(u64, Text),
    Binds(Option<u64>),
    TransactionEnd {
        commits_changes: bool,
    },
    Error {
        cursor: u64,
        code: u64,
    },
    /// What follows `***`.
    Marker(Text),
    /// It says nothing that is used.
    Filler,
}

pub type Wait<'a> = WaitOf<&'a [u8]>;
pub type Line<'a> = LineOf<&'a [u8]>;

impl<Text: Copy> LineOf<Text> {
    /// The same line, with its texts held in another way.
    #[inline(always)]
    pub fn map<Other>(&self, mut hold: impl FnMut(Text) -> Other) -> LineOf<Other> {
        match *self {
            Self::Call(call) => LineOf::Call(call),
            Self::Wait(WaitOf { cursor, name, nanos, parameters, end }) => {
                LineOf::Wait(WaitOf { cursor, name: hold(name), nanos, parameters: hold(parameters), end })
            }
            Self::Cursorless(name, call) => LineOf::Cursorless(hold(name), call),
            Self::RemoteCall(text) => LineOf::RemoteCall(hold(text)),
            Self::Introduction(introduction) => LineOf::Introduction(introduction),
            Self::Stat(cursor, text) => LineOf::Stat(cursor, hold(text)),
            Self::Binds(cursor) => LineOf::Binds(cursor),
            Self::TransactionEnd { commits_changes } => LineOf::TransactionEnd { commits_changes },
            Self::Error { cursor, code } => LineOf::Error { cursor, code },
            Self::Marker(text) => LineOf::Marker(hold(text)),
            Self::Filler => LineOf::Filler,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_gives_what_the_lenient_one_gives() {
        for line in [
            "FETCH #0x7f2a:c=1,e=2,p=3,cr=4,cu=5,mis=6,r=7,dep=8,og=1,plh=9,tim=1354314105693491",
            "EXEC #2:c=0,e=62,p=0,cr=0,cu=0,mis=0,r=0,dep=1,og=1,tim=789991641167",
            "CLOSE #140641987987624:c=3,e=4,dep=0,type=1,tim=5793511831927",
            "PARSING IN CURSOR #3 len=12 dep=2 uid=7 oct=6 lid=0 tim=78 hv=26 ad='6b' sqlid='a5ks9fhw2v9s1'",
            "XCTEND rlbk=0, rd_only=0, tim=7783372517519",
            "STAT #2 id=1 cnt=1 pid=0 pos=1 obj=0 op='FAST DUAL  (cr=0 pr=0 pw=0 time=3 us)'",
        ] {
            assert!(as_written(line.as_bytes()).is_some(), "{line}");
            assert_eq!(as_written(line.as_bytes()), leniently(line.as_bytes()));
        }
    }
}
