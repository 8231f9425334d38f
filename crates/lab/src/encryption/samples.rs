//! Samples of all a server's threads, told apart into cipher, hash and the rest. A profile has only the sessions'.

use std::collections::HashMap;

use waitscope_analysis::lab::encryption::figure;
use waitscope_model::{Entity, Interval, Layer, Nanos, Record, Stack, StackId};

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Cipher,
    Hash,
}

#[derive(Default)]
pub struct Samples {
    taken: Vec<(Nanos, StackId)>,
    purposes: HashMap<StackId, Purpose>,
}

fn purpose_of(stack: &Stack) -> Option<Purpose> {
    let is_hash = |name: &str| ["hmac", "digest"].iter().any(|word| name.to_lowercase().contains(word));
    // InnoDB sets the checksum of every page, clear or not, in the function that would encrypt it.
    let is_encryption =
        stack.layer.layer == Layer::Encryption && stack.layer.part != Some(Layer::BlockChecking);
    let hashes = || stack.frames.iter().any(|frame| is_hash(&frame.name));
    is_encryption.then(|| if hashes() { Purpose::Hash } else { Purpose::Cipher })
}

impl Samples {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Sample(sample) if !sample.is_blocked => self.taken.push((sample.at, sample.stack)),
            Record::Entity(entity) => {
                if let Entity::Stack(stack) = &**entity {
                    self.purposes.extend(purpose_of(stack).map(|purpose| (stack.id, purpose)));
                }
            }
            _ => {}
        }
    }

    /// There are none unless stacks were sampled.
    pub fn figures(&self, during: Interval) -> Vec<(String, f64)> {
        let inside = self.taken.iter().filter(|(at, _)| (during.start..during.end).contains(at));
        let purposes: Vec<_> = inside.map(|(_, stack)| self.purposes.get(stack)).collect();
        let count = |wanted| purposes.iter().filter(|&&purpose| purpose == Some(&wanted)).count();
        let counts = [
            (figure::SAMPLES, purposes.len()),
            (figure::CIPHER_SAMPLES, count(Purpose::Cipher)),
            (figure::HASH_SAMPLES, count(Purpose::Hash)),
        ];
        let known = counts.into_iter().filter(|_| !self.taken.is_empty());
        known.map(|(name, count)| (name.to_owned(), count as f64)).collect()
    }
}
