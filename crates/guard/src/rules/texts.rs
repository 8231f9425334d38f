//! Making a rule's pattern and its template from their texts, and refusing likely mistakes in them.

use regex::RegexBuilder;
use regex_syntax::ParserBuilder;
use waitscope_sqltext::{Dialect, split};

use super::{Manner, Pattern, Template};

const MOST_REGEX_BYTES: usize = 2 << 20;
/// Of the ids of such rows of a report as `(connecting)`.
const LAST_PLACEHOLDER: u64 = 0xff;

pub fn of_statement(id: &str) -> Result<Pattern, String> {
    let number =
        u64::from_str_radix(id, 16).ok().filter(|&number| id.len() == 16 && number > LAST_PLACEHOLDER);
    number
        .map(Pattern::Statement)
        .ok_or_else(|| "give all 16 digits of a statement's id, as `waitscope report` shows them".to_owned())
}

pub fn of_text(text: &str, manner: Manner, ignore_case: bool) -> Result<Pattern, String> {
    let bare = if text.trim_end().ends_with(';') { without_semicolon(text) } else { text };
    if bare.trim().is_empty() {
        return Err("this is empty, and would match every statement. Give some text".to_owned());
    }
    if text.contains(['\u{8}', '\u{c}']) {
        return Err("between double quotes, \\b and \\f are control characters. Use single quotes".to_owned());
    }
    if manner == Manner::Exact && !is_block(bare) && split(Dialect::Postgres, bare.as_bytes()).len() > 1 {
        return Err(
            "this is several statements, and each is matched by itself. Make a rule for one".to_owned()
        );
    }
    let source = match manner {
        Manner::Contains => regex::escape(bare),
        Manner::Exact => format!(r"\A{}\z", regex::escape(bare.trim())),
        Manner::Regex => text.to_owned(),
    };
    let parsed =
        ParserBuilder::new().case_insensitive(ignore_case).dot_matches_new_line(true).build().parse(&source);
    let parsed = parsed.map_err(|error| {
        let message = error.to_string();
        format!("the regex is wrong: {}", message.rsplit("error: ").next().unwrap_or_default())
    })?;
    let mut builder = RegexBuilder::new(&source);
    builder.case_insensitive(ignore_case).dot_matches_new_line(true).size_limit(MOST_REGEX_BYTES);
    let regex = builder.build().map_err(|_| "this pattern is too large. Match on a part of the statement")?;
    Ok(Pattern::Text { manner, regex, parsed })
}

pub fn template(to: &str, pattern: &Pattern) -> Result<Template, String> {
    match (to, pattern) {
        (to, _) if to.contains('\0') => Err("SQL cannot hold a NUL. Remove it".to_owned()),
        (to, Pattern::Text { manner: Manner::Regex, regex, .. }) => Template::parse(to, Some(regex)),
        (to, _) if to.trim().is_empty() => {
            Err("`to` is empty. Give a statement, or use \"block\"".to_owned())
        }
        (to, _)
            if starts_with_any(to, &["from", "where", "and", "or", "join", "order", "group", "limit"]) =>
        {
            Err("`to` replaces the whole statement, which $0 stands for. To replace a part, match by `regex`"
                .to_owned())
        }
        (to, _) => Template::parse(without_semicolon(to.trim()), None),
    }
}

/// A PL/SQL block's last semicolon is part of it.
fn without_semicolon(text: &str) -> &str {
    let bare = text.trim_end_matches(|it: char| it == ';' || it.is_whitespace());
    if is_block(bare) { text.trim_end() } else { bare }
}

fn is_block(text: &str) -> bool {
    let last_words = text.split_once(';').map(|(_, rest)| rest.to_ascii_lowercase()).unwrap_or_default();
    starts_with_any(text, &["begin", "declare"]) && last_words.contains("end")
}

fn starts_with_any(text: &str, words: &[&str]) -> bool {
    text.split_whitespace()
        .next()
        .is_some_and(|first| words.iter().any(|word| first.eq_ignore_ascii_case(word)))
}
