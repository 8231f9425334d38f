//! The plugin's settings, from the server's option files and command line, or from the server itself.

use std::{
    io,
    path::{Path, PathBuf},
};

use waitscope_host::{decoded, hidden_flaw};
use waitscope_sql::{Connection, OptionLine};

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
    /// Those that the server does not read as they were meant, each with the reason.
    pub faults: Vec<String>,
    files_read: usize,
}

/// Which groups of an option file the server reads.
struct Groups<'a> {
    suffix: &'a str,
    /// Such as 10.11.18. Without it, those of every version count.
    version: Option<&'a str>,
}

impl Groups<'_> {
    fn has(&self, group: &str) -> bool {
        let is_own = |group: &str| {
            let group = group.to_lowercase();
            let versioned =
                group.rsplit_once('-').filter(|(_, it)| it.starts_with(|it: char| it.is_ascii_digit()));
            let Some((name, number)) = versioned else { return GROUPS.contains(&&group[..]) };
            // 11.8 also reads [mariadb-11].
            let is_named = |version: &str| version.starts_with(&format!("{number}.")) && number != "10";
            ["mysqld", "mariadb", "mariadbd"].contains(&name) && self.version.is_none_or(is_named)
        };
        is_own(group) || group.strip_suffix(self.suffix).is_some_and(is_own)
    }
}

impl Settings {
    /// What its next start will have.
    pub fn of(server: &Server, version: Option<&str>, files: &Files) -> io::Result<Self> {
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
        let suffix = suffix
            .or_else(|| server.variable("MARIADB_GROUP_SUFFIX").or(server.variable("MYSQL_GROUP_SUFFIX")));
        let groups = Groups { suffix: suffix.as_deref().unwrap_or_default(), version };
        paths.iter().for_each(|path| settings.read(files, path, &groups));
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
        match name
            .to_ascii_lowercase()
            .replace('-', "_")
            .trim_start_matches("loose_")
            .trim_start_matches("plugin_")
        {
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

    fn read(&mut self, files: &Files, path: &Path, groups: &Groups) {
        self.files_read += 1;
        let bytes = match files.bytes(path) {
            _ if self.files_read > MOST_FILES => return,
            Ok(bytes) if path.is_absolute() => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound && path.is_absolute() => return,
            Err(error) => return self.gaps.push(format!("{} ({})", path.display(), reason(&error))),
            Ok(_) => return self.gaps.push(path.display().to_string()),
        };
        let fault = if files.find(path).is_ok_and(|it| it.may_be_changed_by_all()) {
            Some("may be changed by every user".to_owned())
        } else {
            let stop = self.follow(&String::from_utf8_lossy(&bytes), files, path, groups).err();
            hidden_flaw(&bytes).map(str::to_owned).or(stop)
        };
        let meant = decoded(&bytes).to_lowercase().replace('-', "_");
        let matters = ["file_key_management", "include"].iter().any(|word| meant.contains(word));
        self.faults.extend(fault.filter(|_| matters).map(|fault| format!("{} (it {fault})", path.display())));
    }

    /// Goes as far as the server does. The error says why that is not the end, and follows "it".
    fn follow(&mut self, text: &str, files: &Files, path: &Path, groups: &Groups) -> Result<(), String> {
        let mut is_the_servers = None;
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            match OptionLine::of(line) {
                _ if self.files_read > MOST_FILES => break,
                // The server takes the path's last letter for the line's end.
                Some(OptionLine::File(_) | OptionLine::Folder(_)) if line == line.trim_ascii_end() => {
                    return Err("has no line feed after its last include".to_owned());
                }
                Some(OptionLine::File(file)) => self.read(files, Path::new(file), groups),
                Some(OptionLine::Folder(folder)) => {
                    let paths = files.list(folder).unwrap_or_else(|error| {
                        self.gaps
                            .extend((error.kind() != io::ErrorKind::NotFound).then(|| folder.to_owned()));
                        Vec::new()
                    });
                    let included =
                        paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "cnf"));
                    included.for_each(|path| self.read(files, path, groups));
                }
                Some(OptionLine::Group(group)) => is_the_servers = Some(groups.has(group)),
                Some(OptionLine::Setting(name, value)) => match is_the_servers {
                    None => return Err(format!("has a setting before any group, on line {number}")),
                    Some(true) if OptionLine::is_name(name) => {
                        self.set(name, &value, Password::InOptionFile(path.to_owned()));
                    }
                    Some(true) => return Err(format!("has no option's name on line {number}")),
                    Some(false) => {}
                },
                None => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_for_another_version_is_not_the_servers() {
        let all = [
            "Server",
            "mysqld.a",
            "mysqld.b",
            "mariadb-10.11",
            "mariadb-10.1",
            "mariadb-10",
            "mariadbd-11.8.a",
            "mariadb-11",
        ];
        let read =
            |version| Vec::from_iter(all.into_iter().filter(|it| Groups { suffix: ".a", version }.has(it)));
        assert_eq!(read(Some("10.11.18")), ["Server", "mysqld.a", "mariadb-10.11"]);
        assert_eq!(read(Some("11.8.9")), ["Server", "mysqld.a", "mariadbd-11.8.a", "mariadb-11"]);
        assert_eq!(read(None).len(), all.len() - 1);
    }
}
