//! Choosing the functions to probe: those named, their callees, and those that they jump to.

use std::collections::{BTreeMap, BTreeSet};

use waitscope_capture::functions::Role;
use waitscope_model::FunctionPattern;
use waitscope_symbols::{Doubt, Outline, Target, Way};

use super::{
    FunctionOptions,
    libraries::{Key, Libraries},
    matching,
};

const USUAL_DEPTH: u32 = 2;
const MOST_JUMPS: usize = 4;

pub struct Chosen {
    pub name: String,
    pub role: Role,
    pub outline: Outline,
}

pub struct Choice<'a> {
    pub libraries: &'a Libraries,
    pub functions: BTreeMap<Key, Chosen>,
    pub depth: u32,
    /// Every process that runs a file takes its traps.
    pub is_everywhere: bool,
    most: usize,
    except: &'a [FunctionPattern],
    resolved: BTreeMap<(usize, Target), Option<(Key, String)>>,
    pub refused: BTreeSet<(Doubt, String)>,
    /// Of the C library, which other programs would pay for.
    pub spared: BTreeSet<String>,
}

impl<'a> Choice<'a> {
    pub fn make(
        libraries: &'a Libraries,
        options: &'a FunctionOptions,
        is_everywhere: bool,
        most: usize,
    ) -> Result<Self, String> {
        let depth = options.depth.unwrap_or(if options.functions.is_empty() { USUAL_DEPTH } else { 0 });
        let (functions, resolved, refused, spared) = Default::default();
        let mut choice = Self {
            libraries,
            functions,
            depth,
            is_everywhere,
            most,
            except: &options.except,
            resolved,
            refused,
            spared,
        };
        let mut roots = Vec::new();
        for pattern in &options.under {
            roots.extend(choice.add_named(pattern, Role::Anywhere)?);
        }
        if let Some((root, doubt)) =
            choice.functions.values().find_map(|it| Some((&it.name, it.outline.doubt?)))
        {
            return Err(format!(
                "--under cannot tell when {root} ends, since {doubt}. Choose its caller, or one of its callees"
            ));
        }
        let role = if options.under.is_empty() { Role::Anywhere } else { Role::Beneath };
        for pattern in &options.functions {
            choice.add_named(pattern, role)?;
        }
        choice.add_callees(roots)?;
        choice.add_jumps_targets();
        Ok(choice)
    }

    fn add(&mut self, key: Key, name: String, role: Role) -> Result<(), Doubt> {
        if !self.functions.contains_key(&key) {
            let outline = self.libraries.0[key.library].binary.outline(key.start);
            let outline = outline.inspect_err(|&doubt| self.refused.extend([(doubt, name.clone())]))?;
            self.functions.insert(key, Chosen { name, role, outline });
        }
        Ok(())
    }

    fn is_excepted(&self, key: Key, name: &str) -> bool {
        self.except
            .iter()
            .any(|it| it.takes_name(name) && it.takes_module(self.libraries.0[key.library].name()))
    }

    fn add_named(&mut self, pattern: &FunctionPattern, role: Role) -> Result<Vec<Key>, String> {
        let mut found = matching::find(self.libraries, pattern, self.is_everywhere)?;
        found.retain(|&key, name| !self.is_excepted(key, name));
        if found.is_empty() {
            return Err(format!("--except leaves nothing of {pattern}"));
        }
        let in_all =
            self.functions.len() + found.keys().filter(|key| !self.functions.contains_key(key)).count();
        if in_all > self.most {
            let with_others =
                if in_all > found.len() { format!(", which makes {in_all} in all") } else { String::new() };
            return Err(format!(
                "{pattern} matches {} functions{with_others}, and at most {} can be probed on this kernel. \
                 Narrow the glob, or put its library before it, as in libssl:SSL_read*",
                found.len(),
                self.most
            ));
        }
        let added: Vec<_> =
            found.into_iter().map(|(key, name)| self.add(key, name, role).map(|()| key)).collect();
        match added[..] {
            [Err(doubt), ..] if added.iter().all(Result::is_err) => {
                Err(format!("{pattern} cannot be probed, since {doubt}"))
            }
            _ => Ok(added.into_iter().flatten().collect()),
        }
    }

    /// Where a call or a jump in a library leads, if that has been looked up.
    pub fn target(&self, library: usize, target: Target) -> Option<Key> {
        self.resolved.get(&(library, target))?.as_ref().map(|(key, _)| *key)
    }

    /// Those that may be probed without having been named.
    fn resolve(&mut self, targets: Vec<(usize, Target)>) -> BTreeMap<Key, String> {
        let libraries = self.libraries;
        let resolve = |it: (usize, Target)| {
            self.resolved.entry(it).or_insert_with(|| libraries.resolve(it.0, it.1)).clone()
        };
        let mut found: BTreeMap<_, _> = targets.into_iter().filter_map(resolve).collect();
        found.retain(|&key, name| !self.is_excepted(key, name));
        found.retain(|key, name| {
            let is_spared = self.is_everywhere
                && libraries.0[key.library].is_everyones()
                && !self.functions.contains_key(key);
            self.spared.extend(is_spared.then(|| name.clone()));
            !is_spared
        });
        found
    }

    fn add_callees(&mut self, mut callers: Vec<Key>) -> Result<(), String> {
        let mut seen: BTreeSet<_> = callers.iter().copied().collect();
        for level in 1..=self.depth {
            let calls = |key: &Key| {
                self.functions[key].outline.callees.iter().map(|&it| (key.library, it)).collect::<Vec<_>>()
            };
            let mut callees = self.resolve(callers.iter().flat_map(calls).collect());
            callees.retain(|&key, _| seen.insert(key));
            let in_all =
                self.functions.len() + callees.keys().filter(|key| !self.functions.contains_key(key)).count();
            if in_all > self.most {
                let remedy = if level > 1 {
                    format!("Give --depth {}", level - 1)
                } else {
                    "Name the functions to show".to_owned()
                };
                return Err(format!(
                    "there are {in_all} functions down to depth {level}, and at most {} can be probed on this kernel. {remedy}, \
                     or choose a function further down for --under",
                    self.most
                ));
            }
            callers = callees
                .into_iter()
                .filter_map(|(key, name)| self.add(key, name, Role::Callee).ok().map(|()| key))
                .collect();
            if callers.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// A function that ends with a jump returns where the target does.
    fn add_jumps_targets(&mut self) {
        for round in 0..=MOST_JUMPS {
            let exits = self
                .functions
                .iter()
                .flat_map(|(key, it)| it.outline.exits.iter().map(move |exit| (key, &exit.way)));
            let jumps =
                exits.filter_map(
                    |(key, way)| if let Way::Jump(to) = way { Some((key.library, *to)) } else { None },
                );
            for (key, name) in self.resolve(jumps.collect()) {
                if round < MOST_JUMPS && self.functions.len() < self.most {
                    // Without it, the jump ends the call.
                    let _ = self.add(key, name, Role::TailOnly);
                }
            }
        }
    }
}
