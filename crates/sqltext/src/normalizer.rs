//! Reduces a statement to its canonical form, and hashes that.

use xxhash_rust::xxh3::xxh3_64;

use crate::canonical::Canonical;
use crate::lists::Lists;
use crate::misquoted::hide_misquoted;
use crate::templates::Templates;
use crate::token::{Keyword, Kind, Token};
use crate::{Dialect, display, mariadb, oracle, postgres};

/// How much of the canonical form identifies a truncated statement with literals. It is about half
/// of what PostgreSQL keeps, so that variants with longer literals reach it too.
const TRUNCATED_BUDGET: usize = 512;

/// Normalises statements one after another, without allocating once its buffers have grown.
pub struct Normalizer {
    dialect: Dialect,
    sql: Vec<u8>,
    tokens: Vec<Token>,
    lists: Lists,
    form: Canonical,
    templates: Templates,
    latest_slot: usize,
}

pub struct Normalized<'a> {
    /// The same on every host and in every release. Its lowest bit is set for truncated text.
    pub fingerprint: u64,
    sql: &'a [u8],
    tokens: &'a [Token],
}

impl Normalized<'_> {
    /// The statement as its author wrote it, but without literals and comments.
    pub fn text(&self) -> String {
        display::text(self.sql, self.tokens)
    }
}

impl Normalizer {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            sql: Vec::new(),
            tokens: Vec::new(),
            lists: Lists::default(),
            form: Canonical::default(),
            templates: Templates::default(),
            latest_slot: 0,
        }
    }

    /// The fingerprint of a whole statement, by a quicker way if it was seen lately.
    pub fn fingerprint(&mut self, sql: &[u8]) -> u64 {
        if let Some(fingerprint) = self.templates.recognise(self.latest_slot, sql) {
            return fingerprint;
        }
        let slot = Templates::slot_of(sql);
        self.latest_slot = slot;
        self.templates.recognise(slot, sql).unwrap_or_else(|| {
            let fingerprint = self.normalize(sql, false).fingerprint;
            self.templates.remember(slot, sql, &self.tokens, fingerprint);
            fingerprint
        })
    }

    /// `truncated` says that `sql` is only the start of the statement, cut at any byte.
    pub fn normalize(&mut self, sql: &[u8], truncated: bool) -> Normalized<'_> {
        match self.dialect {
            Dialect::Postgres => postgres::tokenize(sql, truncated, &mut self.tokens),
            Dialect::Oracle => oracle::tokenize(sql, &mut self.tokens),
            Dialect::MariaDb => mariadb::tokenize(sql, truncated, &mut self.tokens),
        }
        hide_misquoted(sql, truncated, &mut self.tokens);
        let is_partial = |last: &mut Token| truncated && last.end == sql.len();
        let partial = self.tokens.pop_if(is_partial);
        let first_literal = self.build_form(sql);
        if truncated {
            let cut_in_literal = partial.is_some_and(|token| {
                matches!(token.kind, Kind::String | Kind::Number | Kind::Unterminated | Kind::Hidden)
            });
            self.shorten(first_literal.or(cut_in_literal.then_some(self.form.len())));
        }
        while self.form.pop_if(|kind| kind == Kind::Semicolon) {}
        sql.clone_into(&mut self.sql);
        let hash = xxh3_64(self.form.bytes_of(0, self.form.len()));
        Normalized {
            fingerprint: hash & !1 | u64::from(truncated),
            sql: &self.sql,
            tokens: self.form.tokens(),
        }
    }

    /// Returns how many tokens of the form come before its first literal.
    fn build_form(&mut self, sql: &[u8]) -> Option<usize> {
        let form = &mut self.form;
        form.truncate(0);
        self.lists.clear();
        let mut first_literal = None;
        let mut rest = self.tokens.as_mut_slice();
        while let Some(token) = rest.split_off_first_mut() {
            match token.kind {
                Kind::Word(Keyword::None) => {}
                Kind::Word(_) if form.kind_back(1) == Kind::Dot => token.kind = Kind::Word(Keyword::None),
                Kind::Word(keyword) if is_value(keyword, form) => token.kind = Kind::NamedValue,
                Kind::Number | Kind::Parameter => {
                    while form.kind_back(1) == Kind::Sign && !form.kind_back(2).ends_operand() {
                        token.spaced = form.tokens()[form.len() - 1].spaced;
                        form.truncate(form.len() - 1);
                    }
                }
                _ => {}
            }
            if matches!(token.kind, Kind::String | Kind::Number | Kind::NamedValue) {
                first_literal.get_or_insert(form.len());
            }
            self.lists.push(sql, token, rest.first(), form);
        }
        first_literal
    }

    /// Drops what depends on where the cut fell, which moves with the length of literals and lists.
    fn shorten(&mut self, first_literal: Option<usize>) {
        if let Some(len) = self.lists.start_of_open_list(&self.form) {
            self.form.truncate(len);
        }
        while self.form.pop_if(|kind| kind == Kind::Sign) {}
        if let Some(unmoved) = first_literal {
            self.form.truncate(self.form.tokens_within(TRUNCATED_BUDGET).max(unmoved));
        }
    }
}

#[inline]
fn is_value(keyword: Keyword, form: &Canonical) -> bool {
    match (keyword, form.kind_back(1)) {
        (_, Kind::Word(Keyword::Is)) | (Keyword::Null, Kind::Word(Keyword::Not)) => false,
        (Keyword::Boolean, Kind::Word(Keyword::Not)) => form.kind_back(2) != Kind::Word(Keyword::Is),
        (Keyword::Boolean, _) => true,
        // Not in `name text NULL` or `ON DELETE SET NULL`.
        (Keyword::Null, previous) => !previous.ends_operand(),
        _ => false,
    }
}
