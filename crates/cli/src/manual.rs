//! Holds the README, the pages under `docs` and the examples of `--help` to the program.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use clap::{Command, CommandFactory, error::ErrorKind};

use crate::Arguments;

struct Page {
    path: PathBuf,
    /// What stands outside fenced blocks, and inside them.
    prose: String,
    blocks: String,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (mut parts, mut is_fenced) = ([String::new(), String::new()], false);
        for line in fs::read_to_string(path).unwrap().split_inclusive('\n') {
            match line.trim_start().starts_with("```") {
                true => is_fenced = !is_fenced,
                false => parts[usize::from(is_fenced)] += line,
            }
        }
        let [prose, blocks] = parts;
        Self { path: path.canonicalize().unwrap(), prose, blocks }
    }

    fn links(&self) -> impl Iterator<Item = &str> {
        let targets = self.prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        targets.filter(|target| !target.contains("://"))
    }

    /// The file that a link names, if it is there and has that heading.
    fn follow(&self, link: &str) -> Option<PathBuf> {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let file = if file.is_empty() { self.path.clone() } else { self.path.with_file_name(file) };
        let file = file.canonicalize().ok()?;
        (anchor.is_empty() || Self::read(&file).anchors().any(|it| it == anchor)).then_some(file)
    }

    /// As GitHub makes them.
    fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose.lines().filter(|line| line.starts_with('#')).map(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.chars().filter(|&it| it.is_alphanumeric() || it == '-' || it == '_').collect()
        })
    }
}

/// The README comes first.
fn pages() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (mut pages, mut paths) = (vec![Page::read(&root.join("README.md"))], vec![root.join("docs")]);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "md") {
            pages.push(Page::read(&path));
        }
    }
    pages
}

/// The words of each run of the program in lines of shell. What follows two spaces is a remark.
fn runs(shell: &str) -> Vec<Vec<String>> {
    let joined = shell.split(" \\\n").map(str::trim_start).collect::<Vec<_>>().join(" ");
    let mut runs = Vec::new();
    for line in joined.lines().filter_map(|line| line.trim().split("  ").next()) {
        let line = match line.split_once("$(").and_then(|(start, rest)| Some((start, rest.split_once(')')?)))
        {
            Some((start, (_, end))) => format!("{start}1{end}"),
            None => line.to_owned(),
        };
        let words = shlex::split(&line).unwrap_or_default();
        for command in words.split(|word| ["|", "&&", "&", ">", ">>", "<"].contains(&word.as_str())) {
            let mut command = command.strip_prefix(&["$".to_owned()]).unwrap_or(command);
            command = match command {
                [sudo, flag, _, rest @ ..] if sudo == "sudo" && flag == "-u" => rest,
                [sudo, rest @ ..] if sudo == "sudo" => rest,
                whole => whole,
            };
            runs.extend(command.first().filter(|it| *it == "waitscope").map(|_| command.to_vec()));
        }
    }
    runs
}

/// A line in a block must be taken as it stands. One in a sentence may lack arguments, or have `FILE` for a value.
fn objection(program: &mut Command, words: &[String], is_whole: bool) -> Option<String> {
    let error = program.try_get_matches_from_mut(words).err()?;
    let is_wrong = match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => false,
        ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand => true,
        _ => is_whole,
    };
    is_wrong.then(|| format!("{}: {}", words.join(" "), error.to_string().lines().next().unwrap()))
}

#[test]
fn links_resolve_and_the_readme_leads_to_every_page() {
    let pages = pages();
    let broken = pages.iter().flat_map(|page| {
        let broken = page.links().filter(|link| page.follow(link).is_none());
        broken.map(|link| format!("{}: {link}", page.path.display()))
    });
    assert_eq!(broken.collect::<Vec<_>>(), [""; 0]);

    let listed: BTreeSet<_> = pages[0].links().filter_map(|link| pages[0].follow(link)).collect();
    let unlisted = pages[1..].iter().filter(|page| !listed.contains(&page.path));
    assert_eq!(unlisted.map(|page| page.path.display().to_string()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_pages_command_lines_are_taken_and_show_every_command() {
    let (mut program, mut objections, mut shown) = (Arguments::command(), Vec::new(), BTreeSet::new());
    for page in pages() {
        for words in runs(&page.blocks) {
            objections.extend(objection(&mut program, &words, true));
            shown.extend(words.get(1).cloned());
        }
        for span in page.prose.split('`').skip(1).step_by(2).map(|span| span.replace('\n', " ")) {
            // Such as `record --rotate`.
            let lacks_name = span.split_once(" --").is_some_and(|it| program.find_subcommand(it.0).is_some());
            let span = if lacks_name { format!("waitscope {span}") } else { span };
            objections.extend(runs(&span).iter().filter_map(|words| objection(&mut program, words, false)));
        }
    }
    assert_eq!(objections, [""; 0]);

    let commands = program.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name);
    assert_eq!(commands.filter(|&name| !shown.contains(name)).collect::<Vec<_>>(), ["help"]);
}

#[test]
fn the_examples_of_help_are_taken() {
    fn examples(command: &Command) -> Vec<Vec<String>> {
        let help = command.get_after_long_help().or(command.get_after_help());
        let own = help.map_or(Vec::new(), |help| runs(&help.to_string()));
        own.into_iter().chain(command.get_subcommands().flat_map(examples)).collect()
    }
    let mut program = Arguments::command();
    let examples = examples(&program);
    assert!(examples.len() > program.get_subcommands().count(), "{examples:?}");
    let objections = examples.iter().filter_map(|words| objection(&mut program, words, true));
    assert_eq!(objections.collect::<Vec<_>>(), [""; 0]);
}
