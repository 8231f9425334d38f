//! What the user must know of a choice of functions.

use std::collections::{BTreeMap, BTreeSet};

use waitscope_capture::functions::Role;

use super::choice::Choice;

fn some_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const MOST: usize = 5;
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    match names.split_at_checked(MOST) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl Choice<'_> {
    /// Sentences on what will not be seen, or will cost others.
    pub fn notes(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::<_, BTreeSet<&String>>::new();
        for (doubt, name) in &self.refused {
            by_reason.entry(("Left out", *doubt)).or_default().insert(name);
        }
        for (function, doubt) in self.functions.values().filter_map(|it| Some((it, it.outline.doubt?))) {
            by_reason
                .entry(("Only entries are traced, with no durations", doubt))
                .or_default()
                .insert(&function.name);
        }
        let sentence = |((what, doubt), names)| format!("{what}, where {doubt}: {}.", some_of(names));
        let mut notes: Vec<_> = by_reason.into_iter().map(sentence).collect();

        let callers =
            self.functions.values().filter(|it| it.role == Role::Anywhere && it.outline.has_computed_calls);
        let callers: BTreeSet<_> = callers.filter(|_| self.depth > 0).map(|it| &it.name).collect();
        notes.extend((!callers.is_empty()).then(|| {
            format!(
                "What {} calls through pointers is not found by itself. Name such functions to see them.",
                some_of(callers)
            )
        }));
        notes.extend((!self.spared.is_empty()).then(|| {
            format!(
                "The C library's functions are left out, since every program on the host would pay for them: {}. \
                 Give --pid one session's pid to see them.",
                some_of(&self.spared)
            )
        }));
        let shared = self.functions.keys().map(|key| &self.libraries.0[key.library]);
        let shared: BTreeSet<_> = shared
            .filter(|it| self.is_everywhere && it.is_a_systems())
            .map(|it| &it.binary.module.name)
            .collect();
        notes.extend((!shared.is_empty()).then(|| {
            format!(
                "Every program on the host that calls the probed functions of {} is slowed too, though not shown. \
                 Give --pid one session's pid to spare them.",
                some_of(shared)
            )
        }));
        notes
    }
}
