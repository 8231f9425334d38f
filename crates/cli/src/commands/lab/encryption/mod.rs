//! `waitscope lab encryption`

mod evidence;

use std::path::PathBuf;

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
    value_parser,
};
use waitscope_analysis::{
    lab::{
        Case,
        encryption::{EncryptionReport, Evidence, Scheme},
    },
    units::count,
};
use waitscope_lab::{
    encryption::{self, Design, Experiment, LOOKUPS},
    experiment::{Error, Product, Record},
};

use super::frame::{Common, Lab, Server};
use crate::{
    exit::{Outcome, Usage},
    output::Output,
};

/// A tablespace's cipher runs for a few milliseconds in each run.
const HERTZ: u32 = 997;

/// Measure what tablespace and column encryption cost, and prove that the data on disk is encrypted
///
/// Loads the same table without encryption, in an encrypted tablespace (MariaDB) and with an encrypted column
/// (PostgreSQL's pgcrypto), and times the same queries on each, cold and cached. As root it also gives the CPU share
/// of cipher and hash. Exits with 3 if the files do not hide the data.
///
/// On Oracle it uses TDE, which needs its licence. That has not yet run on a real Oracle Database.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope lab encryption
  waitscope lab encryption --schemes aes128,aes128+hmac --rows 10000
  waitscope lab encryption --connect mariadb://ann@db
  waitscope lab encryption --engine oracle --print-sql")]
pub struct Arguments {
    /// In each table
    #[arg(long, value_name = "N", default_value_t = 25_000, value_parser = value_parser!(u64).range(LOOKUPS..=50_000_000))]
    rows: u64,
    /// What to compare with no encryption. On Oracle, a column without +hmac is NOMAC [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = scheme(), ignore_case = true)]
    schemes: Vec<Scheme>,
    /// Where the throwaway MariaDB finds file_key_management.so [default: its own plugin folder]
    #[arg(long, value_name = "FOLDER", conflicts_with = "connect")]
    mariadb_plugins: Option<PathBuf>,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    common: Common,
}

fn scheme() -> impl TypedValueParser<Value = Scheme> {
    let names = Scheme::all().filter(|&scheme| scheme != Scheme::None).map(Scheme::name);
    PossibleValuesParser::new(names).try_map(|name| {
        Scheme::all().find(|it| it.name().eq_ignore_ascii_case(&name)).ok_or("no such scheme")
    })
}

/// The engine that was named, or else those that the schemes need.
fn products(server: &Server, design: &Design) -> Result<Vec<Product>> {
    let has_work = |product: &Product| design.schemes_on(*product).len() > 1;
    match server.product()? {
        None => Ok([Product::MariaDb, Product::Postgres].into_iter().filter(has_work).collect()),
        Some(product) if has_work(&product) => Ok(vec![product]),
        Some(product) => Err(Usage(format!(
            "{} has none of these schemes. Tablespaces are encrypted on MariaDB, columns on PostgreSQL, and both \
             on Oracle",
            product.name()
        ))
        .into()),
    }
}

#[derive(Default)]
struct Results {
    cases: Vec<Case>,
    evidence: Vec<Evidence>,
}

impl Results {
    fn add(&mut self, mut experiment: Experiment, rows: u64, lab: &mut Lab) -> Result<(), Error> {
        lab.describe(&experiment.stage);
        let (runs, audience, product) =
            (experiment.run(lab.schedule), lab.audience(), experiment.stage.product);
        let schemes = if runs.is_whole() { experiment.schemes.clone() } else { Vec::new() };
        for (done, &scheme) in schemes.iter().enumerate() {
            audience.progress(done, schemes.len(), &format!("decoding the files of {}", scheme.name()));
            let seen =
                experiment.files(scheme).and_then(|files| evidence::examine(&files, product, &*audience));
            self.evidence.push(Evidence { engine: product.name().to_owned(), scheme, rows, seen });
        }
        let closed = experiment.close();
        let (cases, ending) = runs.finish();
        self.cases.extend(cases);
        closed.and(ending).and_then(|()| audience.check())
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { rows, schemes, mariadb_plugins: plugins, server, common } = arguments;
    let schemes = if schemes.is_empty() { Scheme::all().collect() } else { schemes };
    let design = Design { rows, schemes, record: server.record(Record::Layers(HERTZ)), plugins };
    let products = products(&server, &design)?;
    if server.print_sql {
        let scripts = products.iter().map(|&product| encryption::script(product, &design));
        let text = scripts.collect::<Result<Vec<_>, _>>()?.join("\n");
        return Output::Standard.write(|out| out.write_all(text.as_bytes())).map(|()| Outcome::Done);
    }

    let mut lab = Lab::begin("encryption", &common)?;
    lab.file.settings.insert("rows".to_owned(), count(rows as f64));
    let (audience, mut results, mut ending) = (lab.audience(), Results::default(), Ok(()));
    for (position, &product) in products.iter().enumerate() {
        let opened = server.place(product).and_then(|it| Ok(Experiment::open(it, &design, lab.audience())?));
        let has_others = position + 1 < products.len() || !results.cases.is_empty();
        match opened {
            Ok(experiment) => ending = results.add(experiment, rows, &mut lab),
            Err(_) if audience.wants_stop() => ending = Err(Error::Interrupted),
            Err(error) if has_others => audience.warn(&format!("{} is left out: {error}.", product.name())),
            Err(error) => return Err(error),
        }
        if ending.is_err() {
            break;
        }
    }
    let Results { cases, evidence } = results;
    let text = waitscope_render::lab::encryption::text;
    lab.end(
        cases,
        ending,
        |file| EncryptionReport::of(file, evidence),
        text,
        EncryptionReport::has_failed_proof,
    )
}
