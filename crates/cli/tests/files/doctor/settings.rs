//! A server's own files count as that server reads them, and not as they were meant.

use std::fs;

use waitscope_analysis::checks::Status::*;

use super::MadeUp;

const OPTIONS: &str = "[mariadb]\nFile_Key_Management_Filename = /my\\skeys # ours\n";

#[test]
fn an_option_file_that_mariadb_stumbles_over_is_a_problem() {
    let host = MadeUp::running("mariadbd", &["mariadbd"]);
    host.write(&[("my keys", "keys"), ("etc/keys.cnf", OPTIONS), ("etc/my.cnf", "!include /etc/keys.cnf")]);
    host.finds("key-file", Problem, &["name none", "/etc/my.cnf (it has no line feed after"]);
    host.write(&[("etc/my.cnf", "!include /etc/keys.cnf\r\n")]);
    host.finds("key-file", Note, &["The key file is /my keys ("]);
    for (text, reason) in [
        (format!("\u{feff}{OPTIONS}"), "byte order mark"),
        (OPTIONS.replace('\n', "\r"), "carriage return alone"),
        (OPTIONS.replace(" =", "\u{a0}="), "no option's name on line 2"),
    ] {
        host.write(&[("etc/keys.cnf", &text)]);
        host.finds("key-file", Problem, &["name none", reason, "--print-defaults"]);
    }
    fs::write(host.path("etc/keys.cnf"), OPTIONS).unwrap();
    host.mode("etc/keys.cnf", 0o666);
    host.finds("key-file", Problem, &["name none", "changed by every user"]);
}

#[test]
fn oracles_files_in_a_doubtful_form_are_not_called_fine() {
    let host = MadeUp::running("ora_pmon_shop", &["ora_pmon_shop"]);
    host.write(&[("home/bin/oracle", "x"), ("home/dbs/initshop.ora", "db_name=shop\n")]);
    host.link("proc/7/exe", host.path("home/bin/oracle"));
    for (text, reason) in [
        ("# TDE\rENCRYPTION_WALLET_LOCATION=(SOURCE=(METHOD=HSM))\r", "carriage return alone"),
        ("ENCRYPTION_WALLET_LOCATION=\n\u{a0}(SOURCE=(METHOD=HSM))\n", "typographic"),
    ] {
        host.write(&[("home/network/admin/sqlnet.ora", text)]);
        host.finds("keystore-files", Unchecked, &["sqlnet.ora (it has", reason]);
    }
}
