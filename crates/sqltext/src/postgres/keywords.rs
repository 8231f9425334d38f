//! The words that normalising depends on. Every word of every call is looked up here.

use crate::token::Keyword;

macro_rules! keywords {
    ($($keyword:ident: $($word:literal)*,)*) => {
        const KEYWORDS: &[(&str, Keyword)] = &[$($(($word, Keyword::$keyword),)*)*];
    };
}

// `BeforeValue` leaves out words that often name columns, such as `start`: `start - 1` subtracts.
keywords! {
    BeforeValue: "all" "and" "asymmetric" "between" "case" "default" "distinct" "else" "elsif" "escape" "for"
        "from" "having" "if" "ilike" "like" "limit" "offset" "on" "or" "return" "returning" "symmetric" "then"
        "to" "when" "where" "while",
    Select: "select",
    With: "with",
    In: "in",
    Array: "array",
    Values: "values",
    Is: "is",
    Not: "not",
    Null: "null",
    Boolean: "true" "false",
    By: "by",
    Define: "create" "alter",
    Account: "role" "user" "group" "server",
    Subscription: "subscription",
    Connection: "connection",
    Encrypted: "encrypted" "unencrypted" "login",
    Identified: "identified",
    Password: "password" "sslpassword",
}

const SLOTS: usize = 1024;

/// Ignores case, and reads only two bytes of a word, which must not be empty.
const fn slot_of(word: &[u8]) -> usize {
    let (first, last) = ((word[0] & 31) as usize, (word[word.len() - 1] & 31) as usize);
    (first * 32 + last + word.len() * 107) % SLOTS
}

/// A hash table of indexes into `KEYWORDS`, with linear probing.
static TABLE: [u8; SLOTS] = {
    let mut table = [u8::MAX; SLOTS];
    let mut index = 0;
    while index < KEYWORDS.len() {
        let mut slot = slot_of(KEYWORDS[index].0.as_bytes());
        while table[slot] != u8::MAX {
            slot = (slot + 1) % SLOTS;
        }
        table[slot] = index as u8;
        index += 1;
    }
    table
};

#[inline]
pub fn keyword(word: &[u8]) -> Keyword {
    let mut slot = slot_of(word);
    while let Some(&(candidate, keyword)) = KEYWORDS.get(usize::from(TABLE[slot])) {
        if word.eq_ignore_ascii_case(candidate.as_bytes()) {
            return keyword;
        }
        slot = (slot + 1) % SLOTS;
    }
    Keyword::None
}
