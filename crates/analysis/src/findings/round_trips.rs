//! `network` and `client`, in a recording: time between calls that an application's own work waited for.

use waitscope_model::SECOND;

use super::{Draft, Facts, Gravity, group::time};
use crate::units::{count, plural, share, three_digits};
use crate::{ClientReport, Exchanges, Seconds, SplitMethod};

const SHORTEST: i128 = SECOND as i128 / 4;
/// Two programs on one host take this long, and cannot be brought nearer.
const SAME_HOST: Seconds = Seconds(30_000);

pub(super) const FEWER_CALLS: &str = "Make fewer calls: send statements in batches or pipelines, fetch more rows at once, or move a \
     loop into a procedure. `waitscope net model` on this file predicts what a nearer or farther client would get.";

struct Side {
    of: fn(&ClientReport) -> Seconds,
    /// The least share of a client's own time, and of all DB time, that is worth saying.
    least: (f64, f64),
    describe: fn(&Affected) -> Draft,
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

/// The clients that lose much to one side, with the one that loses most first.
struct Affected<'a> {
    clients: Vec<&'a ClientReport>,
    time: Seconds,
}

impl Affected<'_> {
    fn sum(&self, of: impl Fn(&Exchanges) -> Seconds) -> Seconds {
        self.clients.iter().map(|it| of(&it.exchanges)).sum()
    }

    /// `None` unless all have it.
    fn count(&self, of: impl Fn(&Exchanges) -> Option<u64>) -> Option<u64> {
        self.clients.iter().try_fold(0u64, |sum, it| Some(sum.saturating_add(of(&it.exchanges)?)))
    }

    fn trips(&self) -> u64 {
        self.count(|it| Some(it.round_trips)).unwrap_or(0).max(1)
    }

    fn per_trip(&self, all: Seconds) -> String {
        time(Seconds(all.0 / i128::from(self.trips())))
    }

    fn trips_per_transaction(&self) -> Option<f64> {
        let transactions = self.count(|it| it.transactions).filter(|&it| it > 0)?;
        Some(self.trips() as f64 / transactions as f64).filter(|&it| it >= 1.5)
    }

    /// Such as `Transactions of pgbench at 10.0.0.7 spend 70.0% of their time`.
    fn opening(&self) -> String {
        let others = match self.clients.len() - 1 {
            0 => String::new(),
            others => format!(" and {}", plural(others, "other client")),
        };
        format!(
            "{} of {}{others} spend {} of their time",
            if self.trips_per_transaction().is_some() { "Transactions" } else { "The calls" },
            self.clients[0].name(),
            share(self.time.share_of(self.sum(Exchanges::elapsed)).unwrap_or(0.0))
        )
    }

    fn draft(&self, kind: &'static str, text: String, more: Vec<String>, next: &str) -> Draft {
        let split = format!(
            "Of {}, the network took about {}, the client {} and the database {}.",
            plural(self.trips() as usize, "round trip"),
            time(self.sum(|it| it.network_s.unwrap_or_default())),
            time(self.sum(Exchanges::client_in_the_way)),
            time(self.sum(|it| it.db_time_s))
        );
        let split = self.clients[0].pooler.is_none().then_some(split);
        Draft {
            kind,
            gravity: Gravity::Abnormal,
            text,
            culprit: Some(self.clients[0].name()),
            evidence: split.into_iter().chain(more).collect(),
            next: next.to_owned(),
        }
    }
}

fn network(affected: &Affected) -> Draft {
    let trips = match affected.trips_per_transaction() {
        Some(trips) if (trips - trips.round()).abs() < 0.05 * trips => {
            format!("{} round trips", count(trips.round()))
        }
        Some(trips) => format!("{} round trips", three_digits(trips)),
        None => "round trips".to_owned(),
    };
    let all = affected.sum(|it| Seconds(it.round_trip_s.unwrap_or_default().0 * i128::from(it.round_trips)));
    let text = format!("{} on {trips} of {}.", affected.opening(), affected.per_trip(all));
    let retransmits = affected.count(|it| it.retransmits).filter(|&it| it > 0).map(|lost| {
        format!(
            "The server had to send {} again, which can take 200 ms each.",
            plural(lost as usize, "segment")
        )
    });
    affected.draft("network", text, retransmits.into_iter().collect(), FEWER_CALLS)
}

fn client(affected: &Affected) -> Draft {
    let (opening, each) = (affected.opening(), affected.per_trip(affected.time));
    if let Some(pooler) = &affected.clients[0].pooler {
        let unknown =
            "That is the application, its network and the pooler together, which were not measured apart.";
        let next = "Run `waitscope net packets` on the pooler's port, and see the pooler's own figures for its queue.";
        let text = format!("{opening} waiting for {pooler} to pass on their next call: {each} a call.");
        return affected.draft("client", text, vec![unknown.to_owned()], next);
    }
    let in_transactions = affected.sum(|it| it.client_in_transactions_s);
    let evidence = if in_transactions.0 * 2 >= affected.time.0 {
        format!(
            "Transactions were open for {} of the client's time, and kept their locks.",
            time(in_transactions)
        )
    } else {
        "Its calls follow each other at a steady pace, as a loop's do. If that pace is meant, nobody waits."
            .to_owned()
    };
    let text = format!("{opening} in the client itself: {each} between a reply and the next call.");
    let next = "Look at what the application does between its calls, and whether its host is short of CPU. A faster \
                database would change little.";
    affected.draft("client", text, vec![evidence], next)
}

/// A trace's time between calls is in its slices.
pub(super) fn drafts(facts: &Facts) -> Vec<(Draft, Seconds)> {
    let report = facts.report;
    let is_judged =
        |it: &&ClientReport| it.exchanges.method == Some(SplitMethod::Kernel) || it.pooler.is_some();
    let all: Seconds =
        report.clients.iter().filter(is_judged).flat_map(|it| [network_time(it), client_time(it)]).sum();
    let leads = all > report.db_time_s;
    let of_side = |Side { of, least, describe }: &Side| {
        let loses_much = |it: &&ClientReport| of(it).share_of(it.exchanges.elapsed()) >= Some(least.0);
        let mut clients: Vec<_> = report.clients.iter().filter(is_judged).filter(loses_much).collect();
        clients.sort_by_key(|it| std::cmp::Reverse(of(it)));
        let is_pooled = clients.first()?.pooler.is_some();
        clients.retain(|it| it.pooler.is_some() == is_pooled);
        let time: Seconds = clients.iter().map(|it| of(it)).sum();
        let matters = leads || time.share_of(report.db_time_s) >= Some(least.1);
        (matters && time.0 >= SHORTEST).then(|| (describe(&Affected { clients, time }), time))
    };
    let mut drafts: Vec<_> = SIDES.iter().filter_map(of_side).collect();
    if let Some((largest, _)) = drafts.iter_mut().max_by_key(|(_, time)| *time).filter(|_| leads) {
        largest.gravity = Gravity::Leading;
    }
    drafts
}
