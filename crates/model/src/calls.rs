//! Calls of a program's functions, from probes or from another tool's trace.
//!
//! The source pairs them: within a thread, each [`CallStep::End`] ends the innermost call that is open.

use std::{fmt, sync::Arc};

use serde::Serialize;
use wildmatch::WildMatch;

use crate::Nanos;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallEvent {
    pub thread: Option<u32>,
    /// Since the trace began.
    pub at: Option<Nanos>,
    /// An estimate of what the probes have cost this thread so far.
    pub probe_time: Nanos,
    pub step: CallStep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallStep {
    Enter {
        function: Arc<FunctionName>,
        /// Its caller jumped to it, and so ends when it does.
        is_tail: bool,
        arguments: Readings,
    },
    End(CallEnding, Readings),
    /// Of a call that began before the trace.
    EarlierReturn(Arc<FunctionName>, Readings),
    /// So many of the thread's events are missing here.
    Lost(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionName {
    pub name: String,
    /// Its file's name, without the folder.
    pub module: Option<String>,
    /// Set where several functions of one module have this name.
    pub address: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallEnding {
    Returned,
    /// It jumped to a function that is not traced, which returns in its place.
    TailCall,
    /// By `longjmp`, an exception, or its thread's end.
    LeftWithoutReturn,
    StillRunning,
    /// Its exits have no probes, or the event is missing.
    NotSeen,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Readings {
    pub values: Vec<NamedValue>,
    pub dumps: Vec<MemoryDump>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedValue {
    /// Such as `arg1`, `arg2@16` or `ret`.
    pub place: Arc<str>,
    pub value: CallValue,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallValue {
    Hex(u64),
    Signed(i64),
    Unsigned(u64),
    Text { bytes: Vec<u8>, is_cut: bool },
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryDump {
    pub place: Arc<str>,
    pub address: Option<u64>,
    pub wanted: u64,
    /// As many as could be read, from the first on.
    pub bytes: Vec<u8>,
}

/// `NAME` or `MODULE:NAME`, each with `*` and `?` as in a shell.
#[derive(Clone, Debug)]
pub struct FunctionPattern {
    text: String,
    module: Option<WildMatch>,
    name: WildMatch,
}

impl FunctionPattern {
    pub fn new(text: &str) -> Self {
        let (module, name) = split_module(text);
        Self { text: text.to_owned(), module: module.map(WildMatch::new), name: WildMatch::new(name) }
    }

    pub fn module(&self) -> Option<&str> {
        split_module(&self.text).0
    }

    pub fn name(&self) -> &str {
        split_module(&self.text).1
    }

    /// `libssl` also stands for `libssl.so.3`.
    pub fn takes_module(&self, module: &str) -> bool {
        let mut stems = module.match_indices(['.', '-']).map(|(at, _)| &module[..at]).chain([module]);
        self.module.as_ref().is_none_or(|pattern| stems.any(|stem| pattern.matches(stem)))
    }

    /// An ending such as `@plt` may be left out.
    pub fn takes_name(&self, name: &str) -> bool {
        self.name.matches(name) || name.contains('@') && self.name.matches(bare_name(name))
    }

    /// A module that is not known may be any.
    pub fn takes(&self, function: &FunctionName) -> bool {
        self.takes_name(&function.name) && function.module.as_ref().is_none_or(|it| self.takes_module(it))
    }

    /// A few of `names` that may have been meant, the likeliest first.
    pub fn nearest<S: AsRef<str>>(&self, names: impl IntoIterator<Item = S>) -> Vec<String> {
        const MOST: usize = 5;
        let wanted =
            self.name().split(['(', '@']).next().unwrap_or_default().replace(['*', '?'], "").to_lowercase();
        let distance = |name: &str| {
            let name = name.to_lowercase();
            let (longer_by, allowed) = (name.len().abs_diff(wanted.len()), 1 + wanted.len() / 4);
            let typos = (longer_by <= allowed).then(|| strsim::osa_distance(&name, &wanted));
            typos.filter(|&it| it <= allowed).or(name.contains(&wanted).then_some(1 + longer_by.min(allowed)))
        };
        let rank = |name: S| {
            let name = bare_name(name.as_ref());
            Some((distance(name)?, name.len(), name.to_owned()))
        };
        let mut ranked: Vec<_> = names.into_iter().filter_map(rank).collect();
        ranked.sort_unstable();
        ranked.dedup();
        ranked.into_iter().take(MOST).map(|(.., name)| name).collect()
    }
}

impl fmt::Display for FunctionPattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

fn split_module(text: &str) -> (Option<&str>, &str) {
    match text.split_once(':') {
        Some((module, name)) if !name.starts_with(':') && !module.contains('[') => (Some(module), name),
        _ => (None, text),
    }
}

fn bare_name(name: &str) -> &str {
    name.split('@').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_takes_a_module_and_a_name() {
        let takes = |pattern, module: &str, name: &str| {
            let (name, module) = (name.to_owned(), Some(module.to_owned()));
            FunctionPattern::new(pattern).takes(&FunctionName { name, module, address: None })
        };
        assert!(takes("libcrypto:EVP_*", "libcrypto.so.3", "EVP_DecryptUpdate"));
        assert!(!takes("libc:EVP_*", "libcrypto.so.3", "EVP_DecryptUpdate"));
        assert!(takes("THD::reset", "mariadbd", "THD::reset"));
        assert!(takes("maria*:THD::reset", "mariadbd", "THD::reset"));
        assert!(takes("pread64", "oracle", "pread64@plt"));
        assert!(takes("*::helper", "a", "(anonymous namespace)::helper"));
    }

    #[test]
    fn near_names_differ_by_a_slip_or_hold_the_name() {
        let names = ["pg_decrypt_iv", "pg_decrypt", "pg_encrypt", "main", "pg_decrypt"];
        assert_eq!(FunctionPattern::new("pg_decrpyt").nearest(names), ["pg_decrypt", "pg_encrypt"]);
        assert_eq!(FunctionPattern::new("Decrypt").nearest(names), ["pg_decrypt", "pg_decrypt_iv"]);
    }
}
