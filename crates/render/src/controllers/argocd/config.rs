//! What `argocd-cm` changes for all Applications. Any unit may hold it, so it is applied once all are rendered.

use std::collections::BTreeMap;

use engine::Finding;
use model::json::Fields;
use model::{Object, UnitKind};
use serde_json::{Value, json};
use sources::{glob, versions};
use yaml::path;

use super::ignored;
use crate::controllers::settings;
use crate::documents::{Document, manifests};
use crate::rule;
use crate::state::Finished;

/// The newest version of Argo CD whose fields are known here.
const NEWEST: (u64, u64) = (3, 5);
const BUILD_OPTIONS: &str = "kustomize.buildOptions";
const IGNORED_PREFIX: &str = "resource.customizations.ignoreDifferences.";

pub(crate) struct Config {
    /// None where they are not known, or a plugin may do the building.
    build_options: Option<String>,
    exclusions: Vec<Value>,
    inclusions: Vec<Value>,
    /// In the shape of an Application's `ignoreDifferences`.
    ignored: Vec<Document>,
}

impl Config {
    /// From the objects of the cluster that Argo CD runs in.
    pub fn among<'a>(objects: impl Iterator<Item = &'a Object>) -> Self {
        let (mut keys, mut server) = (BTreeMap::new(), None);
        for object in objects {
            if object.value["kind"] == "ConfigMap" && object.value["metadata"]["name"] == "argocd-cm" {
                let data = Document::of(object).get("data");
                keys.extend(data.value.entries().map(|(key, _)| (key.clone(), data.get(key))));
            }
            server = server.or(repository_server(&object.value));
        }
        let parsed = |text: &Document| {
            let documents = manifests::documents(text.value.text().unwrap_or_default(), &text.inner_lines());
            documents.ok()?.into_iter().next()
        };
        let list = |key: &str| keys.get(key).and_then(parsed).map_or(Vec::new(), |list| list.value.items().to_vec());
        let mut ignored = Vec::new();
        let mut ignore = |kind: &str, divider: char, fields: Option<Document>| {
            let Some(mut fields) = fields.filter(|fields| fields.value.is_object()) else { return };
            let (group, kind) = kind.split_once(divider).unwrap_or(("", if kind == "all" { "*" } else { kind }));
            (fields.value["group"], fields.value["kind"]) = (group.into(), kind.into());
            ignored.push(fields);
        };
        if let Some(all) = keys.get("resource.customizations").and_then(parsed) {
            all.value
                .entries()
                .for_each(|(kind, _)| ignore(kind, '/', parsed(&all.part(&path![kind, "ignoreDifferences"]))));
        }
        for (key, fields) in &keys {
            key.strip_prefix(IGNORED_PREFIX).into_iter().for_each(|kind| ignore(kind, '_', parsed(fields)));
        }
        // Where somebody else installs Argo CD, a key that the repository lacks may be theirs.
        let by_default = server.filter(|_| !keys.is_empty()).map(|_| String::new());
        let has_plugins = server.is_some_and(|containers| containers.to_string().contains("argocd-cmp-server"));
        let build_options = keys.get(BUILD_OPTIONS).and_then(|options| options.value.scalar()).or(by_default);
        let mut exclusions = list("resource.exclusions");
        exclusions.extend([
            json!({"apiGroups": ["events.k8s.io", "metrics.k8s.io"]}),
            json!({"apiGroups": [""], "kinds": ["Event"]}),
            json!({"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]}),
        ]);
        let build_options = build_options.filter(|options| !has_plugins && !options.contains(project::PLACEHOLDER));
        Self { build_options, exclusions, inclusions: list("resource.inclusions"), ignored }
    }

    pub fn apply_to(&self, application: &mut Finished) {
        let unit = &application.unit;
        let Some(declaration) = unit.declaration.as_ref().filter(|_| unit.id.kind() == UnitKind::Application) else {
            return;
        };
        let spec = Document::of(declaration).get("spec");
        let is_own = unit.cluster.is_empty();
        let server = spec.value["destination"]["server"].text().or(is_own.then_some("https://kubernetes.default.svc"));
        self.drop_excluded(application, server.unwrap_or_default());
        let by_pointer = self.ignored.iter().map(|rule| settings::ignored(&rule.value, &rule.value["jsonPointers"]));
        application.unit.settings.ignored.extend(by_pointer);
        for rule in spec.get("ignoreDifferences").items().iter().chain(&self.ignored) {
            ignored::add_selected(application, rule);
        }
        // A version of kustomize that the source chooses has options of its own.
        let mut sources = spec.value["sources"].items().iter().chain([&spec.value["source"]]);
        if application.unit.content.is_ok() && !sources.any(|source| source["kustomize"]["version"].is_string()) {
            self.require_options(application);
        }
    }

    fn require_options(&self, application: &mut Finished) {
        let Some(options) = &self.build_options else { return };
        let needs = [
            (&application.asks.helm_in_kustomize, "`helmCharts`", "--enable-helm"),
            (&application.asks.file_outside, "a file outside its folder", "--load-restrictor LoadRestrictionsNone"),
        ];
        let is_given = |option: &str| options.contains(option.rsplit(' ').next().unwrap_or_default());
        let Some((Some(location), what, option)) =
            needs.into_iter().find(|(at, _, option)| at.is_some() && !is_given(option))
        else {
            return;
        };
        let message = format!("a kustomization names {what}, which Argo CD's kustomize refuses without `{option}`");
        let hint = format!("add it to `{BUILD_OPTIONS}` in argocd-cm");
        let finding = Finding::error(rule::KUSTOMIZE, message).hint(hint).at(location.clone());
        application.fail(finding);
    }

    fn drop_excluded(&self, Finished { unit, findings, .. }: &mut Finished, server: &str) {
        let Ok(content) = &mut unit.content else { return };
        let names = |rule: &Value, key: &str, own: &str| {
            let matches = |pattern: &str| {
                pattern == own
                    || (glob::is_pattern(pattern) && glob::greedy(pattern).is_ok_and(|glob| glob.is_match(own)))
            };
            rule[key].items().is_empty() || rule[key].items().iter().filter_map(Value::as_str).any(matches)
        };
        let inclusions: Vec<_> = self.inclusions.iter().filter(|rule| names(rule, "clusters", server)).collect();
        let exclusions: Vec<_> = self.exclusions.iter().filter(|rule| names(rule, "clusters", server)).collect();
        if inclusions.is_empty() && exclusions.is_empty() {
            return;
        }
        let mut verdicts = BTreeMap::new();
        std::sync::Arc::make_mut(&mut content.objects).retain(|object| {
            let key = object.key();
            let covers = |rule: &&Value| names(rule, "kinds", &key.kind) && names(rule, "apiGroups", &key.group);
            let judge = || !exclusions.iter().any(covers) && (inclusions.is_empty() || inclusions.iter().any(covers));
            let is_applied = *verdicts.entry((key.group.clone(), key.kind.clone())).or_insert_with(judge);
            if !is_applied {
                let message = format!("Argo CD's settings exclude the kind of {key}, so it is never applied");
                let finding = Finding::warning(rule::NOT_RECONCILED, message).at(object.locate(&path!["kind"]));
                findings.push(Finding { object: Some(key.to_string()), ..finding });
                content.digest = engine::digest([&content.digest, &key.to_string()]);
            }
            is_applied
        });
    }
}

/// The containers of Argo CD's repository server, if `object` runs it.
fn repository_server(object: &Value) -> Option<&Value> {
    let is_it = object["kind"] == "Deployment" && object.label("app.kubernetes.io/name") == "argocd-repo-server";
    is_it.then(|| &object["spec"]["template"]["spec"]["containers"])
}

/// Whether `object` runs an Argo CD that may have fields which are not known here.
pub(crate) fn is_newer(object: &Value) -> bool {
    version(object).is_some_and(|version| version > NEWEST)
}

/// The major and minor version of the Argo CD that `object` runs.
pub(crate) fn version(object: &Value) -> Option<(u64, u64)> {
    let image = repository_server(object).and_then(|containers| containers[0]["image"].text()).unwrap_or_default();
    let tag = image.split('@').next().and_then(|image| image.rsplit_once(':'));
    tag.and_then(|(_, tag)| versions::parse(tag)).map(|version| (version.major, version.minor))
}
