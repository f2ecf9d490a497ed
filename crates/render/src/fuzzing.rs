//! What must hold for any input of this crate's private parsers. `scripts/fuzz` calls these; each panics on a fault.

use engine::Location;
use serde_json::json;
use sources::limits::Budget;
use sources::{Artifact, Wildcard, glob, same_repository_key, versions};

use crate::controllers::FluxVersion;
use crate::controllers::argocd::template;
use crate::controllers::flux::envsubst;
use crate::documents::{Lines, Place, json, manifests};
use crate::pipeline::mask::mask_known;
use crate::tools::go_template::{self, Dialect, MissingKey};
use crate::tools::helm::{SetAs, Values};
use crate::tools::kustomize::references::Remote;
use crate::tools::sops;

/// The first line, and the rest.
fn two(input: &str) -> (&str, &str) {
    input.split_once('\n').unwrap_or((input, ""))
}

fn place() -> Place {
    Place::fixed(Location::new("input", 1))
}

/// Flux's variables: the value of `v`, then a text.
pub fn flux_variables(input: &str) {
    let (value, text) = two(input);
    let expand = |text: &str| envsubst::expand(text, &mut |name, _| (name == "v").then(|| value.to_owned()));
    let _ = expand(text);
    assert_eq!(expand(&text.replace('$', "$$")).as_deref(), Ok(text));
}

/// Argo CD's templates: a template, then parameters as YAML.
pub fn argocd_templates(input: &str) {
    let (text, parameters) = two(input);
    let budget = Budget::new("it", 1 << 20);
    assert_eq!(template::fill_plain(text, &json!({}), &budget).ok().as_deref(), Some(text));
    let _ = go_template::rewrite(text, Dialect::Operator);
    let rewritten = go_template::rewrite(text, Dialect::ArgoCd(MissingKey::Error));
    assert!(text.contains("{{") || rewritten.as_deref() == Ok(text));
    let name = template::normalize_name(text);
    assert_eq!(template::normalize_name(&name), name);
    if let Ok(parameters) = yaml::parse_one(parameters) {
        let flat = template::flatten(&parameters.to_json());
        assert_eq!(template::flatten(&flat), flat);
        let _ = template::fill_plain(text, &flat, &budget);
    }
}

/// A range of versions, then a version.
pub fn version_ranges(input: &str) {
    let (range, text) = two(input);
    let _ = (FluxVersion::parse(range), versions::choose(range, [text, "1.2.3"], "it"));
    if let Some(version) = versions::parse(text) {
        assert!(versions::Range::parse(&format!("={version}")).is_some_and(|own| own.contains(&version)));
    }
}

/// A file pattern, then a path.
pub fn globs(input: &str) {
    let (pattern, path) = two(input);
    assert!(pattern.starts_with(glob::fixed_part(pattern)));
    let _ = [glob::by_segment(pattern), glob::greedy(pattern)].map(|glob| glob.map(|glob| glob.is_match(path)));
    assert!(!Wildcard::of_paths(pattern).is_match(path) || Wildcard::of_text(pattern).is_match(path));
}

/// Helm's `--set`: a key, then its text.
pub fn helm_set(input: &str) {
    let (key, text) = two(input);
    for how in [SetAs::Typed, SetAs::Text, SetAs::Literal] {
        let mut values = Values::default();
        let _ = values.set(key, text, how, &place());
        assert!(values.merged.is_object());
    }
}

/// A stream of manifests as helm prints it, or a SOPS file.
pub fn manifest_streams(input: &str) {
    assert_eq!(manifests::split(input).collect::<String>(), input);
    let _ = sops::undecrypted(input);
    let Ok(whole) = manifests::values(input) else { return };
    let parts: Result<Vec<_>, _> = manifests::split(input).map(manifests::values).collect();
    // A directive stands above the line that starts its document. Neither program prints one.
    if !input.contains('%') {
        assert_eq!(parts.map(|parts| parts.concat()).as_ref(), Ok(&whole));
    }
    let written = manifests::flatten(manifests::documents(input, &Lines::Elsewhere(place())).unwrap_or_default());
    assert!(written.iter().map(|document| &document.value).eq(&whole));
    for mut object in whole.into_iter().filter(|object| manifests::require_object(object).is_ok()) {
        // What is handed to helm and kustomize must mean the same.
        assert_eq!(manifests::values(&json::for_go(&object)), Ok(vec![object.clone()]));
        mask_known(&mut object);
    }
}

/// The address of a chart, a repository or a remote base.
pub fn addresses(input: &str) {
    let _ = (Artifact::at(input, None), same_repository_key(input), Remote::parse(input, false));
    if let Some(Remote::Git { url, folder, .. }) = Remote::parse(input, true) {
        assert!(input.contains(url.trim_start_matches("https://")) && input.contains(&folder));
    }
}
