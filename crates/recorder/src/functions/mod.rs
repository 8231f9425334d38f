//! Tracing the calls of chosen functions in a running program.

mod choice;
mod formats;
mod libraries;
mod matching;
mod notes;
mod recipe;
mod run;
mod scope;
mod sites;
mod steps;

use choice::Choice;
pub use formats::{Dumped, ForFunctions, Shown};
use libraries::Libraries;
use recipe::Recipe;
pub use run::{FunctionsEnding, FunctionsSummary};
use scope::Scope;
use waitscope_capture::{
    check_host,
    functions::{Function, Plan, Probes, sets_many_at_once},
};
use waitscope_host::{Host, monotonic_now};
use waitscope_model::{FunctionPattern, Nanos};

use crate::{Error, Stopwatch};

/// The most functions where probes are set all at once, and where each takes long to take off again.
const MOST_FUNCTIONS: [usize; 2] = [1000, 100];
const TAKEN_OFF_A_SECOND: usize = 8;

pub struct Running {
    probes: Probes,
    _stopwatch: Option<Stopwatch>,
    scope: Scope,
    recipes: Vec<Recipe>,
    start: Nanos,
    cpus: usize,
    limit: Option<u64>,
    max_cost: f64,
}

#[derive(Clone, Debug)]
pub struct FunctionOptions {
    pub pid: u32,
    pub functions: Vec<FunctionPattern>,
    pub under: Vec<FunctionPattern>,
    pub except: Vec<FunctionPattern>,
    /// To which the callees of `under` are found.
    pub depth: Option<u32>,
    pub show: Vec<ForFunctions<Shown>>,
    pub dumps: Vec<ForFunctions<Dumped>>,
    /// The most calls.
    pub limit: Option<u64>,
    /// In percent of the whole machine.
    pub max_cost: f64,
    /// For each CPU.
    pub ring_bytes: Option<u32>,
}

/// Its functions are chosen, and nothing is probed yet.
pub struct FunctionTrace {
    host: Host,
    options: FunctionOptions,
    scope: Scope,
    /// The plan's paths lead to its open files.
    _libraries: Libraries,
    plan: Plan,
    recipes: Vec<Recipe>,
    /// Sentences about what it costs, or cannot show.
    pub notes: Vec<String>,
}

impl FunctionTrace {
    pub fn prepare(host: Host, options: &FunctionOptions) -> Result<Self, Error> {
        check_host(&host)?;
        let scope = Scope::find(&host, options.pid)?;
        let members = scope.members(&host);
        let libraries = Libraries::of(&members).map_err(|reason| {
            Error::Filter(format!("cannot trace the functions of {}: {reason}", scope.target))
        })?;
        let most = MOST_FUNCTIONS[usize::from(!sets_many_at_once())];
        let choice =
            Choice::make(&libraries, options, scope.family.is_some(), most).map_err(Error::Filter)?;
        let recipes = sites::recipes(&choice, options).map_err(Error::Filter)?;
        let functions = choice.functions.values().zip(&recipes).map(|(chosen, recipe)| Function {
            role: chosen.role,
            has_exits: chosen.outline.doubt.is_none(),
            reads: recipe.reads.clone(),
        });
        let plan = Plan {
            functions: functions.collect(),
            files: sites::files(&choice),
            // A probe for one process spares all others its trap, but those born later have none.
            only_pid: scope.family.is_none().then_some(scope.process.pid),
            family: scope.family.clone(),
            deepest_callee: choice.depth,
            most_threads: scope.most_threads(&members),
            ring_bytes: options.ring_bytes,
        };
        let mut notes = choice.notes();
        let slow_links = if sets_many_at_once() { 0 } else { plan.site_count() };
        notes.extend((slow_links >= 3 * TAKEN_OFF_A_SECOND).then(|| {
            format!(
                "This kernel takes probes off one by one, the busiest first, so ending may take about {} s.",
                slow_links / TAKEN_OFF_A_SECOND
            )
        }));
        Ok(Self { host, options: options.clone(), scope, _libraries: libraries, plan, recipes, notes })
    }

    /// From then on nothing is missed.
    pub fn attach(self) -> Result<Running, Error> {
        let Self { host, options, scope, plan, recipes, .. } = self;
        let probes = Probes::attach(&host, &plan)?;
        // The main process comes first, so that no child is born unseen while the others are listed.
        probes.follow(scope.process.pid)?;
        scope.members(&host).iter().try_for_each(|member| probes.follow(member.pid))?;
        let (_stopwatch, start) = (Stopwatch::start().ok(), monotonic_now());
        probes.switch(true);
        let cpus = host.online_cpus().map_or(1, |cpus| cpus.len());
        Ok(Running {
            probes,
            _stopwatch,
            scope,
            recipes,
            start,
            cpus,
            limit: options.limit,
            max_cost: options.max_cost,
        })
    }

    pub fn probe_count(&self) -> usize {
        self.plan.site_count()
    }

    /// What it traces, in words.
    pub fn target(&self) -> &str {
        &self.scope.target
    }

    pub fn function_count(&self) -> usize {
        self.recipes.len()
    }
}
