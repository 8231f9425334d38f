//! The plugin's settings, from the server's option files and command line, or from the server itself.

use std::{
    io,
    path::{Path, PathBuf},
};

use waitscope_sql::Connection;

use crate::{
    check::reason,
    server::{Files, Server},
};

const GROUPS: [&str; 6] = ["mysqld", "mariadbd", "server", "mariadb", "client-server", "galera"];
const MOST_FILES: usize = 200;
const IN_FILE: &str = "FILE:";
/// It never sends the password itself.
const QUERY: &str = "SELECT @@file_key_management_filename, @@datadir, CASE \
    WHEN LEFT(@@file_key_management_filekey, 5) = BINARY 'FILE:' THEN @@file_key_management_filekey \
    WHEN @@file_key_management_filekey <> '' THEN 'given' END";

/// Where the key file's password is. The password is never kept.
#[derive(Clone, Default)]
pub enum Password {
    #[default]
    None,
    InFile(PathBuf),
    InOptionFile(PathBuf),
    OnCommandLine,
    Somewhere,
}

#[derive(Default)]
pub struct Settings {
    pub key_file: Option<PathBuf>,
    pub password: Password,
    pub data: Option<PathBuf>,
    /// The option files that could not be read.
    pub gaps: Vec<String>,
    files_read: usize,
}

impl Settings {
    /// What its next start will have.
    pub fn of(server: &Server, files: &Files) -> io::Result<Self> {
        let (mut settings, arguments) = (Self::default(), server.words("cmdline")?);
        let given = |flag: &str| arguments.iter().find_map(|it| it.strip_prefix(flag)).map(PathBuf::from);
        let in_folder =
            |variable, name| server.variable(variable).map(|folder| Path::new(&folder).join(name));
        let paths: Vec<_> = match given("--defaults-file=") {
            _ if given("--no-defaults").is_some() => Vec::new(),
            Some(only) => vec![only],
            None => {
                let own = in_folder("MARIADB_HOME", "my.cnf").or_else(|| in_folder("MYSQL_HOME", "my.cnf"));
                let more = [own, given("--defaults-extra-file="), in_folder("HOME", ".my.cnf")]
                    .into_iter()
                    .flatten();
                ["/etc/my.cnf", "/etc/mysql/my.cnf"].map(PathBuf::from).into_iter().chain(more).collect()
            }
        };
        let suffix = given("--defaults-group-suffix=").map(|it| it.to_string_lossy().into_owned());
        paths.iter().for_each(|path| settings.read(files, path, suffix.as_deref().unwrap_or_default()));
        let mut words = arguments.iter().peekable();
        while let Some(word) = words.next() {
            let Some(option) = word.strip_prefix("--") else { continue };
            let apart = || Some((option, words.peek().filter(|next| !next.starts_with('-'))?.as_str()));
            if let Some((name, value)) = option.split_once('=').or_else(apart) {
                settings.set(name, value, Password::OnCommandLine);
            }
        }
        Ok(settings)
    }

    /// The running server knows better. Without the plugin, it has no such settings.
    pub fn ask(&mut self, login: &mut Connection) {
        let Some([key_file, data, password]) =
            login.rows(QUERY).ok().and_then(|mut it| <[_; 3]>::try_from(it.pop()?).ok())
        else {
            return;
        };
        (self.key_file, self.data) = (key_file.map(Into::into), data.map(Into::into));
        self.gaps.clear();
        match (password, &self.password) {
            (Some(text), Password::InOptionFile(_) | Password::OnCommandLine)
                if !text.starts_with(IN_FILE) => {}
            (text, _) => {
                self.set("file_key_management_filekey", &text.unwrap_or_default(), Password::Somewhere)
            }
        }
    }

    fn set(&mut self, name: &str, value: &str, place: Password) {
        let path = Some(PathBuf::from(value)).filter(|_| !value.is_empty());
        match name.trim().replace('-', "_").trim_start_matches("loose_").trim_start_matches("plugin_") {
            "file_key_management_filename" => self.key_file = path,
            "datadir" => self.data = path,
            "file_key_management_filekey" if value.is_empty() => self.password = Password::None,
            "file_key_management_filekey" => {
                self.password =
                    value.strip_prefix(IN_FILE).map_or(place, |path| Password::InFile(path.into()));
            }
            _ => {}
        }
    }

    fn read(&mut self, files: &Files, path: &Path, suffix: &str) {
        self.files_read += 1;
        let text = match files.read(path) {
            _ if self.files_read > MOST_FILES => return,
            Ok(text) if path.is_absolute() => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound && path.is_absolute() => return,
            Err(error) => return self.gaps.push(format!("{} ({})", path.display(), reason(&error))),
            Ok(_) => return self.gaps.push(path.display().to_string()),
        };
        let mut is_the_servers = false;
        for line in text.lines().map(str::trim) {
            if self.files_read > MOST_FILES {
                return;
            } else if let Some(folder) = line.strip_prefix("!includedir") {
                let paths = files.list(folder.trim()).unwrap_or_else(|error| {
                    self.gaps
                        .extend((error.kind() != io::ErrorKind::NotFound).then(|| folder.trim().to_owned()));
                    Vec::new()
                });
                let included =
                    paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "cnf"));
                included.for_each(|path| self.read(files, path, suffix));
            } else if let Some(file) = line.strip_prefix("!include") {
                self.read(files, Path::new(file.trim()), suffix);
            } else if let Some((group, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                let group = group.trim().strip_suffix(suffix).unwrap_or(group.trim());
                // Such as mariadb-10.11.
                let unversioned =
                    group.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.').strip_suffix('-');
                is_the_servers = GROUPS.contains(&&unversioned.unwrap_or(group).to_lowercase()[..]);
            } else if let Some((name, value)) = line.split_once('=').filter(|_| is_the_servers) {
                self.set(name, unquoted(value.trim()), Password::InOptionFile(path.to_owned()));
            }
        }
    }
}

fn unquoted(value: &str) -> &str {
    let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.split(quote).next());
    quoted.unwrap_or_else(|| value.split('#').next().unwrap_or_default().trim_end())
}
