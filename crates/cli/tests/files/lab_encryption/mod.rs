//! `lab encryption` without a server: its verdicts on made-up runs, its proof, and its SQL for Oracle.

mod oracle;
mod proof;
mod verdicts;

use crate::program::Folder;

#[test]
fn what_cannot_be_done_is_refused_before_any_work() {
    let folder = Folder::new();
    for (flags, phrase) in [
        ("--engine=mariadb --schemes=aes128", "columns on PostgreSQL"),
        ("--engine=oracle", "--print-sql"),
        ("--schemes=rot13", "aes256+hmac"),
        ("--rows=5", "1000"),
    ] {
        let run = folder.run(&["lab", "encryption"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
        assert_eq!((run.code, run.stdout.as_str()), (Some(2), ""), "{flags}: {}", run.stderr);
        assert!(run.stderr.contains(phrase), "{flags}: {}", run.stderr);
    }
    assert!(!folder.path("waitscope-lab-encryption.json").exists());
}
