//! Hiding secrets in what is shown.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use engine::Finding;
use engine::secrets::{MASK, redact};
use model::json::Fields;
use model::{Content, Provenance, Unit, UnitId, lines_of, mask_lines};
use serde_json::Value;
use yaml::path;

use super::assemble::Rendered;
use crate::documents::json;
use crate::rule;

const WITHHELD: &str = "it does not render with its secrets, and the reason may quote one";

/// Tells the units `with_secrets` what comes from those, by the `public` render that has placeholders for them.
pub(crate) fn trace_secrets(rendered: &mut Rendered, with_secrets: &HashSet<UnitId>, public: &Rendered) {
    let public_units: HashMap<_, _> = public.units.iter().map(|unit| ((&unit.cluster, &unit.id), unit)).collect();
    // Hidden in every message, these would leave it without its subject.
    let mut harmless: HashSet<_> =
        public.units.iter().flat_map(Unit::objects).flat_map(|one| lines_of(&one.value)).collect();
    for value in rendered.units.iter().flat_map(Unit::objects).map(|object| &object.value) {
        let names = [&value["apiVersion"], &value["kind"], &value["metadata"]["name"], &value["metadata"]["namespace"]];
        harmless.extend(names.into_iter().filter_map(Fields::scalar));
    }
    for unit in rendered.units.iter_mut().filter(|unit| with_secrets.contains(&unit.id)) {
        let public = public_units.get(&(&unit.cluster, &unit.id));
        match &mut unit.content {
            Ok(content) => {
                let provenance = Provenance::between(&content.objects, public.map_or(&[], |public| public.objects()));
                provenance.register(&content.objects, |line| harmless.contains(line));
                content.provenance = Some(Arc::new(provenance));
            }
            Err(reason)
                if public.is_some_and(|public| public.content.as_ref().is_err_and(|own| own.starts_with(&*reason))) => {
            }
            Err(reason) => {
                let quotes = |finding: &&mut Finding| {
                    finding.message == *reason
                        && [rule::HELM, rule::KUSTOMIZE, rule::YAML].contains(&finding.rule.as_str())
                };
                if let Some(finding) = rendered.findings.iter_mut().find(quotes) {
                    finding.hint =
                        Some(engine::hints::with_options("`hullwright render --trust --show-secrets` has the reason"));
                    (finding.message, *reason) = (WITHHELD.to_owned(), WITHHELD.to_owned());
                }
            }
        }
    }
}

/// Hides the values of each Secret, keeping its keys, and in any object what comes from a secret.
pub fn mask_secrets(content: &mut Content) {
    for object in Arc::make_mut(&mut content.objects).iter_mut().map(|object| &mut object.value) {
        let secrets = content.provenance.as_ref().map(|provenance| provenance.secrets_in(object)).unwrap_or_default();
        mask_lines(object, |line, _| secrets.get(line).cloned());
        mask_known(object);
    }
}

pub(crate) fn mask_known(object: &mut Value) {
    if object["kind"] == "Secret" && object["apiVersion"] == "v1" {
        let last_applied = path!["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"];
        for secret in [&path!["data"][..], &path!["stringData"], &last_applied] {
            if object.at(secret).is_some_and(|value| !value.is_null()) {
                json::for_each_scalar(json::make(object, secret), &mut |value| *value = MASK.into());
            }
        }
    }
    for (key, part) in object.as_object_mut().into_iter().flatten() {
        if key == "apiVersion" || key == "kind" {
            continue;
        }
        json::for_each_scalar(part, &mut |value| {
            if let Some(text) = value.scalar().filter(|_| !value.is_boolean()) {
                let masked = redact(&text);
                if masked != text {
                    *value = masked.into();
                }
            }
        });
    }
}
