//! ORA-27140, and the ORA-27300 to ORA-27303 that give its details. These go by punctuation, so any language will do.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Meaning,
    messages::{Message, NEARBY},
};
use crate::check::{fix, pattern};

const ATTACH_FAILED: u32 = 27140;
const CREATE_FAILED: u32 = 27154;
const OPERATION: u32 = 27300;
const SYSTEM_MESSAGE: u32 = 27301;
const PLACE: u32 = 27302;
const MORE: u32 = 27303;

static OPERATION_AND_STATUS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)[:：]\s*([A-Za-z0-9_]+).*?[:：]\s*(-?[0-9]{1,9})"));
static AFTER_COLON: LazyLock<Regex> = LazyLock::new(|| pattern(r"[:：]\s*([^\n]+)"));
static IDS: LazyLock<Regex> = LazyLock::new(|| {
    let id = r"\s*=\s*([0-9]{1,10})(?:\s*\(([^)]+)\))?";
    pattern(&format!(r"startup\s*e([gu])id{id}\s*,\s*current\s*e[gu]id{id}"))
});

/// Its messages have rising numbers.
pub struct Stack(Vec<Message>);

/// A user or a group.
struct Id<'a> {
    number: u32,
    name: Option<&'a str>,
}

impl std::fmt::Display for Id<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", self.number, self.name.map_or(String::new(), |name| format!(" ({name})")))
    }
}

impl Stack {
    pub fn has_place_for(message: &Message) -> bool {
        matches!(message.oracle_number(), Some(ATTACH_FAILED | CREATE_FAILED | OPERATION..=MORE))
    }

    pub fn new(first: Message) -> Self {
        Self(vec![first])
    }

    pub fn goes_on_with(&self, next: &Message) -> bool {
        let last = &self.0[self.0.len() - 1];
        next.oracle_number() >= Some(OPERATION)
            && next.oracle_number() > last.oracle_number()
            && next.line - last.line <= NEARBY
            && next.is_only_named == last.is_only_named
    }

    pub fn push(&mut self, next: Message) {
        self.0.push(next);
    }

    pub fn first(&self) -> &Message {
        &self.0[0]
    }

    fn text(&self, number: u32) -> &str {
        let message = self.0.iter().find(|it| it.oracle_number() == Some(number) && !it.is_only_named);
        message.map_or("", |it| &it.text)
    }

    pub fn meaning(&self) -> Meaning {
        let after_colon = |number| Some(AFTER_COLON.captures(self.text(number))?.get(1)?.as_str().trim());
        let failure = OPERATION_AND_STATUS.captures(self.text(OPERATION));
        let operation = failure.as_ref().map(|found| &found[1]);
        let status = failure.as_ref().and_then(|found| found[2].parse::<u32>().ok());
        let (said, place) =
            (after_colon(SYSTEM_MESSAGE), after_colon(PLACE).and_then(|it| it.split(' ').next()));
        // A terminal breaks a line anywhere, even within a name.
        let more = self.text(MORE).replace('\n', "");
        let ids = IDS.captures(&more);
        let id = |at: usize| {
            let ids = ids.as_ref()?;
            Some(Id { number: ids[at].parse().ok()?, name: ids.get(at + 1).map(|name| name.as_str()) })
        };

        let head = self.first().oracle_number();
        let mut meaning = match (operation, ids.as_ref().map(|found| &found[1])) {
            (Some("invalid_euid"), _) | (_, Some("u")) => other_user(id(2).zip(id(4))),
            (Some("invalid_egid"), _) | (_, Some("g")) => other_group(id(2).zip(id(4))),
            (Some("semget"), _) if status == Some(libc::ENOSPC as u32) => too_few_semaphores(),
            (None, _) if head == Some(ATTACH_FAILED) => without_details(),
            _ => other_failure(),
        };
        if let Some(operation) = operation {
            let status = status.map_or(String::new(), |status| format!(" with status {status}"));
            let said = said.map_or(String::new(), |said| format!(" ({said})"));
            let place = place.map_or(String::new(), |place| format!(", in Oracle's {place}"));
            meaning.found =
                format!("{} The step {operation} failed{status}{said}{place}.", meaning.found).trim().into();
        }
        meaning.code.clone_from(&self.first().code);
        meaning.along_with = self.0[1..].iter().map(|message| message.code.clone()).collect();
        let other = after_colon(MORE).filter(|_| ids.is_none());
        meaning.found.extend(other.map(|other| format!(" Oracle adds: {other}.")));
        if meaning.found.is_empty() {
            meaning.found = "The text lacks the ORA-27300 that would say which.".to_owned();
        }
        meaning
            .value("operation", operation)
            .value("status", status)
            .value("os_message", said)
            .value("function", place)
            .value("information", other)
    }
}

fn other_group(ids: Option<(Id, Id)>) -> Meaning {
    let (found, group) = match &ids {
        Some((started, now)) => (
            format!("The instance started with group {started}, but the new process has group {now}."),
            started.number.to_string(),
        ),
        None => (
            "The new process has another group than the instance started with.".to_owned(),
            "STARTUP_GROUP".into(),
        ),
    };
    let fixes = vec![
        fix(
            "See whether it is still so, and whether other instances need the new group:",
            ["sudo waitscope doctor"],
        ),
        fix(
            "If none does, change the group back as the home's owner, and set the mode again, which chgrp clears:",
            [&format!("chgrp {group} \"$ORACLE_HOME/bin/oracle\""), "chmod 6751 \"$ORACLE_HOME/bin/oracle\""],
        ),
        fix(
            "Or restart the instance, with srvctl if Clusterware manages it. It then takes the new group.",
            [],
        ),
    ];
    let why = "A server process takes its group from bin/oracle, which is setgid, and may use the instance's semaphores \
        only with the group that created them. Clusterware gives that file the ASM devices' group whenever it starts an \
        instance of the same home. A relink gives it the primary group of whoever links.";
    let (started, now) = ids.unzip();
    Meaning {
        title: "The group of bin/oracle changed under the instance",
        found,
        why,
        fixes,
        ..Meaning::default()
    }
    .value("startup_egid", started.as_ref().map(|id| id.number))
    .value("startup_group", started.and_then(|id| id.name))
    .value("current_egid", now.as_ref().map(|id| id.number))
    .value("current_group", now.and_then(|id| id.name))
}

fn other_user(ids: Option<(Id, Id)>) -> Meaning {
    let found = ids.as_ref().map_or(
        "The new process has another user than the instance.".to_owned(),
        |(started, now)| {
            format!("The instance started as user {started}, but the new process runs as user {now}.")
        },
    );
    let why = "A server process takes its user from bin/oracle. Without setuid, or on a nosuid mount, it keeps that of \
        whoever starts it, such as the listener's.";
    let fixes = vec![
        fix("See which it is:", ["sudo waitscope doctor"]),
        fix("If the mode was lost, set it as the home's owner:", ["chmod 6751 \"$ORACLE_HOME/bin/oracle\""]),
    ];
    Meaning { title: "A new process has the wrong user", found, why, fixes, ..Meaning::default() }
        .value("startup_euid", ids.as_ref().map(|(started, _)| started.number))
        .value("current_euid", ids.map(|(_, now)| now.number))
}

fn too_few_semaphores() -> Meaning {
    Meaning {
        title: "The kernel has no semaphores left",
        why: "No disk is full. An instance needs a semaphore for each of its processes, and kernel.sem limits them: the \
            second number in all, and the fourth their sets.",
        fixes: vec![fix(
            "Compare the use with the limits, and raise those in /etc/sysctl.d:",
            ["ipcs -su; sysctl kernel.sem"],
        )],
        ..Meaning::default()
    }
}

fn without_details() -> Meaning {
    Meaning {
        title: "A process could not use the instance's semaphores",
        found: "The text lacks the ORA-27300 to ORA-27303 that would say why.".to_owned(),
        why: "Most often the group or the mode of bin/oracle has changed since the instance started.",
        fixes: vec![fix("Check that on the database's host:", ["sudo waitscope doctor"])],
        ..Meaning::default()
    }
}

fn other_failure() -> Meaning {
    Meaning {
        title: "A call to the operating system failed",
        why: "The status is usually the system's error number. The cause of this one is not known here.",
        fixes: vec![fix("Check the limits around the instance:", ["sudo waitscope doctor"])],
        ..Meaning::default()
    }
}
