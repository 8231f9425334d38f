//! The report as one page that loads nothing and runs only its own script.

use std::cmp::Reverse;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use waitscope_analysis::timeline::{Owner, Series, Timeline};
use waitscope_analysis::{Blocked, BlockingTree, Finding, Report, Seconds, StatementReport};

use crate::escape::{is_unprintable, write_json};
use crate::heat::{self, Maxima};
use crate::{columns, header, sheets};

/// How many of a list the page shows by their whole time. Those with a series come on top.
const MOST_LISTED: usize = 500;
const MOST_CALLS: usize = 200;
const MOST_TREES: usize = 20;
const MOST_CHARACTERS_OF_SQL: usize = 10_000;

const STYLE: &str = concat!(
    include_str!("../page/theme.css"),
    include_str!("../page/layout.css"),
    include_str!("../page/chart.css"),
    include_str!("../page/table.css"),
    include_str!("../page/causes.css"),
    include_str!("../page/heat.css")
);
pub(crate) const HEAT_STYLE: &str = concat!(
    include_str!("../page/theme.css"),
    include_str!("../page/layout.css"),
    include_str!("../page/heat.css")
);
pub(crate) const HEAT_SCRIPT: &str = include_str!("../page/heat.js");
/// Where the heat maps go.
const HEAT_MARK: &str = "<!-- heat maps -->";
const MOST_HEAT_COLUMNS: usize = 120;
const BODY: &str = include_str!("../page/body.html");
/// Plain scripts that share one scope, since modules cannot be inlined without a bundler.
const SCRIPT: &str = concat!(
    include_str!("../page/format.js"),
    include_str!("../page/dom.js"),
    include_str!("../page/recompute.js"),
    include_str!("../page/table.js"),
    include_str!("../page/sheets.js"),
    include_str!("../page/sections.js"),
    include_str!("../page/causes.js"),
    include_str!("../page/chart.js"),
    include_str!("../page/brush.js"),
    include_str!("../page/heat.js"),
    include_str!("../page/main.js"),
);

/// What the script reads; `page/types.d.ts` describes it.
#[derive(Serialize)]
struct Page<'a> {
    about: Value,
    causes: Value,
    whole: Value,
    statements: Listing<'a>,
    sessions: Listing<'a>,
    roles: Listing<'a>,
    timeline: Option<&'a Timeline>,
    series: Option<&'a Series>,
}

#[derive(Serialize)]
struct Listing<'a> {
    entries: Vec<Entry<'a>>,
    left_out: usize,
    total_s: Seconds,
}

#[derive(Serialize)]
struct Entry<'a> {
    item: Value,
    series: Option<&'a Series>,
}

fn series_of(report: &Report, owner: Owner) -> Option<&Series> {
    report.timeline.as_ref()?.series.get(&owner)
}

fn listing<'a, T>(
    report: &'a Report,
    all: &[T],
    weigh: fn(&T) -> (Seconds, Owner),
    item: impl Fn(&T) -> Value,
) -> Listing<'a> {
    let mut ranked: Vec<_> = all.iter().collect();
    ranked.sort_by_key(|it| Reverse(weigh(it).0));
    let entries: Vec<_> = (ranked.into_iter().enumerate())
        .filter_map(|(rank, it)| {
            let series = series_of(report, weigh(it).1);
            (rank < MOST_LISTED || series.is_some()).then(|| Entry { item: item(it), series })
        })
        .collect();
    Listing { left_out: all.len() - entries.len(), entries, total_s: all.iter().map(|it| weigh(it).0).sum() }
}

fn statement_item(whole: &StatementReport, report: &Report) -> Value {
    let mut statement = columns::statement_item(whole);
    statement["sheets"] = json!(sheets::of_statement(whole, report, false));
    statement["counts_nested"] = json!(!whole.calls.is_empty());
    statement["example"] =
        json!(whole.example.as_ref().filter(|example| !header::is_same_sql(example, &whole.text)));
    // The sheets hold these.
    for field in ["calls", "plans", "waits", "errors"] {
        statement[field].take();
    }
    for field in ["text", "example"] {
        if let Value::String(sql) = &mut statement[field]
            && let Some((end, _)) = sql.char_indices().nth(MOST_CHARACTERS_OF_SQL)
        {
            sql.replace_range(end.., " … (the JSON report has the rest)");
        }
    }
    statement
}

fn blocked(waiter: &Blocked) -> Value {
    let waiters: Vec<_> = waiter.waiters.iter().map(blocked).collect();
    json!({ "line": header::waiter_line(waiter), "statement": waiter.statement.as_ref().map(|it| &it.text), "waiters": waiters })
}

fn tree(tree: &BlockingTree) -> Value {
    fn count(waiters: &[Blocked]) -> u64 {
        waiters.iter().map(|waiter| 1 + count(&waiter.waiters)).sum()
    }
    let waiters: Vec<_> = tree.waiters.iter().map(blocked).collect();
    let statement = tree.statement.as_ref().map(|it| &it.text);
    json!({
        "when": header::tree_time(tree),
        "head": { "line": header::head_line(tree), "statement": statement, "waiters": waiters },
        "omitted": tree.waiter_count - count(&tree.waiters),
        "command": tree.command.as_ref().filter(|_| tree.still_blocked),
    })
}

fn causes(report: &Report) -> Value {
    let finding = |finding: &Finding| {
        let mut item = json!(finding);
        item["saving"] = json!(header::saving(finding));
        item
    };
    json!({
        "findings": report.findings.iter().map(finding).collect::<Value>(),
        "hosts": sheets::hosts(report),
        "trees": report.blocking.iter().take(MOST_TREES).map(tree).collect::<Value>(),
        "procedures": report.call_tree.iter().take(MOST_LISTED).collect::<Vec<_>>(),
        "sheets": sheets::periods(report).into_iter().chain(crate::client_sheets::of(report, false)).chain(sheets::of_instance(report, false)).collect::<Vec<_>>(),
        "calls": report.slow_calls.iter().take(MOST_CALLS).map(columns::call_item).collect::<Value>(),
    })
}

fn page(report: &Report) -> Page<'_> {
    Page {
        about: json!({
            "instances": header::instances(&report.sources),
            "time_range": header::time_range(report),
            "filters": report.filters,
            "warnings": report.warnings,
            "notes": report.notes,
            "is_trace": report.span_s.is_some(),
            "call_tree_title": header::call_tree_title(report),
            "cpus": report.cpus,
            "cost": report.cost.as_ref().map(header::cost),
            "estimate_note": header::ESTIMATE_NOTE,
            "no_findings": header::NO_FINDINGS,
            "waits_note": header::waits_note(report),
            "statements_note": (!report.statements_sum_to_db_time).then_some(header::SEPARATE_STATEMENTS_NOTE),
            "columns": {
                "profile": columns::PROFILE,
                "statements": columns::STATEMENTS,
                "statement_facts": columns::STATEMENT_FACTS,
                "sessions": columns::SESSIONS,
                "session_facts": columns::SESSION_FACTS,
                "roles": columns::ROLES,
                "procedures": columns::PROCEDURES,
                "calls": columns::SLOW_CALLS,
            },
        }),
        causes: causes(report),
        whole: json!({
            "duration_s": report.duration_s,
            "db_time_s": report.db_time_s,
            "idle_s": report.idle_s,
            "background_s": report.background_s,
            "profile": report.profile,
            "idle": report.idle,
        }),
        statements: listing(
            report,
            &report.statements,
            |it| (it.seconds, it.owner),
            |it| statement_item(it, report),
        ),
        sessions: listing(report, &report.sessions, |it| (it.db_time_s, it.owner), columns::session_item),
        roles: listing(report, &report.background_roles, |it| (it.busy_s, it.owner), |it| json!(it)),
        timeline: report.timeline.as_ref(),
        series: series_of(report, Owner::Instance),
    }
}

/// Up to the opening of the body.
pub(crate) fn write_head(title: &str, style: &str, script: &str, out: &mut dyn Write) -> io::Result<()> {
    let [style_hash, script_hash] =
        [style, script].map(|source| BASE64_STANDARD.encode(Sha256::digest(source)));
    writeln!(
        out,
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>"#
    )
}

/// Has a chart and heat maps if the report has a timeline.
pub fn html(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write_head("waitscope report", STYLE, SCRIPT, out)?;
    let figures: String =
        report.heat_maps.iter().map(|map| heat::figure(map, Maxima::default(), MOST_HEAT_COLUMNS)).collect();
    out.write_all(BODY.replacen(HEAT_MARK, &figures, 1).as_bytes())?;
    write_data(&page(report), SCRIPT, out)
}

/// The data, the script that reads it, and the end of the page.
pub(crate) fn write_data(data: &impl Serialize, script: &str, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<script type="application/json" id="data">"#)?;
    // Without a `<`, nothing in the data can end its element or open a comment.
    let unwanted = |character| matches!(character, '<' | '>' | '&') || is_unprintable(character);
    write_json(out, unwanted, |out| serde_json::to_writer(out, data))?;
    writeln!(out, "</script>\n<script>{script}</script>\n</body>\n</html>")
}
