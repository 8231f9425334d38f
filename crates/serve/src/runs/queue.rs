//! Which run goes when.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    thread,
    time::Duration,
};

use super::{Ending, Run, Status, ansible, harvest, with_status};
use crate::{
    accounts::users::{self, Role},
    app::App,
    gate::lock,
    problem::{Answer, Problem, warn},
    store::now,
};

/// Locked before the database, where both are.
#[derive(Default)]
pub struct Queue(Mutex<State>);

#[derive(Default)]
struct State {
    running: HashMap<i64, Running>,
    is_closed: bool,
}

struct Running {
    inventory: String,
    stop: Arc<OnceLock<Ending>>,
}

fn is_still_allowed(app: &App, run: &Run) -> bool {
    let user = run.user_id.and_then(|id| users::find(&app.store.read(), id).ok());
    user.zip(run.template).is_some_and(|(user, template)| {
        !user.disabled && user.role >= Role::Operator && user.is_granted(template)
    })
}

/// Starts what can start. Runs on one inventory take turns, so that its hosts never bear two recordings.
pub fn advance(app: &Arc<App>) -> Answer<()> {
    let mut state = lock(&app.queue.0);
    let queued = with_status(&app.store.read(), Status::Queued)?;
    for run in queued {
        if state.is_closed || state.running.len() >= app.settings.limits.parallel_runs {
            break;
        } else if state.running.values().any(|other| other.inventory == run.inventory) {
            continue;
        } else if !is_still_allowed(app, &run) {
            let ending = Ending::new(
                Status::Cancelled,
                "By its turn, its user was no longer allowed to run this template.",
            );
            harvest::finish(app, &run, &ending, || false)?;
            continue;
        }
        let start = "UPDATE runs SET status = 'running', started_at = ? WHERE id = ?";
        app.store.write(|db| Ok(db.execute(start, (now(), run.id))?))?;
        let (app, stop) = (app.clone(), Arc::new(OnceLock::new()));
        state.running.insert(run.id, Running { inventory: run.inventory.clone(), stop: stop.clone() });
        thread::spawn(move || carry_out(&app, &run, &stop));
    }
    Ok(())
}

fn carry_out(app: &Arc<App>, run: &Run, stop: &OnceLock<Ending>) {
    let failed = |problem| Ending::new(Status::Failed, format_args!("It could not be run: {problem}."));
    let ending = ansible::run(app, run, stop).unwrap_or_else(failed);
    // A stop of the whole service signals Ansible too, and may reach it first.
    let ending = stop.get().filter(|_| ending.status != Status::Succeeded).cloned().unwrap_or(ending);
    let summarises = || ending.status != Status::Interrupted && !lock(&app.queue.0).is_closed;
    // On a full disk, the run would otherwise seem to go on for ever.
    while let Err(problem) = harvest::finish(app, run, &ending, summarises) {
        warn(format_args!("cannot store the end of run {}: {problem}", run.id));
        if lock(&app.queue.0).is_closed {
            break;
        }
        thread::sleep(Duration::from_secs(10));
    }
    lock(&app.queue.0).running.remove(&run.id);
    advance(app).unwrap_or_else(warn);
}

/// A running one takes a moment more to end.
pub fn cancel(app: &App, run: &Run, by: &str) -> Answer<()> {
    let (state, ending) =
        (lock(&app.queue.0), Ending::new(Status::Cancelled, format_args!("Cancelled by {by}.")));
    let is_queued = with_status(&app.store.read(), Status::Queued)?.iter().any(|it| it.id == run.id);
    match state.running.get(&run.id) {
        Some(running) if !run.status.has_ended() => _ = running.stop.set(ending),
        None if is_queued => harvest::finish(app, run, &ending, || false)?,
        _ => return Err(Problem::conflict("this run has ended already")),
    }
    Ok(())
}

/// What an earlier server left unfinished. A queued run is not started late, when nobody expects it any more.
pub fn recover(app: &App) -> Answer<()> {
    for (status, when) in
        [(Status::Running, "while this run was going on"), (Status::Queued, "before this run's turn")]
    {
        let ending = Ending::new(Status::Interrupted, format_args!("The server stopped {when}."));
        let runs = with_status(&app.store.read(), status)?;
        runs.iter().try_for_each(|run| harvest::finish(app, run, &ending, || false))?;
    }
    Ok(())
}

/// Ends all runs, and waits for them.
pub fn close(app: &App) -> Answer<()> {
    let mut state = lock(&app.queue.0);
    state.is_closed = true;
    let ending = Ending::new(Status::Interrupted, "The server was shut down while this run was going on.");
    state.running.values().for_each(|running| _ = running.stop.set(ending.clone()));
    drop(state);
    while !lock(&app.queue.0).running.is_empty() {
        thread::sleep(Duration::from_millis(20));
    }
    recover(app)
}
