//! A connection, held by a `mariadb` client process.

use std::{
    io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write},
    process::{Child, Command},
};

use crate::{Error, system};

/// The client prints this itself after each request, so the server sees only the caller's statements.
const END: &str = "waitscope-end-of-reply";

/// It may be used from any thread, and is ended with the one that made it.
pub struct MariaDbSession {
    /// Its `CONNECTION_ID()`.
    pub id: u32,
    client: Child,
    requests: PipeWriter,
    replies: BufReader<PipeReader>,
}

impl MariaDbSession {
    pub(super) fn start(mut command: Command) -> Result<Self, Error> {
        command.args(["--batch", "--unbuffered", "--force", "--skip-column-names", "--skip-reconnect"]);
        command.args(["--comments", "--default-character-set=utf8mb4"]);
        let spawn = move || {
            let ((input, requests), (replies, output)) = (io::pipe()?, io::pipe()?);
            let client = command.stdin(input).stderr(output.try_clone()?).stdout(output).spawn()?;
            // The command holds the client's ends of the pipes, which would hide its exit.
            drop(command);
            Ok(Self { id: 0, client, requests, replies: BufReader::new(replies) })
        };
        let mut session = spawn().map_err(system("run mariadb"))?;
        // The client's warnings come first.
        let lines = session.rows("SELECT CONNECTION_ID()")?.concat();
        let id = lines.last().and_then(|id| id.parse().ok());
        session.id = id.ok_or_else(|| Error::Program { program: "mariadb", output: lines.join("\n") })?;
        Ok(session)
    }

    /// Statements between semicolons are sent one by one. The client's `DELIMITER` command changes that.
    pub fn run(&mut self, sql: &str) -> Result<(), Error> {
        self.rows(sql).map(drop)
    }

    /// A null is `NULL`, and a tab, line break or backslash in a value is escaped.
    pub fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>, Error> {
        self.send(sql);
        self.finish()
    }

    /// The first of the first row.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>, Error> {
        Ok(self.rows(sql)?.into_iter().flatten().next().filter(|value| value != "NULL"))
    }

    /// Starts a request without waiting for it. `finish` must follow.
    pub fn send(&mut self, sql: &str) {
        // If the client has gone, `finish` gives its last words.
        let _ = self.requests.write_all(format!("{sql}\n;\nsystem echo {END}\n").as_bytes());
    }

    pub fn finish(&mut self) -> Result<Vec<Vec<String>>, Error> {
        let mut lines = Vec::new();
        let mut is_whole = false;
        for line in (&mut self.replies).split(b'\n') {
            let line = line.map_err(system("read from mariadb"))?;
            is_whole = line == END.as_bytes();
            if is_whole {
                break;
            }
            lines.push(String::from_utf8_lossy(&line).into_owned());
        }
        if !is_whole || lines.iter().any(|line| line.starts_with("ERROR ")) {
            return Err(Error::Program { program: "mariadb", output: lines.join("\n") });
        }
        Ok(lines.iter().map(|line| line.split('\t').map(str::to_owned).collect()).collect())
    }
}

impl Drop for MariaDbSession {
    fn drop(&mut self) {
        let _ = self.client.kill().and_then(|()| self.client.wait());
    }
}
