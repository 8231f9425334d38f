//! Whether the keystore has every master key that the database names. OPEN does not prove it, as Frits Hoogland found
//! with a keystore that had been wiped and made again.

use std::collections::{BTreeMap, BTreeSet};

use waitscope_analysis::{
    checks::{Check, Status},
    units::plural,
};

use super::{KeyId, Views, recovering, views::Container};
use crate::check::{Filling, Topic, listed, sentence};

const MASTER_KEYS: Topic = Topic {
    id: "master-keys",
    title: "Master keys",
    why: "Without one, its data gives ORA-28374, and the database may not open again.",
};

/// `None` if no key is in use.
pub fn check(views: &Views) -> Option<Check> {
    let unknown = |what: &str, error| sentence(format_args!("cannot read {what}: {error}"));
    let gap = views.unknown_needs.as_ref().map(|error| unknown("which keys the data needs", error));
    let has_needs = |it: &&Container| it.uses_keys() || it.status == "OPEN" && !it.needs.is_empty();
    let (open, shut): (Vec<_>, Vec<_>) =
        views.containers.iter().filter(has_needs).partition(|it| it.is_open());
    let mut check = match &views.keys {
        _ if open.is_empty() && shut.is_empty() && gap.is_none() => return None,
        _ if open.is_empty() => MASTER_KEYS.found(Status::Unchecked, ""),
        Ok(keys) => compare(views, &open, keys),
        Err(error) => MASTER_KEYS.found(Status::Unchecked, unknown("V$ENCRYPTION_KEYS", error)),
    };
    if !shut.is_empty() {
        let names = listed(shut.iter().map(|it| &it.name));
        check = check
            .also(Status::Unchecked, format!("Those of {names} can be checked only with its keystore open."));
    }
    Some(gap.into_iter().fold(check, |check, gap| check.also(Status::Unchecked, gap)))
}

fn compare(views: &Views, containers: &[&Container], keys: &BTreeSet<KeyId>) -> Check {
    let mut missing = BTreeMap::<KeyId, (&Container, Vec<String>)>::new();
    for container in containers {
        for need in container.needs.iter().filter(|need| !keys.contains(&need.key)) {
            let (_, users) = missing.entry(need.key).or_insert((container, Vec::new()));
            users.push(format!("{} of {}", need.user, container.name));
        }
    }
    let needed: BTreeSet<_> = containers.iter().flat_map(|it| &it.needs).map(|need| need.key).collect();
    let check = MASTER_KEYS
        .found(Status::Ok, "")
        .value("needed", needed.len() as u64)
        .value("missing", missing.len() as u64);
    let Some((key, (container, users))) = missing.first_key_value() else {
        let columns =
            if views.knows_columns { "checked only in the login's container" } else { "not checked" };
        let found = format!(
            "The keystore has all that are in use in {}: {}. Columns' keys were {columns}.",
            listed(containers.iter().map(|it| &it.name)),
            plural(needed.len(), "key")
        );
        return check.also(Status::Ok, found);
    };
    if missing.values().all(|(container, _)| container.is_external) {
        let found = format!(
            "The view does not list key {}, but the keystore is external. Ask its server.",
            key.hex()
        );
        return check.also(Status::Unchecked, found);
    }
    let mut found = format!("The keystore lacks key {}, for {}.", key.described(), listed(users));
    if missing.len() > 1 {
        found += &format!(" It also lacks {}.", listed(missing.keys().skip(1).map(|key| key.hex())));
    }
    let at_stake = listed(missing.values().flat_map(|(_, users)| users));
    check
        .also(Status::Problem, found)
        .value("missing_key", key.hex())
        .fixed_by(recovering(container.place.as_deref().or(views.place()), &at_stake))
}
