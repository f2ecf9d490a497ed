//! The cases in `data/cases`, one file for each group.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::files::Shapes;
use super::{Case, Controller, Files};
use crate::data;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Group {
    controllers: Vec<Controller>,
    base: Value,
    cases: IndexMap<String, Written>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    controllers: Option<Vec<Controller>>,
    upgraded_from: Option<Controller>,
    entry: Option<String>,
    alone: bool,
    first: bool,
    before: Value,
    after: Value,
    warns: Vec<String>,
}

pub fn all(shapes: &Shapes) -> Vec<Case> {
    let mut paths: Vec<_> = fs_err::read_dir(data::path("cases")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        let document = yaml::parse_one(&fs_err::read_to_string(&path).unwrap());
        let document = document.unwrap_or_else(|error| panic!("{}: {error:?}", path.display())).to_json();
        let group: Group =
            serde_json::from_value(document).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let (title, base) = (path.file_stem().unwrap().to_str().unwrap(), shapes.edit(&Files::new(), &group.base));
        for (name, written) in &group.cases {
            let start = shapes.edit(&base, &written.before);
            let after = shapes.edit(&start, &written.after);
            let before = if written.first { Files::new() } else { start };
            cases.extend(written.controllers.as_ref().unwrap_or(&group.controllers).iter().map(|controller| Case {
                upgraded_from: written.upgraded_from,
                entry: written.entry.clone(),
                alone: written.alone || written.entry.is_some() || written.upgraded_from.is_some(),
                warns: written.warns.clone(),
                ..Case::new(*controller, title, name, before.clone(), after.clone())
            }));
        }
    }
    cases
}
