//! One line of `my.cnf`, which MariaDB's client and server read alike.

pub enum OptionLine<'a> {
    File(&'a str),
    Folder(&'a str),
    Group(&'a str),
    /// A name, and its value without quotes and escapes.
    Setting(&'a str, String),
}

impl<'a> OptionLine<'a> {
    /// `None` for one that says nothing.
    pub fn of(line: &'a str) -> Option<Self> {
        let line = line.trim_ascii();
        if let Some(directive) = line.strip_prefix(['!', '?']) {
            let path = |word| Some(directive.trim_ascii().strip_prefix(word)?.trim_ascii());
            path("includedir").map(Self::Folder).or_else(|| path("include").map(Self::File))
        } else if let Some((group, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some(Self::Group(group.trim_ascii_end()))
        } else if line.is_empty() || line.starts_with(['#', ';']) {
            None
        } else {
            let line = without_comment(line);
            let (name, text) = line.split_once('=').unwrap_or((line, ""));
            Some(Self::Setting(name.trim_ascii(), value(text.trim_ascii())))
        }
    }

    /// Whether any option could have this name.
    pub fn is_name(name: &str) -> bool {
        name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it)) && !name.ends_with('.')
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
