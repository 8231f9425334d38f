//! Whose samples they were: statements, wait events, sessions, and work that is not shown.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};
use waitscope_analysis::cpu::{FunctionShare, LayerShare, RoleShare, SessionShare, WorkKind};
use waitscope_model::{Frame, Layer};

use super::functions::way;
use super::{Writer, columns, words};
use crate::columns::pid_name;
use crate::text::findings::one_line;
use crate::text::screen::{FAINT, PLAIN, SQL};
use crate::units::{seconds, share};

const LINES_OF_SQL: usize = 2;
const MOST_FRAMES_OF_SLEEP: usize = 8;
const NOTABLE_SHARE: f64 = 0.1;
const MOST_OTHER_ROLES: usize = 5;

impl Writer<'_> {
    fn owner_item(&self, entry: &impl Serialize, layers: &[LayerShare]) -> Value {
        let mut item = self.item(entry);
        item["mainly"] = json!(layers.first().map(|it| format!("{} {}", it.name, share(it.figures.share))));
        item
    }

    pub(super) fn statements(&mut self) -> io::Result<()> {
        let all = &self.profile.statements;
        let items: Vec<_> = all.iter().take(self.top).map(|it| self.owner_item(it, &it.layers)).collect();
        if items.is_empty() {
            return Ok(());
        }
        let table = self.begin_table("Statements", columns::STATEMENTS, &items)?;
        for (statement, item) in all.iter().zip(&items) {
            self.screen.item(2, &table, item, PLAIN)?;
            self.excerpt(4, SQL, &one_line(&statement.text), LINES_OF_SQL)?;
        }
        self.rest("statement", all.iter().map(|it| it.figures.share))
    }

    pub(super) fn waits(&mut self) -> io::Result<()> {
        let (all, off_cpu) = (&self.profile.waits, self.profile.off_cpu);
        if self.top == 0 || !off_cpu && all.iter().all(|it| it.name.is_none()) {
            return Ok(());
        }
        let mut items: Vec<_> = all.iter().take(self.top).map(|it| self.item(it)).collect();
        items.iter_mut().filter(|it| it["name"].is_null()).for_each(|it| it["name"] = json!(words::NO_WAIT));
        let title =
            if off_cpu { "Wait events, each with its main stack" } else { "On CPU inside wait events" };
        let table = self.begin_table(title, columns::WAITS, &items)?;
        for (wait, item) in all.iter().zip(&items) {
            self.screen.item(2, &table, item, PLAIN)?;
            if off_cpu {
                let stack = way(self.up_to_the_kernel(&wait.stack), MOST_FRAMES_OF_SLEEP);
                self.excerpt(4, FAINT, &format!("{} in {stack}", share(wait.stack_share)), 2)?;
            }
        }
        self.rest("wait event", all.iter().map(|it| it.figures.share))
    }

    /// Every sleep ends in the scheduler, so it is the program's frames that tell one from another.
    fn up_to_the_kernel<'a>(&self, stack: &'a [String]) -> &'a [String] {
        let is_in_program = |name: &String| {
            let is_it = |it: &&FunctionShare| it.name == *name;
            self.profile.functions.iter().filter(is_it).all(|it| it.module.as_deref() != Some(Frame::KERNEL))
        };
        &stack[..stack.iter().rposition(is_in_program).map_or(stack.len(), |last| last + 1)]
    }

    pub(super) fn sessions(&mut self) -> io::Result<()> {
        let (roles, sessions) = (&self.profile.roles, &self.profile.sessions);
        if roles.len() > 1 {
            self.roles("Kinds of process", roles, self.top)?;
            self.rest("kind", roles.iter().map(|it| it.figures.share))?;
        }
        // With one thread for each command, they would be the same lines.
        if self.profile.work.is_empty() && sessions.len() == roles.len() && roles.len() > 1 {
            return Ok(());
        }
        let item = |session: &SessionShare| {
            let mut item = self.owner_item(session, &session.layers);
            let names: Vec<_> =
                [&session.user, &session.application].into_iter().flatten().cloned().collect();
            item["process"] = json!(pid_name(session.pid, session.serial, session.host_pid));
            item["who"] = json!(if names.is_empty() { session.role.clone() } else { names.join(", ") });
            item
        };
        let items: Vec<_> = sessions.iter().take(self.top).map(item).collect();
        let title = if self.profile.work.is_empty() { "Threads" } else { "Sessions" };
        self.table(title, columns::SESSIONS, &items)?;
        self.rest(&title[..title.len() - 1].to_lowercase(), sessions.iter().map(|it| it.figures.share))
    }

    fn roles(&mut self, title: &str, roles: &[RoleShare], most: usize) -> io::Result<()> {
        let items: Vec<_> = roles.iter().take(most).map(|it| self.owner_item(it, &it.layers)).collect();
        self.table(title, columns::ROLES, &items)
    }

    pub(super) fn other_work(&mut self) -> io::Result<()> {
        for work in self.profile.work.iter().filter(|it| !it.is_shown && it.figures.share > 0.0) {
            let (name, flag) = match work.name {
                WorkKind::Db => ("DB time", "db"),
                WorkKind::Idle => ("Between calls", "idle"),
                WorkKind::Background => ("Background", "background"),
            };
            let time = work.figures.seconds.map(|it| format!("~{}, ", seconds(it))).unwrap_or_default();
            let title = format!(
                "{name}, not counted above: {time}{} of all (--work {flag})",
                share(work.figures.share)
            );
            match work.name {
                WorkKind::Background if !work.roles.is_empty() && self.top > 0 => {
                    self.roles(&title, &work.roles, self.top.min(MOST_OTHER_ROLES))?;
                }
                _ => self.heading(&title)?,
            }
            // Pages are often decrypted by the threads that read them, for sessions that only wait.
            let layers = work.roles.iter().flat_map(|role| &role.layers);
            let encryption =
                layers.filter(|it| it.name == Layer::Encryption.name()).filter_map(|it| it.figures.seconds);
            let encryption: f64 = encryption.sum();
            if work.figures.seconds.is_some_and(|all| encryption > NOTABLE_SHARE * all) {
                self.paragraph(
                    2,
                    PLAIN,
                    &format!("Of that, ~{} is encryption and hashing.", seconds(encryption)),
                )?;
            }
        }
        Ok(())
    }
}
