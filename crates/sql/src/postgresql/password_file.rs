//! `~/.pgpass`

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use waitscope_host::read_text;

/// `wanted` is the host, port, database and user. The error says why the file is not used.
pub fn look_up(path: &Path, wanted: [&str; 4]) -> Result<Option<String>, String> {
    let Some(about) = fs::metadata(path).ok().filter(|about| about.is_file()) else { return Ok(None) };
    if about.mode() & 0o077 != 0 {
        return Err(format!("{0} is ignored, since others have access: chmod 600 {0}", path.display()));
    }
    let content = read_text(path).map_err(|error| format!("{} is unreadable: {error}", path.display()))?;
    Ok(find(&content, wanted))
}

pub fn find(content: &str, wanted: [&str; 4]) -> Option<String> {
    content.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut rest = line;
        for wanted in wanted {
            rest =
                rest.strip_prefix("*:").or_else(|| field(rest).filter(|it| it.0 == wanted).map(|it| it.1))?;
        }
        field(rest).map(|(password, _)| password)
    })
}

/// The text up to a colon that is not escaped, and what follows that.
fn field(line: &str) -> Option<(String, &str)> {
    let (mut letters, mut text) = (line.chars(), String::new());
    while let Some(letter) = letters.next().filter(|letter| *letter != ':') {
        text.push(if letter == '\\' { letters.next().unwrap_or(letter) } else { letter });
    }
    (!line.is_empty()).then_some((text, letters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_wins() {
        let file =
            "#*:*:*:*:no\r\n\r\n\\*:*:*:*:no\ndb:5432\n\\:\\:1:*:shop:ann:a\\:b\\\\ :rest\r\n*:*:*:ann:any\n";
        assert_eq!(find(file, ["::1", "5432", "shop", "ann"]).as_deref(), Some(r"a:b\ "));
        assert_eq!(find(file, ["db", "5432", "shop", "ann"]).as_deref(), Some("any"));
        assert_eq!(find(file, ["db", "5432", "shop", "bob"]), None);
    }
}
