//! The fields that a `jqPathExpression` stands for.
//!
//! The repository is untrusted, and jq is a whole language. So only what selects is run: nothing that defines,
//! repeats, builds values or reads from outside.

use std::sync::mpsc;
use std::time::Duration;

use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::Val;
use model::json::Fields;
use regex::regex;
use serde_json::Value;

const MAX_LENGTH: usize = 1000;
const MAX_FIELDS: usize = 100_000;
/// Argo CD allows a second for each object.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Enough for the deepest expression of that length.
const STACK_BYTES: usize = 64 << 20;
const WORDS: [&str; 22] = [
    "select",
    "has",
    "startswith",
    "endswith",
    "contains",
    "test",
    "length",
    "type",
    "not",
    "and",
    "or",
    "true",
    "false",
    "null",
    "empty",
    "any",
    "all",
    "objects",
    "arrays",
    "strings",
    "values",
    "ascii_downcase",
];

/// For each of `objects`, the fields that `expression` selects, as JSON pointers; or why that is not known.
pub(super) fn pointers(expression: &str, objects: &[&Value]) -> Result<Vec<Vec<String>>, String> {
    require_selection(expression)?;
    let code = format!("path({expression})");
    let objects: Vec<_> = objects.iter().map(|object| object.to_string()).collect();
    let (sender, receiver) = mpsc::channel();
    // An evaluation cannot be interrupted, so one that takes too long is left behind.
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || sender.send(evaluate(&code, &objects))).map_err(|error| error.to_string())?;
    receiver.recv_timeout(TIMEOUT).map_err(|_| format!("it passes the limit of {} s", TIMEOUT.as_secs()))?
}

fn require_selection(expression: &str) -> Result<(), String> {
    if expression.len() > MAX_LENGTH {
        return Err(format!("it passes the limit of {MAX_LENGTH} bytes"));
    }
    // A bracket is allowed only right after a path, where it builds no list.
    let token = regex!(
        r#"(?:"(?:[^"\\]|\\[^(])*"|\.[A-Za-z_][A-Za-z0-9_]*|[.\])?])\[?|[0-9]+|[=!<>]=|[<>(|,\s]|([A-Za-z_]+|.)"#
    );
    let mut others = token.captures_iter(expression).filter_map(|found| Some(found.get(1)?.as_str()));
    match others.find(|word| !WORDS.contains(word)) {
        Some(word) => Err(format!("`{word}` is not evaluated")),
        None => Ok(()),
    }
}

fn evaluate(code: &str, objects: &[String]) -> Result<Vec<Vec<String>>, String> {
    let unreadable = || "it is no valid expression".to_owned();
    let (arena, definitions) = (Arena::default(), jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()));
    let modules = Loader::new(definitions).load(&arena, File { code, path: () }).map_err(|_| unreadable())?;
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let filter = Compiler::default().with_funs(functions).compile(modules).map_err(|_| unreadable())?;
    let of_object = |object: &String| -> Option<Vec<String>> {
        let input = jaq_json::read::parse_single(object.as_bytes()).ok()?;
        let paths = filter.id.run((Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([])), input));
        paths.take(MAX_FIELDS).map(|path| pointer(&serde_json::from_str(&path.ok()?.to_string()).ok()?)).collect()
    };
    // As in Argo CD, an expression that fails on an object selects nothing in it.
    Ok(objects.iter().map(|object| of_object(object).unwrap_or_default()).collect())
}

fn pointer(path: &Value) -> Option<String> {
    path.items().iter().map(|step| Some(format!("/{}", step.scalar()?.replace('~', "~0").replace('/', "~1")))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selects_fields_and_runs_nothing_else() {
        let object = json!({"a": [{"name": "x-1", "v": 1}, {"name": "y"}], "m": {"k/l": 1}});
        let selected = |expression: &str| pointers(expression, &[&object]).map(|all| all.concat().join(" "));
        assert_eq!(selected(r#".a[]? | select(.name | test("^x")) | .v"#).unwrap(), "/a/0/v");
        assert_eq!(selected(r#".m["k/l"], .m."k/l", .a[1].name"#).unwrap(), "/m/k~1l /m/k~1l /a/1/name");
        assert_eq!(selected(".gone[].v").unwrap(), "");
        for refused in
            ["def f: f; f", "repeat(.)", "$ENV", "env", "[..]", ". + .", r#""\(.)""#, "{a: .}", ". as $a | ."]
        {
            assert!(selected(refused).unwrap_err().ends_with("is not evaluated"), "{refused}");
        }
        assert!(selected(&"(".repeat(1000)).is_err());
        assert_eq!(selected(&format!("{}.m{}", "(".repeat(495), ")".repeat(495))).unwrap(), "/m");
    }
}
