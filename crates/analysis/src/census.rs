//! Counts the blocks of a datafile, and answers whether it is encrypted and whether it is sound.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Serialize;
use waitscope_model::block::{Block, Encryption, Holds, Integrity};

use crate::units::{count, plural};

const MOST_DAMAGED: usize = 1000;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Counts {
    pub blocks: u64,
    pub encrypted: u64,
    /// With those that have `encrypted_columns`.
    pub clear: u64,
    pub encrypted_columns: u64,
    pub encryption_unknown: u64,
    pub intact: u64,
    pub torn: u64,
    pub corrupt: u64,
    pub integrity_unknown: u64,
    pub empty: u64,
}

impl Counts {
    fn add(&mut self, block: &Block) {
        self.blocks += 1;
        let encryption = block.check.encryption.state;
        self.encrypted_columns += u64::from(encryption == Encryption::Columns);
        match encryption {
            Encryption::Encrypted => self.encrypted += 1,
            Encryption::Clear | Encryption::Columns => self.clear += 1,
            Encryption::Unknown => self.encryption_unknown += 1,
            Encryption::Empty => {}
        }
        match block.check.integrity.state {
            Integrity::Intact => self.intact += 1,
            Integrity::Torn => self.torn += 1,
            Integrity::Corrupt => self.corrupt += 1,
            Integrity::Unknown => self.integrity_unknown += 1,
            Integrity::Empty => self.empty += 1,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Kind {
    pub engine: Option<&'static str>,
    pub kind: &'static str,
    pub holds: Holds,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unchecked {
    pub blocks: u64,
    pub reason: Cow<'static, str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    /// `yes`, `no`, `partly` or `unknown`.
    pub answer: &'static str,
    pub inferred: bool,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Both are `None` unless all blocks agree.
    pub engine: Option<&'static str>,
    pub block_size: Option<usize>,
    #[serde(flatten)]
    pub counts: Counts,
    pub kinds: Vec<Kind>,
    pub is_encrypted: Answer,
    /// The first thousand.
    pub damaged: Vec<Block>,
    pub unchecked: Vec<Unchecked>,
}

#[derive(Default)]
pub struct Census {
    layout: Option<(Option<&'static str>, Option<usize>)>,
    all: Counts,
    data: Counts,
    kinds: BTreeMap<(Option<&'static str>, &'static str, Holds), Counts>,
    first_clear: Option<u64>,
    inferred_encrypted: u64,
    random: u64,
    damaged: Vec<Block>,
    unchecked: BTreeMap<Cow<'static, str>, u64>,
}

impl Census {
    pub fn add(&mut self, block: Block) {
        let (check, layout) = (&block.check, (block.engine, block.size));
        self.layout =
            Some(if self.layout.is_none_or(|so_far| so_far == layout) { layout } else { (None, None) });
        self.all.add(&block);
        self.kinds.entry((block.engine, check.kind, check.holds)).or_default().add(&block);
        if check.holds == Holds::Data {
            self.data.add(&block);
            match (check.encryption.state, check.encryption.inferred) {
                (Encryption::Clear | Encryption::Columns, _) => {
                    self.first_clear = self.first_clear.or(check.number)
                }
                (Encryption::Encrypted, true) => self.inferred_encrypted += 1,
                (Encryption::Unknown, true) if block.engine.is_none() => self.random += 1,
                _ => {}
            }
        }
        if check.integrity.state == Integrity::Unknown {
            *self.unchecked.entry(check.integrity.reason.clone()).or_default() += 1;
        } else if check.is_damaged() && self.damaged.len() < MOST_DAMAGED {
            self.damaged.push(Block { sections: None, ..block });
        }
    }

    fn answer(&self) -> Answer {
        let Counts { blocks, encrypted, clear, encrypted_columns, encryption_unknown, .. } = self.data;
        let number = |number: u64| count(number as f64);
        let some = if encrypted == 0 { "none".to_owned() } else { number(encrypted) };
        let of_data = format!("{some} of the {} that can hold data", plural(blocks as usize, "block"));
        let verb = if encrypted <= 1 { "is" } else { "are" };
        let (answer, mut text) = match (encrypted, clear, encryption_unknown) {
            (0, 0, 0) => ("unknown", "It cannot be told: no block holds data".to_owned()),
            (0, 0, _) if self.kinds.keys().all(|(engine, ..)| engine.is_none()) => {
                let looks = match self.random {
                    0 => "No part looks random, as encrypted bytes would".to_owned(),
                    random => format!(
                        "Of {} with content, {} looked random, as encrypted or compressed bytes do",
                        plural(blocks as usize, "piece"),
                        number(random)
                    ),
                };
                ("unknown", format!("It cannot be told: these are no blocks of a known engine. {looks}"))
            }
            (_, 0, 0) => ("yes", format!("Yes: {of_data} {verb} encrypted")),
            (_, 0, _) => ("unknown", format!("Not for certain: {of_data} {verb} encrypted")),
            (0, ..) => ("no", format!("No: {of_data} {verb} encrypted")),
            _ => ("partly", format!("Only partly: {of_data} {verb} encrypted, and {} clear", number(clear))),
        };
        if let Some(first) = self.first_clear.filter(|_| answer == "partly") {
            text += &format!(", starting with block {first}");
        }
        if encryption_unknown > 0 && encrypted + clear > 0 {
            text += &format!(". Of {} it cannot be told", number(encryption_unknown));
        }
        if self.inferred_encrypted > 0 {
            text += &format!(". For {} that is inferred from random bytes", number(self.inferred_encrypted));
        }
        if encrypted_columns > 0 {
            let blocks = plural(encrypted_columns as usize, "clear block");
            text += &format!(". Some columns in {blocks} look encrypted (inferred)");
        }
        Answer { answer, inferred: self.inferred_encrypted > 0, text: text + "." }
    }

    pub fn finish(self) -> Summary {
        let (is_encrypted, (engine, block_size)) = (self.answer(), self.layout.unwrap_or_default());
        let kind = |((engine, kind, holds), counts)| Kind { engine, kind, holds, counts };
        let mut kinds: Vec<_> = self.kinds.into_iter().map(kind).collect();
        kinds.sort_by_key(|kind| (kind.holds, u64::MAX - kind.counts.blocks));
        let unchecked =
            self.unchecked.into_iter().map(|(reason, blocks)| Unchecked { blocks, reason }).collect();
        Summary {
            engine,
            block_size,
            counts: self.all,
            kinds,
            is_encrypted,
            damaged: self.damaged,
            unchecked,
        }
    }
}
