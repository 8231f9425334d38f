//! Makes the length of `IN` lists, arrays and `VALUES` lists irrelevant, by dropping each element
//! whose canonical form repeats an earlier one's.

use crate::canonical::Canonical;
use crate::token::{Keyword, Kind, Token};

/// These limits keep the work linear in the length of the text.
const MAX_NESTING: usize = 32;
const MAX_DISTINCT: usize = 16;

/// Positions count the tokens of the canonical form.
struct List {
    is_rows: bool,
    /// How many brackets are open around its commas.
    depth: usize,
    opener: usize,
    element_start: usize,
    /// Where its entries in `Lists::distinct` begin.
    first_distinct: usize,
}

#[derive(Default)]
pub struct Lists {
    depth: usize,
    open: Vec<List>,
    /// The start and end of the elements kept by the open lists.
    distinct: Vec<(usize, usize)>,
}

impl Lists {
    pub fn clear(&mut self) {
        self.depth = 0;
        self.open.clear();
        self.distinct.clear();
    }

    /// Adds `token` to `form`.
    #[inline]
    pub fn push(&mut self, sql: &[u8], token: &Token, next: Option<&Token>, form: &mut Canonical) {
        if self.open.is_empty() && !matches!(token.kind, Kind::Open | Kind::Close) {
            form.push(sql, token);
        } else {
            self.push_structural(sql, *token, next.map(|next| next.kind), form);
        }
    }

    fn push_structural(&mut self, sql: &[u8], mut token: Token, next: Option<Kind>, form: &mut Canonical) {
        let continues_rows =
            matches!((form.kind_back(1), token.kind), (Kind::Close, Kind::Comma) | (Kind::Comma, Kind::Open));
        if self.is_directly_in(true) && !continues_rows {
            self.close_list();
        }
        match token.kind {
            Kind::Open => token.kind = self.open_bracket(sql, token, next, form),
            Kind::Comma if self.is_directly_in(false) => self.end_element(form),
            Kind::Close if self.is_directly_in(false) => {
                if form.kind_back(1) == Kind::OpenList {
                    form.push(sql, &Token { kind: Kind::Parameter, ..token });
                }
                self.end_element(form);
                self.close_list();
            }
            _ => {}
        }
        form.push(sql, &token);
        if token.kind == Kind::Close {
            self.depth = self.depth.saturating_sub(1);
            if self.is_directly_in(true) {
                self.end_element(form);
            }
        }
    }

    /// How many tokens lead up to and include the bracket of the outermost open list. Lists that
    /// hold a query say too much about their statement to be cut, so they don't count.
    pub fn start_of_open_list(&self, form: &Canonical) -> Option<usize> {
        let last_query = form.tokens().iter().rposition(|token| token.kind == Kind::Word(Keyword::Select));
        self.open.iter().find(|list| last_query < Some(list.opener)).map(|list| list.opener + 1)
    }

    fn is_directly_in(&self, rows: bool) -> bool {
        self.open.last().is_some_and(|list| list.is_rows == rows && list.depth == self.depth)
    }

    fn open_bracket(&mut self, sql: &[u8], token: Token, next: Option<Kind>, form: &Canonical) -> Kind {
        let starts_query =
            matches!(next, Some(Kind::Word(Keyword::Select | Keyword::With | Keyword::Values)));
        let kind = match (form.kind_back(1), sql[token.start]) {
            _ if self.open.len() == MAX_NESTING || starts_query => Kind::Open,
            (Kind::Word(Keyword::In), b'(') | (Kind::Word(Keyword::Array), b'[') => Kind::OpenList,
            (Kind::OpenList | Kind::Comma, b'[') if self.is_directly_in(false) => Kind::OpenList,
            (Kind::Word(Keyword::Values), b'(') => Kind::OpenRows,
            _ => Kind::Open,
        };
        if kind != Kind::Open {
            // A row includes its brackets, while a list's brackets are around its elements.
            let inside = usize::from(kind == Kind::OpenList);
            self.open.push(List {
                is_rows: kind == Kind::OpenRows,
                depth: self.depth + inside,
                opener: form.len(),
                element_start: form.len() + inside,
                first_distinct: self.distinct.len(),
            });
        }
        self.depth += 1;
        kind
    }

    fn end_element(&mut self, form: &mut Canonical) {
        let Some(list) = self.open.last_mut() else { return };
        let (start, end) = (list.element_start, form.len());
        let earlier = &self.distinct[list.first_distinct..];
        if earlier.iter().any(|&(from, to)| form.bytes_of(from, to) == form.bytes_of(start, end)) {
            // The comma before it goes too.
            form.truncate(start - 1);
        } else if earlier.len() < MAX_DISTINCT {
            self.distinct.push((start, end));
        }
        list.element_start = form.len() + 1;
    }

    fn close_list(&mut self) {
        if let Some(list) = self.open.pop() {
            self.distinct.truncate(list.first_distinct);
        }
    }
}
