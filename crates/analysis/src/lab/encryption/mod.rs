//! What each way of encrypting costs, whether the data on disk is hidden, and which claims hold.

mod cases;
mod claims;
mod costs;
mod proof;
mod rounds;

pub use cases::{Cache, Cipher, Scheme, Step, Trial};
pub use claims::{Claim, Verdict};
pub use costs::{Cost, Size};
pub use proof::{Evidence, Finding, Proof, Seen};
use serde::Serialize;

use super::LabFile;

/// The names of a run's figures.
pub mod figure {
    /// What the statement returned.
    pub const ANSWER: &str = "answer";
    /// In the table.
    pub const ROWS: &str = "rows";
    /// Of the table and its indexes, after a load.
    pub const SIZE: &str = "size_bytes";
    /// These four are the server's own counts.
    pub const BLOCKS_READ: &str = "blocks_read";
    pub const BLOCKS_WRITTEN: &str = "blocks_written";
    pub const BLOCKS_DECRYPTED: &str = "blocks_decrypted";
    pub const BLOCKS_ENCRYPTED: &str = "blocks_encrypted";
    /// 1 if a write was the work of the server's own writer, and 0 if of the session that asked for it.
    pub const IN_BACKGROUND: &str = "in_background";
    /// These three count samples of stacks, in all the server's processes.
    pub const SAMPLES: &str = "samples";
    pub const CIPHER_SAMPLES: &str = "cipher_samples";
    pub const HASH_SAMPLES: &str = "hash_samples";
}

#[derive(Clone, Debug, Serialize)]
pub struct EncryptionReport {
    pub costs: Vec<Cost>,
    pub sizes: Vec<Size>,
    pub proofs: Vec<Proof>,
    pub claims: Vec<Claim>,
    /// Why no cost has the shares of cipher and hash, if none has.
    pub no_shares_because: Option<String>,
}

impl EncryptionReport {
    pub fn of(file: &LabFile, evidence: Vec<Evidence>) -> Self {
        let engines = rounds::Engine::all_in(file);
        let costs: Vec<_> = engines.iter().flat_map(Cost::all_of).collect();
        let reason = || {
            let warning = file.warnings.iter().find(|warning| warning.contains("record"));
            warning.map_or("The runs were not recorded.", String::as_str).to_owned()
        };
        Self {
            no_shares_because: costs.iter().all(|cost| cost.samples.is_none()).then(reason),
            costs,
            sizes: engines.iter().flat_map(Size::all_of).collect(),
            proofs: Proof::all_from(&evidence),
            claims: claims::judge(&engines),
        }
    }

    pub fn has_failed_proof(&self) -> bool {
        self.proofs.iter().any(|proof| proof.finding == Finding::Failed)
    }
}
