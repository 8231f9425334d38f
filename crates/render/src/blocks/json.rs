//! A block's sections as members of its JSON object.

use serde_json::{Value as Json, json};
use waitscope_model::block::{Block, Column, Fields, Section, Value};

use super::{as_text, hex};

pub const OPENING: &str = "{\"schema\":1,\"blocks\":[\n";

fn column(column: &Column) -> Json {
    column.bytes.as_ref().map_or(Json::Null, |bytes| {
        json!({"hex": hex(bytes, ""), "text": as_text(bytes), "looks_encrypted": column.looks_encrypted})
    })
}

fn object(fields: &Fields) -> Json {
    let value = |value: &Value| match value {
        Value::Number(number) | Value::Hex(number, _) => json!(number),
        Value::Flags(bits, _, names) => json!({"value": bits, "names": names}),
        Value::Text(text) => json!(text),
        Value::Bytes(bytes) => json!(hex(bytes, "")),
        Value::Columns(columns) => columns.iter().map(column).collect(),
        Value::Missing => Json::Null,
    };
    fields.iter().map(|(key, field)| (*key, value(field))).collect()
}

pub fn block(block: &Block, sections: &[Section]) -> Json {
    let (mut all, mut notes) = (json!(block), Vec::new());
    for section in sections {
        match section {
            Section::Fields(key, fields) => all[key] = object(fields),
            Section::List(key, items) => all[key] = items.iter().map(object).collect(),
            Section::Note(note) => notes.push(note),
        }
    }
    all["notes"] = json!(notes);
    all
}
