//! Reports, comparisons and uploads, and their limits.

use std::fs;

use serde_json::{Value, json};

use super::server::{Server, has_ansible};
use super::storage::trace_of;

pub const CAPTURE: &[u8] = include_bytes!("../../../../../testdata/captures/v1-live.wsc");

#[test]
fn a_run_opens_as_one_report_or_by_host_for_as_long_as_it_is_granted() {
    if !has_ansible() {
        return;
    }
    let mut server = Server::start(&[]);
    let admin = server.admin();
    let (template, user) =
        (server.fetcher(&admin, &["live", "clients", "broken"]), admin.add_user("ann", "operator"));
    admin.grant(user, template);
    let ann = server.nobody.log_in("ann");
    let run = ann.start(template);
    assert_eq!(ann.ended(run)["status"], "partial", "{}", ann.log(run));
    let results = ann.get("/api/results");
    assert_eq!(results.column("name"), ["All 2 hosts", "clients", "live"]);
    assert_eq!(ann.get("/api/results?whole=true").column("name"), ["All 2 hosts"]);
    let db_time = |id: &Value| {
        ann.get(&format!("/api/results/{id}/report?format=json")).json()["db_time_s"].as_f64().unwrap()
    };
    let (ids, upload) = (results.column("id"), ann.upload("mine.wsc", CAPTURE).json());
    let [all, clients, live] = [0, 1, 2].map(|at| db_time(&ids[at]));
    assert!(clients > 0.0 && (all - clients - live).abs() < 1e-6);
    assert_eq!(results.column("db_time_s"), [all, clients, live]);
    assert_eq!(upload["db_time_s"], live);
    let compare = format!("/api/diff?format=json&a={}&b={}", upload["id"], ids[0]);
    let change = ann.get(&compare).json();
    assert!(
        (change["a"]["db_time_s"].as_f64().unwrap() - live).abs()
            + (change["b"]["db_time_s"].as_f64().unwrap() - all).abs()
            < 1e-6
    );
    ann.delete(&format!("/api/uploads/{}", ids[0])).assert_refused(404, "no such upload");

    admin.delete(&format!("/api/templates/{template}")).text();
    assert_eq!(ann.get("/api/results").column("name"), ["mine.wsc"]);
    ann.get(&compare).assert_refused(404, "no such result");
    assert_eq!(admin.run(run)["template_name"], "fetcher");
    assert_eq!(admin.get(&format!("/api/results?count=2&before={}", upload["id"])).column("id"), ids[..2]);

    server.restart(&["--keep-age=1ms"]);
    assert_eq!(
        ["runs", "results"].map(|list| server.admin().get(&format!("/api/{list}")).json()),
        [json!([]), json!([])]
    );
    assert_eq!(
        ["data/runs", "data/uploads"].map(|it| fs::read_dir(server.folder.path(it)).unwrap().count()),
        [0, 0]
    );
}

#[test]
fn a_report_is_filtered_as_on_the_command_line_and_has_no_part_in_the_session() {
    let server = Server::start(&[]);
    let admin = server.admin();
    let upload = admin.upload("..%2F-o%20%3Cb%3E.wsc", CAPTURE).json();
    assert_eq!(upload["name"], "../-o <b>.wsc");
    let download = admin.get(&format!("/api/uploads/{}", upload["id"]));
    assert!(download.body == CAPTURE && download.header("content-disposition").starts_with("attachment"));
    let report = |query| admin.get(&format!("/api/results/{}/report?{query}", upload["id"]));
    assert!(report("").header("content-security-policy").starts_with("sandbox allow-scripts;"));
    fs::write(server.folder.path("in"), CAPTURE).unwrap();
    assert_eq!(
        report("format=text&to=1s&redact=true").text(),
        server.folder.run(&["report", "in", "--to=1s", "--redact"]).result()
    );
    report("from=noon").assert_refused(422, "a time of day");
    report("from=--output=x").assert_refused(422, "invalid value '--output=x'");
    report("format=pdf").assert_refused(400, "html, json or text");
}

#[test]
fn uploads_are_refused_by_content_size_quota_memory_and_time_and_leave_nothing() {
    let mut server = Server::start(&["--upload-limit=1M", "--upload-quota=1M"]);
    let admin = server.admin();
    admin.upload("empty.wsc", b"").assert_refused(422, "empty.wsc");
    admin.upload("page.wsc", b"<html><script>alert(1)</script></html>").assert_refused(422, "page.wsc");
    let large = vec![b'\n'; (1 << 20) + 1];
    admin.upload("large", &large).assert_refused(413, "limit of 1.00 MiB");
    let chunked = [format!("{:x}\r\n", large.len()).as_bytes(), &large, b"\r\n0\r\n\r\n"].concat();
    assert_eq!(admin.open("POST", "/api/uploads", "Transfer-Encoding: chunked", &chunked).0.status, 413);
    let kept = admin.upload("first", &trace_of(600_000)).id();
    admin.upload("second", &trace_of(600_000)).assert_refused(413, "Delete some first");

    for flag in ["--report-memory=1M", "--report-timeout=1ms"] {
        server.restart(&[flag]);
        let (admin, name) = (server.admin(), flag.split('=').next().unwrap());
        admin.upload("slow", &trace_of(20_000_000)).assert_refused(422, name);
        assert_eq!(admin.get("/api/results").column("id"), [kept]);
        assert_eq!(
            (fs::read_dir(server.folder.path("data/scratch")).unwrap().count(), server.processes()),
            (0, 1)
        );
    }
}
