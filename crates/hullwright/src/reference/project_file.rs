//! The page of the project file's keys, from its JSON Schema.

use serde_json::Value;

use super::table::table;

pub fn render(schema: &Value) -> String {
    let mut text = "# Project file reference\n\nEvery key of `hullwright.yaml`. ".to_owned();
    text += "[Project file](configuration.md) explains variables, environments and secrets.\n\n## Top level\n";
    text += &keys(schema, schema);
    for (name, definition) in entries(&schema["$defs"]) {
        text += &format!("\n## {name}\n{}", paragraph(definition));
        text += &match alternatives(definition) {
            [] if definition["properties"].is_object() => keys(definition, schema),
            [] => format!("\nType: {}.\n", kind(definition)),
            all if all.iter().all(|one| one["properties"]["type"]["const"].is_string()) => {
                let section = |one: &Value| {
                    format!(
                        "\n### `type: {}`\n{}{}",
                        words(&one["properties"]["type"]["const"]),
                        paragraph(one),
                        keys(one, schema)
                    )
                };
                all.iter().map(section).collect()
            }
            all => table(["Form", "Meaning"], all.iter().map(form)),
        };
    }
    text
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn words(text: &Value) -> &str {
    text.as_str().unwrap_or_default()
}

fn alternatives(schema: &Value) -> &[Value] {
    items(schema.get("oneOf").unwrap_or(&schema["anyOf"]))
}

fn paragraph(schema: &Value) -> String {
    schema.get("description").map(|text| format!("\n{}\n", words(text))).unwrap_or_default()
}

fn is_required(object: &Value, key: &str) -> bool {
    items(&object["required"]).iter().any(|required| required == key)
}

fn keys(object: &Value, root: &Value) -> String {
    let row = |(key, schema): (&String, &Value)| {
        let required = if is_required(object, key) { ", required" } else { "" };
        [format!("`{key}`"), kind(schema) + required, meaning(described(schema, root))]
    };
    let has_choice = |(_, schema): &(&String, &Value)| schema.get("const").is_none();
    table(["Key", "Type", "Meaning"], entries(&object["properties"]).filter(has_choice).map(row))
}

/// One of several ways to write a value.
fn form(schema: &Value) -> [String; 2] {
    let key = |(key, field): (&String, &Value)| {
        let optional = if is_required(schema, key) { "" } else { ", optional" };
        format!(
            "`{key}` ({}{optional}){}",
            kind(field),
            field.get("description").map_or(".".to_owned(), |text| format!(": {}", words(text)))
        )
    };
    let parts: Vec<_> = [meaning(schema)].into_iter().chain(entries(&schema["properties"]).map(key)).collect();
    [kind(schema), parts.join(" ").trim().to_owned()]
}

/// A key without a description of its own has that of its type.
fn described<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    if schema["description"].is_string() {
        return schema;
    }
    let first = alternatives(schema).first().unwrap_or(schema);
    first["$ref"].as_str().and_then(|path| root.pointer(path.trim_start_matches('#'))).unwrap_or(first)
}

fn meaning(schema: &Value) -> String {
    let description = words(&schema["description"]);
    match &schema["default"] {
        Value::String(default) => format!("{description} By default, `{default}`."),
        default @ (Value::Bool(_) | Value::Number(_)) => format!("{description} By default, {default}."),
        _ => description.to_owned(),
    }
}

/// What may stand there. Null may stand for any optional key and `${…}` for any value, so neither is named.
fn kind(schema: &Value) -> String {
    if let Some(name) = words(&schema["$ref"]).strip_prefix("#/$defs/") {
        return format!("[{name}](#{})", name.to_lowercase());
    }
    if let Some(constant) = schema["const"].as_str() {
        return format!("`{constant}`");
    }
    if let all @ [_, ..] = alternatives(schema) {
        let is_named = |one: &&Value| one["type"] != "null" && !(one["type"] == "string" && one["pattern"].is_string());
        return all.iter().filter(is_named).map(kind).collect::<Vec<_>>().join(" or ");
    }
    match words(items(&schema["type"]).first().unwrap_or(&schema["type"])) {
        "array" => format!("list of {}", kind(&schema["items"])),
        "object" if schema["properties"].is_object() => {
            format!(
                "`{{{}}}`",
                entries(&schema["properties"]).map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(", ")
            )
        }
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", kind(&schema["additionalProperties"]))
        }
        "object" => "map".to_owned(),
        "string" if schema["format"] == "ipv4" => "IPv4 address".to_owned(),
        "" => "any".to_owned(),
        plain => plain.to_owned(),
    }
}
