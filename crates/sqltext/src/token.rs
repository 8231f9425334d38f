//! The tokens that every dialect's lexer produces.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or an unquoted identifier.
    Word(Keyword),
    QuotedName,
    String,
    Number,
    /// `TRUE`, `FALSE` or `NULL` as a value.
    NamedValue,
    Parameter,
    /// `(` or `[`.
    Open,
    /// The `(` or `[` of an `IN` list or an array.
    OpenList,
    /// The `(` of the first row after `VALUES`.
    OpenRows,
    Close,
    Comma,
    Dot,
    Semicolon,
    /// A lone `+` or `-`.
    Sign,
    Operator,
    /// A quote around a block of code that is read as SQL.
    BlockQuote,
    /// A string or a quoted name that the text ends in.
    Unterminated,
    /// All the rest of the text, in which literals cannot be told from SQL.
    Hidden,
}

impl Kind {
    pub fn is_constant(self) -> bool {
        matches!(self, Self::String | Self::Number | Self::NamedValue | Self::Parameter)
    }

    /// Whether a `-` after this token would subtract.
    pub fn ends_operand(self) -> bool {
        match self {
            Self::Word(keyword) => !matches!(
                keyword,
                Keyword::BeforeValue
                    | Keyword::Select
                    | Keyword::In
                    | Keyword::Is
                    | Keyword::Not
                    | Keyword::By
            ),
            _ => self.is_constant() || matches!(self, Self::QuotedName | Self::Close),
        }
    }
}

/// The words that normalising depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    None,
    /// Any other word that an expression follows.
    BeforeValue,
    Select,
    With,
    In,
    Array,
    Values,
    Is,
    Not,
    Null,
    Boolean,
    By,
    /// `CREATE` or `ALTER`.
    Define,
    /// A kind of object that has a password.
    Account,
    Subscription,
    Connection,
    Encrypted,
    Identified,
    Password,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
    /// Whitespace or a comment comes before it.
    pub spaced: bool,
}

impl Token {
    pub fn text<'a>(&self, sql: &'a [u8]) -> &'a [u8] {
        &sql[self.start..self.end]
    }

    pub fn is(&self, sql: &[u8], word: &str) -> bool {
        self.text(sql).eq_ignore_ascii_case(word.as_bytes())
    }
}
