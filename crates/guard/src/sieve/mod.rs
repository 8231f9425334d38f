//! The tables by which the kernel passes over statements that no rule can match.

mod needles;
mod shapes;
mod words;

use regex_syntax::hir::Hir;
use waitscope_capture::guard::{HOLD, LONGEST_SHAPED, Sieve, TELL};

use crate::{Action, Rule, decision::SHORTEST_CUT, rules::Pattern};

/// Whether so little of it is fixed that most statements would pass.
pub fn is_coarse(pattern: &Hir) -> bool {
    needles::of(pattern).is_none_or(|needles| needles.iter().any(|it| it.len() < 4))
}

/// A text that is not UTF-8 is matched as if it were Latin-1.
fn with_latin1(mut needles: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let in_latin1 =
        |needle: &Vec<u8>| str::from_utf8(needle).ok()?.chars().map(|it| u8::try_from(it).ok()).collect();
    let others: Vec<_> = needles.iter().filter(|needle| !needle.is_ascii()).filter_map(in_latin1).collect();
    needles.extend(others);
    needles
}

pub fn of<'a>(rules: impl Iterator<Item = &'a Rule>, enforces: bool) -> Sieve {
    let (mut always, mut if_unknown, mut longest_shaped, mut needles) = (0, 0, LONGEST_SHAPED, Vec::new());
    for rule in rules {
        let bit = if enforces && rule.action != Action::Log { HOLD | TELL } else { TELL };
        match &rule.pattern {
            Pattern::Text { parsed, .. } => match needles::of(parsed).map(with_latin1) {
                Some(own) if needles.len() + own.len() <= words::MOST_NEEDLES => {
                    needles.extend(own.into_iter().map(|needle| (needle, bit)));
                }
                _ => always |= bit,
            },
            Pattern::Statement(id) => {
                if_unknown |= bit;
                // Where a text is cut depends on its literals, which its shape leaves out.
                if id & 1 == 1 {
                    longest_shaped = SHORTEST_CUT as u32 - 1;
                }
            }
        }
    }
    Sieve { words: words::table(&needles), shapes: shapes::table(), always, if_unknown, longest_shaped }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use proptest::prelude::*;
    use waitscope_capture::guard::WORD_STATES;
    use waitscope_sqltext::Dialect;

    use super::*;
    use crate::{Rules, decide};

    fn rules(patterns: &[String]) -> Option<Rules> {
        let rule = |(at, pattern)| format!("[[rule]]\nname = 'r{at}'\naction = 'block'\n{pattern}\n");
        let file: String = patterns.iter().enumerate().map(rule).collect();
        Rules::parse(file.as_bytes(), String::new(), Timestamp::MIN).ok()
    }

    /// As the probe does it.
    fn passes(sieve: &Sieve, sql: &str) -> bool {
        let step = |state: &mut u16, byte: u8| {
            *state = sieve.words[usize::from(*state) % WORD_STATES * 128 + usize::from(byte % 128)];
            Some(*state)
        };
        sql.bytes().scan(0, step).fold(sieve.always, |found, entry| found | entry) & HOLD != 0
    }

    #[test]
    fn statements_without_a_rules_words_are_passed_over() {
        let patterns =
            ["exact = 'select * from orders'", r"regex = '(?i)^select\s+(.*) from (sales|stock)_log\b'"];
        let sieve = of(rules(&patterns.map(String::from)).unwrap().0.iter(), true);
        for (sql, expected) in [
            ("select * from orders", true),
            ("SELECT 1 FROM Stock_log", true),
            ("select * from order_lines", false),
            ("select 1 from stock", false),
        ] {
            assert_eq!(passes(&sieve, sql), expected, "{sql}");
        }
    }

    const PIECES: &[&str] = &[
        "a", "b", "ab", "B", "é", " ", ".", "*", "+", "?", "|", "(", ")", "(?i)", "[ab]", "^", "$", "{2}",
        "(a|bb)",
    ];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(400))]
        #[test]
        fn whatever_a_rule_matches_passes(
            patterns in prop::collection::vec(prop::collection::vec(prop::sample::select(PIECES), 1..6), 1..3),
            texts in prop::collection::vec("[abAB éÉ;]{1,8}", 20),
        ) {
            let patterns: Vec<_> = patterns.iter().map(|it| format!("regex = '{}'", it.concat())).collect();
            let Some(rules) = rules(&patterns) else { return Ok(()) };
            let sieve = of(rules.0.iter(), true);
            for sql in texts {
                let is_match = decide(rules.0.iter(), Dialect::Postgres, sql.as_bytes(), None).blocker.is_some();
                prop_assert!(!is_match || passes(&sieve, &sql), "{patterns:?} {sql}");
            }
        }
    }
}
