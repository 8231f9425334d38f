//! `lab encryption` on real servers: its cases, the servers' counts, the answers and the proof. No timing is judged.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use waitscope_lab::MariaDb;

use crate::decode::{key_plugin_folder, server_with_a_key};
use crate::rig::{Rig, check, equal, mentions, recorder::waitscope};

struct Outcome {
    code: Option<i32>,
    said: String,
    document: Value,
}

fn lab(flags: &[&str]) -> Result<Outcome> {
    let folder = tempfile::tempdir()?;
    let mut command = waitscope();
    command.args(["lab", "encryption", "--format=json", "--repeats=1", "--warm-ups=0"]).args(flags);
    let output = command.current_dir(&folder).output()?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let document = serde_json::from_slice(&output.stdout).unwrap_or_default();
    Ok(Outcome { code: output.status.code(), said, document })
}

impl Outcome {
    fn ended(&self, code: i32, phrases: &[&str]) -> Result<()> {
        equal(&format!("the exit code after {:?}", self.said), self.code, Some(code))?;
        mentions(&self.said, phrases)
    }

    fn each(&self, list: &str, field: &str) -> Value {
        let items = self.document.pointer(list).and_then(Value::as_array).into_iter().flatten();
        items.map(|item| item[field].clone()).collect()
    }

    fn figure(&self, case: &str, figure: &str) -> Result<f64> {
        let mut cases = self.document["cases"].as_array().into_iter().flatten();
        let run = &cases.find(|it| it["name"] == case).with_context(|| format!("no case {case}"))?["runs"][0];
        run["figures"][figure].as_f64().with_context(|| format!("{case} has no {figure}: {run}"))
    }

    fn total(&self, scheme: &str, figure: &str) -> Result<f64> {
        let works = ["load", "aggregate, cold", "aggregate, cached", "range, cold", "range, cached"];
        works.iter().map(|work| self.figure(&format!("{scheme}: {work}"), figure)).sum()
    }
}

pub fn innodb_ciphers_what_it_reads_and_writes_and_nothing_that_is_cached(_: &Rig) -> Result<()> {
    let plugins = format!("--mariadb-plugins={}", key_plugin_folder()?);
    let lab = lab(&["--schemes=tablespace", "--rows=5000", &plugins])?;
    lab.ended(0, &[])?;
    equal("the cases", lab.each("/cases", "name").as_array().map(Vec::len), Some(2 * 10))?;
    equal("the proofs", lab.each("/summary/proofs", "finding"), json!(["control", "proven"]))?;
    // A row has over 120 bytes, and a page 16 KiB. So few pages start no reading ahead, which could end in a later run.
    let pages = 5000.0 * 120.0 / 16384.0;
    for (work, figure, is_done) in [
        ("write", "blocks_encrypted", true),
        ("count, cold", "blocks_decrypted", true),
        ("aggregate, cold", "blocks_decrypted", true),
        ("count, cached", "blocks_decrypted", false),
        ("lookup, cached", "blocks_decrypted", false),
    ] {
        let found = lab.figure(&format!("MariaDB tablespace: {work}"), figure)?;
        check(if is_done { found >= pages } else { found == 0.0 }, format_args!("{work}: {found} {figure}"))?;
        equal("the baseline's", lab.figure(&format!("MariaDB none: {work}"), figure)?, 0.0)?;
    }
    check(lab.figure("MariaDB none: count, cold", "blocks_read")? >= pages, "the baseline was not cold")
}

pub fn pgcrypto_gives_the_baselines_answers_and_has_its_time_in_cipher_and_hash(rig: &Rig) -> Result<()> {
    let postgres = format!("--postgres={}", rig.installation.bin.display());
    let lab = lab(&["--schemes=3des,aes256+hmac", "--rows=5000", &postgres])?;
    lab.ended(0, &[])?;
    equal("the cases", lab.each("/cases", "name").as_array().map(Vec::len), Some(3 * 9))?;
    equal("the proofs", lab.each("/summary/proofs", "finding"), json!(["control", "proven", "proven"]))?;
    let answers = [("count", 2500), ("aggregate", 12_745_000), ("lookup", 2_545_000), ("range", 1225)];
    let mut sizes = Vec::new();
    for (scheme, has_cipher, has_hash) in
        [("none", false, false), ("3des", true, false), ("aes256+hmac", true, true)]
    {
        let scheme = format!("PostgreSQL {scheme}");
        for (step, answer) in answers {
            let of = |cache, figure| lab.figure(&format!("{scheme}: {step}, {cache}"), figure);
            equal("the answers", [of("cold", "answer")?, of("cached", "answer")?], [f64::from(answer); 2])?;
            let (cold, cached) = (of("cold", "blocks_read")?, of("cached", "blocks_read")?);
            check(
                cold > 25.0 && cached < cold / 10.0,
                format_args!("{scheme}: {step} read {cold}, then {cached}"),
            )?;
        }
        // Where 25,000 values go through OpenSSL, cipher and hash each have dozens of samples.
        let some = lab.total(&scheme, "samples")? / 20.0;
        let found =
            [lab.total(&scheme, "cipher_samples")? > some, lab.total(&scheme, "hash_samples")? > some];
        equal(&format!("whether {scheme} has cipher and hash"), found, [has_cipher, has_hash])?;
        sizes.push(lab.figure(&format!("{scheme}: load"), "size_bytes")?);
    }
    check(sizes[2] > sizes[0] + 5000.0 * 16.0, format_args!("the MACs take no room: {sizes:?}"))
}

pub fn a_users_postgres_is_left_as_it_was_and_a_false_cipher_is_found_out(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let (mut own, connect) = (cluster.connect("test")?, format!("--connect={}", cluster.conninfo()));
    let run = || lab(&[&connect, "--schemes=aes128", "--rows=1000", "--no-record"]);
    let replace = |function: &str, body: &str| {
        format!(
            "CREATE OR REPLACE FUNCTION {function}(bytea, bytea, bytea, text) RETURNS bytea IMMUTABLE RETURN {body}"
        )
    };
    let refused = run()?;
    refused.ended(1, &["has no pgcrypto", "CREATE EXTENSION"])?;
    check(!refused.said.contains("schema"), format_args!("it made a schema first: {}", refused.said))?;

    own.run("CREATE EXTENSION pgcrypto")?;
    let sound = run()?;
    sound.ended(0, &["creating the schema waitscope_lab_", "no cold runs"])?;
    equal("the proofs", sound.each("/summary/proofs", "finding"), json!(["control", "proven"]))?;
    equal("the shares", sound.each("/summary/costs", "cipher_share"), json!(vec![Value::Null; 2 * 5]))?;

    own.run(&replace("encrypt_iv", "$1"))?;
    own.run(&replace("decrypt_iv", "$1"))?;
    let exposed = run()?;
    exposed.ended(3, &[])?;
    equal("the proofs", exposed.each("/summary/proofs", "finding"), json!(["control", "failed"]))?;

    own.run(&replace("decrypt_iv", "'secret-00000007'::bytea"))?;
    run()?.ended(1, &["the data's answer is"])?;
    let left = own.value("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'waitscope%'")?;
    equal("the schemas that are left", left.as_deref(), Some("0"))
}

pub fn a_users_mariadb_keeps_its_settings_and_gets_no_key(_: &Rig) -> Result<()> {
    let run = |server: &MariaDb| {
        let connect = format!("--connect=mariadb://root@localhost?socket={}", server.socket().display());
        lab(&[&connect, "--rows=1000", "--no-record"])
    };
    run(&MariaDb::start(&["debug-no-sync"])?)?.ended(1, &["no key management plugin", "makes no key"])?;

    let (server, _keys) = server_with_a_key()?;
    let mut own = server.connect()?;
    let mut state = || own.rows("SHOW DATABASES; SHOW GLOBAL VARIABLES");
    let (before, lab) = (state()?, run(&server)?);
    lab.ended(0, &["no cold runs", "the server's default key"])?;
    equal("the proofs", lab.each("/summary/proofs", "finding"), json!(["control", "proven"]))?;
    equal("a write in the background", lab.figure("MariaDB tablespace: write", "in_background")?, 0.0)?;
    equal("the verdict on reads", &lab.each("/summary/claims", "verdict")[0], "not_measured")?;
    check(state()? == before, "the databases or the settings have changed")
}
