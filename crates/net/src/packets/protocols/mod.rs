//! Counts calls and transactions in a connection's ordered payload.
//!
//! A *speech* is all that one end sends before the other does. Every protocol is tried on a speech, and one
//! whose messages fill it exactly is chosen. A speech is also where framing that was lost starts again.

mod framing;
mod mysql;
mod postgres;
mod tls;
mod tns;

use framing::{Counts, Dialogue, Grammar, Role};
use waitscope_analysis::{
    Seconds,
    net::packets::{Protocol, Traffic},
};
use waitscope_model::Nanos;

use super::{
    stream::Piece,
    turns::{End, Turns},
};

/// After so many speeches that fit no protocol, none will.
const MOST_TRIES: u8 = 32;
/// Transactions are not given if the state after more than this share of the turns could not be read.
const MOST_UNREAD: f64 = 0.01;

/// Each with the role of the speaker that it expects first.
type Candidate = (Role, fn() -> Box<dyn Grammar>);

const CANDIDATES: [Candidate; 6] = [
    (Role::Client, || Box::<postgres::Postgres>::default()),
    (Role::Client, || Box::<tns::Tns>::default()),
    (Role::Client, || Box::<mysql::MySql>::default()),
    (Role::Client, || Box::new(mysql::MySql::compressed())),
    (Role::Server, || Box::new(mysql::MySql::at_greeting())),
    (Role::Client, || Box::<tls::Tls>::default()),
];

#[derive(Clone, Copy)]
pub struct Roles {
    pub server: End,
    pub are_known: bool,
}

/// What is said on a connection, and when.
pub struct Talk {
    pub roles: Roles,
    pub turns: Turns,
    chosen: Option<Box<Dialogue>>,
    candidates: Vec<Dialogue>,
    tries: u8,
    /// Turns that ended before a protocol was chosen.
    turns_before: u64,
    /// The client's time and turns in open transactions.
    in_transaction: (Nanos, u64),
}

impl Talk {
    pub fn new(roles: Roles) -> Self {
        let turns = Turns::default();
        Self {
            roles,
            turns,
            chosen: None,
            candidates: Vec::new(),
            tries: 0,
            turns_before: 0,
            in_transaction: (0, 0),
        }
    }

    pub fn add(&mut self, from: End, piece: Piece) {
        let begins = self.turns.is_new_speaker(from);
        if begins && self.chosen.is_none() {
            self.choose();
            self.nominate(from);
        }
        let Some(dialogue) = &mut self.chosen else {
            self.turns.add(from, &piece, false);
            return self.candidates.retain_mut(|candidate| {
                candidate.add(from, &piece, begins);
                candidate.is_unbroken()
            });
        };
        if dialogue.grammar.is_streaming() {
            self.turns.pause(from, &piece);
            return dialogue.add(from, &piece, begins);
        }
        let is_client = from != self.roles.server;
        let gap = self.turns.add(from, &piece, !is_client && dialogue.server_is_idle());
        if is_client && dialogue.counts.is_in_transaction {
            self.in_transaction = (self.in_transaction.0 + gap, self.in_transaction.1 + u64::from(begins));
        }
        dialogue.add(from, &piece, begins);
    }

    fn nominate(&mut self, speaker: End) {
        if self.chosen.is_some() || self.tries == MOST_TRIES {
            return;
        }
        self.tries += 1;
        self.turns_before = self.turns.speakers[self.roles.server].answers;
        for (role, grammar) in CANDIDATES {
            let server = if role == Role::Server { speaker } else { 1 - speaker };
            if server == self.roles.server || !self.roles.are_known {
                self.candidates.push(Dialogue::new(grammar(), server));
            }
        }
    }

    fn choose(&mut self) {
        let fits = |it: &Dialogue| {
            it.is_between_messages() && it.grammar.is_evident(&it.counts, self.roles.are_known)
        };
        if let Some(mut dialogue) = std::mem::take(&mut self.candidates).into_iter().find(fits) {
            if dialogue.grammar.tells_roles() {
                self.roles = Roles { server: dialogue.server, are_known: true };
            }
            dialogue.counts.is_encrypted |= dialogue.grammar.protocol() == Protocol::Tls;
            self.chosen = Some(Box::new(dialogue));
        }
    }

    pub fn end(&mut self) {
        self.choose();
        self.chosen.iter_mut().for_each(|dialogue| dialogue.end_speech());
    }

    /// Fills in the counts, and gives the protocol and whether it is encrypted. `way` is the network's time in
    /// each wait for the server.
    pub fn report(&self, way: Nanos, traffic: &mut Traffic) -> (Option<Protocol>, bool) {
        let Some(dialogue) = &self.chosen else { return (None, false) };
        let Counts { calls, transactions, unread_requests, unread_replies, is_encrypted, .. } =
            dialogue.counts;
        if !is_encrypted {
            // The first may have begun before the capture did.
            let passed = self.turns_before.saturating_sub(1);
            traffic.calls = Some(calls + passed);
            traffic.calls_are_estimated = unread_requests + passed > 0;
            let unread = unread_replies + passed;
            if dialogue.grammar.shows_transactions() && unread as f64 <= traffic.turns as f64 * MOST_UNREAD {
                let (time, turns) = self.in_transaction;
                let time = Seconds(time.saturating_add(way.saturating_mul(turns)).into());
                traffic.in_transaction_s = Some(time.min(traffic.client_and_network_s));
                (traffic.transactions, traffic.transactions_are_estimated) = (Some(transactions), unread > 0);
            }
        }
        (Some(dialogue.grammar.protocol()), is_encrypted)
    }
}
