//! The lengths of the calls that samples saw, for heat maps.

use std::collections::BTreeMap;

use waitscope_model::{Nanos, SessionId};

/// By session and call: the age at which it was last seen.
#[derive(Default)]
pub struct Calls(BTreeMap<(SessionId, u64), Nanos>);

impl Calls {
    /// Takes the calls that are running, `gap` after the look before. Gives the lengths of those that have ended.
    pub fn see(&mut self, running: BTreeMap<(SessionId, u64), Nanos>, gap: Nanos) -> Vec<(SessionId, Nanos)> {
        let before = std::mem::replace(&mut self.0, running);
        let ended = before.into_iter().filter(|(call, _)| !self.0.contains_key(call));
        // A short call is on average seen halfway. A long one ended somewhere in the gap.
        ended.map(|((session, _), age)| (session, age.saturating_add(age.min(gap / 2)))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_counted_once_when_it_has_ended() {
        let (mut calls, [slow, quick]) = (Calls::default(), [1, 2].map(SessionId));
        assert_eq!(calls.see([((slow, 1), 900), ((quick, 1), 2)].into(), 100), []);
        assert_eq!(calls.see([((slow, 1), 1000), ((quick, 2), 3)].into(), 100), [(quick, 4)]);
        assert_eq!(calls.see([].into(), 100), [(slow, 1050), (quick, 6)]);
    }
}
