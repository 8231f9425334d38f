//! Prints what normalising a statement costs: `cargo run --release -p waitscope-sqltext --example speed`.

use std::hint::black_box;
use std::time::Instant;

use waitscope_sqltext::{Dialect, Normalizer};

const CALLS: u32 = 2000;

fn main() {
    let columns: Vec<_> = (0..40).map(|index| format!("\"orders\".\"column_{index}\"")).collect();
    let statements = [
        "SELECT abalance FROM pgbench_accounts WHERE aid = 123456;".to_owned(),
        "INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (7, 1, 123456, -4321, CURRENT_TIMESTAMP);".to_owned(),
        format!("SELECT {} FROM orders WHERE id IN ($1, $2, $3)", columns.join(", ")),
    ];
    let mut normalizer = Normalizer::new(Dialect::Postgres);
    for sql in statements {
        // The fastest round is the one that other processes disturbed least.
        let rounds = (0..100).map(|_| {
            let start = Instant::now();
            for _ in 0..CALLS {
                black_box(normalizer.normalize(black_box(sql.as_bytes()), false).fingerprint);
            }
            start.elapsed() / CALLS
        });
        println!("{:>8?} for {} bytes: {sql:.50}", rounds.min().unwrap_or_default(), sql.len());
    }
}
