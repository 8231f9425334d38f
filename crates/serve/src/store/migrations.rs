//! Bringing a database of any earlier release up to date.

use anyhow::{Result, bail};
use rusqlite::{Connection, TransactionBehavior};

/// A database's version is how many of these it has had. Never edit one; add the next.
pub const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// All that are due, or none.
pub fn migrate(connection: &mut Connection, migrations: &[&str], may_change: bool) -> Result<()> {
    let db = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(due) = migrations.get(version as usize..) else {
        let known = migrations.len();
        bail!(
            "a newer waitscope wrote it (version {version}, and this one knows {known}). Use that release, or a backup"
        );
    };
    if due.is_empty() {
        return Ok(());
    } else if !may_change {
        bail!("an older waitscope is serving it. Restart the server first");
    }
    due.iter().try_for_each(|migration| db.execute_batch(migration))?;
    db.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(db.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(db: &Connection) -> (u32, String) {
        let version = db.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
        (version, db.query_row("SELECT group_concat(n) FROM steps", [], |row| row.get(0)).unwrap())
    }

    #[test]
    fn each_runs_once_and_a_failure_undoes_all_that_were_due() {
        let mut db = Connection::open_in_memory().unwrap();
        let steps = ["CREATE TABLE steps AS SELECT 1 AS n", "INSERT INTO steps VALUES (2)", "no SQL"];
        migrate(&mut db, &steps[..1], true).unwrap();
        migrate(&mut db, &steps, true).unwrap_err();
        assert!(migrate(&mut db, &steps[..2], false).unwrap_err().to_string().contains("older"));
        assert_eq!(state(&db), (1, "1".to_owned()));
        for may_change in [true, true, false] {
            migrate(&mut db, &steps[..2], may_change).unwrap();
            assert_eq!(state(&db), (2, "1,2".to_owned()));
        }
    }
}
