//! A row's own share, divided into stacks as far as its graph tells.

use waitscope_model::Frame;

use super::graph::{Branch, Graph, Value};
use super::style::{ROUNDING, Style};
use super::table::{Entry, INLINED};
use crate::stacks::frames::is_start;

/// Frames as they are printed, and their share of the whole.
pub type Way<'a> = (Vec<&'a str>, f64);

/// Moves each of `shares` within its rounding, if that makes them sum to `whole`. Gives what is still missing, which is
/// negative if they are too much.
pub fn fit(shares: &mut [f64], whole: f64, rounding: f64) -> f64 {
    let missing = whole - shares.iter().sum::<f64>();
    let count = shares.iter().filter(|&&share| share > 0.0).count() as f64;
    if missing.abs() > rounding * count + f64::EPSILON {
        return missing;
    }
    shares
        .iter_mut()
        .filter(|share| **share > 0.0)
        .for_each(|share| *share = (*share + missing / count).max(0.0));
    0.0
}

struct Walk<'a> {
    graph: &'a Graph,
    style: Style,
    /// In fractal caller order, what lies past this is of unknown size.
    last: Option<&'a str>,
    way: Vec<&'a str>,
    /// Each with what no branch takes further.
    ends: Vec<Way<'a>>,
}

impl<'a> Walk<'a> {
    /// `branches` divide `whole`, of which `room` is theirs.
    fn divide(&mut self, branches: &[&'a Branch], whole: f64, room: f64) {
        let scale = if self.style.is_fractal { whole } else { 1.0 };
        let share = |branch: &&Branch| match branch.value {
            Value::All => whole,
            Value::Share(share) => share * scale,
            Value::Count(count) => count / self.style.all_counts,
        };
        let mut shares: Vec<_> = branches.iter().map(share).collect();
        let missing = fit(&mut shares, room, ROUNDING * scale);
        // A graph's figures may be rounded more coarsely than its row's.
        let shrink = if missing < 0.0 { room / (room - missing) } else { 1.0 };
        let mut rest = missing.max(0.0);
        for (branch, share) in branches.iter().zip(shares) {
            if branch.is_hidden() {
                rest += share * shrink;
            } else {
                self.follow(branch, share * shrink);
            }
        }
        if rest > 0.0 {
            self.ends.push((self.way.clone(), rest));
        }
    }

    fn follow(&mut self, branch: &'a Branch, share: f64) {
        let length = self.way.len();
        self.way.extend(branch.frames.iter().map(String::as_str));
        let mut branches: Vec<_> = self.graph.branches(&branch.branches).collect();
        if !branches.is_empty() && self.last.is_some_and(|last| self.way.contains(&last)) {
            self.way.push(Frame::HIDDEN);
            branches.clear();
        }
        self.divide(&branches, share, share);
        self.way.truncate(length);
    }
}

pub fn is_address(name: &str) -> bool {
    name == "0"
        || name.strip_prefix("0x").is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// Outermost first. `own` is the row's share, fitted to the others'.
pub fn of(entry: &Entry, own: f64, style: Style) -> Vec<Way<'_>> {
    let (graph, symbol) = (&entry.graph, entry.symbol.as_deref());
    let is_it =
        |name: &str| symbol.is_some_and(|symbol| name == symbol || is_address(name) && is_address(symbol));
    let last = symbol.filter(|_| style.is_fractal && style.is_caller_order);
    let mut walk = Walk { graph, style, last, way: Vec::new(), ends: Vec::new() };
    let mut first: Vec<_> = graph.branches(&graph.first).collect();
    if style.is_caller_order {
        // Those are of what it called.
        first.retain(|branch| !branch.frames.first().is_some_and(|name| is_it(name)));
        walk.divide(&first, entry.whole(), own);
    } else if entry.whole() > entry.own {
        // Its callees' samples are in the graph too, so only the frames that all share are known to be its own.
        let shared =
            first.iter().filter(|branch| branch.value == Value::All).flat_map(|branch| &branch.frames);
        walk.ends.push((shared.map(String::as_str).collect(), own));
    } else {
        walk.divide(&first, own, own);
    }

    for (way, _) in &mut walk.ends {
        way.retain(|&name| name != "0xffffffffffffffff");
        if !style.is_caller_order {
            way.reverse();
        }
        // perf charges what was inlined to the function that holds it.
        while symbol.is_some() && way.pop_if(|name| name.ends_with(INLINED)).is_some() {}
        let has_arrived = style.omits_symbol || way.pop_if(|name| is_it(name)).is_some();
        if !style.is_caller_order && !way.iter().chain(&symbol).any(|name| is_start(name)) {
            way.insert(0, Frame::HIDDEN);
        } else if style.is_caller_order && !has_arrived && way.last() != Some(&Frame::HIDDEN) {
            way.push(Frame::HIDDEN);
        }
        way.extend(symbol);
    }
    walk.ends
}
