//! Man pages as man shows them, and completions as bash gives them.

use crate::program::{Folder, Run};

#[test]
fn man_shows_each_commands_flags_and_examples_with_no_warning() {
    let folder = Folder::with("file", "");
    folder.run(&["man", "man1"]).result();
    let shown = |page: &str| {
        let mut man = folder.command("man", &["--warnings", "--local-file", &format!("man1/{page}.1")]);
        let run = Run::of(man.env("MANWIDTH", "120").env("LC_ALL", "C"));
        assert_eq!(run.stderr, "", "{page}");
        run.result().to_owned()
    };
    assert!(shown("waitscope").contains("waitscope-record(1)"));
    assert!(shown("waitscope-net-probe").contains("waitscope net probe"));
    let doctor = shown("waitscope-doctor");
    assert!(doctor.contains("--asm-disk"), "{doctor}");
    assert!(
        doctor.lines().any(|line| line.trim() == "waitscope doctor --explain alert_ORCL.log"),
        "{doctor}"
    );
    let record = shown("waitscope-record");
    assert!(record.contains("Statements to tell apart") && !record.contains("--without-probe"), "{record}");

    folder.run(&["man", "file/man1"]).assert_refused(1, &["cannot write to file/man1", "Choose a folder"]);
}

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let folder = Folder::new();
    std::fs::write(folder.path("script"), folder.run(&["completions", "bash"]).result()).unwrap();
    let complete = r#". ./script; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _waitscope waitscope "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (words, offered) in
        [("hea", "heatmap"), ("record --dur", "--duration"), ("record --detail l", "light")]
    {
        let arguments = [vec!["-c", complete, "bash", "waitscope"], words.split(' ').collect()].concat();
        assert_eq!(Run::of(&mut folder.command("bash", &arguments)).result().trim(), offered);
    }
}
