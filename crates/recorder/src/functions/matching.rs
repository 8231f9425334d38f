//! Finding the functions that a name or a glob stands for.

use std::collections::BTreeMap;

use waitscope_model::FunctionPattern;
use waitscope_symbols::Function;

use super::libraries::{Key, Libraries, Library};

const NOT_LOADED: &str =
    "A library's functions are found only once it is loaded, as by PostgreSQL's LOAD 'name'";

fn is_glob(pattern: &FunctionPattern) -> bool {
    pattern.name().contains(['*', '?'])
}

/// With their names.
fn fitting<'a>(
    library: &'a Library,
    pattern: &'a FunctionPattern,
) -> impl Iterator<Item = (Function<'a>, String)> {
    // Demangling a whole server takes a second, and a mangled name spells out all words but a few.
    let is_spelled_out = !["operator", "std", "<", "(", " "].iter().any(|it| pattern.name().contains(it));
    let words = pattern.name().split(|it: char| !it.is_alphanumeric() && it != '_');
    let clue = words.max_by_key(|word| word.len()).filter(|_| is_spelled_out).unwrap_or_default();
    library.functions().filter_map(move |function| {
        let symbol = function.symbol.filter(|symbol| symbol.contains(clue))?;
        let name = library.binary.module.name_of(&function);
        pattern
            .takes_name(if pattern.name().starts_with("_Z") { symbol } else { &name })
            .then_some((function, name))
    })
}

/// A stripped function goes by its place, as in `postgres+0x1a2b30`.
fn by_address(libraries: &Libraries, pattern: &FunctionPattern) -> Option<Result<(Key, String), String>> {
    let (module, start) = pattern.name().rsplit_once("+0x")?;
    let start = u64::from_str_radix(start, 16).ok()?;
    let library = libraries.0.iter().position(|it| it.name() == module)?;
    let inside = libraries.0[library].binary.module.function_at(start);
    Some(libraries.named(Key { library, start }).ok_or_else(|| match inside {
        Some(function) => {
            format!("no function starts at {pattern}. It lies in the one at {module}+{:#x}", function.start)
        }
        None => format!("no function starts at {pattern}"),
    }))
}

/// With `spares_others`, a glob reaches into the C library only if it names that.
pub fn find(
    libraries: &Libraries,
    pattern: &FunctionPattern,
    spares_others: bool,
) -> Result<BTreeMap<Key, String>, String> {
    if let Some(found) = by_address(libraries, pattern) {
        return found.map(|it| [it].into());
    }
    let is_spared =
        |it: &Library| spares_others && it.is_everyones() && is_glob(pattern) && pattern.module().is_none();
    let searched =
        || libraries.0.iter().enumerate().filter(|(_, it)| pattern.takes_module(it.name()) && !is_spared(it));
    let (mut found, mut has_unresolved) = (BTreeMap::new(), false);
    for (library, it) in searched() {
        for (function, name) in fitting(it, pattern) {
            let key = Key { library, start: function.start };
            match if function.is_indirect { libraries.chosen_by(key, &name) } else { Some(key) } {
                Some(key) => drop(found.entry(key).or_insert(name)),
                None => has_unresolved = true,
            }
        }
    }
    if has_unresolved && (found.is_empty() || !is_glob(pattern)) {
        return Err(format!(
            "{pattern} only chooses the code that runs under its name. Either nothing has called it yet, or it chose the \
             kernel's vDSO, which cannot be probed"
        ));
    }
    if searched().next().is_none() {
        let loaded: Vec<_> = libraries.0.iter().map(Library::name).collect();
        let module = pattern.module().unwrap_or_default();
        return Err(format!("{module} is not loaded. {NOT_LOADED}. Those loaded are: {}", loaded.join(", ")));
    }
    if found.is_empty() {
        let names =
            searched().flat_map(|(_, it)| it.functions().map(|function| it.binary.module.name_of(&function)));
        let nearest = pattern.nearest(names);
        let nearest = if nearest.is_empty() {
            String::new()
        } else {
            format!(" The nearest are: {}.", nearest.join(", "))
        };
        let stripped = searched().next().filter(|(_, it)| !it.binary.module.has_own_names).map(|(_, it)| {
            format!(
                " {} is stripped, so its static functions have names only with its debug package.",
                it.name()
            )
        });
        return Err(format!(
            "no function is called {pattern}.{nearest}{} {NOT_LOADED}",
            stripped.unwrap_or_default()
        ));
    }
    Ok(found)
}
