//! The queue, live logs, and all the ways in which a run ends.

use std::io::{BufRead, Read};

use nix::sys::signal::Signal;
use serde_json::json;

use super::server::{ENDLESS, Server, has_ansible, until};

#[test]
fn runs_take_turns_stream_their_logs_and_leave_no_process_when_cancelled() {
    if !has_ansible() {
        return;
    }
    let server = Server::start(&[]);
    let admin = server.admin();
    let [endless, second, third] =
        ["endless", "second", "third"].map(|name| server.template(&admin, name, &["one"], ENDLESS));
    let id = admin.add_user("ann", "operator");
    admin.grant(id, endless);
    let ann = server.nobody.log_in("ann");
    let runs = [ann.start(endless), ann.start(endless), admin.start(second), admin.start(third)];
    let statuses = || runs.map(|run| admin.run(run)["status"].take());
    // The second waits for its inventory, and the fourth for a place.
    assert_eq!(statuses(), ["running", "queued", "running", "queued"]);
    admin.delete(&format!("/api/runs/{}", runs[0])).assert_refused(409, "Cancel it first");
    let cancel = |run| admin.post(&format!("/api/runs/{run}/cancel"), json!({}));
    [runs[3], runs[2]].into_iter().for_each(|run| _ = cancel(run).json());

    let follow = format!("/api/runs/{}/log?follow=true", runs[0]);
    let [(_, mut anns), (_, mut admins)] =
        [&ann, &admin].map(|it| it.open("GET", &follow, "Content-Length: 0", b""));
    assert!(anns.by_ref().lines().any(|line| line.unwrap().contains("under way")));
    server.until_asleep();
    admin.delete(&format!("/api/users/{id}/grants/{endless}")).text();
    anns.read_to_end(&mut Vec::new()).unwrap();
    assert!(statuses()[0] == "running" && server.processes() > 4);

    cancel(runs[0]).json();
    let mut streamed = String::new();
    admins.read_to_string(&mut streamed).unwrap();
    assert_eq!(streamed, admin.log(runs[0]));
    assert_eq!(admin.get(&format!("/api/runs/{}/log?offset=9", runs[0])).text(), &streamed[9..]);
    let [first, withdrawn, _, never] = runs.map(|run| admin.ended(run));
    assert_eq!(statuses(), ["cancelled"; 4]);
    assert_eq!(first["message"], "Cancelled by root.");
    assert!(
        withdrawn["message"].as_str().unwrap().contains("no longer allowed") && never["started_at"].is_null()
    );
    assert_eq!(server.processes(), 1);
    cancel(runs[0]).assert_refused(409, "ended already");
}

#[test]
fn after_a_crash_or_a_stop_history_is_whole_and_no_process_lives_on() {
    if !has_ansible() {
        return;
    }
    let mut server = Server::start(&[]);
    let capture = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/captures/v1-live.wsc");
    let tasks = format!("- raw: cp {capture} {{{{ waitscope_results }}}}/one.wsc\n{ENDLESS}");
    let (template, token) =
        (server.template(&server.admin(), "endless", &["one"], &tasks), server.admin().new_token().1);
    for (signal, code, words) in
        [(Signal::SIGKILL, None, "stopped while"), (Signal::SIGTERM, Some(0), "shut down while")]
    {
        let admin = server.nobody.bearing(&token);
        let runs = [admin.start(template), admin.start(template)];
        server.until_asleep();
        until("the log has it", || admin.log(runs[0]).contains("under way"));
        assert_eq!(server.stop(signal), code);
        until("all its processes end", || server.processes() == 0);

        server.restart(&[]);
        let admin = server.nobody.bearing(&token);
        for (run, words) in runs.map(|it| admin.run(it)).iter().zip([words, "before this run's turn"]) {
            assert!(
                run["status"] == "interrupted" && run["message"].as_str().unwrap().contains(words),
                "{run}"
            );
        }
        assert!(admin.log(runs[0]).contains("under way"));
        assert_eq!(admin.get(&format!("/api/results?run={}", runs[0])).column("name"), ["one"]);
    }
}

#[test]
fn a_log_is_bounded_and_keeps_its_end_and_a_run_has_a_time_limit() {
    if !has_ansible() {
        return;
    }
    let mut server = Server::start(&["--log-limit=1M"]);
    let admin = server.admin();
    let run =
        admin.start(server.template(&admin, "loud", &["one"], r#"- fail: {msg: "{{ 'x' * 2000000 }}"}"#));
    let (ended, log) = (admin.ended(run), admin.log(run));
    assert_eq!(json!([ended["status"], ended["exit_code"]]), json!(["failed", 2]));
    assert!((1 << 20..(1 << 20) + 200).contains(&log.len()), "{}", log.len());
    assert!(["PLAY [all]", "--log-limit", "PLAY RECAP"].iter().all(|it| log.contains(it)));

    server.restart(&["--run-timeout=100ms"]);
    let admin = server.admin();
    let ended = admin.ended(admin.start(server.template(&admin, "endless", &["one"], ENDLESS)));
    assert!(
        ended["status"] == "failed" && ended["message"].as_str().unwrap().contains("--run-timeout"),
        "{ended}"
    );
    assert_eq!(server.processes(), 1);
}

#[test]
fn a_run_on_no_hosts_is_no_success() {
    if !has_ansible() {
        return;
    }
    let server = Server::start(&[]);
    let admin = server.admin();
    server.put("inventories/none.ini", "[databases]\n");
    std::fs::write(server.folder.path(".ansible.cfg"), "[defaults]\nlocalhost_warning = false\n").unwrap();
    let template = json!({ "name": "none", "playbook": "waitscope.fleet.doctor", "inventory": "none.ini" });
    let ended = admin.ended(admin.start(admin.post("/api/templates", template).id()));
    assert!(ended["status"] == "failed" && ended["message"].to_string().contains("no hosts"), "{ended}");

    server.put("inventories/one.ini", "one ansible_connection=local\n");
    let template = json!({
        "name": "one", "playbook": "waitscope.fleet.fetch", "inventory": "one.ini", "allow_limit": true,
    });
    let wanted = json!({ "template": admin.post("/api/templates", template).id(), "limit": ["one", "tow"] });
    let run = admin.post("/api/runs", wanted).id();
    assert_eq!(admin.ended(run)["status"], "failed");
    assert!(admin.log(run).contains("tow") && !admin.log(run).contains("PLAY"), "{}", admin.log(run));
}

#[test]
fn a_sites_playbook_finds_the_collections_in_ansibles_home() {
    if !has_ansible() {
        return;
    }
    let server = Server::start(&[]);
    let admin = server.admin();
    server.put("../ansible/collections/ansible_collections/our/own/roles/greet/tasks/main.yml", "- debug:\n");
    let template = server.template(&admin, "greet", &["one"], "- import_role: {name: our.own.greet}");
    let run = admin.start(template);
    assert_eq!(admin.ended(run)["status"], "succeeded", "{}", admin.log(run));
}
