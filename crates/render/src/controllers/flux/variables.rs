//! ConfigMaps and Secrets as inputs, and the post-build substitution that reads them.

use std::collections::{BTreeMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use engine::{Finding, Location};
use indexmap::IndexSet;
use model::Object;
use model::json::Fields;
use project::PLACEHOLDER;
use regex::regex;
use sources::{Failure, Outcome};
use yaml::path;

use super::envsubst::{self, Cause, Refused, Use};
use crate::controllers::{Context, Switch};
use crate::documents::{Document, manifests};
use crate::rule;
use crate::state::UnitBuilder;
use crate::tools::kustomize::Built;

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// What is known of a ConfigMap or Secret that a unit reads.
pub(super) enum Data {
    /// Its keys, each with its text and place. An encrypted one has placeholders for texts.
    Known(BTreeMap<String, Document>),
    /// It is optional, and nothing makes it.
    Absent,
    /// Only the live cluster has it.
    Unknown,
}

/// Looks up an entry of `substituteFrom` or `valuesFrom`, and warns if its content is not known.
pub(super) fn data(
    builder: &mut UnitBuilder,
    context: &Context,
    reference: &Document,
    namespace: &str,
    hint: &str,
) -> Data {
    let part = |key: &str| reference.value[key].text().unwrap_or_default();
    let (kind, name) = (part("kind"), part("name"));
    let mut warn = |cause: &str| {
        let message = format!("the {kind} `{name}` {cause}, so what it sets is not known");
        builder.warn(Finding::warning(rule::UNKNOWN_VALUES, message).hint(hint).at(reference.place.here()));
    };
    let Some(source) = context.index.referenced(&reference.value, namespace) else {
        if reference.value["optional"].is_true() {
            return Data::Absent;
        }
        warn(&format!("is not in the repository's namespace {namespace}"));
        return Data::Unknown;
    };
    if source.object.value["kind"] != kind {
        warn(&format!("is made by an operator, from a {}", source.object.value["kind"].text().unwrap_or_default()));
        return Data::Unknown;
    }
    let (written, mut keys) = (Document::of(&source.object), BTreeMap::new());
    for section in ["data", "stringData"] {
        for (key, value) in written.value[section].entries() {
            let mut text = value.scalar().unwrap_or_default();
            if kind == "Secret" && section == "data" {
                text = String::from_utf8_lossy(&BASE64.decode(text.replace(['\n', '\r'], "")).unwrap_or_default())
                    .into_owned();
            }
            keys.insert(key.clone(), Document { value: text.into(), place: written.place.below(&path![section, key]) });
        }
    }
    if keys.contains_key(PLACEHOLDER) {
        warn("is copied from one that is not in the repository");
        return Data::Unknown;
    }
    if keys.values().any(|text| text.value == PLACEHOLDER) {
        warn("is encrypted");
    }
    builder.has_secrets |= source.has_secrets;
    if kind == "Secret" && source.has_secrets {
        keys.values().filter_map(|text| text.value.text()).for_each(|text| builder.renderer.decrypted.add(text));
    }
    Data::Known(keys)
}

/// The variables of one Kustomization.
pub(super) struct Variables {
    values: BTreeMap<String, String>,
    /// Whether a source that we cannot see may define more.
    is_partial: bool,
    /// The uses of an undefined variable that Flux refuses.
    refused: &'static [Use],
}

impl Variables {
    /// None if Flux would skip the substitution.
    pub fn gather(
        builder: &mut UnitBuilder,
        context: &Context,
        post_build: &Document,
        namespace: &str,
    ) -> Outcome<Option<Self>> {
        let (mut values, mut is_partial) = (BTreeMap::new(), false);
        let mut define = |name: &String, text: String, location: &dyn Fn() -> Location| {
            if !is_name(name) {
                let failure =
                    Failure::broken(rule::VARIABLE, format!("Flux refuses `{name}` as the name of a variable"));
                return Err(failure.hint("use letters, digits and underscores").at(location()));
            }
            values.insert(name.clone(), text.replace('\n', ""));
            Ok(())
        };
        let hint = "placeholders are used; `check.substitute` in the project file can give variables better values";
        for reference in post_build.get("substituteFrom").items() {
            match data(builder, context, &reference, namespace, hint) {
                Data::Known(keys) => keys.iter().try_for_each(|(name, text)| {
                    define(name, text.value.scalar().unwrap_or_default(), &|| reference.place.here())
                })?,
                Data::Unknown => is_partial = true,
                Data::Absent => {}
            }
        }
        for (name, value) in post_build.value["substitute"].entries() {
            define(name, value.scalar().unwrap_or_default(), &|| post_build.place.of(&path!["substitute", name]))?;
        }
        if values.is_empty() && !is_partial && post_build.value["substituteStrategy"] != "Always" {
            return Ok(None);
        }
        let by_default = context.flux.refuses_undefined_variables();
        let refused: &[Use] = match context.switches.get(Switch::StrictSubstitution).unwrap_or(by_default) {
            true if by_default => &[Use::AsItIs, Use::Changed],
            true => &[Use::AsItIs],
            false => &[],
        };
        Ok(Some(Self { values, is_partial, refused }))
    }

    /// `object`, whose text kustomize printed as `text`, with the variables filled in.
    pub fn fill(&self, builder: &mut UnitBuilder, built: &Built, object: Object, text: &str) -> Outcome<Object> {
        let metadata = &object.value["metadata"];
        if !text.contains('$') || ["labels", "annotations"].iter().any(|part| metadata[part][OPT_OUT] == "disabled") {
            return Ok(object);
        }
        let renderer = builder.renderer.clone();
        let (mut undefined, mut is_guess) = (IndexSet::new(), false);
        let mut guessed = IndexSet::new();
        let filled = envsubst::expand(text, &mut |name, usage| {
            // No ConfigMap or Secret can define `${1}`.
            let (is_needed, may_exist) = (usage != Use::WithDefault, self.is_partial && is_name(name));
            let known = self.values.get(name).filter(|value| *value != PLACEHOLDER);
            let substitute =
                renderer.project.spec.check.substitute.get(name).filter(|_| renderer.options.live_objects.is_none());
            is_guess |= known.is_none() && (may_exist || substitute.is_some() || self.values.contains_key(name));
            let value = known.or(substitute).or(self.values.get(name)).cloned();
            guessed.extend((value.is_none() && may_exist).then(|| name.to_owned()));
            let value = value.or_else(|| (may_exist && is_needed).then(|| PLACEHOLDER.to_owned()));
            undefined.extend((value.is_none() && is_needed).then(|| (name.to_owned(), usage)));
            value
        });
        builder.has_placeholders |= is_guess;
        let at = |expression: &str, finding: Finding| Finding {
            object: Some(object.key().to_string()),
            ..finding.at(place_of(&object, expression))
        };
        let escape = format!("write `$${{…}}` to keep it as it is, or annotate the object with `{OPT_OUT}: disabled`");
        let filled = filled.map_err(|Refused { expression, cause }| {
            let (rule, message) = match cause {
                Cause::Malformed => (rule::VARIABLE, format!("Flux cannot read `{expression}` as a variable")),
                Cause::Limit(limit) => (rule::LIMIT, format!("`{expression}` passes the limit of {limit}")),
            };
            Failure::broken(rule, message).hint(&escape).map(|finding| at(&expression, finding))
        })?;
        let own = if guessed.is_empty() { HashSet::new() } else { script_variables(&object) };
        for name in guessed.iter().filter(|name| own.contains(name.as_str())) {
            let message =
                format!("a script here sets `{name}`, but Flux replaces `${{{name}…}}` before the script runs");
            builder.warn(at(&format!("${{{name}"), Finding::warning(rule::VARIABLE, message).hint(&escape)));
        }
        for (name, usage) in undefined {
            let expression = format!("${{{name}{}", if usage == Use::AsItIs { "}" } else { "" });
            let hint = format!("define it in `postBuild`, or {escape}");
            if self.refused.contains(&usage) {
                let message = format!("the variable `{name}` is not defined, so Flux refuses the Kustomization");
                return Err(Failure::Unit(at(&expression, Finding::error(rule::VARIABLE, message).hint(hint)).into()));
            }
            let message = format!(
                "the variable `{name}` is not defined, so this Flux leaves it empty; by default, 2.9 refuses it"
            );
            builder.warn(at(&expression, Finding::warning(rule::VARIABLE, message).hint(hint)));
        }
        let unreadable = |cause: String| {
            let failure =
                Failure::broken(rule::YAML, format!("with its variables filled in, this is not valid YAML: {cause}"));
            let failure =
                failure.hint("a value is pasted in as text; put quotes in the value").map(|finding| at("${", finding));
            if is_guess { failure.into_warning("some of its variables are not known") } else { failure }
        };
        let documents = manifests::values(&filled).map_err(|error| unreadable(error.message))?;
        let mut value = documents.into_iter().next().unwrap_or_default();
        built.clean(&mut value);
        manifests::require_object(&value).map_err(|failure| failure.map(|finding| at("${", finding)))?;
        builder.depends_on(value.to_string());
        Ok(object.with_value(value))
    }
}

fn is_name(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The variables that the scripts in `object` set for themselves, and do not just pass on as in `A=${A}`.
fn script_variables(object: &Object) -> HashSet<&str> {
    let set = regex!(r"(?m-u)(?:^|[\s;(])(?:for +(\w+) +in |read +(?:-r +)?(\w+)|(\w+)=([[:graph:]]*))");
    let mut names = HashSet::new();
    model::json::walk(&object.value, &mut |_, value| {
        let Some(text) = value.as_str().filter(|text| text.contains("${")) else { return };
        for found in set.captures_iter(text) {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let is_passed_on = found.get(4).is_some_and(|value| value.as_str().contains(&format!("${{{name}")));
            names.extend((!is_passed_on).then_some(name));
        }
    });
    names
}

/// The line where `expression` is written in `object`.
fn place_of(object: &Object, expression: &str) -> Location {
    let mut found = None;
    model::json::walk(&object.value, &mut |path, value| {
        let in_key = matches!(path.last(), Some(yaml::Segment::Key(key)) if key.contains(expression));
        if found.is_none() && (in_key || value.as_str().is_some_and(|text| text.contains(expression))) {
            found = Some(path.to_vec());
        }
    });
    object.locate(&found.unwrap_or_default())
}
