//! The places to probe for a choice of functions, and how each function is shown.

use std::{collections::BTreeMap, path::PathBuf};

use waitscope_capture::functions::{Leaving, Role, Site};
use waitscope_model::FunctionName;
use waitscope_symbols::{Stop, Way};

use super::{FunctionOptions, choice::Choice, formats::ForFunctions, libraries::Key, recipe::Recipe};

const LONGJMPS: [&str; 4] = ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];
const CATCH: &str = "__cxa_begin_catch";

/// By library and address, since functions may share their code.
#[derive(Default)]
struct Sites(BTreeMap<usize, BTreeMap<u64, Site>>);

impl Sites {
    fn at(&mut self, library: usize, stop: Stop) -> &mut Site {
        let blank = Site { stop, offset: 0, enters: None, leaves: None };
        self.0.entry(library).or_default().entry(stop.address).or_insert(blank)
    }
}

pub fn files(choice: &Choice) -> Vec<(PathBuf, Vec<Site>)> {
    let positions: BTreeMap<Key, usize> = choice.functions.keys().copied().zip(0..).collect();
    let mut sites = Sites::default();
    for (at, (key, function)) in choice.functions.iter().enumerate() {
        let entry = function.outline.entry;
        sites.at(key.library, entry).enters = Some((at, (entry.address - key.start) as u32));
        for exit in &function.outline.exits {
            let target = match exit.way {
                Way::Loop => Some(at),
                Way::Jump(to) => choice.target(key.library, to).and_then(|key| positions.get(&key).copied()),
                _ => None,
            };
            sites.at(key.library, exit.stop).leaves = Some(Leaving::Exit(exit.clone(), target));
        }
    }
    // These show at once which calls an error has left. At a file's own stubs, no other program pays for them.
    sites.0.entry(0).or_default();
    for library in Vec::from_iter(sites.0.keys().copied()) {
        let linkage = choice.libraries.0[library].binary.linkage();
        let unwinders =
            LONGJMPS.map(|name| (name, Leaving::Longjmp)).into_iter().chain([(CATCH, Leaving::Catch)]);
        for (name, leaving) in unwinders {
            linkage.stubs_of(name).for_each(|stop| sites.at(library, stop).leaves = Some(leaving.clone()));
        }
    }
    let file = |(library, sites): (usize, BTreeMap<u64, Site>)| {
        let binary = &choice.libraries.0[library].binary;
        let placed = |site: Site| Some(Site { offset: binary.module.offset_of(site.stop.address)?, ..site });
        (binary.path(), sites.into_values().filter_map(placed).collect::<Vec<_>>())
    };
    sites.0.into_iter().map(file).filter(|(_, sites)| !sites.is_empty()).collect()
}

fn items<T: Clone>(lists: &[ForFunctions<T>], name: &FunctionName, role: Role) -> Vec<T> {
    let applies =
        |it: &&ForFunctions<T>| it.functions.as_ref().map_or(role >= Role::Beneath, |it| it.takes(name));
    lists.iter().filter(applies).flat_map(|it| it.items.clone()).collect()
}

/// In the order of the choice.
pub fn recipes(choice: &Choice, options: &FunctionOptions) -> Result<Vec<Recipe>, String> {
    let recipe = |(key, function): (&Key, &super::choice::Chosen)| {
        let mut namesakes = choice
            .functions
            .iter()
            .filter(|(other, it)| other.library == key.library && it.name == function.name);
        let name = FunctionName {
            name: function.name.clone(),
            module: Some(choice.libraries.0[key.library].name().to_owned()),
            address: namesakes.nth(1).map(|_| key.start),
        };
        let (values, dumps) =
            (items(&options.show, &name, function.role), items(&options.dumps, &name, function.role));
        Recipe::new(name, values, dumps)
    };
    let recipes = choice.functions.iter().map(recipe).collect::<Result<Vec<_>, _>>()?;
    let meant =
        options.show.iter().map(|it| &it.functions).chain(options.dumps.iter().map(|it| &it.functions));
    match meant.flatten().find(|pattern| !recipes.iter().any(|it| pattern.takes(&it.name))) {
        Some(pattern) => Err(format!(
            "{pattern} has a --show or a --dump, and is not traced. Name it among the functions too"
        )),
        None => Ok(recipes),
    }
}
