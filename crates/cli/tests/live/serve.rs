//! `waitscope serve` as a team uses it: in Chromium, through Ansible and sshd, on two hosts.

use std::{env, fs, path::Path, process::Command};

use anyhow::Result;
use nix::sys::signal::Signal;
use waitscope_lab::Error::Lacks;

use crate::rig::{
    Rig, check, equal,
    fleet::{FAULTY, Fleet, HEALTHY},
    recorder::{Running, waitscope},
};

const PAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../serve");
const PASSWORD: &str = "the admin's password";

pub fn an_operator_records_two_hosts_in_chromium_and_the_report_names_the_faulty_one(
    rig: &Rig,
) -> Result<()> {
    browse(rig, false)
}

/// It leaves pictures of each in `target/tmp/serve-pages`.
pub fn every_page_works_and_unknown_host_keys_are_refused(rig: &Rig) -> Result<()> {
    browse(rig, true)
}

/// The steps are in `crates/serve/tests/browser`.
fn browse(rig: &Rig, is_tour: bool) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let browsers = env::split_paths(&path)
        .flat_map(|it| ["chromium", "chromium-browser", "google-chrome"].map(|name| it.join(name)));
    let has_driver = Path::new(PAGES).join("node_modules/playwright-core").exists();
    let lacks = || Lacks("Chromium, or `npm ci` in crates/render".to_owned());
    let chromium = browsers.into_iter().find(|it| it.is_file() && has_driver).ok_or_else(lacks)?;

    let fleet = Fleet::start(rig)?;
    let data = fleet.path("data");
    fs::write(fleet.path("password"), PASSWORD)?;
    let mut admin = waitscope();
    admin
        .args(["serve", "admin", "root", "--data"])
        .arg(&data)
        .stdin(fs::File::open(fleet.path("password"))?);
    equal("what `serve admin` says", admin.output()?.stdout, b"created admin root\n")?;
    // The network is the test's own, so the usual port is free.
    let mut serve = waitscope();
    serve
        .args(["serve", "--data"])
        .arg(&data)
        .env("HOME", fleet.path(""))
        .env("ANSIBLE_HOME", fleet.path("ansible"));
    let mut server = Running::start(&mut serve)?;
    server.until_it_says("listening on http://127.0.0.1:8470")?;
    fs::copy(&fleet.key, data.join("keys/dba"))?;
    // Not even an inventory's wish turns the checking of host keys off.
    fs::write(
        data.join("inventories/shop.ini"),
        fs::read_to_string(&fleet.inventory)? + "ansible_host_key_checking=false\n",
    )?;

    let mut browser = Command::new("node");
    browser.arg(Path::new(PAGES).join("tests/browser/serve.test.js")).env("CHROMIUM", chromium);
    browser.env("DATA", &data).env("KNOWN_HOSTS", &fleet.known_hosts).env("PASSWORD", PASSWORD);
    browser
        .env("FAULTY", FAULTY)
        .env("HEALTHY", HEALTHY)
        .env("PICTURES", concat!(env!("CARGO_TARGET_TMPDIR"), "/serve-pages"));
    let output = browser
        .env("TOUR", is_tour.to_string())
        .output()
        .map_err(|cause| Lacks(format!("Node.js ({cause})")))?;
    server.signal(Signal::SIGTERM)?;
    let (said, ended) = (String::from_utf8_lossy(&output.stderr), server.wait()?);
    check(output.status.success(), format_args!("{said}{}", ended.stderr))?;
    equal("the server's exit code", ended.code, Some(0))
}
