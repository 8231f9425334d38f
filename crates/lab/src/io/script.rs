//! The load's SQL, for those who want to read it first or run it themselves.

use waitscope_analysis::units::{bytes, plural};

use super::{
    Load, Table, oracle,
    statements::{session_settings, usual_block_size},
};
use crate::experiment::{Error, Product, create_schema, drop_schema, use_schema};

const SCHEMA: &str = "waitscope_lab_io";

fn ended<S: AsRef<str>>(statements: impl IntoIterator<Item = S>) -> String {
    statements.into_iter().map(|statement| format!("{};\n", statement.as_ref())).collect()
}

fn operations(table: &Table, load: &Load) -> String {
    let [first, last] = table.parameters();
    let (select, update) = (table.select(first, last), table.update(first, last));
    let how = format!(
        "-- Each operation has a random first id, from 1 to {}; {}% of them are updates. For example:\n",
        table.rows - load.blocks + 1,
        load.update_percent
    );
    match table.product {
        Product::Oracle => {
            format!("{}\n/\n{}", oracle::program(table, load), ended([oracle::READ_LATENCIES]))
        }
        Product::Postgres => {
            ended([format!("PREPARE reading AS {select}"), format!("PREPARE writing AS {update}")])
                + &how
                + &ended([format!("EXECUTE reading (1, {})", load.blocks)])
        }
        Product::MariaDb => {
            ended([format!("PREPARE reading FROM '{select}'"), format!("PREPARE writing FROM '{update}'")])
                + &how
                + &ended([format!("EXECUTE reading USING 1, {}", load.blocks)])
        }
    }
}

pub fn script(product: Product, load: &Load) -> Result<String, Error> {
    let block_bytes = usual_block_size(product);
    let tables = Table::all(product, load, block_bytes)?;
    let mut script = format!(
        "-- waitscope lab io for {}: {} of {}, in blocks of {}.\n",
        product.name(),
        plural(tables.len(), "table"),
        bytes(load.working_set as f64),
        bytes(block_bytes as f64)
    );
    // After a failure to make the schema, the last line could remove another's.
    script += match product {
        Product::Oracle => "-- Not yet run on a real Oracle Database.\nWHENEVER SQLERROR EXIT FAILURE\n",
        Product::Postgres => "\\set ON_ERROR_STOP on\n",
        Product::MariaDb => "",
    };
    script += &ended(create_schema(product, SCHEMA).into_iter().chain([use_schema(product, SCHEMA)]));
    script += &ended((product == Product::Oracle).then_some(oracle::CREATE_LATENCIES));
    for table in &tables {
        script += &format!("\n{}", ended(table.creation()));
        script += &format!("-- With one row in each block, this gives {}.\n", table.rows);
        script += &ended([table.count_blocks()]);
    }
    let counters = ended([tables[0].counters()]);
    script += "\n-- The first session. Each further one does the same with its own table.\n";
    script += &(ended(session_settings(product)) + &counters + &operations(&tables[0], load) + &counters);
    Ok(script + "\n" + &ended([drop_schema(product, SCHEMA)]))
}
