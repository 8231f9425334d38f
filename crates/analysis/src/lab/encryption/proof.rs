//! Whether a table's files hide its secrets. The baseline's files must show them, or the search proves nothing.

use serde::Serialize;

use super::Scheme;
use crate::units::count;

/// What was seen in the files of a table and its indexes.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub engine: String,
    pub scheme: Scheme,
    pub rows: u64,
    /// Or why the files could not be read.
    pub seen: Result<Seen, String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Seen {
    /// How often the bytes spell a value of the secret column.
    pub plaintexts: u64,
    /// These two count the blocks that can hold data, by `decode`'s verdict on each.
    pub encrypted_blocks: u64,
    pub other_blocks: u64,
    /// Where `decode` takes rows apart.
    pub decoded_rows: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// The baseline is readable, as it should be.
    Control,
    Proven,
    Failed,
    NotChecked,
}

#[derive(Clone, Debug, Serialize)]
pub struct Proof {
    pub engine: String,
    pub scheme: Scheme,
    pub finding: Finding,
    pub text: String,
    pub seen: Option<Seen>,
}

impl Evidence {
    /// What the files show, or else what is wrong with them.
    fn weigh(&self, seen: &Seen) -> Result<String, String> {
        let number = |number: u64| count(number as f64);
        let Seen { plaintexts, encrypted_blocks, other_blocks, decoded_rows } = *seen;
        let (found, rows) = (number(plaintexts), number(self.rows));
        let (encrypted, other) = (number(encrypted_blocks), number(other_blocks));
        match (self.scheme, decoded_rows) {
            _ if encrypted_blocks + other_blocks == 0 => Err("the files hold no data".to_owned()),
            (Scheme::None, _) if encrypted_blocks > 0 => Err(format!("{encrypted} blocks are encrypted")),
            (Scheme::None, _) if plaintexts < self.rows => {
                Err(format!("only {found} of {rows} secrets were found"))
            }
            (Scheme::None, _) => Ok(format!("secrets found {found} times in {other} clear blocks")),
            _ if plaintexts > 0 => Err(format!("secrets found {found} times")),
            (Scheme::Tablespace, _) if other_blocks > 0 => Err(format!("{other} blocks are not encrypted")),
            (Scheme::Tablespace, _) => Ok(format!("no secret found; all {encrypted} blocks are encrypted")),
            (_, Some(decoded)) if decoded < self.rows => {
                Err(format!("only {} of {rows} rows are in the files", number(decoded)))
            }
            (_, Some(decoded)) => Ok(format!("no secret found in {} rows, or in the index", number(decoded))),
            (_, None) => Ok(format!("no secret found in {other} clear blocks")),
        }
    }

    fn alone(&self) -> (Finding, String) {
        match self.seen.as_ref().map(|seen| self.weigh(seen)) {
            Err(reason) => (Finding::NotChecked, reason.clone()),
            Ok(Err(fault)) => (Finding::Failed, fault),
            Ok(Ok(text)) if self.scheme == Scheme::None => (Finding::Control, text),
            Ok(Ok(text)) => (Finding::Proven, text),
        }
    }
}

impl Proof {
    pub fn all_from(evidence: &[Evidence]) -> Vec<Self> {
        let proof = |of: &Evidence| {
            let is_control = |it: &Evidence| it.engine == of.engine && it.alone().0 == Finding::Control;
            let (finding, text) = match of.alone() {
                (Finding::Proven, _) if !evidence.iter().any(is_control) => {
                    (Finding::NotChecked, "finding no secret means nothing without the control".to_owned())
                }
                verdict => verdict,
            };
            Self { engine: of.engine.clone(), scheme: of.scheme, finding, text, seen: of.seen.clone().ok() }
        };
        evidence.iter().map(proof).collect()
    }
}
