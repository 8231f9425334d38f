//! Holds the flags of all commands to the same names, units and spellings.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Arg, Command, CommandFactory, Parser};

use crate::Arguments;

/// Each flag that help shows, with the name of its command.
fn flags() -> Vec<(String, Arg)> {
    fn gather(command: &Command, flags: &mut Vec<(String, Arg)>) {
        let name = command.get_bin_name().unwrap_or_default();
        let shown = command.get_arguments().filter(|flag| !flag.is_positional() && !flag.is_hide_set());
        flags.extend(shown.map(|flag| (name.to_owned(), flag.clone())));
        command.get_subcommands().filter(|it| !it.is_hide_set()).for_each(|inner| gather(inner, flags));
    }
    let (mut program, mut flags) = (Arguments::command(), Vec::new());
    program.build();
    gather(&program, &mut flags);
    flags
}

fn value_name(flag: &Arg) -> Option<&str> {
    Some(flag.get_value_names().filter(|_| flag.get_action().takes_values())?.first()?.as_str())
}

fn takes(flag: &Arg, value: &str) -> bool {
    let alone = Arg::new("value").value_parser(flag.get_value_parser().clone());
    Command::new("test").arg(alone).try_get_matches_from(["test", value]).is_ok()
}

/// The keys that come with more than one value.
fn ambiguous<K: Ord, V: Ord>(pairs: impl Iterator<Item = (K, V)>) -> BTreeMap<K, BTreeSet<V>> {
    let mut values = BTreeMap::<K, BTreeSet<V>>::new();
    pairs.for_each(|(key, value)| _ = values.entry(key).or_default().insert(value));
    values.retain(|_, values| values.len() > 1);
    values
}

#[test]
fn every_flag_has_help_and_a_name_with_dashes() {
    for (command, flag) in flags() {
        assert!(flag.get_help().is_some(), "{command} {flag}");
        let name = flag.get_long().unwrap_or_default();
        assert!(name.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-')), "{command} {flag}");
    }
}

#[test]
fn a_name_or_a_letter_means_the_same_in_every_command() {
    let flags = flags();
    let names = flags.iter().filter_map(|(_, flag)| Some((flag.get_long()?, value_name(flag))));
    assert_eq!(ambiguous(names), BTreeMap::new());
    let letters = flags.iter().filter_map(|(_, flag)| flag.get_short().zip(flag.get_long()));
    // These stand in for tcpdump's and PyLatencyMap's.
    assert_eq!(ambiguous(letters), [('i', ["interface", "interval"].into())].into());
    for (command, flag) in flags.iter().filter(|(_, flag)| flag.get_long() == Some("output")) {
        assert_eq!(flag.get_short(), Some('o'), "{command}");
    }
}

#[test]
fn a_kind_of_value_is_written_in_the_same_ways_for_every_flag() {
    const SMALL: [&str; 4] = ["8k", "8K", "8kB", "8 KiB"];
    const LARGE: [&str; 4] = ["2m", "2M", "2MB", "2 MiB"];
    for (command, flag) in flags() {
        let spellings: &[&str] = match value_name(&flag) {
            Some("TIME") => &["1s", "1000ms", "1.0s", "0m1s"],
            Some("SIZE") if takes(&flag, SMALL[0]) => &SMALL,
            Some("SIZE") => &LARGE,
            Some("PERCENT") => &["5", "5%"],
            Some("[ADDRESS:]PORT") => &["7000", "localhost:7000", "127.0.0.1:7000", "[::1]:7000"],
            Some("ENGINE" | "PROTOCOL") => &["postgresql", "postgres", "mariadb", "oracle"],
            Some("FORMAT") => &["json"],
            Some(other @ ("ADDR" | "BYTES" | "CONNINFO" | "DIR" | "DURATION" | "KIB" | "SECONDS")) => {
                panic!("{command} {flag}: other flags have another word for {other}")
            }
            _ => continue,
        };
        spellings.iter().for_each(|value| assert!(takes(&flag, value), "{command} {flag} refuses {value}"));
        assert!(!takes(&flag, "some"), "{command} {flag}");
    }
}

#[test]
fn earlier_spellings_are_still_taken() {
    for line in [
        "disk --threshold 50ms",
        "trace --stack --debuginfod --buffer-size 64",
        "net packets --host 127.0.0.1",
        "decode file --engine postgres",
        "decode file --engine innodb",
        "heatmap --num_records 9 --min_bucket 1 --max_bucket 9 --screen_delay 0.1 --debug_level 2",
        "heatmap --frequency_maxval 9 --intensity_maxval 9",
    ] {
        let parsed = Arguments::try_parse_from(["waitscope"].into_iter().chain(line.split(' ')));
        assert_eq!(parsed.err().map(|error| error.to_string()), None, "{line}");
    }
}

#[test]
fn no_number_or_letter_makes_a_flags_reader_panic() {
    let numbers =
        ["", "0", "-1", "4294967296", "18446744073709551615", "1e308", "0.0000000000001", "NaN", "٣"];
    let forms = ["#", "#s", "+#d", "#k", "#T", "#%", "#-#", "#,#", "#:#", "é#", "#é"];
    let mut tried = BTreeSet::new();
    let takes_text = |flag: &Arg| flag.get_action().takes_values() && flag.get_possible_values().is_empty();
    for (_, flag) in flags().into_iter().filter(|(_, flag)| takes_text(flag)) {
        if tried.insert((flag.to_string(), flag.get_help().map(ToString::to_string))) {
            let mut command =
                Command::new("test").arg(Arg::new("value").value_parser(flag.get_value_parser().clone()));
            for value in forms.iter().flat_map(|form| numbers.map(|number| form.replace('#', number))) {
                let kind =
                    command.try_get_matches_from_mut(["test", "--", &value]).err().map(|error| error.kind());
                assert_ne!(
                    kind,
                    Some(clap::error::ErrorKind::UnknownArgument),
                    "{flag} was not given {value}"
                );
            }
        }
    }
}
