//! The client's settings in `my.cnf` and its kin.

use std::{
    fmt::Display,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{Error, ErrorKind, settings_file, url::Settings};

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
    let content = match settings_file::read(path) {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return Err(refusal(&error)),
        content => content.unwrap_or_default(),
    };
    let mut outcome = Ok(());
    parse(&content, settings, |named, settings| {
        if outcome.is_ok() {
            outcome = named.files().iter().try_for_each(|file| include(file, depth + 1, count, settings));
        }
    });
    outcome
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

pub fn parse(content: &str, settings: &mut Settings, mut include: impl FnMut(Included, &mut Settings)) {
    let mut is_ours = false;
    for line in content.lines().map(str::trim) {
        if let Some(folder) = line.strip_prefix("!includedir") {
            include(Included::Folder(folder.trim()), settings);
        } else if let Some(file) = line.strip_prefix("!include") {
            include(Included::File(file.trim()), settings);
        } else if let Some((group, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_ours = GROUPS.iter().any(|ours| ours.eq_ignore_ascii_case(group.trim()));
        } else if is_ours && !line.is_empty() && !line.starts_with(['#', ';']) {
            let line = without_comment(line);
            let (name, text) = line.split_once('=').unwrap_or((line, ""));
            set(settings, name.trim(), &value(text.trim()));
        }
    }
}

fn without_comment(line: &str) -> &str {
    let (mut quote, mut is_escaped) = (None, false);
    for (at, letter) in line.char_indices() {
        match letter {
            '#' if quote.is_none() => return &line[..at],
            '\'' | '"' if !is_escaped && quote.is_none() => quote = Some(letter),
            _ if !is_escaped && quote == Some(letter) => quote = None,
            _ => {}
        }
        is_escaped = quote.is_some() && letter == '\\' && !is_escaped;
    }
    line
}

fn value(text: &str) -> String {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    let (mut letters, mut value) = (unquoted.unwrap_or(text).chars(), String::new());
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()).flatten() {
            None => value.push(letter),
            Some('n') => value.push('\n'),
            Some('t') => value.push('\t'),
            Some('r') => value.push('\r'),
            Some('b') => value.push('\x08'),
            Some('s') => value.push(' '),
            Some(same @ ('"' | '\'' | '\\')) => value.push(same),
            Some(other) => value.extend([letter, other]),
        }
    }
    value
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
             password = \"a#b\\\"\\s\\q\" # comment\n;socket=no\nloose_skip_ssl\n!includedir {}\nport=7\n",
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
