//! What `snap begin` leaves for `snap end`.

use serde::{Deserialize, Serialize};
use waitscope_model::Nanos;

use super::Snapper;
use crate::{Error, Part, Request, counters::Ledger, roster::Roster};

const UNSAMPLED: &str = "Nothing runs between snap begin and snap end, so there are no samples.";

/// It holds no password, and no statement's text.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    /// Another release may name the counters in another way.
    release: String,
    request: Request,
    identity: String,
    started: u64,
    roster: Roster,
    ledger: Ledger,
    #[serde(default)]
    reading_took: Nanos,
}

impl Mark {
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a mark has only text as keys")
    }

    /// `None` if this release did not write it.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().filter(|mark: &Self| mark.release == env!("CARGO_PKG_VERSION"))
    }
}

impl Snapper {
    /// With the warnings that there are so far.
    pub fn into_mark(self) -> (Mark, Vec<String>) {
        let warnings = self.all_warnings(&Default::default(), true);
        let Self { request, server, roster, ledger, readings_took: [reading_took, _], .. } = self;
        let release = env!("CARGO_PKG_VERSION").to_owned();
        (
            Mark {
                release,
                request,
                identity: server.identity,
                started: server.started,
                roster,
                ledger,
                reading_took,
            },
            warnings,
        )
    }

    /// Logs in again, in the interval that the mark began. `names` are as in a [`Request`].
    pub fn resume(
        Mark { mut request, identity, started, roster, ledger, reading_took, .. }: Mark,
        names: Vec<String>,
    ) -> Result<Self, Error> {
        let wanted_samples = request.parts.remove(&Part::Samples);
        let mut snapper = Self::log_in(Request { names, ..request })?;
        snapper.follow(&identity, started)?;
        std::thread::sleep(snapper.server.lag);
        snapper.seen_until = snapper.clock.now();
        if ledger.opened >= snapper.seen_until {
            return Err(Error::Refused(
                "this host's clock has been set back since snap begin. Begin again".to_owned(),
            ));
        }
        snapper.notes.extend(wanted_samples.then_some(UNSAMPLED));
        Ok(Self { roster, ledger, readings_took: [reading_took, 0], ..snapper })
    }
}
