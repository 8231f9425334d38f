//! How much is known of the time that a distribution's values add up to.

use serde::{Deserialize, Serialize};

use crate::Nanos;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeSum {
    /// It can only be estimated from the buckets.
    #[default]
    Unknown,
    Whole(Nanos),
    /// For each [power](crate::Bounds::power_of) that has values, ascending.
    ByPower(Vec<(u8, Nanos)>),
    /// Each value is the mean of an unknown number of operations, so their sum means nothing.
    OfMeans,
}

impl TimeSum {
    pub fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }

    pub fn whole(&self) -> Option<Nanos> {
        match self {
            Self::Whole(nanos) => Some(*nanos),
            Self::ByPower(sums) => Some(sums.iter().fold(0, |all, &(_, nanos)| all.saturating_add(nanos))),
            Self::Unknown | Self::OfMeans => None,
        }
    }

    #[inline]
    pub fn add(&mut self, power: u8, nanos: Nanos) {
        match self {
            Self::Whole(sum) => *sum = sum.saturating_add(nanos),
            Self::ByPower(sums) => {
                let at = sums.iter().position(|&(own, _)| own >= power).unwrap_or(sums.len());
                match sums.get_mut(at) {
                    Some((own, sum)) if *own == power => *sum = sum.saturating_add(nanos),
                    _ => sums.insert(at, (power, nanos)),
                }
            }
            Self::Unknown | Self::OfMeans => {}
        }
    }

    /// Keeps what both know.
    pub fn merge(&mut self, other: &Self, has_same_bounds: bool) {
        match (&*self, other) {
            (Self::ByPower(_), Self::ByPower(sums)) if has_same_bounds => {
                sums.iter().for_each(|&(power, nanos)| self.add(power, nanos));
            }
            (Self::OfMeans, _) | (_, Self::OfMeans) => *self = Self::OfMeans,
            _ => {
                let both = self.whole().zip(other.whole());
                *self = both.map_or(Self::Unknown, |(ours, theirs)| Self::Whole(ours.saturating_add(theirs)));
            }
        }
    }
}
