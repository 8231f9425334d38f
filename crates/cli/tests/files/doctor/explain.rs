//! `doctor --explain`

use std::fs;

use serde_json::{Value, json};

use crate::program::{Folder, PROGRAM, Run};

const STACK: &str = "\
ORA-27140: attach to post/wait facility failed
ORA-27300: OS system dependent operation:invalid_egid failed with status: 1
ORA-27301: OS failure message: Operation not permitted
ORA-27302: failure occurred at: skgpwinit6
ORA-27303: additional information: startup egid = 54323 (test_group), current egid = 54321 (oinstall)
";

fn explained(text: impl AsRef<[u8]>) -> Value {
    Folder::with("log", text).run(&["doctor", "--explain", "log", "--format=json"]).json()
}

fn column<'a>(list: &'a Value, name: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[name]).collect()
}

#[test]
fn a_stack_gives_the_same_values_however_it_was_pasted() {
    let values = json!({
        "operation": "invalid_egid", "status": 1, "os_message": "Operation not permitted", "function": "skgpwinit6",
        "startup_egid": 54323, "startup_group": "test_group", "current_egid": 54321, "current_group": "oinstall",
    });
    let each = |change: &dyn Fn(&str) -> String| STACK.lines().map(change).collect::<String>();
    let xml = |text: &str| {
        format!(
            "<msg time='2024-03-15T13:02:25.123+01:00' comp_id='rdbms'\n pid='4'>\n <txt>{text}\n </txt>\n</msg>\n"
        )
    };
    let german = STACK
        .replace("OS system dependent operation:", "BS-abhängiger Vorgang:")
        .replace("failed with status", "nicht erfolgreich mit Status");
    let texts = [
        STACK.to_owned(),
        STACK.replace("current egid", "current\negid"),
        STACK.replace("test_group", "test_gr\noup"),
        STACK.replace('\n', " "),
        STACK.replace('\n', ""),
        STACK.replace('\n', "\r\n\r\n"),
        format!(
            "Subject: ORA-27140 again\n\n{}",
            each(&|line| format!("> > {}\n", line.replace(", cur", ",\n> > cur")))
        ),
        format!(
            "Content-Transfer-Encoding: quoted-printable\n\n{}",
            STACK.replace('=', "=3D").replace("5432", "54=\n32")
        ),
        xml(&STACK.replace('/', "&#47;")),
        each(&xml),
        german,
    ];
    let wide = format!("\u{feff}{STACK}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in texts.map(String::into_bytes).into_iter().chain([wide]) {
        let (log, text) = (explained(&text), String::from_utf8_lossy(&text));
        assert_eq!(column(&log["explained"], "values"), [&values], "{text}");
        assert_eq!((&log["explained"][0]["count"], &log["unknown"]), (&json!(1), &json!([])), "{text}");
    }
}

#[test]
fn an_alert_log_is_grouped_by_values_with_its_times() {
    let log = format!(
        "Wed Mar 15 13:02:25 2017\n{STACK}Process m000 died\nWed Mar 15 13:09:00 2017\nORA-600: internal error code, arguments: [1]\n\
         2024-01-02T03:04:05.123456+01:00\n{STACK}{}ORA-00600: internal error code, arguments: [2]\n\
         Active database master key not found in the wallet!: ena 4 flag 0x4e mkloc 0x9\n\
         mkid 442e90afd9474fe2bf6ea7b8df6f22a7\nORA-28374 signalled during: ALTER DATABASE OPEN...\n\
         SALES(3):ORA-28365: wallet is not open\nORA-01555: \x1b]0;x\x07 too old\n",
        STACK.replace("54321 (oinstall)", "1002 (dba)")
    );
    let folder = Folder::with("alert.log", &log);
    let mut piped = folder.command(PROGRAM, &["doctor", "--explain", "-"]);
    insta::assert_snapshot!(Run::of(piped.stdin(fs::File::open(folder.path("alert.log")).unwrap())).result());

    let log = explained(log);
    assert_eq!(column(&log["explained"], "code"), ["ORA-27140", "ORA-27140", "ORA-28374", "ORA-28365"]);
    assert_eq!(column(&log["explained"], "count"), [2, 1, 1, 1]);
    assert_eq!(column(&log["unknown"], "code"), ["ORA-00600", "ORA-01555"]);
    assert_eq!(log["explained"][0]["first_time"], "Wed Mar 15 13:02:25 2017");
    assert_eq!(log["explained"][0]["last_time"], "2024-01-02T03:04:05.123456+01:00");
    // The key's two spellings are those of Oracle's support note, as Frits Hoogland quotes it.
    let found = log["explained"][2]["found"].as_str().unwrap();
    assert!(found.contains("starts AUQukK/ZR0/iv26nuN9vIqc)"), "{found}");
}

#[test]
fn mariadbs_key_errors_are_told_from_its_others() {
    let log = explained(
        "2026-01-30  1:11:53 0 [ERROR] mariadbd: File './slow.log' not found (Errcode: 13 \"Permission denied\")\n\
         2026-01-30  1:11:53 0 [ERROR] mariadbd: File '/etc/keys' not found (Errcode: 2 \"No such file or directory\")\n\
         2026-01-30  1:11:53 0 [ERROR] Plugin 'file_key_management' init function returned error.\n\
         2026-01-30  1:11:54 0 [ERROR] mariadbd: Invalid key at /etc/keys line 3, column 5\n\
         2026-01-30  1:11:55 0 [ERROR] mariadbd: Cannot decrypt /etc/keys.enc. Wrong key?\n\
         ERROR 1877 (HY000) at line 1: Table `t`.`b` is corrupted. Please drop\nthe table and recreate.\n",
    );
    let values = [
        json!({"file": "/etc/keys", "errno": 2}),
        json!({}),
        json!({"file": "/etc/keys", "line": "3", "fault": "Invalid key"}),
        json!({"file": "/etc/keys.enc", "fault": "Wrong key?"}),
        json!({"table": "`t`.`b`"}),
    ];
    assert_eq!(column(&log["explained"], "values"), Vec::from_iter(&values));
    assert_eq!(column(&log["unknown"], "line"), [1]);
}

#[test]
fn ever_new_errors_are_counted_and_not_kept() {
    let log = explained((0..700).map(|at| format!("ORA-{}: x\n", 1000 + at)).collect::<String>());
    assert_eq!(log["unknown"].as_array().unwrap().len(), 500);
    assert!(log["warnings"][0].as_str().unwrap().contains("200 more"), "{}", log["warnings"]);
}

#[test]
fn what_is_no_log_is_refused() {
    let folder = Folder::with("empty", "");
    fs::write(folder.path("binary"), (0..=255).cycle().take(4096).collect::<Vec<u8>>()).unwrap();
    for (name, phrase) in
        [("empty", "is empty"), ("binary", "not text"), (".", "folder"), ("absent", "Check its name")]
    {
        folder.run(&["doctor", "--explain", name]).assert_refused(1, &[phrase]);
    }
}
