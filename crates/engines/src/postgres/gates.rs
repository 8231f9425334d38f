//! Where `PostgresMain` takes a statement out of a client's message. The text is decrypted and in the
//! database's encoding by then, and all later users get it from the one pointer that is replaced.

use waitscope_host::{Host, Process};
use waitscope_model::probe::FieldValue;

use super::{
    Cluster,
    identity::{bytes, text},
    offsets::{ENCODING_NUMBER, NAME_BYTES, PORT_DATABASE_TO_USER, UTF8},
    versions::{CLIENT, STARTING},
};
use crate::{Gate, Gateway, Guarded, Sender, Unsupported};

const STAMP: &str = "SetCurrentStatementStartTimestamp";
const STRING: &str = "pq_getmsgstring";
/// The calls that read a Query message, and those that read a Parse message's name, text and count of parameters.
const QUERY: &[&str] = &[STAMP, STRING, "pq_getmsgend"];
const PARSE: &[&str] = &[STAMP, STRING, STRING, "pq_getmsgint"];

impl Guarded for Cluster {
    fn gateway(&self, _: &Host) -> Result<Gateway, Unsupported> {
        let unknown = || {
            Unsupported(
                "its machine code does not take statements in a way that is known to be safe to edit. That takes a build \
                 for x86-64 without link-time optimisation, such as Debian's"
                    .to_owned(),
            )
        };
        let gate = |calls, caches| {
            let text = self.image.result_handover("PostgresMain", calls).ok_or_else(unknown)?;
            Ok(Gate { text, length: None, caches })
        };
        let encoding = self.image.references("GetDatabaseEncoding").first().ok_or_else(unknown)?.address();
        let (port, database) = (self.image.address("MyProcPort")?, self.version.port_database);
        Ok(Gateway {
            gates: vec![gate(QUERY, false)?, gate(PARSE, true)?],
            main_forks: true,
            // The commands of replication come the same way.
            exempt: self.image.address("am_walsender")?,
            fields: vec![
                bytes(self.plan.own_pid, &[], 4),
                text(port, &[database + PORT_DATABASE_TO_USER, 0], NAME_BYTES),
                text(port, &[database, 0], NAME_BYTES),
                text(self.image.address("application_name")?, &[0], NAME_BYTES),
                bytes(encoding, &[ENCODING_NUMBER], 4),
            ],
            notes: Vec::new(),
        })
    }

    fn serves_clients(&self, process: &Process) -> bool {
        let role = process.memory().ok().and_then(|memory| memory.u32(self.plan.role));
        let role = role.and_then(|role| self.version.roles.get(role as usize).copied());
        matches!(role, Some(CLIENT | STARTING)) && process.stat().is_ok_and(|it| it.parent == self.main_pid)
    }

    fn sender(&self, _: &Process, fields: &[FieldValue]) -> Option<Sender> {
        let field = |at: usize| fields.get(at).copied().flatten();
        let number = |at| Some(u32::from_ne_bytes(*field(at)?.first_chunk()?));
        let string = |at| field(at).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Some(Sender {
            pid: number(0),
            user: string(1),
            database: string(2),
            application: string(3),
            is_backup: matches!(field(3), Some(b"pg_dump" | b"pg_dumpall" | b"pg_restore")),
            is_utf8: number(4) == Some(UTF8),
        })
    }

    fn refused_text(&self, reason: &str) -> String {
        // A syntax error comes in any state of a transaction, and leaves nothing prepared.
        format!("'{reason}'")
    }

    fn cache_advice(&self, pids: &[u32]) -> String {
        let list: Vec<String> = pids.iter().map(u32::to_string).collect();
        let which = if pids.is_empty() {
            "application_name = 'NAME'".into()
        } else {
            format!("pid IN ({})", list.join(", "))
        };
        format!(
            "To clear them, run DEALLOCATE ALL in the session, or end it:\n  \
             SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {which};"
        )
    }
}
