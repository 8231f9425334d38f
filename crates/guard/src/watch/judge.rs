//! Deciding on each statement that the probes pass on, and following it until its outcome is known.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use jiff::Timestamp;
use waitscope_capture::guard::{News, Sighting};
use waitscope_host::monotonic_now;
use waitscope_sqltext::{Dialect, Normalizer};

use super::{
    Event, Summary, Verdict,
    hand::refusal,
    post::{Post, unseized},
    verdict::Found,
};
use crate::{
    Decision, Outcome, Rules,
    decision::{Message, decide_on},
    editor::wire::{Order, Reply, Ticket},
    text::Text,
};

/// Or why there can be none.
type NewText = Result<Vec<u8>, &'static str>;

pub struct Judge<'a> {
    pub rules: Rules,
    pub summary: Summary,
    pub tell: &'a mut dyn FnMut(Event),
    /// Those that the editor has yet to answer for.
    pending: HashMap<Ticket, Verdict>,
    /// Sessions that may have kept a rewritten text, as the host and as the database number them.
    pub cached_in: BTreeMap<u32, Option<u32>>,
    /// When the editor began. One before it stopped any earlier statement.
    pub engaged_at: u64,
}

impl<'a> Judge<'a> {
    pub fn new(rules: Rules, enforced: bool, tell: &'a mut dyn FnMut(Event)) -> Self {
        let mut summary = Summary { enforced, ..Summary::default() };
        summary.list(&rules);
        Self { rules, summary, tell, pending: HashMap::new(), cached_in: BTreeMap::new(), engaged_at: 0 }
    }

    pub fn is_waiting(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Gives whether there was any news.
    pub fn turn(&mut self, post: &mut Post) -> bool {
        let news = post.probes.take_news();
        let has_news = !news.is_empty();
        for item in news {
            match item {
                News::Birth(pid) => seize(post, pid),
                News::Statement(sighting) => self.judge(post, &sighting),
            }
        }
        for reply in post.hand.as_mut().map(|hand| hand.replies()).unwrap_or_default() {
            match reply {
                Reply::Edited(ticket, result) => {
                    self.conclude(ticket, result.err().map(|it| (Outcome::Unchanged, it)))
                }
                // A cache that sessions share outlives them, so one stays to stand for it.
                Reply::Ended(pid) => {
                    if post.gateway.main_forks || self.cached_in.len() > 1 {
                        self.cached_in.remove(&pid);
                    }
                }
                seized => {
                    refusal(&seized).into_iter().for_each(|it| (self.tell)(Event::Warning(unseized(it))))
                }
            }
        }
        has_news
    }

    fn judge(&mut self, post: &mut Post, sighting: &Sighting) {
        let ticket = Ticket { pid: sighting.pid, at: sighting.at };
        let (verdict, new_text) = self.decide(post, sighting).unzip();
        let is_held = sighting.is_held && sighting.at > self.engaged_at;
        let new_text = new_text.flatten().map(|text| match is_held {
            true => text,
            false if sighting.is_held => Err("the editor had died"),
            false => Err("its process had not been seized"),
        });
        if let Some(hand) = post.hand.as_mut().filter(|_| is_held) {
            match &new_text {
                Some(Ok(text)) => hand.send(&Order::Edit(ticket), text),
                _ => hand.send(&Order::Release(ticket), &[]),
            }
        }
        let Some(mut verdict) = verdict else { return };
        self.summary.examined += 1;
        self.summary.stops += u64::from(sighting.is_held);
        self.summary.false_stops += u64::from(sighting.is_held && new_text.is_none());
        match new_text {
            Some(Ok(_)) => return drop(self.pending.insert(ticket, verdict)),
            Some(Err(reason)) => verdict.outcome = (Outcome::Unchanged, Some(reason.to_owned())),
            None => {}
        }
        self.publish(verdict);
    }

    /// With the text that it should get, if any. `None` for another server's process.
    fn decide(&self, post: &Post, sighting: &Sighting) -> Option<(Verdict, Option<NewText>)> {
        let fields: Vec<_> = sighting.fields.iter().map(Option::as_deref).collect();
        let sender = post.guarded.sender(&post.host.process(sighting.pid), &fields)?;
        let time = Timestamp::now() - Duration::from_nanos(monotonic_now().saturating_sub(sighting.at));
        let (text, dialect) = (Text::of(&sighting.text), post.target.instance.habits().dialect);
        let (rules, mut message) = (self.rules.in_force(time), Message::new(&text, dialect));
        if let Some(shape) = sighting.shape
            && !message.has_listed_id(rules.clone())
            && is_well_quoted(dialect, &sighting.text)
        {
            post.probes.note_harmless(shape);
        }

        let decision = decide_on(rules.filter(|rule| rule.limits.admit(&sender)), &mut message);
        let (outcome, new_text) = match &decision {
            _ if !self.summary.enforced => (Outcome::Logged, None),
            Decision { blocker: Some(rule), .. } => {
                let reason = format!("blocked by waitscope guard, rule {}", rule.name);
                (Outcome::Blocked, Some(Ok(post.guarded.refused_text(&reason).into_bytes())))
            }
            Decision { rewritten: Some(_), .. } if sender.is_backup => {
                (Outcome::Rewritten, Some(Err("a dump or its restore is never rewritten")))
            }
            Decision { rewritten: Some(new), .. } => {
                const FOREIGN: &str =
                    "the new text has characters that may be invalid in the database's encoding";
                let bytes = new
                    .as_ref()
                    .map_err(|it| *it)
                    .and_then(|it| text.successor(it, sender.is_utf8).ok_or(FOREIGN));
                (Outcome::Rewritten, Some(bytes))
            }
            _ => (Outcome::Logged, None),
        };
        let prepares = |text: &Vec<u8>| text.windows(7).any(|word| word.eq_ignore_ascii_case(b"prepare"));
        let verdict = Verdict {
            time,
            host_pid: sighting.pid,
            sender,
            dialect,
            blocker: decision.blocker.map(|rule| rule.name.clone()),
            matches: Found::all(decision),
            may_be_cached: post.gateway.gates[sighting.gate].caches
                || new_text.iter().flatten().any(prepares),
            outcome: (outcome, None),
        };
        Some((verdict, new_text))
    }

    fn conclude(&mut self, ticket: Ticket, failure: Option<(Outcome, String)>) {
        let Some(mut verdict) = self.pending.remove(&ticket) else { return };
        let may_be_rewritten =
            verdict.outcome.0 == Outcome::Rewritten && !matches!(failure, Some((Outcome::Unchanged, _)));
        if may_be_rewritten && verdict.may_be_cached {
            self.cached_in.insert(verdict.host_pid, verdict.sender.pid);
        }
        if let Some((outcome, reason)) = failure {
            verdict.outcome = (outcome, Some(reason));
        }
        self.publish(verdict);
    }

    fn publish(&mut self, verdict: Verdict) {
        if !verdict.matches.is_empty() {
            self.summary.count(&verdict);
            (self.tell)(Event::Matched(verdict));
        }
    }

    /// For what the editor, which is gone, did not answer.
    pub fn give_up(&mut self, post: &Post, reason: &str) {
        let mut tickets: Vec<_> = self.pending.keys().copied().collect();
        tickets.sort_by_key(|ticket| ticket.at);
        for ticket in tickets {
            let is_untouched = post.holds.of(ticket.pid).is_some_and(|hold| hold.at == ticket.at);
            let outcome = if is_untouched { Outcome::Unchanged } else { Outcome::Unknown };
            self.conclude(ticket, Some((outcome, reason.to_owned())));
        }
    }

    /// How to clear what may still be cached, if anything is.
    pub fn cache_advice(&mut self, post: &Post) -> Option<String> {
        // No editor told of those that ended while there was none.
        self.cached_in.retain(|&pid, _| {
            !post.gateway.main_forks || post.guarded.serves_clients(&post.host.process(pid))
        });
        let pids: Vec<u32> = self.cached_in.values().flatten().copied().collect();
        (!self.cached_in.is_empty()).then(|| post.guarded.cache_advice(&pids))
    }
}

fn seize(post: &mut Post, pid: u32) {
    if let Some(hand) = post.hand.as_mut().filter(|_| post.guarded.serves_clients(&post.host.process(pid))) {
        hand.send(&Order::Seize { pid, forks: false }, &[]);
    }
}

/// Otherwise its id says nothing of others with its shape.
fn is_well_quoted(dialect: Dialect, sql: &[u8]) -> bool {
    !Normalizer::new(dialect).normalize(sql, false).text().ends_with("? ...")
}
