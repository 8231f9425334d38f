//! `network` and `client`, in a recording: time between calls that an application's own work waited for.

use std::cmp::Reverse;

use waitscope_model::SECOND;

use super::{Draft, Facts, Gravity, group::time};
use crate::units::{count, plural, share, three_digits};
use crate::{ClientReport, Seconds, SplitMethod};

const SHORTEST: i128 = SECOND as i128 / 4;
/// Two programs on one host take this long, and cannot be brought nearer.
const SAME_HOST: Seconds = Seconds(30_000);

pub(super) const FEWER_CALLS: &str = "Make fewer calls: send statements in batches or pipelines, fetch more rows at once, or move a \
     loop into a procedure. `waitscope net model` on this file predicts what a nearer or farther client would get.";

struct Side {
    of: fn(&ClientReport) -> Seconds,
    /// The least share of a client's own time, and of all DB time, that is worth saying.
    least: (f64, f64),
    describe: fn(&Worst) -> Draft,
}

const SIDES: [Side; 2] = [
    Side { of: network_time, least: (0.1, 0.15), describe: network },
    Side { of: client_time, least: (0.25, 0.5), describe: client },
];

fn network_time(client: &ClientReport) -> Seconds {
    let is_far = client.pooler.is_none() && client.exchanges.round_trip_s > Some(SAME_HOST);
    client.exchanges.network_s.filter(|_| is_far).unwrap_or_default()
}

/// A pooler's bursts are of many clients, of which none waits for the next.
fn client_time(client: &ClientReport) -> Seconds {
    match client.pooler {
        Some(_) => client.exchanges.client_in_transactions_s,
        None => client.exchanges.client_in_the_way(),
    }
}

/// The client that loses most to one side. Averages over several would describe none of them.
struct Worst<'a> {
    client: &'a ClientReport,
    time: Seconds,
}

impl Worst<'_> {
    fn per_trip(&self) -> Seconds {
        Seconds(self.time.0 / i128::from(self.client.exchanges.round_trips.max(1)))
    }

    fn trips_per_transaction(&self) -> Option<f64> {
        self.client.exchanges.round_trips_per_transaction.filter(|&it| it >= 1.5)
    }

    /// Such as `Transactions of pgbench at 10.0.0.7 spend 70.0% of their time`.
    fn opening(&self) -> String {
        format!(
            "{} of {} spend {} of their time",
            if self.trips_per_transaction().is_some() { "Transactions" } else { "The calls" },
            self.client.name(),
            share(self.time.share_of(self.client.exchanges.elapsed()).unwrap_or(0.0))
        )
    }

    fn draft(&self, kind: &'static str, text: String, more: Option<String>, next: &str) -> Draft {
        let exchanges = &self.client.exchanges;
        let split = self.client.pooler.is_none().then(|| {
            format!(
                "In {}, the network took about {}, the database {}, and the client {} within transactions and bursts.",
                plural(exchanges.round_trips as usize, "round trip"),
                time(exchanges.network_s.unwrap_or_default()),
                time(exchanges.db_time_s), time(exchanges.client_in_the_way())
            )
        });
        Draft {
            kind,
            gravity: Gravity::Abnormal,
            text,
            culprit: Some(self.client.name()),
            evidence: split.into_iter().chain(more).collect(),
            next: next.to_owned(),
        }
    }
}

fn network(worst: &Worst) -> Draft {
    let (opening, exchanges) = (worst.opening(), &worst.client.exchanges);
    let round_trip = exchanges.round_trip_s.unwrap_or_default();
    let resent = exchanges.retransmits.filter(|&it| it > 0).map(|it| plural(it as usize, "segment"));
    if let Some(resent) = resent.as_ref().filter(|_| worst.per_trip().0 > 2 * round_trip.0) {
        let text = format!("{opening} on a network that loses packets: the server sent {resent} again.");
        let evidence = format!("A round trip takes {}, and a lost reply 200 ms or more.", time(round_trip));
        let next =
            "Find where packets are dropped: `waitscope net probe` from the client's host shows the loss.";
        return worst.draft("network", text, Some(evidence), next);
    }
    if worst.client.reconnects() {
        let text =
            format!("{opening} on round trips of {}, and it connects again and again.", time(round_trip));
        let evidence = format!(
            "It made {}, and each takes two to seven more round trips that are not counted here.",
            plural(worst.client.sessions, "connection")
        );
        return worst.draft(
            "network",
            text,
            Some(evidence),
            "Keep connections open, in a pool beside the application.",
        );
    }
    let number = worst.trips_per_transaction().map(|trips| {
        let is_whole = (trips - trips.round()).abs() < 0.02 * trips;
        (if is_whole { count(trips.round()) } else { three_digits(trips) }) + " "
    });
    let text = format!("{opening} on {}round trips of {}.", number.unwrap_or_default(), time(round_trip));
    worst.draft("network", text, resent.map(|it| format!("The server sent {it} again.")), FEWER_CALLS)
}

fn client(worst: &Worst) -> Draft {
    let (opening, each) = (worst.opening(), time(worst.per_trip()));
    if let Some(pooler) = &worst.client.pooler {
        let unknown =
            "That is the application, its network and the pooler together, which were not measured apart.";
        let next = "Run `waitscope net packets` on the pooler's port, and see the pooler's own figures for its queue.";
        let text = format!(
            "{opening} waiting for {pooler} to pass on their next call: {each} a call, within transactions."
        );
        return worst.draft("client", text, Some(unknown.to_owned()), next);
    }
    let in_transactions = worst.client.exchanges.client_in_transactions_s;
    let evidence = if in_transactions.0 * 2 >= worst.time.0 {
        format!(
            "Transactions were open for {} of the client's time, and kept their locks.",
            time(in_transactions)
        )
    } else {
        "Its calls follow each other at a steady pace, as a loop's do. If that pace is meant, nobody waits."
            .to_owned()
    };
    let text = format!("{opening} in the client itself: {each} between a reply and the next call.");
    let next = "Look at what the application does between its calls, and whether its host is short of CPU.";
    worst.draft("client", text, Some(evidence), next)
}

impl Side {
    fn draft(&self, clients: &[&ClientReport], db_time: Seconds, leads: bool) -> Option<(Draft, Seconds)> {
        let loses_much =
            |it: &&&ClientReport| (self.of)(it).share_of(it.exchanges.elapsed()) >= Some(self.least.0);
        let affected =
            || clients.iter().filter(loses_much).map(|&client| Worst { client, time: (self.of)(client) });
        let all: Seconds = affected().map(|it| it.time).sum();
        let matters = all.0 >= SHORTEST && (leads || all.share_of(db_time) >= Some(self.least.1));
        let worst = affected().max_by_key(|it| it.time).filter(|_| matters)?;
        let mut draft = (self.describe)(&worst);
        if let others @ 1.. = affected().count() - 1 {
            let rest = time(Seconds(all.0 - worst.time.0));
            draft.evidence.push(format!("{} lost {rest} in the same way.", plural(others, "other client")));
        }
        Some((draft, all))
    }
}

/// A trace's time between calls is in its slices, and a client on a Unix socket has no network.
pub(super) fn drafts(facts: &Facts) -> Vec<(Draft, Seconds)> {
    let db_time = facts.report.db_time_s;
    let is_judged =
        |it: &&ClientReport| it.exchanges.method == Some(SplitMethod::Kernel) || it.pooler.is_some();
    let clients: Vec<_> = facts.report.clients.iter().filter(is_judged).collect();
    let all: Seconds = clients.iter().flat_map(|it| [network_time(it), client_time(it)]).sum();
    let leads = all > db_time;
    let mut drafts: Vec<_> = SIDES.iter().filter_map(|side| side.draft(&clients, db_time, leads)).collect();
    drafts.sort_by_key(|&(_, time)| Reverse(time));
    // Only together do they outweigh all DB time, so one finding has both, and comes first.
    if let Some((largest, own)) = drafts.first_mut().filter(|(_, own)| leads && *own <= db_time) {
        largest.text += &format!(" Network and client together took {}, more than the database.", time(all));
        *own = all;
        drafts.truncate(1);
    }
    drafts
}
