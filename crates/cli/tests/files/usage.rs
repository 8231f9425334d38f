//! The help, and what a mistyped command line gets.

use crate::program::Folder;

/// They are taken from the help, so that a new one cannot go without a snapshot.
fn commands_in(help: &str) -> Vec<&str> {
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    (listed.take_while(|line| !line.is_empty()))
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|&name| !name.is_empty() && name != "help")
        .collect()
}

#[test]
fn help_of_the_program_and_of_each_command() {
    let folder = Folder::new();
    let overview = folder.run(&["--help"]);
    insta::assert_snapshot!("waitscope", overview.result());

    let commands = commands_in(&overview.stdout);
    assert!(commands.contains(&"report"), "{commands:?}");
    for command in commands {
        let help = folder.run(&[command, "--help"]);
        insta::assert_snapshot!(command, help.result());
        for inner in commands_in(&help.stdout) {
            let help = folder.run(&[command, inner, "--help"]);
            insta::assert_snapshot!(format!("{command}-{inner}"), help.result());
        }
    }
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_mistake() {
    let folder = Folder::new();
    for (line, phrase) in [
        ("", "Usage: waitscope"),
        ("reprot", "'report'"),
        ("report", "<FILE>"),
        ("report in.wsc --colour", "--colour"),
        ("report in.wsc --format pdf", "text, json, html"),
        ("report in.wsc --from noon", "a time of day (03:00"),
        ("report in.wsc --session me", "--session"),
        ("report in.wsc --top many", "--top"),
        // No process can have this pid, so a mistake that got through would record nothing.
        ("record --pid 9999999", "--output"),
        ("record --pid 9999999 -o out.wsc --duration soon", "--duration"),
        ("record --pid 9999999 -o out.wsc --detail most", "light"),
        ("demo --format pdf", "text, json"),
    ] {
        let run = folder.run(&line.split_whitespace().collect::<Vec<_>>());
        assert_eq!((run.code, run.stdout.as_str()), (Some(2), ""), "{line}: {}", run.stderr);
        assert!(run.stderr.contains(phrase), "{line}: {}", run.stderr);
    }
    assert!(!folder.path("out.wsc").exists());
}
