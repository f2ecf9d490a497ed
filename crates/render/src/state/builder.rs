//! What rendering one unit gathers.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use engine::{Finding, Location, Refusal};
use indexmap::IndexSet;
use model::{ChartRender, Content, Object, Release, Unit, kinds};
use serde_json::Value;
use sources::limits::{Budget, MAX_TOTAL_BYTES};
use sources::{Failure, Outcome};

use super::Renderer;
use crate::documents::json::weight;
use crate::rule;

const MAX_OBJECTS: usize = 50_000;
/// In memory, where each document may have grown by its aliases or variables.
const MAX_CONTENT_BYTES: usize = 256 << 20;

/// The rendering of one unit.
pub(crate) struct UnitBuilder {
    pub renderer: Arc<Renderer>,
    pub has_placeholders: bool,
    pub has_secrets: bool,
    pub charts: Vec<ChartRender>,
    pub release: Option<Release>,
    /// Those that its charts ask about and other units install.
    pub installed_apis: Vec<String>,
    /// Whether it is rendered once more when those are known.
    pub may_put_off: bool,
    pub asks: Asks,
    /// For the manifests and values files that it reads.
    pub reading: Budget,
    /// Set if it can have a twin: all that decides its content, but for its inputs up to its chart's render.
    pub twin_key: Option<String>,
    /// The content that it will have, whatever else is gathered.
    pub twin: Option<Content>,
    content: Budget,
    objects: usize,
    warnings: IndexSet<Finding>,
    inputs: Vec<String>,
}

/// What a unit wants of its cluster, which is known only once the other units are rendered.
#[derive(Clone, Default)]
pub(crate) struct Asks {
    /// The groups that its charts look for among the cluster's APIs.
    pub api_groups: BTreeSet<String>,
    /// Whether it has not been rendered for want of the answer.
    pub is_put_off: bool,
    /// Where its Kustomize build first renders a chart.
    pub helm_in_kustomize: Option<Location>,
    /// Where a kustomization first names a file outside its own folder.
    pub file_outside: Option<Location>,
}

/// A unit that is rendered, or is known not to render, with what was found on the way.
#[derive(Clone)]
pub(crate) struct Finished {
    pub unit: Unit,
    pub findings: Vec<Finding>,
    pub asks: Asks,
}

impl UnitBuilder {
    pub fn new(renderer: &Arc<Renderer>) -> Self {
        Self {
            renderer: renderer.clone(),
            has_placeholders: false,
            has_secrets: false,
            charts: Vec::new(),
            release: None,
            installed_apis: Vec::new(),
            may_put_off: false,
            asks: Asks::default(),
            reading: Budget::new("what this unit reads", MAX_TOTAL_BYTES),
            content: Budget::new("what this unit renders", MAX_CONTENT_BYTES),
            twin_key: None,
            twin: None,
            objects: 0,
            warnings: IndexSet::new(),
            inputs: Vec::new(),
        }
    }

    /// Whether what it renders from here on may be kept on disk.
    pub fn may_cache(&self) -> bool {
        !self.has_secrets && self.renderer.options.live_objects.is_none()
    }

    /// Counts `input` towards the unit's digest.
    pub fn depends_on(&mut self, input: impl Into<String>) {
        self.inputs.push(input.into());
    }

    /// Whether the other revision has rendered just this, now that the chart's output is among the inputs.
    pub fn find_twin(&mut self) -> bool {
        let key = self.twin_key.take().filter(|_| self.may_cache());
        self.twin_key =
            key.map(|key| engine::digest(self.inputs.iter().chain([&key, &self.has_placeholders.to_string()])));
        self.twin = self.twin_key.as_ref().and_then(|key| self.renderer.pairing.find(key));
        self.twin.is_some()
    }

    /// Counts one more of the unit's objects towards its limits.
    pub fn count_object(&mut self, object: &Value) -> Outcome<()> {
        self.objects += 1;
        if self.objects > MAX_OBJECTS {
            let message = format!("this unit holds more than the limit of {MAX_OBJECTS} objects");
            return Err(Failure::broken(rule::LIMIT, message).hint("split it"));
        }
        self.content.spend(weight(object))
    }

    pub fn warn(&mut self, warning: Finding) {
        self.warnings.insert(warning);
    }

    /// Says that something had to be guessed.
    pub fn assume(&mut self, message: impl AsRef<str>, location: Location) {
        self.warn(Finding::warning(rule::ASSUMED, message).at(location));
    }

    fn told_apis(&self) -> Option<BTreeSet<String>> {
        let is_named = |api: &&String| {
            api.split_once('/')
                .is_some_and(|(group, _)| self.asks.api_groups.contains(group) && !kinds::is_built_in(group))
        };
        let told = self.renderer.options.api_versions.iter().chain(&self.installed_apis).filter(is_named);
        (!self.charts.is_empty() || self.asks.helm_in_kustomize.is_some()).then(|| told.cloned().collect())
    }

    pub fn finish(self, mut unit: Unit, objects: Outcome<Vec<Object>>) -> Result<Finished, Refusal> {
        if self.has_secrets {
            self.renderer.with_secrets.lock().unwrap_or_else(PoisonError::into_inner).insert(unit.id.clone());
        }
        let told_apis = self.told_apis();
        let mut findings = Vec::from_iter(self.warnings);
        unit.content = match objects.map_err(|failure| failure.at(unit.location.clone())) {
            Ok(objects) => Ok(Content {
                objects: objects.into(),
                release: self.release,
                charts: self.charts,
                told_apis,
                digest: engine::digest(self.inputs.iter().chain([&unit.namespace, &format!("{:?}", unit.applier)])),
                has_placeholders: self.has_placeholders,
                has_secrets: self.has_secrets,
                provenance: None,
            }),
            Err(Failure::Host(refusal)) => return Err(refusal),
            Err(Failure::Unit(finding)) => Err(findings.push_mut(*finding).message.clone()),
        };
        if let (Some(key), Ok(content)) = (self.twin_key, &mut unit.content) {
            match self.twin {
                Some(twin) => *content = twin,
                None => self.renderer.pairing.keep(key, content),
            }
        }
        Ok(Finished { unit, findings, asks: self.asks })
    }
}

impl Finished {
    /// Adds a finding whose cause lies in another unit. It is an input, so that a change which brings it touches this one.
    pub fn blame(&mut self, finding: Finding) {
        self.unit.inputs.settings.push_str(&finding.message);
        self.findings.push(finding);
    }

    /// Takes the unit's objects away, for a fault that shows only among other units.
    pub fn fail(&mut self, finding: Finding) {
        self.unit.content = Err(finding.message.clone());
        self.findings.push(finding);
    }
}
