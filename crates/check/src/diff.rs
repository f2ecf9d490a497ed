//! The objects that a change adds, alters and drops: without secrets, and without what a chart draws at random.

use std::collections::HashMap;

use anyhow::Result;
use api::in_parallel;
use deploy::secrets::{of_value_sources, secret_values};
use engine::secrets::{MASK, redact};
use model::deletions::Effect;
use model::json::{Fields, at_mut, differences};
use model::{ObjectRef, Unit, UnitId, kinds, shorten};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::change::Change;
use crate::masking::{Echoes, Past, mask_by_origin, mask_secret};
use crate::random::{Random, Renderer, looks_random};
use crate::rehearsal::Tried;
use crate::revision::{Member, stem};
use crate::{Highlight, ObjectDiff, highlights};

const CONTEXT_LINES: usize = 3;
const LONGEST_LINE: usize = 200;

/// The objects that are added and changed.
pub(crate) async fn of(change: &Change<'_>, renderer: &Renderer<'_>) -> Result<(Vec<ObjectDiff>, Vec<Highlight>)> {
    let touched: Vec<_> =
        change.head.units.iter().filter(|unit| unit.content.is_ok() && change.touches(unit)).collect();
    let taken = [&change.base, &change.head].into_iter().flat_map(|side| of_value_sources(&side.units, &[]));
    let taken = Echoes::default().with(taken);
    let diffs = in_parallel(1, touched.iter().map(|unit| of_unit(change, unit, &taken, renderer))).await?;
    let (diffs, highlights): (Vec<_>, Vec<_>) = diffs.into_iter().unzip();
    Ok((diffs.concat(), highlights.concat()))
}

/// The objects that go or are let go of. `rehearsed` are those that the rehearsal saw deleted, each with its unit.
pub(crate) fn of_deletions(change: &Change<'_>, rehearsed: &[(UnitId, ObjectRef)]) -> Vec<ObjectDiff> {
    let effects: HashMap<_, _> = change.effects().map(|(old, effect)| ((&old.unit.id, &old.key), effect)).collect();
    let mut diffs = Vec::new();
    for old in change.base.all().filter(|old| !old.object.hook) {
        let known_to_be_gone = change.head.holders(&old.key).is_empty()
            && change.head.unit(&old.unit.id).map_or(change.head.all_rendered(), |new| new.content.is_ok());
        let verb = effects.get(&(&old.unit.id, &old.key)).and_then(|effect| verb(*effect));
        diffs.extend(verb.or(known_to_be_gone.then_some("abandoned")).map(|verb| entry(old, verb)));
    }
    let recreated = rehearsed.iter().filter_map(|(id, key)| change.head.find(id, key)).chain(change.recreated_hooks());
    diffs.extend(recreated.map(|member| entry(member, "deleted")));
    for (set, claims) in change.shed_claims() {
        diffs.extend(claims.into_iter().map(|key| entry(&Member { key, ..set.clone() }, "deleted")));
    }
    diffs
}

/// What a diff says of an object with this effect.
pub(crate) fn verb(effect: Effect) -> Option<&'static str> {
    match effect {
        Effect::Deleted => Some("deleted"),
        Effect::AtRisk(_) => Some("at-risk"),
        Effect::Pending => None,
    }
}

async fn of_unit(
    change: &Change<'_>,
    unit: &Unit,
    taken: &Echoes,
    renderer: &Renderer<'_>,
) -> Result<(Vec<ObjectDiff>, Vec<Highlight>)> {
    // Tests are not applied, and often have random names.
    let is_test = |member: &Member| member.value().annotation("helm.sh/hook").starts_with("test");
    let members = change.head.members(&unit.id).iter().filter(|member| !is_test(member));
    let pairs: Vec<_> = members.map(|new| (change.base.find(&unit.id, &new.key), new)).collect();
    let suspect = pairs.iter().any(|(old, new)| old.is_some_and(|old| looks_random(old.value(), new.value())));
    let random = if suspect { Random::of(unit, renderer).await? } else { Random::default() };
    // The values of a declaration may end in a Secret of the unit that it declares.
    let both_sides = change.base.units.iter().chain(&change.head.units);
    let near = both_sides.filter(|one| one.id == unit.id || one.parent.as_ref() == Some(&unit.id));
    let echoes = taken.clone().with(near.flat_map(|one| one.objects()).flat_map(|one| secret_values(&one.value)));
    let (mut diffs, mut highlights) = (Vec::new(), highlights::of_charts(change.base.unit(&unit.id), unit));
    for (old, new) in pairs.into_iter().filter(|(old, new)| old.is_none_or(|old| old.value() != new.value())) {
        let verb = if old.is_some() { "changed" } else { "added" };
        // On a first install all is new, and nobody reads a new CRD.
        if old.is_none() && (!change.has_base || kinds::is_crd(&new.key)) {
            diffs.push(entry(new, verb));
            continue;
        }
        let old = old.or_else(|| predecessor(change, new));
        let (mut before, mut after) = (old.map(|old| old.value().clone()).unwrap_or_default(), new.value().clone());
        for path in random.fields(&ObjectRef::of(new.value())) {
            let fields = [&mut before, &mut after].into_iter().filter_map(|side| at_mut(side, path));
            fields.for_each(|field| *field = "(random)".into());
        }
        mask_secret(&mut before, &mut after);
        [&mut before, &mut after].into_iter().for_each(|side| echoes.mask(side));
        if before != after {
            highlights.extend(highlights::of_object(new, &before, &after));
            [&mut before, &mut after].into_iter().for_each(|side| drop_churn(side, verb == "added"));
            diffs.push(ObjectDiff { hunks: hunks(before, after)?, ..entry(new, verb) });
        }
    }
    Ok((diffs, highlights))
}

/// The generated object that `new` takes the place of.
fn predecessor<'c, 'a>(change: &'c Change<'a>, new: &Member) -> Option<&'c Member<'a>> {
    let name = new.key.to_string();
    let own = stem(&name)?;
    let is_it = |old: &&Member| old.key.namespace == new.key.namespace && stem(&old.key.to_string()) == Some(own);
    change.base.members(&new.unit.id).iter().find(is_it)
}

/// Removes the labels and annotations that change with every version of a chart, and those that Flux gives any new object.
fn drop_churn(object: &mut Value, is_added: bool) {
    let is_churn = |key: &str| {
        ["helm.sh/chart", "chart", "app.kubernetes.io/version"].contains(&key)
            || key.contains("checksum")
            || (is_added && key.contains(".toolkit.fluxcd.io/name"))
    };
    for holder in ["", "/spec/template", "/spec/jobTemplate", "/spec/jobTemplate/spec/template"] {
        let Some(metadata) = object.pointer_mut(&format!("{holder}/metadata")).and_then(Value::as_object_mut) else {
            continue;
        };
        for part in ["labels", "annotations"] {
            let Some(marks) = metadata.get_mut(part).and_then(Value::as_object_mut) else { continue };
            marks.retain(|key, _| !is_churn(key));
            if marks.is_empty() {
                metadata.remove(part);
            }
        }
    }
}

/// The hunks between an object as it is stored and as it would be; nothing if only the server's bookkeeping differs.
pub(crate) fn of_stored(stored: &Value, tried: &Tried, past: Past, echoes: &Echoes) -> Result<Option<String>> {
    let bookkeeping = json!({"status": null, "metadata": {
        "managedFields": null, "resourceVersion": null, "generation": null,
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": null},
    }});
    let (mut before, mut after) = (stored.clone(), tried.result.clone());
    [&mut before, &mut after].into_iter().for_each(|side| json_patch::merge(side, &bookkeeping));
    mask_secret(&mut before, &mut after);
    if after["kind"] != "Secret" {
        mask_by_origin(&mut before, &mut after, &tried.secrets, past);
    }
    [&mut before, &mut after].into_iter().for_each(|side| echoes.mask(side));
    // What somebody has put in place of a secret is most likely one too.
    for path in differences(&before, &after) {
        let holds_secret = after.at(&path).and_then(Value::as_str).is_some_and(|text| redact(text).contains(MASK));
        if let Some(old) = at_mut(&mut before, &path).filter(|old| holds_secret && !old.text_at("").contains(MASK)) {
            *old = format!("{MASK} (before)").into();
        }
    }
    (before != after).then(|| hunks(before, after)).transpose()
}

fn entry(member: &Member, change: &'static str) -> ObjectDiff {
    ObjectDiff::new(&member.unit.cluster, &member.unit.id, &member.key, change)
}

fn hunks(mut before: Value, mut after: Value) -> Result<String> {
    for side in [&mut before, &mut after] {
        side.sort_all_objects();
        // Before YAML folds or escapes them.
        model::mask_lines(side, |line, _| Some(redact(line)).filter(|masked| masked != line));
    }
    let before = if before.is_null() { String::new() } else { yaml::to_string(&before)? };
    let after = yaml::to_string(&after)?;
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&before, &after);
    let text = redact(&diff.unified_diff().context_radius(CONTEXT_LINES).to_string());
    Ok(text.lines().map(|line| shorten(line, LONGEST_LINE) + "\n").collect())
}
