//! `opiprs`, which every hard parse calls with the text and its length, as Luca Canali found.

use waitscope_host::{Host, Process};
use waitscope_model::probe::{FieldValue, Register};

use super::{instance::Running, processes::Role};
use crate::{Gate, Gateway, Guarded, Sender, Unsupported, gates::THREADED};

const UNPROVEN: &str = "guard has not yet been run against a real Oracle Database, only against a stand-in. \
    Try it on a copy first.";

impl Guarded for Running {
    fn gateway(&self, host: &Host) -> Result<Gateway, Unsupported> {
        if self.kin.members(host).iter().any(Role::holds_threaded_sessions) {
            return Err(Unsupported(format!("with THREADED_EXECUTION, {THREADED}")));
        }
        let text = self.parser.clone().ok_or_else(|| {
            Unsupported("its program has no function `opiprs` for x86-64 that begins as expected".to_owned())
        })?;
        let unknown = if self.columns.is_some() { "an application" } else { "a user or an application" };
        Ok(Gateway {
            gates: vec![Gate { text, length: Some(Register::Rdx as u8), caches: true }],
            main_forks: false,
            exempt: 0,
            fields: Vec::new(),
            notes: vec![
                UNPROVEN.to_owned(),
                format!("Rules that are limited to {unknown} never match here, since that is not known."),
            ],
        })
    }

    fn serves_clients(&self, process: &Process) -> bool {
        self.kin.includes(process)
            && matches!(Role::of_thread(process), Some(Role::Foreground | Role::Server(_)))
    }

    fn sender(&self, process: &Process, _: &[FieldValue]) -> Option<Sender> {
        let who = || self.columns.as_ref()?.who(&process.memory().ok()?, self.session_of(process)?.0);
        let (pid, user) = self.serves_clients(process).then(who)?.unzip();
        Some(Sender { pid, user, database: Some(self.kin.sid.clone()), ..Sender::default() })
    }

    fn refused_text(&self, reason: &str) -> String {
        // No statement starts so, which gives ORA-00900.
        reason.to_owned()
    }

    fn cache_advice(&self, _: &[u32]) -> String {
        "To clear one, purge its cursor with DBMS_SHARED_POOL.PURGE. To clear all, at the price of parsing everything again:\n  \
         ALTER SYSTEM FLUSH SHARED_POOL;"
            .to_owned()
    }
}
