//! The inputs of a ResourceSet: its own, and those of its providers.

use std::collections::BTreeMap;

use model::Object;
use model::json::Fields;
use project::PLACEHOLDER;
use serde_json::{Value, json};
use sources::limits::Budget;
use sources::{Failure, Outcome};

use crate::controllers::selector::selects;
use crate::controllers::{Context, Declared};
use crate::documents::{Document, json};
use crate::rule;

const PROVIDER: &str = "ResourceSetInputProvider";
/// The operator's own limit.
const MAX_SETS: usize = 10_000;

/// One set of inputs for each time that the templates are filled in.
pub(super) fn of(context: &Context, set: &Declared, spec: &Document, budget: &Budget) -> Outcome<Vec<Value>> {
    let tagged = |holder: &Object, mut inputs: Value| {
        let (kind, name) = (&holder.value["kind"], &holder.value["metadata"]["name"]);
        let provider =
            json!({"apiVersion": holder.value["apiVersion"], "kind": kind, "name": name, "namespace": set.namespace});
        *json::make(&mut inputs, &["provider".into()]) = provider;
        inputs
    };
    let own = spec.value["inputs"].items().iter().map(|inputs| tagged(&set.object, inputs.clone()));
    let mut lists = vec![(set.name.clone(), Vec::from_iter(own))];
    for (name, provider) in providers(context, set, spec)? {
        let mut inputs = provider.value["spec"]["defaultValues"].clone();
        // It is made from the provider's UID.
        *json::make(&mut inputs, &["id".into()]) = PLACEHOLDER.into();
        lists.push((name, vec![tagged(provider, inputs)]));
    }
    let strategy = &spec.value["inputStrategy"];
    if strategy["name"] != "Permute" {
        return limited(lists.into_iter().flat_map(|(_, list)| list).collect());
    }
    lists.retain(|(_, list)| !list.is_empty() || strategy["includeEmptyProviders"].is_true());
    let mut sets = Vec::from_iter((!lists.is_empty()).then(|| (json!({}), Vec::new())));
    for (name, list) in lists {
        let (name, mut longer) = (key_of(&name), Vec::new());
        for (set, steps) in &sets {
            for (index, inputs) in list.iter().enumerate() {
                budget.spend(json::weight(set) + json::weight(inputs))?;
                let (set, steps) = longer.push_mut((set.clone(), steps.clone()));
                set[&name] = inputs.clone();
                steps.push(format!("{name}={index}"));
            }
        }
        sets = limited(longer)?;
    }
    sets.iter_mut()
        .for_each(|(set, steps)| set["id"] = adler2::adler32_slice(steps.join("/").as_bytes()).to_string().into());
    Ok(sets.into_iter().map(|(set, _)| set).collect())
}

fn limited<T>(sets: Vec<T>) -> Outcome<Vec<T>> {
    let message = format!("this ResourceSet has more than the limit of {MAX_SETS} sets of inputs");
    if sets.len() > MAX_SETS { Err(Failure::broken(rule::LIMIT, message)) } else { Ok(sets) }
}

/// By name. Only a `Static` one needs nothing but the repository.
fn providers<'a>(context: &'a Context, set: &Declared, spec: &Document) -> Outcome<BTreeMap<String, &'a Object>> {
    let mut found = BTreeMap::new();
    for reference in spec.get("inputsFrom").items() {
        let unknown =
            |cause: String| Failure::unknown(format!("its inputs are not known: {cause}")).at(reference.place.here());
        let is_meant = |provider: &&Object| match reference.value["name"].text() {
            Some(name) => provider.value["metadata"]["name"] == name,
            None => selects(&reference.value["selector"], &provider.value["metadata"]["labels"]),
        };
        let near = context.index.of_kind(PROVIDER).filter(|known| known.namespace == set.namespace);
        let meant: Vec<_> = near.map(|known| &known.object).filter(is_meant).collect();
        if meant.is_empty() {
            return Err(unknown(format!("the repository has no such {PROVIDER} in {}", set.namespace)));
        }
        for provider in meant {
            if provider.value["spec"]["type"] != "Static" {
                return Err(unknown(format!("{} asks a live service", provider.key())));
            }
            found.insert(provider.key().name, provider);
        }
    }
    Ok(found)
}

/// The name under which a template finds the inputs of a provider.
fn key_of(name: &str) -> String {
    name.split(['-', '.', '_']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}
