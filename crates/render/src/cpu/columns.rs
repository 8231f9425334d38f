//! The columns of a profile of stacks, for the terminal and the page.

use crate::columns::{Column, SHARE, Unit, column};

const TIME: Column =
    column("seconds", "Time", Unit::Seconds, "Estimated from samples, and summed over processes");
const BAR: Column = column("share", "", Unit::Bar, "");
const SAMPLES: Column = column("samples", "Samples", Unit::Count, "The fewer, the less certain the share");
const FUNCTION: Column = column("name", "Function", Unit::Text, "A function, or its module and address");
const MODULE: Column = column("module", "Module", Unit::Text, "The program or library that holds it");
const LAYER: Column = column("layer", "Layer", Unit::Text, "Where most of its own time counts");
const OWN_LAYER: Column = column("layer", "Layer", Unit::Text, "What it is for, whoever calls it");
const SELF: Column = column("self_share", "Self", Unit::Share, "Share in which it was running itself");
const TOTAL: Column = column("total", "Total", Unit::Figure, "Share with all that it called");
const MAINLY: Column = column("mainly", "Mainly", Unit::Text, "Its largest layer");

pub(super) const LAYERS: &[Column] = &[
    column("name", "Layer", Unit::Text, "What the time was for, decided from the whole stack"),
    TIME,
    SHARE,
    BAR,
    SAMPLES,
];
pub(super) const BY_SELF: &[Column] = &[FUNCTION, SELF, TOTAL, LAYER, MODULE];
pub(super) const BY_TOTAL: &[Column] = &[FUNCTION, TOTAL, SELF, OWN_LAYER, MODULE];
pub(super) const NEIGHBOURS: &[Column] = &[FUNCTION, TIME, SHARE, BAR, OWN_LAYER, MODULE];
pub(super) const STATEMENTS: &[Column] =
    &[column("id", "Statement", Unit::Text, "The id that --statement takes"), TIME, SHARE, MAINLY];
pub(super) const WAITS: &[Column] = &[
    column("name", "Wait event", Unit::Text, "What the server said that it was waiting for"),
    column("class", "Class", Unit::Text, "The server's class for the wait event"),
    TIME,
    SHARE,
    BAR,
    SAMPLES,
];
pub(super) const SESSIONS: &[Column] = &[
    column("process", "Pid", Unit::Text, "The pid that the database shows, or in perf's files, the thread's"),
    column("who", "Who", Unit::Text, "The user and application, or the role or command"),
    TIME,
    SHARE,
    MAINLY,
];
pub(super) const ROLES: &[Column] =
    &[column("role", "Process", Unit::Text, "The kind of process, or its command"), TIME, SHARE, MAINLY];
