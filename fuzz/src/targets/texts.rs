//! Statements, logs, a client's files, and the values of flags.

use std::sync::LazyLock;

use waitscope_analysis::{SessionSpec, TimeSpec};
use waitscope_doctor::Explainer;
use waitscope_engines::layers::Layers;
use waitscope_guard::{Rules, decide, fuzzing};
use waitscope_net::probe::Target;
use waitscope_recorder::functions::{Dumped, ForFunctions, Shown};
use waitscope_sql::Login;
use waitscope_sqltext::{Dialect, Normalizer, without_secrets};

pub fn sql(input: &[u8]) -> bool {
    let has_text = |dialect| {
        let mut normalizer = Normalizer::new(dialect);
        // The lines are statements too, so that one may be taken for another that was seen lately.
        for sql in input.split(|&byte| byte == b'\n').chain([input]) {
            assert_eq!(normalizer.fingerprint(sql), normalizer.normalize(sql, false).fingerprint);
        }
        [false, true].map(|is_cut| {
            without_secrets(dialect, input, is_cut);
            !normalizer.normalize(input, is_cut).text().is_empty()
        })[0]
    };
    [Dialect::Postgres, Dialect::Oracle, Dialect::MariaDb].map(has_text).contains(&true)
}

/// A file of rules, and after a line of three dashes, a message for them.
pub fn rules(input: &[u8]) -> bool {
    let end = input.windows(5).position(|it| it == b"\n---\n").unwrap_or(input.len());
    let now = jiff::Timestamp::UNIX_EPOCH;
    let Ok(rules) = Rules::parse(&input[..end], String::new(), now) else { return false };
    rules.doubts(now);
    fuzzing::make_sieve(&rules);
    let sql = input.get(end + 5..).unwrap_or_default();
    let matches = |dialect| decide(rules.in_force(now), dialect, sql, None).matches.len();
    matches(Dialect::Postgres) + matches(Dialect::Oracle) > 0
}

/// A client's message, as far as the bytes that take its place, or one between the guard's two processes.
pub fn message(input: &[u8]) -> bool {
    const FILE: &str = r"rule = [
        {name = 'a', regex = 'from (?<table>t[0-9é]*)', action = 'rewrite', to = 'from ${table}_new -- moved'},
        {name = 'b', exact = 'select 1', action = 'rewrite', to = '$0 limit 1'},
        {name = 'c', statement = '0123456789abcdef', action = 'log'},
        {name = 'd', contains = 'purge', action = 'block'}]";
    static RULES: LazyLock<Rules> =
        LazyLock::new(|| Rules::parse(FILE.as_bytes(), String::new(), jiff::Timestamp::UNIX_EPOCH).unwrap());
    let is_rewritten = |dialect| {
        let new = decide(RULES.0.iter(), dialect, input, None).rewritten.and_then(Result::ok);
        new.and_then(|new| fuzzing::encode(input, &new)).is_some()
    };
    is_rewritten(Dialect::Postgres) | is_rewritten(Dialect::Oracle) | fuzzing::hear(input)
}

pub fn log(mut input: &[u8]) -> bool {
    let mut explainer = Explainer::default();
    explainer.begin_file("log");
    let is_read = waitscope_import::plain_lines(&mut input, &mut |line| explainer.line(line)).is_ok();
    is_read && !explainer.finish(Vec::new()).explained.is_empty()
}

/// Password, service and option files, and the replies of sqlplus and PostgreSQL.
pub fn client_files(input: &[u8]) -> bool {
    waitscope_sql::fuzzing::read_every_way(input)
}

pub fn values(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let text = text.trim_end();
    let understood = [
        // Such a string would name one of this host's files.
        !text.contains("file") && !text.contains('%') && Login::parse(text).is_ok(),
        text.parse::<TimeSpec>().is_ok(),
        text.parse::<SessionSpec>().is_ok(),
        text.parse::<Target>().is_ok(),
        text.parse::<ForFunctions<Shown>>().is_ok(),
        text.parse::<ForFunctions<Dumped>>().is_ok(),
        Layers::of_engine("PostgreSQL").frame(text.into(), None).layer.is_some(),
    ];
    understood.contains(&true)
}
