use crate::token::Keyword;

/// Up to sixteen bytes as one number, so that looking a word up compares no strings.
const fn pack(word: &[u8]) -> u128 {
    let (mut packed, mut at) = (0, 0);
    while at < word.len() {
        packed = packed << 8 | (word[at] | 0x20) as u128;
        at += 1;
    }
    packed
}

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
    Password: "password",
}

const LONGEST: usize = "subscription".len();
const SLOTS: usize = 256;

const fn slot_of(packed: u128) -> usize {
    ((packed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize
}

/// A hash table with linear probing.
static TABLE: [(u128, Keyword); SLOTS] = {
    let mut table = [(0, Keyword::None); SLOTS];
    let mut at = 0;
    while at < KEYWORDS.len() {
        let (word, keyword) = KEYWORDS[at];
        assert!(word.len() <= LONGEST);
        let packed = pack(word.as_bytes());
        let mut slot = slot_of(packed);
        while table[slot].0 != 0 {
            slot = (slot + 1) % SLOTS;
        }
        table[slot] = (packed, keyword);
        at += 1;
    }
    table
};

#[inline]
pub fn keyword(word: &[u8]) -> Keyword {
    if word.len() > LONGEST {
        return Keyword::None;
    }
    let packed = pack(word);
    let mut slot = slot_of(packed);
    while TABLE[slot].0 != packed && TABLE[slot].0 != 0 {
        slot = (slot + 1) % SLOTS;
    }
    TABLE[slot].1
}
