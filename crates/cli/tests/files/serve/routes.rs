//! Every route that the server describes, against every role and against no login.

use std::cell::Cell;

use serde_json::{Value, json};

use super::client::{Client, Reply};
use super::schema::fits;
use super::server::{ENDLESS, PASSWORD, Server, has_ansible};

const TRACE: &[u8] = include_bytes!("../../../../../testdata/oracle/9i.trc");
/// Each is also the name of a user with that role.
const ROLES: [&str; 3] = ["viewer", "operator", "admin"];

struct World {
    server: Server,
    root: Client,
    /// Its first run never ends, so that later ones stay queued and cost nothing.
    endless: i64,
    finished: i64,
    result: Value,
    names: Cell<u32>,
}

/// What a route should need, and a request that is right for it.
struct Case {
    least_role: Option<&'static str>,
    path: String,
    body: Value,
    /// An operator without grants must not learn that the thing exists.
    is_private: bool,
}

impl World {
    fn new() -> Self {
        let server = Server::start(&[]);
        let root = server.admin();
        let (fetcher, endless) =
            (server.fetcher(&root, &["live"]), server.template(&root, "endless", &["one"], ENDLESS));
        let (finished, _) = (root.start(fetcher), root.start(endless));
        for role in ROLES {
            let user = root.add_user(role, role);
            [fetcher, endless].into_iter().filter(|_| role != "admin").for_each(|it| root.grant(user, it));
        }
        root.add_user("stranger", "operator");
        root.ended(finished);
        let result = root.get("/api/results").column("id").remove(0);
        Self { server, root, endless, finished, result, names: Cell::new(0) }
    }

    fn new_name(&self) -> String {
        format!("name{}", self.names.replace(self.names.get() + 1))
    }

    fn new_template(&self) -> Value {
        json!({ "name": self.new_name(), "playbook": "waitscope.fleet.record", "inventory": "endless.ini" })
    }

    /// Even a viewer can have one, from a time as an operator.
    fn upload_of(&self, owner: &Client) -> i64 {
        let user = owner.get("/api/session").json()["user"].take();
        let set_role = |role| {
            self.root.call("PATCH", &format!("/api/users/{}", user["id"]), json!({ "role": role })).id()
        };
        set_role(json!("operator"));
        let upload = owner.upload("9i.trc", TRACE).id();
        set_role(user["role"].clone());
        upload
    }

    /// What it acts on is made afresh, and belongs to `owner` where that matters.
    fn case(&self, operation: &str, path: &str, owner: &Client) -> Case {
        let Self { root, endless, finished, result, .. } = self;
        let [viewer, operator, admin] = ROLES.map(Some);
        let open = |least_role, body| Case { least_role, path: path.to_owned(), body, is_private: false };
        let on = |least_role, id: &dyn ToString, body| {
            let path = path.replace("{id}", &id.to_string()).replace("{template}", &endless.to_string());
            Case { least_role, path: path.replace("{name}", "live.wsc"), body, is_private: true }
        };
        let (none, new_user) = (Value::Null, || root.add_user(&self.new_name(), "viewer"));
        let template = || root.post("/api/templates", self.new_template()).id();
        match operation {
            "session_health" | "openapi_describe" => open(None, none),
            "session_log_in" => open(None, json!({ "name": "viewer", "password": PASSWORD })),
            "session_show" | "session_log_out" | "tokens_list" | "templates_list" | "runs_list"
            | "reports_list" => open(viewer, none),
            "session_change_password" => {
                open(viewer, json!({ "current_password": PASSWORD, "new_password": PASSWORD }))
            }
            "tokens_create" => open(viewer, json!({ "name": "script", "expires_in_days": 1 })),
            "tokens_revoke" => on(viewer, &owner.new_token().0, none),
            "users_list" | "templates_catalog" | "audit_list" => open(admin, none),
            "users_create" => {
                open(admin, json!({ "name": self.new_name(), "role": "viewer", "password": PASSWORD }))
            }
            "users_show" | "users_grant" => on(admin, &1, none),
            "users_withdraw" => {
                root.grant(1, *endless);
                on(admin, &1, none)
            }
            "users_change" => on(admin, &1, json!({ "disabled": false })),
            "users_delete" | "users_log_out" => on(admin, &new_user(), none),
            "templates_create" => open(admin, self.new_template()),
            "templates_show" => on(viewer, endless, none),
            "templates_replace" => on(admin, &template(), self.new_template()),
            "templates_delete" => on(admin, &template(), none),
            "runs_start" => on(operator, &"", json!({ "template": endless })),
            "runs_show" | "runs_log" | "runs_files" | "runs_download" => on(viewer, finished, none),
            "runs_cancel" => on(operator, &root.start(*endless), none),
            "runs_delete" => on(
                admin,
                &root.post(&format!("/api/runs/{}/cancel", root.start(*endless)), json!({})).id(),
                none,
            ),
            "reports_show" | "reports_report" => on(viewer, result, none),
            "reports_diff" => Case { path: format!("{path}?a={result}&b={result}"), ..on(viewer, &"", none) },
            "uploads_create" => open(operator, none),
            "uploads_download" => on(viewer, &self.upload_of(owner), none),
            "uploads_delete" => on(operator, &self.upload_of(owner), none),
            _ => panic!("{operation} needs a case here"),
        }
    }
}

fn assert_as_described(document: &Value, operation: &Value, case: &Case, reply: &Reply) {
    let described = &operation["responses"][reply.status.to_string()];
    assert!(described.is_object(), "{}: {}", reply.status, String::from_utf8_lossy(&reply.body));
    let kind = reply.header("content-type").split(';').next().unwrap();
    assert_eq!(described["content"].get(kind).is_some(), reply.status != 204, "it gave {kind:?}");
    if kind == "application/json" {
        assert!(fits(document, &described["content"][kind]["schema"], &reply.json()), "{}", reply.text());
    }
    let takes = operation["requestBody"]["content"].get("application/json");
    assert!(takes.map_or(case.body.is_null(), |it| fits(document, &it["schema"], &case.body)));
}

#[test]
fn each_route_admits_exactly_its_roles_and_answers_as_described() {
    if !has_ansible() {
        return;
    }
    let world = World::new();
    let nobody = &world.server.nobody;
    let (document, stranger) = (nobody.get("/api/openapi.json").json(), nobody.log_in("stranger"));
    let mut clients = ROLES.map(|name| nobody.log_in(name));
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() > 20);
    for (path, methods) in paths {
        for (method, operation) in methods.as_object().unwrap() {
            let (method, name) = (method.to_uppercase(), operation["operationId"].as_str().unwrap());
            let send = |client: &Client, case: &Case| match name {
                "uploads_create" => client.send(&method, &case.path, TRACE),
                _ => client.call(&method, &case.path, case.body.clone()),
            };
            for (rank, client) in clients.iter_mut().enumerate() {
                println!("{method} {path} as {}", ROLES[rank]);
                let case = world.case(name, path, client);
                assert_eq!(operation["x-least-role"].as_str(), case.least_role);
                let Some(needed) = ROLES.iter().position(|it| Some(*it) == case.least_role) else {
                    [nobody, client]
                        .iter()
                        .for_each(|it| assert_as_described(&document, operation, &case, &send(it, &case)));
                    continue;
                };
                for unknown in
                    [nobody, &nobody.bearing("wst_guess"), &client.with("Cookie", "waitscope_session=guess")]
                {
                    send(unknown, &case).assert_refused(401, "log in");
                }
                if method != "GET" {
                    send(&client.without("X-CSRF-Token"), &case).assert_refused(403, "X-CSRF-Token");
                    send(&client.with("X-CSRF-Token", "guess"), &case).assert_refused(403, "X-CSRF-Token");
                }
                if case.is_private && ROLES[needed] != "admin" {
                    send(&stranger, &case).assert_refused(404, "no such");
                }
                if rank < needed {
                    send(client, &case).assert_refused(403, ROLES[needed]);
                    send(&client.bearing(&client.new_token().1), &case).assert_refused(403, ROLES[needed]);
                    continue;
                }
                assert_as_described(&document, operation, &case, &send(client, &case));
                if matches!(name, "session_log_out" | "session_change_password") {
                    client.get("/api/session").assert_refused(401, "log in");
                    *client = nobody.log_in(ROLES[rank]);
                }
            }
        }
    }
    for list in ["templates", "runs", "results", "tokens"] {
        assert_eq!(stranger.get(&format!("/api/{list}")).json(), json!([]), "{list}");
    }
    let actions = world.root.get("/api/audit?count=1000").column("action");
    let changes = "login logout access.deny token.create token.revoke user.create user.change user.delete user.logout grant.add \
        grant.remove template.create template.change template.delete run.start run.cancel run.delete upload.create upload.delete";
    changes
        .split(' ')
        .for_each(|action| assert!(actions.contains(&json!(action)), "{action} is not in the audit log"));
}
