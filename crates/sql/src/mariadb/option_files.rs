//! The client's settings in `my.cnf` and its kin.

use std::{
    fmt::Display,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use waitscope_host::read_text;

use crate::{Error, ErrorKind, OptionLine, url::Settings};

const GROUPS: [&str; 4] = ["client", "client-server", "client-mariadb", "waitscope"];
const DEEPEST_INCLUDE: u32 = 10;
const MOST_FILES: u32 = 200;

/// Takes the spellings that the client does: `ssl_ca`, `loose-ssl-ca`, `skip-ssl`.
pub fn set(settings: &mut Settings, name: &str, value: &str) {
    let name = name.to_ascii_lowercase().replace('_', "-");
    let name = name.strip_prefix("loose-").unwrap_or(&name);
    match name.strip_prefix("skip-").or(name.strip_prefix("disable-")) {
        Some(name) => settings.insert(name.to_owned(), "0".to_owned()),
        None => settings.insert(name.to_owned(), value.to_owned()),
    };
}

/// Later settings replace earlier ones.
pub fn read(path: &Path, settings: &mut Settings) -> Result<(), Error> {
    include(path, 0, &mut 0, settings)
}

/// A file that anyone may write is passed over, as by the client.
fn include(path: &Path, depth: u32, count: &mut u32, settings: &mut Settings) -> Result<(), Error> {
    if depth > DEEPEST_INCLUDE || !fs::metadata(path).is_ok_and(|it| it.is_file() && it.mode() & 0o002 == 0) {
        return Ok(());
    }
    let refusal = |cause: &dyn Display| {
        ErrorKind::Other.because(format!(
            "cannot read the option file {}: {cause}. Mend it, or add ?no-defaults to the URL",
            path.display()
        ))
    };
    *count += 1;
    if *count > MOST_FILES {
        return Err(refusal(&format_args!(
            "the includes lead to over {MOST_FILES} files, perhaps in a circle"
        )));
    }
    let content = match read_text(path) {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return Err(refusal(&error)),
        content => content.unwrap_or_default(),
    };
    let mut outcome = Ok(());
    let parsed = parse(&content, settings, |named, settings| {
        if outcome.is_ok() {
            outcome = named.files().iter().try_for_each(|file| include(file, depth + 1, count, settings));
        }
    });
    // The line is not quoted, since it may hold a password.
    outcome.and(parsed.map_err(|line| refusal(&format_args!("line {line} is not NAME or NAME=VALUE"))))
}

pub enum Included<'a> {
    File(&'a str),
    Folder(&'a str),
}

impl Included<'_> {
    fn files(&self) -> Vec<PathBuf> {
        let entries = match self {
            Self::File(file) => return vec![file.into()],
            Self::Folder(folder) => fs::read_dir(folder).into_iter().flatten().flatten(),
        };
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|ending| ending == "cnf"));
        files.sort();
        files
    }
}

/// The error is the number of a line that the client would refuse. To pass over it could reach another server.
pub fn parse(
    content: &str,
    settings: &mut Settings,
    mut include: impl FnMut(Included, &mut Settings),
) -> Result<(), usize> {
    let mut is_ours = false;
    for (number, line) in (1..).zip(content.lines()) {
        match OptionLine::of(line.trim()) {
            Some(OptionLine::Folder(folder)) => include(Included::Folder(folder), settings),
            Some(OptionLine::File(file)) => include(Included::File(file), settings),
            Some(OptionLine::Group(group)) => {
                is_ours = GROUPS.iter().any(|ours| ours.eq_ignore_ascii_case(group.trim()));
            }
            Some(OptionLine::Setting(name, value)) if is_ours => {
                if !OptionLine::is_name(name.trim()) && !name.starts_with("loose") {
                    return Err(number);
                }
                set(settings, name.trim(), &value);
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_client_s_groups_count_and_included_files_come_in_their_place() {
        let folder = tempfile::tempdir().unwrap();
        let main = folder.path().join("main");
        let content = format!(
            "!include {}\n[mysqld]\nhost=no\n[Client] # ours\r\nuser = first\n\
             password = \"a#b\\\"\\s\\q\" # comment\n;socket=no\nloose_skip_ssl\n? includedir {}\nport=7\n",
            main.display(),
            folder.path().display()
        );
        fs::write(&main, content).unwrap();
        fs::write(folder.path().join("more.cnf"), "[client-server]\nuser=second\nport=6\n[mysqld]\n")
            .unwrap();
        let mut settings = Settings::new();
        read(&main, &mut settings).unwrap();
        let found: Vec<_> = settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(found, [r#"password=a#b" \q"#, "port=7", "ssl=0", "user=second"]);
    }

    #[test]
    fn includes_that_multiply_are_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("!include {}\n", file.path().display()).repeat(20)).unwrap();
        let error = read(file.path(), &mut Settings::new()).unwrap_err();
        assert!(error.to_string().contains("over 200 files"), "{error}");
    }
}
