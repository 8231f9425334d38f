//! One round of the experiment as SQL, for a person to read or run.

use waitscope_analysis::lab::encryption::{Cache, Scheme, Step};

use super::dialect::{Dialect, MEASURED, Statements, random_key};
use super::{Design, mariadb::MariaDb, oracle, oracle::Oracle, postgres::Postgres};
use crate::experiment::{Error, Product, create_schema, drop_schema, use_schema};

#[derive(Default)]
struct Script(String);

impl Script {
    fn part(&mut self, comment: &str, statements: impl IntoIterator<Item = String>) {
        self.0 += &format!("\n-- {comment}\n");
        statements.into_iter().for_each(|statement| self.0 += &format!("{statement};\n"));
    }

    fn table(&mut self, statements: Statements, scheme: Scheme) {
        let (Statements { dialect, data }, name) = (statements, scheme.name());
        let tablespace = dialect.tablespace(scheme).map(|(create, _)| create);
        self.part(&format!("{name}: the table"), tablespace.into_iter().chain(dialect.create(scheme)));
        self.part(&format!("{name}: load"), statements.load(scheme));
        if let Some(writing) = dialect.write(scheme).filter(|_| !scheme.is_column()) {
            self.part(&format!("{name}: write"), writing.statements);
        }
        self.part(&format!("{name}: size"), dialect.settle(scheme).into_iter().chain([dialect.size(scheme)]));
        for step in Step::QUERIES {
            let (query, eviction) = (statements.query(scheme, step, MEASURED), dialect.eviction(scheme));
            let title = format!("{name}: {}, which must give {}", step.name(), data.answer(step));
            match eviction {
                Some(first) => {
                    self.part(&format!("{title}; cold, then cached"), [first, vec![query; 2]].concat());
                }
                None => self.part(&title, [query]),
            }
        }
    }
}

pub fn script(product: Product, design: &Design) -> Result<String, Error> {
    // A script goes on after an error, and must not drop a schema that was there before it.
    let (data, schema) = (design.data(), format!("waitscope_lab_{:.8}", random_key()?));
    let dialect: Box<dyn Dialect> = match product {
        Product::Postgres => Box::new(Postgres::new("public", false)?),
        Product::MariaDb => Box::new(MariaDb::ELSEWHERE),
        Product::Oracle => Box::new(Oracle { schema: schema.clone(), data }),
    };
    let needs = match product {
        Product::Postgres => {
            "It needs pgcrypto in the schema public. The keys are new, and guard nothing.".into()
        }
        Product::MariaDb => "It needs a key management plugin with key 1.".into(),
        Product::Oracle => {
            format!("It needs an open keystore and db_create_file_dest.\n-- {}", oracle::CAUTION)
        }
    };
    let mut script = Script(format!("-- The cost of encryption on {}. {needs}\n", product.name()));
    let start = [create_schema(product, &schema), vec![use_schema(product, &schema)], dialect.settings()];
    script.part("A schema of its own", start.concat());
    let (statements, schemes) = (Statements { dialect: &*dialect, data }, design.schemes_on(product));
    for &scheme in &schemes {
        script.table(statements, scheme);
        if product == Product::Oracle && !scheme.is_column() {
            let count = statements.query(scheme, Step::Count, MEASURED);
            let counters = Vec::from_iter(dialect.counters(scheme));
            let direct = dialect.before_query(scheme, Cache::Direct);
            let parts =
                [vec![count.clone()], direct, counters.clone(), vec![count], counters, dialect.settings()];
            script.part(
                &format!("{}: count of the cached table by the direct path", scheme.name()),
                parts.concat(),
            );
        }
    }
    let tablespaces = schemes.iter().filter_map(|&scheme| dialect.tablespace(scheme)).map(|(_, drop)| drop);
    script.part("Removing it all", [drop_schema(product, &schema)].into_iter().chain(tablespaces));
    Ok(script.0)
}
