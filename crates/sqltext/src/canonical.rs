//! The canonical form of a statement, and the tokens that it was made of.

use crate::token::{Kind, Token};

/// Copying this many bytes at once and dropping the excess is faster than copying a short token.
const BLOCK: usize = 16;

/// Each token is followed by one space.
#[derive(Default)]
pub struct Canonical {
    bytes: Vec<u8>,
    tokens: Vec<Token>,
    /// Where each token starts in `bytes`.
    offsets: Vec<usize>,
}

impl Canonical {
    #[inline(always)]
    pub fn push(&mut self, sql: &[u8], token: &Token) {
        self.offsets.push(self.bytes.len());
        self.tokens.push(*token);
        match token.kind {
            Kind::Word(_) => self.append(sql, token, |byte| byte.to_ascii_lowercase()),
            // Not `?`, which is an operator.
            kind if kind.is_constant() => self.bytes.push(b'$'),
            Kind::BlockQuote => self.bytes.extend(b"$$"),
            Kind::Hidden | Kind::Unterminated => self.bytes.extend(b"$?"),
            _ => self.append(sql, token, |byte| byte),
        }
        self.bytes.push(b' ');
    }

    #[inline(always)]
    fn append(&mut self, sql: &[u8], token: &Token, convert: impl Fn(u8) -> u8) {
        let (text, start) = (token.text(sql), self.bytes.len());
        match sql[token.start..].first_chunk::<BLOCK>() {
            Some(block) if text.len() <= BLOCK => {
                self.bytes.extend_from_slice(&block.map(convert));
                self.bytes.truncate(start + text.len());
            }
            _ => self.bytes.extend(text.iter().copied().map(convert)),
        }
    }

    /// Keeps the first `len` tokens.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(self.offset_of(len));
        self.tokens.truncate(len);
        self.offsets.truncate(len);
    }

    pub fn pop_if(&mut self, is_unwanted: impl Fn(Kind) -> bool) -> bool {
        let unwanted = self.tokens.last().is_some_and(|last| is_unwanted(last.kind));
        if unwanted {
            self.truncate(self.len() - 1);
        }
        unwanted
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The kind of the token `distance` before the next one. A statement starts as if after a `;`.
    #[inline]
    pub fn kind_back(&self, distance: usize) -> Kind {
        self.len().checked_sub(distance).map_or(Kind::Semicolon, |at| self.tokens[at].kind)
    }

    /// The form of the tokens from `start` up to `end`.
    #[inline]
    pub fn bytes_of(&self, start: usize, end: usize) -> &[u8] {
        &self.bytes[self.offset_of(start)..self.offset_of(end)]
    }

    /// How many tokens start within the first `budget` bytes.
    pub fn tokens_within(&self, budget: usize) -> usize {
        self.offsets.partition_point(|&offset| offset < budget)
    }

    #[inline]
    fn offset_of(&self, token: usize) -> usize {
        self.offsets.get(token).copied().unwrap_or(self.bytes.len())
    }
}
