//! One run of ansible-playbook.

use std::{
    env,
    fs::{self, File},
    io::{self, Read},
    process::Command,
    sync::OnceLock,
    thread,
    time::Instant,
};

use waitscope_analysis::units;

use super::{Ending, Run, Status, log};
use crate::{
    app::App,
    data::{COLLECTIONS, files_below},
    playbooks::{built_in, folders::KNOWN_HOSTS, parameters},
    problem::Answer,
    supervisor::{supervised, wait_for},
};

/// ssh takes the first value of an option, and these come before any of the inventory's extra ones.
const SSH_OPTIONS: &str = "-C -o ControlMaster=auto -o ControlPersist=60s -o StrictHostKeyChecking=yes \
    -o BatchMode=yes -o ServerAliveInterval=30";
const SYSTEM_COLLECTIONS: &str = "/usr/share/ansible/collections";
/// Hosts should record at the same time, and Ansible's own default takes five at once.
const FORKS: &str = "50";

fn command(app: &App, run: &Run) -> Answer<Command> {
    let (folders, fetched) = (&app.folders, app.data.fetched(run.id));
    let variables_path = app.data.run(run.id).join("variables.yml");
    let mut variables = run.parameters.clone();
    variables.insert(parameters::RESULTS.to_owned(), fetched.to_string_lossy().into());
    fs::write(&variables_path, parameters::variables_file(&variables))?;

    let mut command = supervised("ansible-playbook", None);
    command.arg("--inventory").arg(folders.inventories.resolve(&run.inventory)?);
    command.arg(format!("--extra-vars=@{}", variables_path.display()));
    if !run.limit.is_empty() {
        command.arg(format!("--limit={}", run.limit.join(",")));
    }
    let mut ssh_options = SSH_OPTIONS.to_owned();
    if let Some(name) = &run.key_file {
        command.arg("--private-key").arg(folders.keys.resolve(name)?);
        ssh_options += " -o IdentitiesOnly=yes";
    }
    let known_hosts = folders.keys.path.join(KNOWN_HOSTS);
    if known_hosts.exists() {
        ssh_options += &format!(" -o 'UserKnownHostsFile=\"{}\"'", known_hosts.display());
    }
    match built_in::find(&run.playbook) {
        Some(ours) => {
            fs::write(app.data.run(run.id).join("playbook.yml"), ours.caller())?;
            // A name in the limit that fits no host would only be a warning, and `found_no_hosts` needs this one.
            command.envs([("ANSIBLE_HOST_PATTERN_MISMATCH", "error"), ("ANSIBLE_LOCALHOST_WARNING", "true")]);
            command.arg("playbook.yml").current_dir(app.data.run(run.id))
        }
        // There Ansible finds the site's ansible.cfg.
        None => command.arg(folders.playbooks.resolve(&run.playbook)?).current_dir(&folders.playbooks.path),
    };
    let inherited = |name, otherwise: &str| env::var(name).unwrap_or_else(|_| otherwise.to_owned());
    let ours = app.data.root.join(COLLECTIONS);
    let usual = format!("{}/collections:{SYSTEM_COLLECTIONS}", inherited("ANSIBLE_HOME", "~/.ansible"));
    let theirs = inherited("ANSIBLE_COLLECTIONS_PATH", &inherited("ANSIBLE_COLLECTIONS_PATHS", &usual));
    let collections = format!("{}:{theirs}", ours.display());
    command.env_remove("SSH_AUTH_SOCK").env_remove("ANSIBLE_FORCE_COLOR").envs([
        ("ANSIBLE_COLLECTIONS_PATH", &*collections),
        ("ANSIBLE_SSH_ARGS", &ssh_options),
        ("ANSIBLE_HOST_KEY_CHECKING", "true"),
        ("ANSIBLE_SSH_HOST_KEY_CHECKING", "true"),
        ("ANSIBLE_FORKS", &inherited("ANSIBLE_FORKS", FORKS)),
        // Otherwise a broken inventory is an empty one, and the run a success.
        ("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true"),
        ("ANSIBLE_NOCOLOR", "true"),
        ("ANSIBLE_NOCOWS", "true"),
        ("PYTHONUNBUFFERED", "1"),
        ("LC_ALL", "C.UTF-8"),
    ]);
    Ok(command)
}

/// Ansible only warns of that, and exits with 0.
fn found_no_hosts(app: &App, run: &Run) -> bool {
    let mut start = Vec::new();
    let _ = File::open(app.data.log(run.id)).and_then(|log| log.take(64 << 10).read_to_end(&mut start));
    String::from_utf8_lossy(&start).contains("provided hosts list is empty")
}

fn ending(app: &App, run: &Run, exit_code: Option<i32>) -> Ending {
    let has_files = !files_below(&app.data.fetched(run.id)).is_empty();
    let (status, message) = match exit_code {
        Some(0) if built_in::find(&run.playbook).is_some() && found_no_hosts(app, run) => {
            (Status::Failed, Some("The inventory has no hosts, so nothing was done. An admin can add them."))
        }
        Some(0) => (Status::Succeeded, None),
        _ if has_files => {
            (Status::Partial, Some("Some hosts failed or could not be reached. The log says which."))
        }
        _ => (Status::Failed, Some("The playbook failed, on some hosts or all. The log says why.")),
    };
    Ending { status, message: message.map(str::to_owned), exit_code }
}

/// Ends early when `stop` is set.
pub fn run(app: &App, run: &Run, stop: &OnceLock<Ending>) -> Answer<Ending> {
    let limits = &app.settings.limits;
    fs::create_dir_all(app.data.fetched(run.id))?;
    let (file, (output, writer)) = (File::create(app.data.log(run.id))?, io::pipe()?);
    let child = command(app, run)?.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    let began = Instant::now();
    let too_long = || {
        let limit = units::seconds(limits.run_time.as_secs_f64());
        Ending::new(Status::Failed, format_args!("It was ended after {limit}, the server's --run-timeout."))
    };
    let waited = thread::scope(|scope| {
        scope.spawn(|| log::keep(output, file, limits.log_bytes));
        wait_for(child, || stop.get().cloned().or_else(|| (began.elapsed() > limits.run_time).then(too_long)))
    })?;
    Ok(waited.map_or_else(|stopped| stopped, |status| ending(app, run, status.code())))
}
