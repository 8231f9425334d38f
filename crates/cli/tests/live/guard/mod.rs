//! `guard` on real servers. What a client receives, and what the server's views say, are the references.

mod endings;
mod load;
mod oracle;
mod refusals;
mod rules;
mod texts;

use anyhow::Result;
pub use endings::*;
pub use load::*;
pub use oracle::*;
pub use refusals::*;
pub use rules::*;
pub use texts::*;

use crate::rig::{clients::Client, guard::rule, mentions};

/// Luca Canali's three cases.
fn three_rules() -> String {
    [
        rule("no-cartesian", "block", "contains = 'UNWANTED SQL'"),
        rule("shorter", "rewrite", "exact = 'select 40 + 1 as answer'\nto = 'select 42 answer'"),
        rule("longer", "rewrite", "regex = '^select count\\(\\*\\) from (\\w+)$'\nto = 'select count(*) from (select * from $1 limit 3) few'"),
    ]
    .concat()
}

const BLOCKED: &str = "select /* UNWANTED SQL */ 1";
const SHORTENED: &str = "select 40 + 1 as answer";
const LENGTHENED: &str = "select count(*) from orders";
const ORDERS: &str = "create table orders as select generate_series(1, 10) id";

#[track_caller]
fn is_blocked(client: &mut Client, sql: &str, rule: &str) -> Result<()> {
    let error =
        client.connection.run(sql).map_or_else(|error| error.to_string(), |()| format!("{sql:.80} ran"));
    mentions(&error, &[&format!("blocked by waitscope guard, rule {rule}")])
}
