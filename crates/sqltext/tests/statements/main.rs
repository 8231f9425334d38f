mod identity;
mod mariadb;
mod redaction;
mod truncation;

use waitscope_sqltext::{Dialect, Normalizer};

fn normalize(sql: impl AsRef<[u8]>, truncated: bool) -> (u64, String) {
    let mut normalizer = Normalizer::new(Dialect::Postgres);
    let normalized = normalizer.normalize(sql.as_ref(), truncated);
    (normalized.fingerprint, normalized.text())
}

fn fingerprint(sql: &str) -> u64 {
    normalize(sql, false).0
}

fn text(sql: &str) -> String {
    normalize(sql, false).1
}
