//! The client's settings in `my.cnf` and its kin.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use crate::url::Settings;

const GROUPS: [&str; 4] = ["client", "client-server", "client-mariadb", "waitscope"];
const DEEPEST_INCLUDE: u32 = 10;

/// Takes the spellings that the client does: `ssl_ca`, `loose-ssl-ca`, `skip-ssl`.
pub fn set(settings: &mut Settings, name: &str, value: &str) {
    let name = name.to_ascii_lowercase().replace('_', "-");
    let name = name.strip_prefix("loose-").unwrap_or(&name);
    match name.strip_prefix("skip-").or(name.strip_prefix("disable-")) {
        Some(name) => settings.insert(name.to_owned(), "0".to_owned()),
        None => settings.insert(name.to_owned(), value.to_owned()),
    };
}

/// Later settings replace earlier ones. A file that anyone may write is passed over, as by the client.
pub fn read(path: &Path, depth: u32, settings: &mut Settings) {
    if depth > DEEPEST_INCLUDE || !fs::metadata(path).is_ok_and(|it| it.is_file() && it.mode() & 0o002 == 0) {
        return;
    }
    let content = fs::read(path).unwrap_or_default();
    let mut is_ours = false;
    for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some(folder) = line.strip_prefix("!includedir") {
            let entries = fs::read_dir(folder.trim()).into_iter().flatten().flatten();
            let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
            files.retain(|file| file.extension().is_some_and(|ending| ending == "cnf"));
            files.sort();
            files.iter().for_each(|file| read(file, depth + 1, settings));
        } else if let Some(file) = line.strip_prefix("!include") {
            read(Path::new(file.trim()), depth + 1, settings);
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
        read(&main, 0, &mut settings);
        let found: Vec<_> = settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(found, [r#"password=a#b" \q"#, "port=7", "ssl=0", "user=second"]);
    }
}
