//! A SQL*Plus child process, told everything through a pipe so that its arguments hold no login.
//!
//! It is set to print HTML. Every release has that, and there no value can pass for a separator or an error.

use std::{
    io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};
use waitscope_engines::LocalClient;

use crate::{Driver, Error, ErrorKind, PASSWORD_VARIABLE, Row, variable};

const END: &str = "waitscope-end-of-reply";
/// A login runs the site's `glogin.sql`, which may have set anything.
const SETTINGS: &str = "WHENEVER SQLERROR CONTINUE\nCLEAR COLUMNS\nCLEAR BREAKS\nCLEAR COMPUTES\n\
    SET DEFINE OFF ECHO OFF FEEDBACK OFF TIMING OFF PAUSE OFF AUTOTRACE OFF SERVEROUTPUT OFF\n\
    SET SQLBLANKLINES ON TAB OFF WRAP ON LINESIZE 32767 PAGESIZE 50000 ARRAYSIZE 1000 NUMWIDTH 40\n\
    SET NUMFORMAT \"\"\nSET NULL \"\"\nSET MARKUP HTML ON ENTMAP ON SPOOL OFF PREFORMAT OFF";

pub struct SqlPlus {
    child: Child,
    /// Closing it ends the child.
    requests: Option<PipeWriter>,
    replies: BufReader<PipeReader>,
}

fn program() -> PathBuf {
    let of_home = variable("ORACLE_HOME").map(|home| Path::new(&home).join("bin/sqlplus"));
    of_home.filter(|path| path.exists()).unwrap_or_else(|| "sqlplus".into())
}

fn command_of(client: &LocalClient) -> Command {
    let mut command = Command::new(&client.program);
    command.env_clear().envs(client.variables.iter().cloned());
    let (user, group) = (Uid::from_raw(client.account.user), Gid::from_raw(client.account.group));
    let others: Vec<_> = client.account.other_groups.iter().copied().map(Gid::from_raw).collect();
    let become_owner =
        move || Ok(setgroups(&others).and_then(|()| setgid(group)).and_then(|()| setuid(user))?);
    // SAFETY: the closure makes three system calls, and touches no lock or allocator.
    unsafe { command.pre_exec(become_owner) };
    command
}

impl SqlPlus {
    pub fn open(logon: &str, password: Option<&str>, client: Option<&LocalClient>) -> Result<Self, Error> {
        if password.is_some_and(|password| password.contains(['"', '\n', '\r'])) {
            return Err(ErrorKind::Password.because("no Oracle password has a double quote or a line break"));
        }
        // The instance chose the program's path. No real one runs as root.
        if let Some(client) = client.filter(|client| client.account.user == 0) {
            return Err(ErrorKind::Other.because(format!(
                "the instance runs as root, so its {} is not run. Log in over the network",
                client.program.display()
            )));
        }
        let mut sqlplus = Self::start(client.map_or_else(|| Command::new(program()), command_of)).map_err(|error| {
            ErrorKind::Other.because(match client {
                Some(client) => format!(
                    "cannot run {}: {error}. Log in over the network, as in \"sys@HOST/SERVICE as sysdba\"",
                    client.program.display()
                ),
                None => format!(
                    "cannot run sqlplus: {error}. Set ORACLE_HOME and ORACLE_SID, as `. oraenv` does, or put it on the PATH"
                ),
            })
        })?;
        sqlplus.ask(&format!("SET DEFINE OFF\nCONNECT {logon}")).map_err(|error| {
            let said = error.to_string();
            // Its complaints may quote their input. Without a user, no password would help.
            match password {
                Some(password) if !password.is_empty() => error.kind.because(said.replace(password, "…")),
                _ if error.kind == ErrorKind::Lost => error,
                _ => ErrorKind::Other.because(said).with_remedy("Run this as a member of the dba group"),
            }
        })?;
        // A setting that this user may not change draws a complaint, and then has its usual value.
        sqlplus.exchange(SETTINGS)?;
        Ok(sqlplus)
    }

    fn start(mut command: Command) -> io::Result<Self> {
        let ((input, requests), (replies, output)) = (io::pipe()?, io::pipe()?);
        command.args(["-S", "-L", "/nolog"]).env("NLS_LANG", "AMERICAN_AMERICA.AL32UTF8");
        for name in ["NLS_NUMERIC_CHARACTERS", "SQLPATH", "ORACLE_PATH", PASSWORD_VARIABLE] {
            command.env_remove(name);
        }
        // It would run a `login.sql` in our folder. In a group of its own, Ctrl-C leaves it for a last query.
        command.current_dir("/").process_group(0);
        let child = command.stdin(input).stderr(output.try_clone()?).stdout(output).spawn()?;
        Ok(Self { child, requests: Some(requests), replies: BufReader::new(replies) })
    }

    fn exchange(&mut self, commands: &str) -> Result<Reply, Error> {
        // If it has gone, its last words say more than this error.
        let _ =
            self.requests.as_mut().map(|it| it.write_all(format!("{commands}\nPROMPT {END}\n").as_bytes()));
        let mut reply = Reply::default();
        for line in (&mut self.replies).split(b'\n').map_while(Result::ok) {
            if !reply.read(String::from_utf8_lossy(&line).trim_end_matches('\r')) {
                return Ok(reply);
            }
        }
        let said = reply.complaint.unwrap_or(reply.last_words);
        Err(ErrorKind::Lost.because(format!("sqlplus ended: {said}").trim_end_matches([':', ' '])))
    }

    fn ask(&mut self, commands: &str) -> Result<Vec<Row>, Error> {
        let reply = self.exchange(commands)?;
        let Some(complaint) = reply.complaint else { return Ok(reply.rows) };
        let code = complaint.strip_prefix("ORA-").and_then(|rest| rest.get(..5)?.parse().ok());
        let is_logged_off = complaint.starts_with("SP2-0640");
        Err(if is_logged_off { ErrorKind::Lost } else { code.map_or(ErrorKind::Other, super::kind_of) }
            .because(complaint))
    }
}

impl Driver for SqlPlus {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        self.ask(&format!("{}\n/", sql.trim()))
    }
}

impl Drop for SqlPlus {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.child.wait();
    }
}

#[derive(Default)]
pub struct Reply {
    pub rows: Vec<Row>,
    row: Row,
    /// The lines of the cell that is open.
    cell: Option<Vec<String>>,
    complaint: Option<String>,
    last_words: String,
}

impl Reply {
    /// Gives whether more is to come.
    pub fn read(&mut self, line: &str) -> bool {
        // A password that will soon expire, and what sqlplus says of tables that it can do without.
        const WARNINGS: [&str; 4] = ["ORA-28002", "ORA-28011", "ORA-28098", "SP2-0575"];
        match &mut self.cell {
            Some(lines) if line != "</td>" => lines.push(line.to_owned()),
            Some(_) => self.row.push(self.cell.take().and_then(|lines| value(&lines.join("\n")))),
            None if line.starts_with("<td") => self.cell = Some(Vec::new()),
            None if line == "</tr>" && !self.row.is_empty() => self.rows.push(std::mem::take(&mut self.row)),
            None if line.contains(END) => return false,
            None if WARNINGS.iter().any(|code| line.starts_with(code)) => {}
            None if line.starts_with("ORA-") || line.starts_with("SP2-") => {
                self.complaint = self.complaint.take().or_else(|| value(line));
            }
            None if !line.trim().is_empty() && !line.starts_with('<') => {
                line.clone_into(&mut self.last_words)
            }
            None => {}
        }
        true
    }
}

fn value(html: &str) -> Option<String> {
    let entities =
        [("<br>", ""), ("&nbsp;", " "), ("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
    let text = entities.iter().fold(html.to_owned(), |text, (entity, letter)| text.replace(entity, letter));
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use waitscope_host::Account;

    use super::*;

    #[test]
    fn no_instance_has_its_program_run_as_root() {
        let account = Account { user: 0, group: 0, other_groups: Vec::new() };
        let client = LocalClient { program: "/bin/true".into(), variables: Vec::new(), account };
        let refusal = SqlPlus::open("/ as sysdba", None, Some(&client)).err().unwrap();
        assert!(refusal.to_string().contains("runs as root"), "{refusal}");
    }
}
