//! What a template can name, and what its parameters can carry.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::server::{Server, has_ansible, serve};
use crate::program::{Folder, Run};

fn with(template: &Value, field: &str, value: Value) -> Value {
    let mut changed = template.clone();
    changed[field] = value;
    changed
}

#[test]
fn files_come_only_from_their_folders() {
    let server = Server::start(&[]);
    let (admin, template) = (server.admin(), server.playbook("site", &["one"], "- ping:"));
    let outside = server.folder.path("outside.yml");
    fs::write(&outside, "").unwrap();
    for name in [
        "keys/id",
        "keys/id.pub",
        "keys/known_hosts",
        "inventories/group_vars/all.yml",
        "playbooks/roles/a/tasks/main.yml",
    ] {
        server.put(name, "SECRET");
    }
    for (field, folder) in [("playbook", "playbooks"), ("inventory", "inventories"), ("key_file", "keys")] {
        let folder = server.folder.path("data").join(folder);
        symlink(&outside, folder.join("link.yml"))
            .and_then(|()| symlink("../..", folder.join("up")))
            .unwrap();
        for name in [
            "../../outside.yml",
            outside.to_str().unwrap(),
            "link.yml",
            "up/outside.yml",
            "../keys/id",
            "",
            "one,",
            "--help",
        ] {
            admin
                .post("/api/templates", with(&template, field, json!(name)))
                .assert_refused(400, "the server has no");
        }
    }
    let catalog = admin.get("/api/catalog").json();
    let playbooks = catalog["playbooks"].as_array().unwrap();
    assert_eq!(
        json!([catalog["inventories"], catalog["key_files"], playbooks.len()]),
        json!([["site.ini"], ["id"], 7])
    );
    for name in playbooks.iter().filter_map(|it| it["name"].as_str()?.strip_prefix("waitscope.fleet.")) {
        assert!(
            server
                .folder
                .path(&format!("data/collections/ansible_collections/waitscope/fleet/playbooks/{name}.yml"))
                .exists()
        );
    }

    // A file that later becomes a link is caught when the run starts.
    let id = admin.post("/api/templates", with(&template, "key_file", json!("id"))).id();
    fs::rename(server.folder.path("data/keys/link.yml"), server.folder.path("data/keys/id")).unwrap();
    let run = admin.ended(admin.start(id));
    assert!(run["status"] == "failed" && run["message"].as_str().unwrap().contains("no key file"), "{run}");

    Run::of(&mut serve(&Folder::new(), &["--inventories=."])).assert_refused(1, &["holds the keys"]);
}

#[test]
fn parameters_that_would_steer_ansible_or_widen_our_playbooks_cannot_be_defined() {
    let server = Server::start(&[]);
    let (admin, site) = (server.admin(), server.playbook("site", &["one"], "- ping:"));
    let ours = with(&site, "playbook", json!("waitscope.fleet.record"));
    let text = |name| json!({ "name": name, "type": "text", "max_length": 9 });
    let number = |name, min, max, default| json!({ "name": name, "type": "integer", "min": min, "max": max, "default": default });
    for (template, parameters, phrase) in [
        (&site, json!([text("ansible_host")]), "steers Ansible"),
        (&site, json!([text("hostvars")]), "steers Ansible"),
        (&site, json!([text("waitscope_results")]), "steers Ansible"),
        (&site, json!([text("a: b")]), "needs a name"),
        (&site, json!([text("a"), text("a")]), "two parameters"),
        (&site, json!([{ "name": "a", "type": "text" }]), "max_length"),
        (&site, json!([{ "name": "a", "type": "choice", "choices": [] }]), "at least one"),
        (&site, json!([number("a", -1, 5, 1)]), "0 ≤ min ≤ max"),
        (&site, json!([number("a", 1, 5, 6)]), "from 1 to 5"),
        (&ours, json!([text("waitscope_duration")]), "takes no parameter"),
        (&ours, json!([text("waitscope_pid_file")]), "takes no parameter"),
        (&ours, json!([number("waitscope_duration", 1, 9999, 5)]), "from 1 to 3600"),
    ] {
        admin.post("/api/templates", with(template, "parameters", parameters)).assert_refused(400, phrase);
    }
    let made = admin.post("/api/templates", ours).json();
    assert_eq!(made["parameters"][0]["name"], "waitscope_duration");
    let narrowed = with(&made, "parameters", json!([number("waitscope_duration", 5, 60, 10)]));
    admin.call("PUT", "/api/templates/1", narrowed).json();
    assert_eq!(admin.get("/api/templates/1").json()["parameters"][0]["max"], 60);
    admin
        .post("/api/runs", json!({ "template": 1, "limit": ["one"] }))
        .assert_refused(400, "whole inventory");
}

#[test]
fn no_value_becomes_a_command_an_option_or_jinja_even_in_a_careless_playbook() {
    if !has_ansible() {
        return;
    }
    let server = Server::start(&[]);
    let careless = r#"- shell: printf '%s\n' {{ word }} {{ count }} {{ flag }} > {{ waitscope_results }}/{{ inventory_hostname }}.txt
- raw: printf %s {{ pick | quote }} > {{ waitscope_results }}/pick.txt"#;
    let tricky = r#"{{ lookup('pipe', 'touch $HOME/ran') }} {% if 1 %}"\ # é 🐘"#;
    let mut template = server.playbook("careless", &["one", "two"], careless);
    template["allow_limit"] = json!(true);
    template["parameters"] = json!([
        { "name": "word", "type": "text", "max_length": 30 },
        { "name": "count", "type": "integer", "min": 1, "max": 9, "default": 3 },
        { "name": "flag", "type": "boolean", "default": true },
        { "name": "pick", "type": "choice", "choices": [tricky], "default": tricky },
    ]);
    let admin = server.admin();
    let id = admin.post("/api/templates", template).id();
    let start = |parameters, limit: &str| {
        admin.post("/api/runs", json!({ "template": id, "parameters": parameters, "limit": [limit] }))
    };

    let others =
        (0..=255u8).map(char::from).filter(|it| !it.is_ascii_alphanumeric() && !"._-:@+,".contains(*it));
    let words = ["", "-rf", "--help", "+x", "@file", "..", "{{7*7}}", &"x".repeat(31)].map(str::to_owned);
    for word in others.map(|it| format!("a{it}b")).chain(words) {
        start(json!({ "word": word }), "two").assert_refused(400, "word must be one word");
    }
    let wrong = json!([
        ["count", 10],
        ["count", "3"],
        ["count", 2.5],
        ["flag", "yes"],
        ["pick", "{{ 1 }}"],
        ["word", ["a"]],
        ["ansible_user", "root"]
    ]);
    for pair in wrong.as_array().unwrap() {
        let name = pair[0].as_str().unwrap();
        start(with(&json!({ "word": "a" }), name, pair[1].clone()), "two").assert_refused(400, name);
    }
    start(json!({}), "two").assert_refused(400, "word must be");
    for limit in ["@/etc/passwd", "-v", "~.*", "*", "one,two", "one:!two", "{{x}}", ""] {
        start(json!({ "word": "a" }), limit).assert_refused(400, "no name of a host");
    }
    assert_eq!(admin.get("/api/runs").json(), json!([]));

    let run = start(json!({ "word": "0a._-:@+,Z" }), "two").id();
    assert_eq!(admin.ended(run)["status"], "succeeded", "{}", admin.log(run));
    let files = format!("/api/runs/{run}/files");
    assert_eq!(admin.get(&files).column("name"), ["pick.txt", "two.txt"]);
    assert_eq!(admin.get(&format!("{files}/two.txt")).text(), "0a._-:@+,Z\n3\nTrue\n");
    assert_eq!(admin.get(&format!("{files}/pick.txt")).text(), tricky);
    assert!(!server.folder.path("ran").exists());
    admin.get(&format!("{files}/..%2F..%2F..%2Fwaitscope.db")).assert_refused(404, "no such file");
}
