//! Parquet, a group of rows at a time.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::{properties::WriterProperties, writer::SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use waitscope_analysis::export::Item;

use super::Exporter;
use super::tables::{Field, Table};

const ROWS_IN_GROUP: usize = 100_000;
const BYTES_IN_GROUP: usize = 64 << 20;

/// One column's values. Only the list of its own type is used.
#[derive(Default)]
struct Values {
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
    texts: Vec<ByteArray>,
    wholes: Vec<i64>,
    numbers: Vec<f64>,
    flags: Vec<bool>,
}

pub struct Parquet<W: Write + Send> {
    table: Table,
    writer: SerializedFileWriter<W>,
    columns: Vec<Values>,
    text_bytes: usize,
}

/// A closed pipe must still be known as one.
fn failed(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(table: Table, out: W) -> io::Result<Self> {
        let declared = |(name, field)| match field {
            Field::Text(_) => format!("optional binary {name} (STRING);"),
            Field::Whole(_) => format!("optional int64 {name};"),
            Field::Number(_) => format!("optional double {name};"),
            Field::Flag(_) => format!("optional boolean {name};"),
            Field::Instant(_) => format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
        };
        let fields: String = table.columns().map(declared).collect();
        let schema = parse_message_type(&format!("message waitscope {{ {fields} }}")).map_err(failed)?;
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        let writer = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()));
        let columns = table.columns().map(|_| Values::default()).collect();
        Ok(Self { table, writer: writer.map_err(failed)?, columns, text_bytes: 0 })
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for ((_, field), values) in self.table.columns().zip(&mut self.columns) {
            let Values { levels, texts, wholes, numbers, flags } = std::mem::take(values);
            let (mut column, levels) = (group.next_column()?.expect("the schema has it"), Some(&levels[..]));
            match field {
                Field::Text(_) => column.typed::<ByteArrayType>().write_batch(&texts, levels, None),
                Field::Whole(_) | Field::Instant(_) => {
                    column.typed::<Int64Type>().write_batch(&wholes, levels, None)
                }
                Field::Number(_) => column.typed::<DoubleType>().write_batch(&numbers, levels, None),
                Field::Flag(_) => column.typed::<BoolType>().write_batch(&flags, levels, None),
            }?;
            column.close()?;
        }
        self.text_bytes = 0;
        group.close().map(drop)
    }
}

impl<W: Write + Send> Exporter for Parquet<W> {
    fn add(&mut self, item: &Item) -> io::Result<()> {
        if !self.table.holds(item) {
            return Ok(());
        }
        for ((_, field), values) in self.table.columns().zip(&mut self.columns) {
            let added = match field {
                Field::Text(read) => read(item).map(|text| {
                    // Most rows repeat the one before, and can share its bytes.
                    let same = values.texts.last().filter(|last| last.data() == text.as_bytes()).cloned();
                    self.text_bytes += if same.is_some() { 0 } else { text.len() };
                    values.texts.push(same.unwrap_or_else(|| (*text).into()));
                }),
                Field::Whole(read) => read(item).map(|it| values.wholes.push(it)),
                Field::Number(read) => read(item).map(|it| values.numbers.push(it)),
                Field::Flag(read) => read(item).map(|it| values.flags.push(it)),
                Field::Instant(read) => read(item).map(|it| values.wholes.push(it.as_microsecond())),
            };
            values.levels.push(added.is_some().into());
        }
        if self.columns[0].levels.len() >= ROWS_IN_GROUP || self.text_bytes >= BYTES_IN_GROUP {
            self.write_group().map_err(failed)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if !self.columns[0].levels.is_empty() {
            self.write_group().map_err(failed)?;
        }
        self.writer.into_inner().map_err(failed)?.flush()
    }
}
