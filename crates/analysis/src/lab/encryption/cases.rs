//! What is compared: schemes, the steps done with each, and the state of the cache.

use serde::{Serialize, Serializer};

use crate::lab::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cipher {
    TripleDes,
    Aes128,
    Aes192,
    Aes256,
}

impl Cipher {
    pub const ALL: [Self; 4] = [Self::TripleDes, Self::Aes128, Self::Aes192, Self::Aes256];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// The baseline.
    None,
    Tablespace,
    Column {
        cipher: Cipher,
        has_mac: bool,
    },
}

impl Scheme {
    pub fn all() -> impl Iterator<Item = Self> {
        let both = |cipher| [false, true].map(|has_mac| Self::Column { cipher, has_mac });
        [Self::None, Self::Tablespace].into_iter().chain(Cipher::ALL.into_iter().flat_map(both))
    }

    pub fn name(self) -> &'static str {
        const OF_COLUMNS: [[&str; 2]; 4] = [
            ["3des", "3des+hmac"],
            ["aes128", "aes128+hmac"],
            ["aes192", "aes192+hmac"],
            ["aes256", "aes256+hmac"],
        ];
        match self {
            Self::None => "none",
            Self::Tablespace => "tablespace",
            Self::Column { cipher, has_mac } => OF_COLUMNS[cipher as usize][usize::from(has_mac)],
        }
    }

    pub fn is_column(self) -> bool {
        matches!(self, Self::Column { .. })
    }
}

impl Serialize for Scheme {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Load,
    /// Of the blocks that a load has left in the cache.
    Write,
    /// Reads every row, and not the secret column.
    Count,
    /// Reads the column of every row.
    Aggregate,
    Lookup,
    Range,
}

impl Step {
    pub const QUERIES: [Self; 4] = [Self::Count, Self::Aggregate, Self::Lookup, Self::Range];

    pub fn name(self) -> &'static str {
        ["load", "write", "count", "aggregate", "lookup", "range"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    Cold,
    Cached,
    /// Oracle's direct path, which passes by blocks that are cached.
    Direct,
}

impl Cache {
    pub fn name(self) -> &'static str {
        ["cold", "cached", "direct"][self as usize]
    }
}

/// A case of one engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Trial {
    pub scheme: Scheme,
    pub step: Step,
    /// Only queries have one.
    pub cache: Option<Cache>,
}

impl Trial {
    /// In the order in which they are shown.
    pub fn all() -> impl Iterator<Item = Self> {
        let both = |step| [(step, Some(Cache::Cold)), (step, Some(Cache::Cached))];
        let steps = [(Step::Load, None), (Step::Write, None)].into_iter();
        let steps = steps.chain(Step::QUERIES.into_iter().flat_map(both));
        let steps = steps.chain([(Step::Count, Some(Cache::Direct))]);
        steps.flat_map(|(step, cache)| Scheme::all().map(move |scheme| Self { scheme, step, cache }))
    }

    /// Such as `count, cold`.
    pub fn work(self) -> String {
        let step = self.step.name();
        self.cache.map_or(step.to_owned(), |cache| format!("{step}, {}", cache.name()))
    }

    pub fn case(self, engine: &str) -> Case {
        let labels = [("engine", engine), ("scheme", self.scheme.name()), ("step", self.step.name())];
        let labels = labels.into_iter().chain(self.cache.map(|cache| ("cache", cache.name())));
        Case {
            name: format!("{engine} {}: {}", self.scheme.name(), self.work()),
            labels: labels.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            runs: Vec::new(),
        }
    }
}
