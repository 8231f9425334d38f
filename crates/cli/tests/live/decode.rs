//! `decode` on real servers' files, against `pageinspect`, `pg_checksums` and planted damage.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use memchr::memmem;
use serde_json::{Value, json};
use waitscope_lab::{Cluster, Error, MariaDb};
use waitscope_sql::Connection;

use crate::rig::{Rig, check, clients::succeed, equal, recorder::waitscope};

const PAGE: usize = 8192;
/// Where distributions keep MariaDB's plugins, and where `./dev` unpacks the one that Debian's core package lacks.
const PLUGINS: [&str; 3] =
    ["/usr/lib/mysql/plugin", "/usr/lib64/mariadb/plugin", "/var/cache/waitscope-dev/mariadb-plugins"];

fn decode(file: &Path, flags: &[&str]) -> Result<Value> {
    let output = waitscope().args(["decode", "--format=json"]).arg(file).args(flags).output()?;
    let document: Value = serde_json::from_slice(&output.stdout).with_context(|| format!("{output:?}"))?;
    equal("the exit code", output.status.code(), Some(if damaged(&document).is_empty() { 0 } else { 3 }))?;
    Ok(document)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn damaged(document: &Value) -> Vec<Value> {
    items(&document["summary"]["damaged"])
        .iter()
        .map(|it| json!([it["number"], it["integrity"]["state"]]))
        .collect()
}

fn change(file: &Path, edit: impl FnOnce(&mut [u8])) -> Result<()> {
    let mut bytes = fs::read(file)?;
    edit(&mut bytes);
    Ok(fs::write(file, bytes)?)
}

fn stop(cluster: &Cluster) -> Result<()> {
    succeed(cluster.command("pg_ctl").args(["stop", "--mode=fast"])).map(drop)
}

fn agrees_with_pageinspect(session: &mut Connection, block: &Value) -> Result<()> {
    let (number, header) = (&block["number"], &block["header"]);
    let mut ask = |values: &str, function: &str, condition: &str| -> Result<Value> {
        let from = format!("get_raw_page('t', {number}) page, {function}(page) WHERE {condition}");
        let rows = session.value(&format!("SELECT json_agg(json_build_array({values})) FROM {from}"))?;
        Ok(serde_json::from_str(&rows.context("pageinspect gave no rows")?)?)
    };
    let fields = |item: &Value, keys: &str| -> Value {
        keys.split(' ').map(|key| item[key].get("value").unwrap_or(&item[key]).clone()).collect()
    };
    let theirs = format!(
        "lsn, checksum & 65535, page_checksum(page, {number}) & 65535, flags, lower, upper, special, pagesize, version, \
         prune_xid::text::int"
    );
    let ours =
        fields(header, "lsn checksum computed_checksum flags lower upper special pagesize version prune_xid");
    equal("the header", json!([ours]), ask(&theirs, "page_header", "true")?)?;

    let theirs = "lp, ('{unused,normal,redirect,dead}'::text[])[lp_flags + 1], lp_off, lp_len";
    let ours: Value =
        items(&block["line_pointers"]).iter().map(|it| fields(it, "lp state offset length")).collect();
    equal("the line pointers", ours, ask(theirs, "heap_page_items", "true")?)?;

    let theirs = "lp, t_xmin::text::int, t_xmax::text::int, t_field3, t_ctid, t_infomask2, t_infomask, t_hoff, t_bits, \
                  encode(t_data, 'hex')";
    let keys = "lp xmin xmax field3 ctid infomask2 infomask hoff bits data";
    let ours: Value = items(&block["tuples"]).iter().map(|it| fields(it, keys)).collect();
    equal("the tuples", ours, ask(theirs, "heap_page_items", "lp_flags = 1")?)
}

/// With their checksums taken out, all of a database's pages are judged by their structure, and none may fail.
fn every_kind_of_page_is_sound(cluster: &Cluster, database: &Path) -> Result<()> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(database)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(|it: char| it.is_ascii_digit()) {
            pages.extend(fs::read(entry.path())?);
        }
    }
    pages.chunks_mut(PAGE).for_each(|page| page[8..10].fill(0));
    fs::write(cluster.folder().join("all"), pages)?;
    let document = decode(&cluster.folder().join("all"), &[])?;
    equal("the damage", json!(damaged(&document)), json!([]))?;
    let kinds: Vec<_> =
        items(&document["summary"]["kinds"]).iter().filter_map(|it| it["kind"].as_str()).collect();
    let expected = ["heap", "B-tree", "hash", "GiST", "SP-GiST", "GIN", "BRIN", "sequence"];
    check(
        expected.iter().all(|kind| kinds.contains(kind)) && !kinds.contains(&"index"),
        format_args!("{kinds:?}"),
    )
}

pub fn postgres_pages_agree_with_pageinspect_and_pg_checksums(rig: &Rig) -> Result<()> {
    let mut cluster = rig.cluster(&[])?;
    let mut session = cluster.connect("decode")?;
    session.run(
        "CREATE EXTENSION pageinspect; CREATE TABLE t (id serial PRIMARY KEY, n int, s text) WITH (fillfactor = 80);
         INSERT INTO t (n, s) SELECT nullif(i % 3, 0), md5(i::text) FROM generate_series(1, 600) i;
         UPDATE t SET n = 9 WHERE id % 10 = 0; DELETE FROM t WHERE id % 7 = 0;
         CREATE TABLE shapes AS SELECT i, point(i, i) p, ARRAY[i % 2, i] a FROM generate_series(1, 2000) i;
         CREATE INDEX ON shapes USING hash (i); CREATE INDEX ON shapes USING gist (p); CREATE INDEX ON shapes USING gin (a);
         CREATE INDEX ON shapes USING spgist (p); CREATE INDEX ON shapes USING brin (i)",
    )?;
    session.run("VACUUM t")?;
    session.run("UPDATE t SET n = 8 WHERE id % 25 = 1")?;
    let file = cluster.data().join(session.value("SELECT pg_relation_filepath('t')")?.context("no path")?);
    let database = file.parent().context("no folder")?;
    stop(&cluster)?;
    every_kind_of_page_is_sound(&cluster, database)?;

    let checksums =
        |cluster: &Cluster, flag| cluster.command("pg_checksums").args([flag, "--no-sync"]).output();
    checksums(&cluster, "--disable")?;
    let later_segment = database.join("999999.1");
    succeed(cluster.command("/bin/cp").args([&file, &later_segment]))?;
    check(checksums(&cluster, "--enable")?.status.success(), "pg_checksums did not enable them")?;
    let block = &decode(&later_segment, &["--block=131073"])?["blocks"][0];
    equal(
        "a later segment's page",
        json!([block["offset"], block["integrity"]["state"]]),
        json!([PAGE, "intact"]),
    )?;

    cluster.restart()?;
    let (mut session, old) = (cluster.connect("decode")?, fs::read(&file)?);
    let document = decode(&file, &["--block=0-"])?;
    equal("the intact pages", &document["summary"]["intact"], &json!(old.len() / PAGE))?;
    items(&document["blocks"]).iter().try_for_each(|block| agrees_with_pageinspect(&mut session, block))?;
    let raw_page = cluster.folder().join("raw.txt");
    fs::write(&raw_page, session.value("SELECT get_raw_page('t', 3)::text")?.context("no page")?)?;
    let block = &decode(&raw_page, &[])?["blocks"][0];
    equal("get_raw_page's", json!([block["number"], block["integrity"]["state"]]), json!([3, "intact"]))?;
    session.run("UPDATE t SET n = 7")?;
    stop(&cluster)?;

    let second_half = 2 * PAGE + PAGE / 2..3 * PAGE;
    change(&file, |bytes| {
        bytes[2 * PAGE - 1] ^= 1;
        bytes[second_half.clone()].copy_from_slice(&old[second_half]);
        bytes[4 * PAGE + PAGE / 2..5 * PAGE].fill(0);
    })?;
    let document = decode(&file, &["--block=0-"])?;
    equal("the damage", json!(damaged(&document)), json!([[1, "corrupt"], [2, "corrupt"], [4, "torn"]]))?;
    let said = String::from_utf8(checksums(&cluster, "--check")?.stderr)?;
    let theirs: Vec<_> =
        said.lines().filter_map(|line| Some(line.split_once(", block ")?.1.split_once(" but")?.0)).collect();
    let bad = items(&document["blocks"]).iter().filter(|it| it["integrity"]["state"] != "intact");
    let ours = bad.map(|it| {
        format!(
            "{}: calculated checksum {:X}",
            it["number"],
            it["header"]["computed_checksum"].as_u64().unwrap_or(0)
        )
    });
    equal("the failures", ours.collect::<Vec<_>>(), theirs)?;

    // Checksums that were switched off stay behind, and go out of date.
    checksums(&cluster, "--disable")?;
    equal("the damage without checksums", json!(damaged(&decode(&file, &[])?)), json!([[4, "torn"]]))
}

const ROWS: u64 = 500;
const SECRET: &str = "a secret that must not be on disk";

fn judge_table(file: &Path, algorithm: &str, layout: &str, is_encrypted: bool, space: u64) -> Result<()> {
    let document = decode(file, &["--block=0-"])?;
    let (summary, blocks) = (&document["summary"], items(&document["blocks"]));
    equal("the answer", &summary["is_encrypted"]["answer"], if is_encrypted { "yes" } else { "no" })?;
    equal("the tablespace", &blocks[0]["header"]["space"], &json!(space))?;
    equal("the root's key version", &blocks[3]["header"]["key_version"], &json!(u8::from(is_encrypted)))?;
    equal("the damage", json!(damaged(&document)), json!([]))?;
    let has_checksums = (algorithm, layout) != ("crc32", "PAGE_COMPRESSED=1");
    equal("whether all were checked", summary["integrity_unknown"] == 0, has_checksums)?;
    if layout.is_empty() {
        equal(
            "whether it is hidden",
            memmem::find(&fs::read(file)?, SECRET.as_bytes()).is_none(),
            is_encrypted,
        )?;
    }
    if !is_encrypted && layout != "PAGE_COMPRESSED=1" {
        let leaves = blocks.iter().map(|it| &it["index_header"]).filter(|it| it["level"] == 0);
        equal("the leaves' records", leaves.filter_map(|it| it["records"].as_u64()).sum::<u64>(), ROWS)?;
    }
    let size = summary["block_size"].as_u64().context("no page size")? as usize;
    let has_trailer = layout.is_empty() && !(is_encrypted && algorithm == "full_crc32");
    change(file, |bytes| {
        bytes[3 * size + 60] ^= 1;
        bytes[4 * size + 128..5 * size].fill(0);
    })?;
    let expected = json!([[3, "corrupt"], [4, if has_trailer { "torn" } else { "corrupt" }]]);
    equal(
        "the planted damage",
        json!(damaged(&decode(file, &[])?)),
        if has_checksums { expected } else { json!([]) },
    )
}

pub fn key_plugin_folder() -> Result<&'static str> {
    let plugins = PLUGINS.iter().find(|folder| Path::new(folder).join("file_key_management.so").exists());
    Ok(plugins.ok_or_else(|| Error::Lacks("MariaDB's file_key_management plugin".to_owned()))?)
}

pub fn server_with_a_key() -> Result<(MariaDb, tempfile::NamedTempFile)> {
    let plugins = key_plugin_folder()?;
    let keys = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile()?;
    fs::write(&keys, format!("1;{}\n", "5a".repeat(32)))?;
    let server = MariaDb::start(&[
        &format!("plugin-dir={plugins}"),
        "plugin-load-add=file_key_management",
        &format!("file-key-management-filename={}", keys.path().display()),
        "debug-no-sync",
        "innodb-flush-log-at-trx-commit=0",
    ])?;
    Ok((server, keys))
}

pub fn innodb_tables_are_told_encrypted_or_clear_in_every_format(_: &Rig) -> Result<()> {
    let (server, _keys) = server_with_a_key()?;
    let (mut session, mut tables) = (server.connect()?, Vec::new());
    for algorithm in ["full_crc32", "crc32"] {
        for layout in ["", "PAGE_COMPRESSED=1", "KEY_BLOCK_SIZE=4"] {
            for (is_encrypted, setting) in [(true, "YES"), (false, "NO")] {
                let name = format!("t{}", tables.len());
                session.run(&format!(
                    "SET GLOBAL innodb_checksum_algorithm = {algorithm};
                     CREATE TABLE {name} (id int PRIMARY KEY, s text) ENCRYPTED={setting} {layout};
                     INSERT INTO {name} SELECT seq, concat('{SECRET}', md5(seq)) FROM seq_1_to_{ROWS}"
                ))?;
                tables.push((name, algorithm, layout, is_encrypted));
            }
        }
    }
    let names: Vec<_> = tables.iter().map(|table| table.0.as_str()).collect();
    session.run(&format!("FLUSH TABLES {} FOR EXPORT", names.join(", ")))?;
    for (name, algorithm, layout, is_encrypted) in tables {
        let (copy, query) =
            (server.folder().join("copy"), "SELECT space FROM information_schema.innodb_sys_tablespaces");
        let space = session
            .value(&format!("{query} WHERE name = 'test/{name}'"))?
            .context("no tablespace")?
            .parse()?;
        fs::copy(server.data().join(format!("test/{name}.ibd")), &copy)?;
        judge_table(&copy, algorithm, layout, is_encrypted, space)
            .with_context(|| format!("{algorithm} {layout}, encrypted: {is_encrypted}"))?;
    }
    // The system tablespace has the doublewrite buffer, which now holds pages of all those formats.
    equal("the damage in ibdata1", json!(damaged(&decode(&server.data().join("ibdata1"), &[])?)), json!([]))
}
