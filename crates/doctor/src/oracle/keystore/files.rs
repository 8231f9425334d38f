//! The keystore's folder and files, by their names, owners and modes.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use waitscope_analysis::{
    checks::{Check, Status},
    units::plural,
};

use super::{
    Instance, Views,
    location::{Location, Search},
};
use crate::{
    check::{Filling, Topic, fix, listed, quoted},
    key_files,
    server::{Files, Server},
};

const FILES: Topic = Topic {
    id: "keystore-files",
    title: "Keystore files",
    why: "The encrypted data is lost with them, and cwallet.sso opens with no password.",
};
const WITH_PASSWORD: &str = "ewallet.p12";
const AUTO_LOGIN: &str = "cwallet.sso";

pub fn checks(instance: Option<&Instance>, views: Option<&Views>) -> Vec<Check> {
    let Some(instance) = instance else {
        return vec![
            FILES.found(Status::Unchecked, "The instance does not run on this host. Run doctor on its own."),
        ];
    };
    let (server, files) = match instance.server.files() {
        Ok(files) => (instance.server, files),
        Err(error) => return vec![FILES.unreadable("the instance's files", &error)],
    };
    let containers = views.iter().flat_map(|views| &views.containers);
    let told: BTreeSet<_> = containers.clone().filter_map(|container| container.place.as_deref()).collect();
    if !told.is_empty() {
        // A database without TDE names its default place too.
        let is_needed = |place| {
            containers.clone().any(|it| {
                it.place.as_deref().or(views.and_then(Views::place)) == Some(place)
                    && (it.uses_keys() || it.status != "NOT_AVAILABLE")
            })
        };
        let check = |place| folder(server, &files, place, "V$ENCRYPTION_WALLET", is_needed(place));
        return told.into_iter().map(check).collect();
    }
    let Some(home) = instance.home() else { return vec![FILES.needs_root("find the instance's home")] };
    let mut search = Search::new(instance, &files, home);
    let has_keystore = |it: &&PathBuf| {
        let is_absent =
            |name| files.find(it.join(name)).is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        !is_absent(WITH_PASSWORD) || !is_absent(AUTO_LOGIN)
    };
    let mut check = match search.location() {
        Location::Set(place, source) => folder(server, &files, &place, &source, true),
        Location::External(source) => {
            FILES.found(Status::Note, format!("The keystore is external: {source}."))
        }
        Location::Default(places) => match places.iter().find(has_keystore) {
            Some(place) => folder(server, &files, &place.to_string_lossy(), "by default", true),
            None => {
                let places = listed(places.iter().map(|place| place.display()));
                FILES.found(Status::Ok, format!("No keystore is set up, and none is in {places}."))
            }
        },
    };
    if !search.gaps.is_empty() {
        let gaps =
            format!("Another place may be named in {}, which could not be read.", listed(&search.gaps));
        // What was found in a keystore holds, but that none was found proves nothing.
        let is_found = check.values.contains_key("backups");
        if !is_found {
            check.status = Status::Unchecked;
        }
        let asking = fix("Ask the instance, with --connect '/ as sysdba'.", []);
        check = check.also(Status::Note, gaps).fixed_by((!is_found).then_some(asking));
    }
    vec![check]
}

fn folder(server: &Server, files: &Files, place: &str, source: &str, is_needed: bool) -> Check {
    let check = FILES.found(Status::Ok, format!("Its place is {place} ({source}).")).value("folder", place);
    if place.starts_with('+') {
        let listing = fix("As the Grid owner, list them:", [&format!("asmcmd ls -l {}", quoted(place))]);
        return check
            .also(Status::Unchecked, "That is in ASM, whose files cannot be seen from here.")
            .fixed_by([listing]);
    } else if !place.starts_with('/')
        || place.contains(['$', char::REPLACEMENT_CHARACTER]) && files.find(place).is_err()
    {
        return check.also(Status::Unchecked, "Only the instance knows what that stands for.");
    }
    let mut found = Vec::new();
    for name in [WITH_PASSWORD, AUTO_LOGIN] {
        match files.find(Path::new(place).join(name)) {
            Ok(entry) => found.push((name.to_owned(), entry)),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {}
            Err(error) => return FILES.unreadable(place, &error),
        }
    }
    let backup = |path: PathBuf| {
        let name =
            path.file_name()?.to_str().filter(|it| it.starts_with("ewallet_") && it.ends_with(".p12"))?;
        Some((name.to_owned(), files.find(&path).ok()?))
    };
    let backups: Vec<_> = files.list(place).into_iter().flatten().filter_map(backup).collect();
    let restoring = fix(
        "Put ewallet.p12 back from its latest backup. Do not create a new keystore where there was one: without the old \
         keys, all encrypted data is lost.",
        [],
    );
    if found.is_empty() && backups.is_empty() {
        return match is_needed {
            true => check.also(Status::Problem, "No keystore is there.").fixed_by([restoring]),
            false => check.also(Status::Ok, "No keystore is there, and none is needed."),
        };
    }
    let described =
        found.iter().map(|(name, entry)| format!("{name} ({})", key_files::ownership(server, entry)));
    let held = listed(described.chain([plural(backups.len(), "backup")]));
    let mut check =
        check.also(Status::Ok, format!("It holds {held}.")).value("backups", backups.len() as u64);
    check = match &found[..] {
        [] => check.also(Status::Problem, "The keystore itself is missing.").fixed_by([restoring]),
        [(name, _)] if name == AUTO_LOGIN => check
            .also(Status::Warning, "Without ewallet.p12, keys cannot be changed or exported.")
            .fixed_by([restoring]),
        [_] => check.also(Status::Note, "It has no auto-login, so it must be opened after each start."),
        _ => check,
    };
    for (name, entry) in &found {
        check = key_files::judge(check, server, files, name, entry);
    }
    // Backups hold the same keys. The server need not be able to read them.
    let exposed: Vec<_> =
        backups.iter().filter(|(_, it)| it.mode() & 0o006 != 0 && it.metadata.is_file()).collect();
    if let Some((_, first)) = exposed.first() {
        let status = if first.is_within_reach_of_all { Status::Problem } else { Status::Warning };
        let command = format!("chmod o-rwx {}/ewallet_*.p12", quoted(place.trim_end_matches('/')));
        let text = format!("Close the backups to others, {}:", server.as_user(server.account.user));
        let found =
            format!("The mode of {} lets every user in.", listed(exposed.iter().map(|(name, _)| name)));
        check = check.also(status, found).fixed_by([fix(text, [&command])]);
    }
    check
}
