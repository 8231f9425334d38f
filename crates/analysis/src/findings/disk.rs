//! `disk-read`, `disk-write` and `slow-device`.

use super::{
    Draft, Facts, Gravity, Rule,
    group::{Group, time},
    slice::Slice,
    stall,
};
use crate::units::bytes;
use crate::{IndexMap, Seconds};

pub(super) const THROTTLED: Rule = Rule {
    claim: |slice, facts| Some(format!("{} {}", key(slice, facts)?, facts.name(slice.throttle()?))),
    describe: throttled,
};

pub(super) const SLOW: Rule =
    Rule { claim: |slice, facts| key(slice, facts).filter(|_| is_slow(slice, facts)), describe: unthrottled };

pub(super) const ORDINARY: Rule =
    Rule { claim: |slice, _| Some(slice.reads()?.to_string()), describe: unthrottled };

fn key(slice: &Slice, facts: &Facts) -> Option<String> {
    Some(format!("{} {}", slice.reads()?, facts.name(slice.place()?)))
}

fn is_slow(slice: &Slice, facts: &Facts) -> bool {
    slice.place().zip(slice.reads()).is_some_and(|(place, reads)| facts.is_slow(place, reads))
}

fn reads(group: &Group) -> bool {
    group.largest(Slice::reads) == Some(true)
}

fn throttled(group: &Group, facts: &Facts) -> Draft {
    let (kind, noun) = if reads(group) { ("disk-read", "Reads from") } else { ("disk-write", "Writes to") };
    let [place, limit] = [Slice::place, Slice::throttle].map(|step| group.largest(step));
    let [device, limit] = [place, limit].map(|step| step.map(|step| facts.name(step)).unwrap_or_default());
    let own = place.and_then(|place| facts.latency(place, reads(group)));
    let own = own.map(|each| format!("Once let through, each took {}.", time(each)));
    Draft {
        kind,
        gravity: Gravity::Abnormal,
        text: format!(
            "{noun} {device} were {limit} for {}: this is throttling, and not the device.",
            group.amount(facts)
        ),
        culprit: Some(limit),
        evidence: [own, group.steps("Files", facts, Slice::file), group.symptoms()]
            .into_iter()
            .flatten()
            .collect(),
        next: "Raise or remove the limit (io.max, blkio.throttle.*, or the container's I/O limit)."
            .to_owned(),
    }
}

/// From a trace, which has only their numbers.
fn objects(group: &Group, facts: &Facts) -> Option<String> {
    let waits =
        facts.report.waits.iter().filter(|wait| group.0.iter().any(|slice| slice.row.name == wait.name));
    let mut objects = IndexMap::<u32, Seconds>::default();
    for segment in waits.flat_map(|wait| &wait.segments) {
        segment
            .object
            .into_iter()
            .for_each(|object| objects.entry(object).or_default().0 += segment.seconds.0);
    }
    objects.sort_by(|_, a, _, b| b.cmp(a));
    let notable = objects.iter().take(3).filter(|(_, it)| it.0 * 50 >= group.time().0);
    let items: Vec<_> = notable.map(|(object, &it)| format!("{object} {}", time(it))).collect();
    (!items.is_empty()).then(|| format!("Objects, by obj#: {}.", items.join(", ")))
}

fn unthrottled(group: &Group, facts: &Facts) -> Draft {
    let (reads, place) = (reads(group), group.largest(Slice::place));
    let is_slow = place.is_some_and(|place| facts.is_slow(place, reads));
    let (amount, mostly_in) = (group.amount(facts), group.mostly_in(facts));
    let culprit = place.map(|place| facts.name(place));
    let device = culprit.as_deref().unwrap_or("storage");
    let each = place.and_then(|place| facts.latency(place, reads)).map(time);
    let spiller = group.largest(|slice| slice.statement).filter(|_| !reads && !mostly_in.is_empty());
    let spilled = spiller.and_then(|at| facts.report.statements[at].temp_bytes).filter(|&size| size > 0);
    let peer = place.and_then(|place| facts.quickest_peer(place, reads));
    let evidence = [
        group.waits(facts).map(|waits| format!("There were {waits}.")),
        group.rows().filter(|_| place.is_none()),
        peer.map(|(peer, each)| format!("On {}, the same takes {}.", facts.name(peer), time(each))),
        spilled.map(|size| format!("That statement wrote {} of temporary files.", bytes(size as f64))),
        group.steps("By stage", facts, Slice::stage),
        group.steps("Files", facts, Slice::file),
        objects(group, facts),
        group.symptoms(),
    ];
    let stall = place.and_then(|place| stall::of(group, place, facts.latency(place, reads)?, facts));
    let slowly = stall
        .as_ref()
        .map(|stall| format!(", {stall}"))
        .or(each.filter(|_| is_slow).map(|each| format!(" at {each} each")))
        .unwrap_or_default();
    let is_slow = is_slow || stall.is_some();
    let (kind, text, next) = match (reads, is_slow, spilled) {
        (true, true, _) => (
            "slow-device",
            format!("The {device} is slow: reads from it took {amount}{slowly}{mostly_in}."),
            "Check its health and what else uses it (iostat -x), or move these files to a quicker one.",
        ),
        (true, false, _) => (
            "disk-read",
            format!("Reading from {device} took {amount}{mostly_in}."),
            "Check whether the plans could read fewer blocks, and whether the data in use fits in memory.",
        ),
        (false, _, Some(_)) => (
            "disk-write",
            format!("Spilling to temporary files on {device} took {amount}{slowly}{mostly_in}."),
            "Give the statement more work memory or fewer rows to sort or hash, or move temporary files to a quicker device.",
        ),
        (false, _, None) => (
            "disk-write",
            format!("Writing to {device} took {amount}{slowly}{mostly_in}."),
            "Check the device (iostat -x), and whether sessions write buffers that the background processes should.",
        ),
    };
    let gravity = if is_slow || spilled.is_some() { Gravity::Abnormal } else { Gravity::Ordinary };
    Draft {
        kind,
        gravity,
        text,
        culprit,
        evidence: evidence.into_iter().flatten().collect(),
        next: if stall.is_some() { stall::NEXT } else { next }.to_owned(),
    }
}
