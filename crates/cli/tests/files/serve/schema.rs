//! Holds JSON against the OpenAPI document, more strictly than that does: no field may go undescribed.

use serde_json::Value;

fn is_of(kind: &Value, value: &Value) -> bool {
    match kind.as_str() {
        None => kind.as_array().unwrap().iter().any(|it| is_of(it, value)),
        Some("null") => value.is_null(),
        Some("boolean") => value.is_boolean(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("string") => value.is_string(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        Some(other) => panic!("{other} is no type"),
    }
}

pub fn fits(document: &Value, schema: &Value, value: &Value) -> bool {
    let list = |key: &str| schema[key].as_array();
    if let Some(reference) = schema["$ref"].as_str() {
        return fits(document, document.pointer(&reference[1..]).expect(reference), value);
    } else if let Some(options) = list("anyOf") {
        return options.iter().any(|it| fits(document, it, value));
    }
    let field_fits = |(name, field): (&String, &Value)| match schema.get("properties") {
        Some(described) => described.get(name).is_some_and(|it| fits(document, it, field)),
        None => schema.get("additionalProperties").is_none_or(|it| fits(document, it, field)),
    };
    is_of(&schema["type"], value)
        && list("enum").is_none_or(|words| words.contains(value))
        && list("required")
            .is_none_or(|names| names.iter().all(|it| value.get(it.as_str().unwrap()).is_some()))
        && value.as_object().is_none_or(|fields| fields.iter().all(field_fits))
        && value.as_array().is_none_or(|items| items.iter().all(|it| fits(document, &schema["items"], it)))
}
