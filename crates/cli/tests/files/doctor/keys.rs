//! Finding keystores and key files, among files that a server controls.

use std::{fs, process::Command};

use nix::{sys::stat::Mode, unistd::mkfifo};
use waitscope_analysis::checks::Status::*;

use super::MadeUp;
use crate::program::Run;

const FILES: &str = "keystore-files";
const SQLNET: &str = "home/network/admin/sqlnet.ora";

fn oracle() -> MadeUp {
    let host = MadeUp::running("ora_pmon_shop1", &["ora_pmon_shop1"]);
    host.write(&[("home/bin/oracle", "x"), ("home/dbs/initshop1.ora", "*.db_name='shop'\n")]);
    host.link("proc/7/exe", host.path("home/bin/oracle"));
    host
}

fn keystore(host: &MadeUp, folder: &str) {
    ["ewallet.p12", "cwallet.sso"]
        .iter()
        .for_each(|name| host.write(&[(&format!("{folder}/{name}"), "keys")]));
}

#[test]
fn wallet_root_goes_before_sqlnet_and_that_before_the_default() {
    let host = oracle();
    host.finds(FILES, Ok, &["No keystore is set up", "/base/admin/shop/wallet"]);
    host.finds("keystore-state", Unchecked, &["--connect"]);
    keystore(&host, "base/admin/shop/wallet");
    host.finds(FILES, Ok, &["/base/admin/shop/wallet (by default)", "mode 0600"]);

    let settings = "WALLET_LOCATION=(SOURCE=(METHOD=FILE)(METHOD_DATA=(DIRECTORY=/tls)))\r\n\
        # ENCRYPTION_WALLET_LOCATION=(SOURCE=(METHOD=HSM))\r\n\
        encryption_wallet_location =\r\n (SOURCE = (METHOD = FILE)\r\n# old\r\n   (METHOD_DATA = (DIRECTORY = /keys/$ORACLE_SID)))\r\n";
    host.write(&[(SQLNET, "IFILE=/shared/net.ora\n"), ("shared/net.ora", settings)]);
    host.finds(
        FILES,
        Problem,
        &["/keys/shop1 (ENCRYPTION_WALLET_LOCATION", "No keystore is there", "is lost"],
    );

    let binary = "C\"\0\0\x01shop2.wallet_root='/other'\n*.tde_configuration='KEYSTORE_CONFIGURATION=FILE'\n*.wallet_root='/w'\n\0\0";
    host.write(&[("home/dbs/spfileshop1.ora", binary)]);
    keystore(&host, "w/tde");
    host.finds(FILES, Ok, &["/w/tde (WALLET_ROOT)"]);
}

#[test]
fn a_parameter_file_in_asm_leaves_the_place_unknown() {
    let host = oracle();
    host.write(&[("home/dbs/initshop1.ora", "SPFILE='+DATA/shop/spfileshop.ora'\n")]);
    host.finds(FILES, Unchecked, &["+DATA/shop/spfileshop.ora", "--connect"]);
}

#[test]
fn a_fix_for_an_exposed_keystore_is_safe_to_paste() {
    let (host, folder) = (oracle(), "a b;touch x`id`'");
    host.write(&[(
        "home/dbs/initshop1.ora",
        "wallet_root=/w\ntde_configuration=\"KEYSTORE_CONFIGURATION=FILE\"\n",
    )]);
    keystore(&host, &format!("{folder}/tde"));
    host.link("w", format!("/../../{folder}"));
    host.mode(&format!("{folder}/tde/cwallet.sso"), 0o644);
    let check = host.finds(FILES, Problem, &["cwallet.sso may be read by every user."]);
    let script = format!("chmod() {{ printf '[%s]' \"$@\"; }}; {}", check.fixes[0].commands[0]);
    let run = Run::of(Command::new("sh").args(["-c", &script]).current_dir(host.path("")));
    assert_eq!(run.result(), format!("[o-rwx][/{folder}/tde/cwallet.sso]"));

    host.mode(&format!("{folder}/tde"), 0o700);
    host.finds(FILES, Warning, &["only a folder above it keeps them out"]);
    host.write(&[(&format!("{folder}/tde/cwallet.sso"), "")]);
    host.finds(FILES, Problem, &["cwallet.sso is empty"]);
}

#[test]
fn pipes_huge_files_and_links_are_refused_and_not_called_fine() {
    let host = oracle();
    keystore(&host, "elsewhere");
    host.write(&[(SQLNET, "")]);
    fs::File::create(host.path(SQLNET)).unwrap().set_len(1 << 36).unwrap();
    host.finds(FILES, Unchecked, &["over 1 MiB"]);
    host.link(SQLNET, "/elsewhere/ewallet.p12");
    host.finds(FILES, Unchecked, &["leads to a keystore"]);
    host.link(SQLNET, "sqlnet.ora");
    host.finds(FILES, Unchecked, &["symbolic links"]);
    fs::remove_file(host.path(SQLNET)).unwrap();
    mkfifo(&host.path(SQLNET), Mode::S_IRWXU).unwrap();
    host.finds(FILES, Unchecked, &["not an ordinary file"]);

    // To us this path leads to the file, but within the server's root it does not.
    host.write(&[("outside", "ENCRYPTION_WALLET_LOCATION=(SOURCE=(METHOD=HSM))")]);
    host.link(SQLNET, host.path("outside"));
    host.finds(FILES, Ok, &["No keystore is set up"]);
    host.link(SQLNET, "/outside");
    host.finds(FILES, Note, &["METHOD=HSM"]);
}

#[test]
fn mariadbs_key_file_is_found_through_its_option_files_and_no_password_is_shown() {
    let host = MadeUp::running("mariadbd", &["mariadbd"]);
    host.finds("key-file", Ok, &["name none"]);
    let settings = "[mariadb-10.11]\nloose-file-key-management-filename = \"/keys/a#b\" # here\n\
        file_key_management_filekey=hunter2\n[client]\nfile_key_management_filename=/wrong\n";
    host.write(&[
        ("etc/mysql/my.cnf", "!includedir /etc/mysql/conf.d\n"),
        ("etc/mysql/conf.d/keys.cnf", settings),
        (
            "etc/mysql/conf.d/loop.cnf",
            "!include /etc/mysql/conf.d/loop.cnf\n!include /etc/mysql/conf.d/loop.cnf\n",
        ),
    ]);
    host.finds("key-file", Problem, &["/keys/a#b: no such file", "do not stop the server"]);
    host.write(&[("keys/a#b", "keys")]);
    host.finds("key-file", Warning, &["written in /etc/mysql/conf.d/keys.cnf"]);
    host.mode("etc/mysql/conf.d/keys.cnf", 0o644);
    host.finds("key-file", Problem, &["Every user may read that"]);
    host.write(&[("proc/7/cmdline", "mariadbd\0--file-key-management-filekey=hunter3\0")]);
    host.finds("key-file", Problem, &["command line"]);
    assert!(!format!("{:?}", host.checkup()).contains("hunter"));
}

#[test]
fn mariadbs_keys_may_come_through_a_pipe_that_an_optional_folder_names() {
    let host = MadeUp::running("mariadbd", &["mariadbd"]);
    host.write(&[
        ("proc/7/environ", "MARIADB_GROUP_SUFFIX=.two\0"),
        ("etc/my.cnf", "? includedir /etc/my.d\n"),
        ("etc/my.d/keys.cnf", "[mariadb.two]\nfile_key_management_filename=/keys\n"),
    ]);
    mkfifo(&host.path("keys"), Mode::S_IRWXU).unwrap();
    host.finds("key-file", Unchecked, &["the named pipe /keys"]);
}
