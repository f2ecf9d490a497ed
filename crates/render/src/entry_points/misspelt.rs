//! Fields that Flux's and Argo CD's kinds do not have, or have with another type. Most repositories lack the CRDs
//! with which a server could tell.

use std::collections::HashSet;

use engine::Finding;
use model::json::Fields;
use model::{Object, Unit};
use serde_json::Value;
use yaml::{Segment, display_path};

use crate::controllers::{FluxVersion, argocd, fields};
use crate::documents::shape::Mismatch;
use crate::rule;
use crate::state::Finished;

/// Reports them on the unit that holds the object. A field that a newer controller may have is no fault, but leaves
/// the units that the object declares not checked.
pub(super) fn report(finished: &mut [Finished], flux: FluxVersion) {
    let objects = || finished.iter().flat_map(|one| one.unit.objects());
    let (mut faults, mut unknown, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let crds: Vec<_> = objects().filter(|object| object.value["kind"] == "CustomResourceDefinition").collect();
    let has_newer_argocd = objects().any(|object| argocd::is_newer(&object.value));
    for (holder, one) in finished.iter().enumerate() {
        for object in one.unit.objects() {
            for (path, mismatch) in fields::mismatches(&object.value) {
                let Some(finding) = finding(object, &path, &mismatch) else { continue };
                // A root often holds its own declaration.
                if !seen.insert(finding.clone()) {
                    continue;
                }
                let is_newer = if object.key().group == "argoproj.io" { has_newer_argocd } else { flux.is_newer() };
                let may_exist = || is_newer || crds.iter().any(|crd| defines(&crd.value, &object.value, &path));
                if matches!(mismatch, Mismatch::Unknown(_)) && may_exist() {
                    let field = display_path(&path);
                    let message = format!("`{field}` is newer than hullwright, so what it does is not known");
                    let warning = Finding::warning(rule::NOT_RENDERED, message).at(object.locate(&path));
                    unknown.push((holder, object.clone(), warning));
                } else {
                    faults.push((holder, finding));
                }
            }
        }
    }
    faults.into_iter().for_each(|(holder, finding)| finished[holder].findings.push(finding));
    for (holder, object, warning) in unknown {
        let mut affected = finished.iter_mut().filter(|one| is_made_from(&one.unit, &object)).peekable();
        match affected.peek() {
            Some(_) => affected.for_each(|one| one.fail(warning.clone())),
            None => finished[holder].findings.push(warning),
        }
    }
}

fn finding(object: &Object, path: &[Segment], mismatch: &Mismatch<'_>) -> Option<Finding> {
    let (key, field, value) = (object.key(), display_path(path), object.value.at(path)?);
    let finding = match (mismatch, path.last()?) {
        (Mismatch::Unknown(known), Segment::Key(name)) => {
            let finding = Finding::error(rule::INVALID, format!("{key} has `{field}`, which no {} has", key.kind));
            match engine::closest(name, known.iter().copied()) {
                Some(nearest) => finding.hint(format!("did you mean `{nearest}`?")),
                None => finding.hint(format!("check its indentation; the fields here are {}", known.join(", "))),
            }
        }
        // What a variable will become is not known.
        (Mismatch::Type(_), _) if value.text().is_some_and(is_open) => return None,
        (Mismatch::Type(wanted), _) => {
            let finding = Finding::error(rule::INVALID, format!("{key} is refused: `{field}` must be {wanted}"));
            match value.scalar().filter(|_| *wanted == "text") {
                Some(_) => finding.hint("quote it; for a variable of Flux, the quotes must be part of its value"),
                None => finding,
            }
        }
        _ => return None,
    };
    let (object, namespace, location) = (Some(key.to_string()), key.namespace, object.locate(path));
    Some(Finding { object, namespace, field: Some(field), ..finding.at(location) })
}

fn is_open(text: &str) -> bool {
    text.contains(project::PLACEHOLDER) || text.contains("${")
}

/// Whether `crd` is that of `object`, and names the field at `path`.
fn defines(crd: &Value, object: &Value, path: &[Segment]) -> bool {
    let is_own = |version: &&Value| {
        crd["spec"]["names"]["kind"] == object["kind"]
            && object["apiVersion"] == format!("{}/{}", crd.text_at("/spec/group"), version.text_at("/name"))
    };
    crd.items_at("/spec/versions").iter().filter(is_own).any(|version| {
        let schema = path.iter().fold(&version["schema"]["openAPIV3Schema"], |schema, step| match step {
            Segment::Key(key) => &schema["properties"][key],
            Segment::Index(_) => &schema["items"],
        });
        schema.is_object()
    })
}

/// Whether `object` declares `unit`, generates its declaration, or is a source that the declaration names.
fn is_made_from(unit: &Unit, object: &Object) -> bool {
    let Some(declaration) = &unit.declaration else { return false };
    let key = object.key();
    let is_it = |id: &str| {
        let parts: Vec<_> = id.split('/').collect();
        matches!(parts[..], [kind, namespace, name]
            if kind == key.kind && name == key.name && key.namespace.as_deref().is_none_or(|own| own == namespace))
    };
    let mut references = ["/spec/sourceRef", "/spec/chartRef", "/spec/chart/spec/sourceRef"].into_iter();
    let names_it = |reference: &Value| {
        let namespace = reference["namespace"].text().unwrap_or(unit.id.namespace());
        is_it(&format!("{}/{namespace}/{}", reference.text_at("/kind"), reference.text_at("/name")))
    };
    is_it(&unit.id)
        || unit.pruning.removal.generator.as_ref().is_some_and(|id| is_it(id))
        || references.any(|pointer| declaration.value.pointer(pointer).is_some_and(names_it))
}
