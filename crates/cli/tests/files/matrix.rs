//! Every kind of source through every view and format. A new one of either is a line in a table.

use std::fs;
use std::path::Path;

use waitscope_model::Dimension::{self, Time};

use crate::contract;
use crate::cpu::{self, profiles};
use crate::diff;
use crate::events::lines;
use crate::heat::printers;
use crate::inputs::{self, capture};
use crate::net_packets;
use crate::oracle::fixture;
use crate::program::Folder;
use crate::sampled::encrypted;
use crate::serve::Server;
use crate::shown::{self, Figure};

struct Source {
    name: String,
    content: Vec<u8>,
    /// Of the dimensions that some view needs.
    lacks: &'static [Dimension],
}

struct View {
    arguments: &'static [&'static str],
    read: fn(&str) -> Figure,
    check: fn(&str),
    /// A dimension, and what the view says to a source without it.
    needs: Option<(Dimension, &'static str)>,
}

fn sources() -> Vec<Source> {
    let source = |name: &str, content, lacks| Source { name: name.into(), content, lacks };
    let mut sources = vec![
        source("nested calls", capture(&inputs::nested_calls()), &[]),
        source("sums only", capture(&inputs::sums_only()), &[Time]),
        source("samples only", capture(&inputs::samples_only()), &[]),
        source("stacks", capture(&encrypted("stock")), &[]),
        source("snap", include_bytes!("../../../../testdata/snap/sampled.wsc").into(), &[]),
        source("snap end", include_bytes!("../../../../testdata/snap/counted.wsc").into(), &[Time]),
        source("gzip", gzip(&capture(&inputs::four_sessions())), &[]),
    ];
    for (name, lacks) in [
        ("every-line.trc", &[][..]),
        ("9i.trc", &[]),
        ("awr-19c.txt", &[Time]),
        ("awr-rac-german.html", &[Time]),
        ("statspack-10g.txt", &[Time]),
    ] {
        sources.push(source(name, fixture(name).into_bytes(), lacks));
    }
    sources.extend(stored_captures());
    sources
}

fn views() -> Vec<View> {
    let view = |arguments, read, check, needs| View { arguments, read, check, needs };
    let needs_time = Some((Time, "does not divide its time by when it was spent"));
    vec![
        view(&["report"], shown::in_text, contract::of_text, None),
        view(&["report", "--format=json"], shown::in_json, contract::of_json, None),
        view(&["report", "--format=json", "--redact"], shown::in_json, contract::of_json, None),
        view(&["report", "--format=html"], shown::in_html, contract::of_html, None),
        view(&["report", "--format=json", "--from=0"], shown::in_json, contract::of_json, needs_time),
    ]
}

fn stored_captures() -> Vec<Source> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/captures");
    let sources: Vec<_> = (fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()))
        .filter(|path| path.extension().is_some_and(|it| it == "wsc"))
        .map(|path| Source { name: path.display().to_string(), content: fs::read(path).unwrap(), lacks: &[] })
        .collect();
    assert!(!sources.is_empty(), "testdata/captures has no captures");
    sources
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let folder = Folder::with("plain", content);
    assert!(folder.command("gzip", &["plain"]).status().expect("gzip must be installed").success());
    fs::read(folder.path("plain.gz")).unwrap()
}

#[test]
fn every_source_gives_the_same_totals_in_every_view_or_is_refused() {
    for source in sources() {
        // The name has no ending, since files are recognised by their content.
        let folder = Folder::with("input", &source.content);
        println!("{}", source.name);
        let db_time = shown::in_json(folder.run(&["report", "--format=json", "input"]).result()).seconds;
        assert!(db_time > 0.0, "a source without DB time agrees with anything");
        for view in views() {
            // The last lines printed name the pair that failed.
            println!("  {}", view.arguments.join(" "));
            let run = folder.run(&[view.arguments, &["input"]].concat());
            if let Some((_, refusal)) = view.needs.filter(|(needed, _)| source.lacks.contains(needed)) {
                run.assert_refused(2, &[refusal]);
                continue;
            }
            (view.check)(run.result());
            let figure = (view.read)(run.result());
            assert!(figure.agrees_with(db_time), "DB time is {db_time} s, but it shows {}", figure.seconds);
            assert!(figure.adds_up(), "{figure:#?}");
        }
    }
}

#[test]
fn every_export_has_the_reports_db_time_or_is_refused() {
    for source in sources() {
        let folder = Folder::with("input", &source.content);
        let report = folder.run(&["report", "--format=json", "input"]).json();
        for (format, read) in crate::export::READERS {
            println!("{}: {format}", source.name);
            let run = folder.run(&["export", "input", "--format", format, "-o", format]);
            if format == "perfetto" && report["duration_s"].is_null() && source.lacks.contains(&Time) {
                run.assert_refused(2, &["does not say when"]);
                continue;
            }
            run.result();
            let (found, db_time) = (read(&folder.path(format)), report["db_time_s"].as_f64().unwrap());
            assert!((found - db_time).abs() < 1e-6, "DB time is {db_time} s, but it has {found}");
        }
    }
}

#[test]
fn a_rule_for_everything_matches_every_sources_statements_or_is_refused() {
    for source in sources() {
        let folder = Folder::with("input", &source.content);
        fs::write(folder.path("rules"), "[[rule]]\nname = 'all'\nregex = '.'\naction = 'log'").unwrap();
        let report = folder.run(&["report", "--format=json", "input"]).json();
        let run = folder.run(&["guard", "--rules=rules", "--check=input", "--format=json"]);
        if report["sources"][0]["engine"] == "MariaDB" {
            assert!(run.code == Some(1) && run.stderr.contains("is for PostgreSQL and Oracle"), "{run:?}");
            continue;
        }
        let seconds = |list: &serde_json::Value| -> Vec<_> {
            let statements = list.as_array().unwrap().iter().filter(|it| it["placeholder"] != true);
            statements.map(|it| it["seconds"].as_f64()).collect()
        };
        assert_eq!(seconds(&run.json()["matches"]), seconds(&report["statements"]), "{}", source.name);
    }
}

#[test]
fn every_source_has_its_reports_totals_when_uploaded() {
    let server = Server::start(&[]);
    let admin = server.admin();
    for source in sources() {
        let local = Folder::with("input", &source.content).run(&["report", "--format=json", "input"]).json();
        let upload = admin.upload("input", &source.content).json();
        let served = admin.get(&format!("/api/results/{}/report?format=json", upload["id"])).json();
        assert_eq!([&upload["db_time_s"], &served["db_time_s"]], [&local["db_time_s"]; 2], "{}", source.name);
        assert_eq!(served["profile"], local["profile"], "{}", source.name);
    }
}

/// Each is compared with the one before it, so that kinds meet other kinds.
#[test]
fn both_sides_of_a_comparison_have_their_reports_totals_in_every_format() {
    let folder = Folder::with("a", capture(&inputs::four_sessions()));
    let report = |name| folder.run(&["report", "--format=json", name]).json();
    let mut earlier = report("a");
    for source in sources() {
        println!("{}", source.name);
        fs::write(folder.path("b"), &source.content).unwrap();
        let run = |format| folder.run(&["diff", "--format", format, "a", "b"]);
        let (later, found, text, html) = (report("b"), run("json").json(), run("text"), run("html"));
        diff::assert_adds_up(&found);
        contract::of_text(text.result());
        contract::of_html(html.result());
        for (side, report) in [("a", &earlier), ("b", &later)] {
            let db_time = report["db_time_s"].as_f64().unwrap();
            assert!((found[side]["db_time_s"].as_f64().unwrap() - db_time).abs() < 1e-6);
            let rows = found["profile"].as_array().unwrap();
            let unit = db_time / found["time"][side].as_f64().unwrap();
            for row in report["profile"].as_array().unwrap() {
                let same = rows.iter().find(|it| it["name"] == row["name"] && it["class"] == row["class"]);
                let seconds = same.map_or(0.0, |it| it[side].as_f64().unwrap() * unit);
                assert!((seconds - row["seconds"].as_f64().unwrap()).abs() < 1e-6, "{row}");
            }
            let shown = format!("DB time {}", waitscope_analysis::units::seconds(db_time));
            assert!(text.result().contains(&shown) && html.result().contains(&shown), "{shown}");
        }
        fs::rename(folder.path("b"), folder.path("a")).unwrap();
        earlier = later;
    }
    for (name, stacks) in profiles::all() {
        fs::write(folder.path("b"), stacks).unwrap();
        folder.run(&["diff", "a", "b"]).assert_refused(2, &["of one kind"]);
        let run = |format| folder.run(&["diff", "--format", format, "b", "b"]);
        diff::assert_adds_up(&run("json").json());
        contract::of_text(run("text").result());
        assert!(run("html").result().contains("Stacks on the CPU"), "{name}");
    }
}

/// tkprof leaves out calls on unknown cursors, calls with no cursor and waits between calls.
#[test]
fn tkprof_s_layout_has_the_calls_of_a_trace_and_refuses_every_other_source() {
    for source in sources() {
        let folder = Folder::with("input", &source.content);
        let run = folder.run(&["report", "--format=tkprof", "input"]);
        if !source.name.ends_with(".trc") {
            run.assert_refused(2, &["only for SQL traces"]);
            continue;
        }
        let (_, totals) = run.result().split_once("OVERALL TOTALS").unwrap();
        let elapsed = |line: &str| line.strip_prefix("total")?.split_whitespace().nth(2)?.parse::<f64>().ok();
        let shown: f64 = totals.lines().filter_map(elapsed).sum();
        let db_time = shown::in_json(folder.run(&["report", "--format=json", "input"]).result()).seconds;
        assert!(
            shown > 0.0 && (0.0..0.02).contains(&(db_time - shown)),
            "{}: {shown} of {db_time}",
            source.name
        );
    }
}

#[test]
fn views_of_single_events_agree_on_block_requests_and_refuse_sources_without_events() {
    for source in sources() {
        let folder = Folder::with("input", &source.content);
        let run = |command, format| folder.run(&[command, "--format", format, "input"]);
        if !source.name.ends_with("full.wsc") {
            for (command, format) in
                [("trace", "text"), ("trace", "jsonl"), ("disk", "text"), ("disk", "json"), ("disk", "jsonl")]
            {
                run(command, format).assert_refused(2, &["holds no single events", "--detail full"]);
            }
            continue;
        }
        let sum = |list: &serde_json::Value, field| {
            list.as_array().unwrap().iter().map(|it| it[field].as_u64().unwrap()).sum::<u64>()
        };
        let events = lines(&run("trace", "jsonl"));
        let requests =
            events.iter().filter(|it| it["layer"] == "block" && it["repeat"] == false).count() as u64;
        assert!(requests > 0);
        let (traced, disks) = (run("trace", "text"), run("disk", "text"));
        let is_request = |line: &&str| line.contains(": queue ") && !line.contains("shared with");
        let (_, summary) = disks.result().split_once("All of").unwrap();
        let cells = summary.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let found = [
            traced.result().lines().filter(is_request).count() as u64,
            sum(&run("report", "json").json()["io"], "requests"),
            sum(&run("disk", "json").json()["devices"], "count"),
            sum(&lines(&run("disk", "jsonl")).last().unwrap()["devices"], "count"),
            cells
                .filter(|it| it.len() > 3 && it[1] != "all")
                .filter_map(|it| it[2].parse::<u64>().ok())
                .sum(),
        ];
        assert_eq!(found, [requests; 5]);
    }
}

#[test]
fn the_intervals_of_top_add_up_to_the_report_or_the_source_is_refused() {
    for source in sources() {
        println!("{}", source.name);
        let folder = Folder::with("input", &source.content);
        let run = |format| folder.run(&["top", "--format", format, "input"]);
        if source.lacks.contains(&Time) {
            ["text", "json", "jsonl"]
                .map(run)
                .iter()
                .for_each(|it| it.assert_refused(2, &["waitscope report"]));
            continue;
        }
        let whole = shown::in_json(folder.run(&["report", "--format=json", "input"]).result());
        let (each, document) = (lines(&run("jsonl")), run("json").json());
        assert_eq!(document["intervals"].as_array(), Some(&each));
        assert!(each.iter().all(|report| shown::in_json(&report.to_string()).adds_up()));
        assert!(whole.agrees_with(each.iter().map(|report| report["db_time_s"].as_f64().unwrap()).sum()));
        assert_eq!(run("text").result().matches(": DB time ").count(), each.len());
    }
}

#[test]
fn a_heat_map_counts_the_same_in_every_format_or_the_source_is_refused() {
    const WITHOUT_LATENCIES: [&str; 8] = [
        "stacks",
        "nested calls",
        "sums only",
        "samples only",
        "snap end",
        "gzip",
        "awr-rac-german.html",
        "statspack-10g.txt",
    ];
    let tools =
        printers::all().map(|(name, text)| Source { name: name.into(), content: text.into(), lacks: &[] });
    for source in &tools {
        Folder::with("input", &source.content)
            .run(&["diff", "input", "input"])
            .assert_refused(1, &["it looks like"]);
        for view in ["report", "top", "trace", "disk"] {
            Folder::with("input", &source.content)
                .run(&[view, "input"])
                .assert_refused(1, &["it looks like"]);
        }
    }
    for source in sources().into_iter().chain(tools) {
        println!("{}", source.name);
        let folder = Folder::with("input", &source.content);
        let run = |format| folder.run(&["heatmap", "--format", format, "input"]);
        if WITHOUT_LATENCIES.contains(&&source.name[..]) {
            ["text", "svg", "html", "json", "latencymap"]
                .map(run)
                .iter()
                .for_each(|it| it.assert_refused(1, &["no latency histogram"]));
            continue;
        }
        let count = run("json").json()["count"].as_u64().unwrap();
        assert!(count > 0);
        for format in ["text", "svg", "html"] {
            assert!(run(format).result().replace(',', "").contains(&format!(": {count} ")), "{format}");
        }
        fs::write(folder.path("records"), run("latencymap").result()).unwrap();
        assert_eq!(folder.run(&["heatmap", "--format=json", "records"]).json()["count"], count);
    }
}

#[test]
fn a_profile_of_stacks_weighs_the_same_in_every_format_or_the_source_is_refused() {
    let tools =
        profiles::all().map(|(name, text)| Source { name: name.into(), content: text.into(), lacks: &[] });
    for source in &tools {
        for view in ["report", "top", "heatmap", "trace", "disk"] {
            Folder::with("input", &source.content)
                .run(&[view, "input"])
                .assert_refused(1, &[&source.name, "`waitscope cpu` reads"]);
        }
    }
    for source in sources().into_iter().chain(tools) {
        println!("{}", source.name);
        let folder = Folder::with("input", &source.content);
        let run = |format| folder.run(&["cpu", "--format", format, "input"]);
        let json = run("json");
        if !source.name.contains("stacks") && !source.name.starts_with("perf") && json.code != Some(0) {
            json.assert_refused(if json.stderr.contains("looks like") { 1 } else { 2 }, &["record --stacks"]);
            continue;
        }
        let profile = json.json();
        if profile["weight"] == 0.0 {
            assert!(run("text").result().contains("no samples"));
            continue;
        }
        cpu::assert_adds_up(&profile);
        let (text, html, folded) = (run("text"), run("html"), run("folded"));
        contract::of_text(text.result());
        contract::of_html(html.result());
        for layer in profile["layers"].as_array().unwrap() {
            let share = format!(" {:.1}%", layer["share"].as_f64().unwrap() * 100.0);
            let is_it = |line: &str| {
                line.trim_start().starts_with(layer["name"].as_str().unwrap()) && line.contains(&share)
            };
            assert!(text.result().lines().any(is_it), "{layer}");
        }
        fs::write(folder.path("folded"), folded.result()).unwrap();
        assert_eq!(folder.run(&["cpu", "--format=json", "folded"]).json()["weight"], profile["weight"]);
    }
}

#[test]
fn the_network_model_has_the_reports_round_trips_in_every_format_or_the_source_is_refused() {
    let mut modelled = 0;
    for source in sources() {
        println!("{}", source.name);
        let folder = Folder::with("input", &source.content);
        folder.run(&["net", "packets", "input"]).assert_refused(1, &["Give a pcap"]);
        let report = folder.run(&["report", "--format=json", "input"]).json();
        let clients = report["clients"].as_array().unwrap();
        let counted: f64 = clients.iter().map(|it| it["round_trips"].as_f64().unwrap()).sum();
        if clients.is_empty() {
            folder.run(&["net", "model", "input"]).assert_refused(1, &["counts no round trips"]);
        } else {
            assert_modelled(&folder, counted);
            modelled += 1;
        }
    }
    assert!(modelled >= 3, "two traces and a capture have round trips");
}

#[test]
fn packets_have_the_same_turns_in_the_views_of_the_network_and_no_other_view_takes_them() {
    let folder = Folder::with("input", net_packets::example());
    for view in ["report", "top", "heatmap", "cpu", "trace", "disk"] {
        folder.run(&[view, "input"]).assert_refused(1, &["`waitscope net packets` reads"]);
    }
    folder.run(&["diff", "input", "input"]).assert_refused(1, &["`waitscope net packets` reads"]);
    let turns = folder.run(&["net", "packets", "--format=json", "input"]).json()["total"]["turns"].clone();
    let text = folder.run(&["net", "packets", "input"]);
    contract::of_text(text.result());
    assert!(text.result().contains(&format!(" {turns} ")), "{}", text.stdout);
    assert_modelled(&folder, turns.as_f64().unwrap());
}

fn assert_modelled(folder: &Folder, round_trips: f64) {
    let run = |format| folder.run(&["net", "model", "--format", format, "input"]);
    let (model, text, picture) = (run("json").json(), run("text"), run("svg"));
    contract::of_text(text.result());
    let mut found = 0.0;
    for client in model["clients"].as_array().unwrap() {
        let figure = |field| client["measured"][field].as_f64().unwrap();
        found += figure("count") * figure("round_trips");
        let name = client["name"].as_str().unwrap();
        assert!(text.result().contains(name) && picture.result().contains(name), "{name}");
    }
    assert!((found - round_trips).abs() < 1e-6, "{found} round trips, not {round_trips}");
}
