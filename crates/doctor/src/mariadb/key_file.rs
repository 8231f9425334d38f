//! The key file and its password, by their places, owners and modes.

use std::{
    io,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
    time::Duration,
};

use waitscope_analysis::checks::{Check, Status};
use waitscope_sql::Connection;

use super::settings::{Password, Settings};
use crate::{
    check::{Filling, Topic, fix, listed, quoted, reason},
    key_files,
    server::{Entry, Files, Server},
};

const KEY_FILE: Topic = Topic {
    id: "key-file",
    title: "Key file",
    why: "The server reads it only at its start. The encrypted tables are lost with it.",
};
/// The server's start is known only so well.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub fn check(server: Option<&Server>, version: Option<&str>, login: Option<&mut Connection>) -> Check {
    let Some(server) = server else {
        return KEY_FILE
            .found(Status::Unchecked, "The server does not run on this host. Run doctor on its own.");
    };
    let (mut settings, files) =
        match server.files().and_then(|files| Ok((Settings::of(server, version, &files)?, files))) {
            Ok(found) => found,
            Err(error) => return KEY_FILE.unreadable("the server's settings", &error),
        };
    login.into_iter().for_each(|login| settings.ask(login));
    let faults = std::mem::take(&mut settings.faults);
    let check = as_set(server, settings, &files);
    if faults.is_empty() {
        return check;
    }
    let found = format!(
        "The server does not read all of {}. Its next start may fail, or have no keys.",
        listed(faults)
    );
    let text =
        "Mend that: the server takes plain UTF-8, with a line feed after every line. Then see what it gets:";
    check.also(Status::Problem, found).fixed_by([fix(text, ["mariadbd --print-defaults"])])
}

fn as_set(server: &Server, settings: Settings, files: &Files) -> Check {
    let gaps = format!("Cannot read the settings in {}.", listed(&settings.gaps));
    let check = match &settings.key_file {
        None if settings.gaps.is_empty() => return KEY_FILE.found(Status::Ok, "Its settings name none."),
        None => return KEY_FILE.found(Status::Unchecked, gaps),
        Some(path) => KEY_FILE.found(Status::Ok, "").value("path", &*path.to_string_lossy()),
    };
    // The server works in its data folder.
    let data = server.link("cwd").ok().or(settings.data).unwrap_or_default();
    let place = Place { server, files, data: &data };
    let check = settings.key_file.iter().fold(check, |check, path| place.secret(check, "The key file", path));
    let check = place.password(check, &settings.password);
    if settings.gaps.is_empty() { check } else { check.also(Status::Unchecked, gaps) }
}

struct Place<'a> {
    server: &'a Server,
    files: &'a Files,
    data: &'a Path,
}

impl Place<'_> {
    fn secret(&self, check: Check, name: &str, path: &Path) -> Check {
        let path = self.data.join(path);
        let entry = match self.files.find(&path) {
            _ if path.is_relative() => {
                return check.also(
                    Status::Unchecked,
                    format!("{name} is {}, in a folder not known.", path.display()),
                );
            }
            // 11.8 reads keys from one, and any version a password.
            Ok(entry) if entry.metadata.file_type().is_fifo() => {
                let found =
                    format!("{name} is the named pipe {}. Check what feeds it.", entry.path.display());
                return check.also(Status::Unchecked, found);
            }
            Ok(entry) => entry,
            Err(_) if path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER) => {
                return check
                    .also(Status::Unchecked, format!("{name} is {}, which is not UTF-8.", path.display()));
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let found = format!("{name} is {}, and it takes root to look at it.", path.display());
                return check.also(Status::Unchecked, found);
            }
            Err(error) => {
                let found = format!(
                    "{name} is {}: {}. The next start will have no keys.",
                    path.display(),
                    reason(&error)
                );
                let text = "Put it back from a backup. If there is none, do not stop the server before you have dumped the \
                    encrypted tables, which are lost with their keys:";
                return check
                    .also(Status::Problem, found)
                    .fixed_by([fix(text, ["mariadb-dump --all-databases > rescued.sql"])]);
            }
        };
        let found =
            format!("{name} is {} ({}).", entry.path.display(), key_files::ownership(self.server, &entry));
        let mut check =
            key_files::judge(check.also(Status::Ok, found), self.server, self.files, "It", &entry);
        if self.data.parent().is_some() && entry.path.starts_with(self.data) {
            check = check
                .also(
                    Status::Warning,
                    "It lies in the data folder, so a copy of that has the data and its keys.",
                )
                .fixed_by([fix(
                    "Copy it elsewhere, name that in the settings, restart, and then remove this one.",
                    [],
                )]);
        }
        if self.is_newer_than_the_server(&entry) {
            let text = "Before the next restart, compare it with a backup. A key that was removed or changed takes its tables \
                with it.";
            check = check
                .also(Status::Warning, "It has changed since the server read it.")
                .fixed_by([fix(text, [])]);
        }
        check
    }

    fn is_newer_than_the_server(&self, entry: &Entry) -> bool {
        let times = entry.metadata.modified().ok().zip(self.server.started());
        times.is_some_and(|(changed, started)| changed > started + CLOCK_SLACK)
    }

    fn password(&self, check: Check, password: &Password) -> Check {
        let moving = fix(
            "Put the password into a file of mode 0600, and name that in the settings:",
            ["file_key_management_filekey = FILE:/etc/mysql/encryption/keyfile.key"],
        );
        match password {
            Password::None => check.also(Status::Note, "It has no password, so the keys are in clear text."),
            Password::InFile(path) => self.secret(check, "Its password's file", path),
            Password::OnCommandLine => check
                .also(
                    Status::Problem,
                    "Its password is on the server's command line, which every user can see.",
                )
                .fixed_by([moving]),
            Password::InOptionFile(path) => {
                let check =
                    check.also(Status::Warning, format!("Its password is written in {}.", path.display()));
                let exposed = self
                    .files
                    .find(path)
                    .ok()
                    .filter(|it| it.is_within_reach_of_all && it.mode() & 0o004 != 0);
                let Some(entry) = exposed else { return check.fixed_by([moving]) };
                let text = format!("Until then, close that file, {}:", self.server.as_user(0));
                let (group, path) = (self.server.account.group, quoted(&entry.path));
                let command = match entry.metadata.uid() == self.server.account.user {
                    true => format!("chmod o-rwx {path}"),
                    false => format!("chgrp {group} {path} && chmod g+r,o-rwx {path}"),
                };
                check
                    .also(Status::Problem, "Every user may read that.")
                    .fixed_by([moving, fix(text, [&command])])
            }
            Password::Somewhere => check
                .also(
                    Status::Warning,
                    "Its password is among the server's variables, which any login may read.",
                )
                .fixed_by([moving]),
        }
    }
}
