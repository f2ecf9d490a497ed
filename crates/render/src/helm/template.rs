//! `helm template`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use engine::{Finding, Location};
use model::json::Fields;
use model::{ChartRender, CrdPolicy, Object, PostRenderers, Release};
use programs::{Command, Program, Programs};
use project::ApplierKind;
use regex::Regex;
use serde_json::Value;

use super::{Chart, Values, trace};
use crate::failure::{Failure, Located, Outcome, rule};
use crate::session::Job;
use crate::trace::Place;
use crate::{cache, json, manifests, renderer};

/// Kinds that charts ask about by name. A server lists them; without one, helm knows only their groups.
const BUILTIN_KINDS: [(&str, &[&str]); 13] = [
    (
        "admissionregistration.k8s.io/v1",
        &["MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingWebhookConfiguration"],
    ),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io/v1", &["APIService"]),
    ("apps/v1", &["DaemonSet", "Deployment", "StatefulSet"]),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("coordination.k8s.io/v1", &["Lease"]),
    ("discovery.k8s.io/v1", &["EndpointSlice"]),
    ("networking.k8s.io/v1", &["Ingress", "IngressClass", "NetworkPolicy"]),
    ("policy/v1", &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
    ("scheduling.k8s.io/v1", &["PriorityClass"]),
    ("storage.k8s.io/v1", &["CSIDriver", "StorageClass"]),
];

/// The APIs that every supported server has.
pub(crate) fn builtin_apis() -> Vec<String> {
    let of_group = |(group, kinds): (&'static str, &'static [&str])| {
        kinds.iter().map(move |kind| format!("{group}/{kind}")).chain([group.to_owned()])
    };
    BUILTIN_KINDS.into_iter().flat_map(of_group).collect()
}

/// All that decides what a chart renders.
#[derive(Debug, Clone)]
pub(crate) struct Template {
    pub chart: Arc<Chart>,
    pub release: String,
    pub namespace: String,
    pub values: Values,
    pub helm: Program,
    pub kubernetes_version: String,
    pub api_versions: Vec<String>,
    pub include_crds: bool,
    pub skip_schema: bool,
    /// What names the chart.
    pub place: Place,
    may_cache: bool,
}

impl Template {
    pub fn new(job: &Job, chart: Arc<Chart>, release: &str, namespace: &str, place: Place) -> Self {
        let given = &job.session.options.api_versions;
        Self {
            chart,
            release: release.to_owned(),
            namespace: namespace.to_owned(),
            values: Values::default(),
            helm: Program::Helm4,
            kubernetes_version: job.session.kubernetes_version().to_string(),
            api_versions: if given.is_empty() { builtin_apis() } else { given.clone() },
            include_crds: true,
            skip_schema: false,
            place,
            may_cache: job.may_cache(),
        }
    }

    /// Renders with the Helm that `applier` stands for.
    pub fn for_applier(self, applier: ApplierKind) -> Self {
        Self { helm: if applier == ApplierKind::Helm3 { Program::Helm3 } else { Program::Helm4 }, ..self }
    }

    /// The release that the helm program would make of it.
    fn release(&self) -> Release {
        Release {
            name: self.release.clone(),
            storage_namespace: None,
            chart: self.chart.folder.clone(),
            chart_name: self.chart.name.clone(),
            chart_version: self.chart.version.clone(),
            package: None,
            values: self.values.merged.clone(),
            post_rendered: false,
            post_renderers: PostRenderers::default(),
            crds_on_install: if self.include_crds { CrdPolicy::Create } else { CrdPolicy::Skip },
            crds_on_upgrade: CrdPolicy::Skip,
        }
    }

    /// As [`Template::render`], for a chart that is the whole unit.
    pub async fn render_release(self, job: &mut Job) -> Outcome<Vec<Object>> {
        let objects = self.render(job).await?;
        job.release = job.charts.last().and_then(|rendered| rendered.0.downcast_ref()).map(Self::release);
        Ok(objects)
    }

    /// Its objects, hooks and CRDs, less its tests.
    pub async fn render(mut self, job: &mut Job) -> Outcome<Vec<Object>> {
        self.may_cache = job.may_cache();
        job.has_placeholders |= json::has_placeholder(&self.values.merged);
        let programs = job.session.programs.clone();
        if self.skip_schema || !self.chart.may_follow_schema(job, &self.place) {
            self.chart = self.chart.without_schemas(&job.session).await?;
        }
        let output = match self.output(&programs, &self.values.merged).await {
            Err(failure) if failure.is(rule::HELM) => match self.with_wanted_apis(job).await {
                Some(output) => output,
                None if job.has_placeholders => return Err(failure.doubted("some of its values are not known")),
                None => return Err(failure),
            },
            other => other?,
        };
        job.depends_on(self.key(&programs, &self.values.merged));
        let template = Arc::new(self);
        job.charts.push(ChartRender(template.clone()));
        objects(job, &template, &output).at(|| template.place.here())
    }

    /// Some charts stop unless an operator's API is there, as it will be in the cluster. Tries again with it.
    async fn with_wanted_apis(&mut self, job: &mut Job) -> Option<String> {
        static WANTED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"APIVersions\.Has\s+"([a-z0-9-]+\.[a-z0-9.-]+/v[\w/]+)""#).expect("a valid pattern")
        });
        if !job.session.options.api_versions.is_empty() {
            return None;
        }
        let mut wanted = std::collections::BTreeSet::new();
        for bytes in self.chart.files().ok()?.values() {
            let text = String::from_utf8_lossy(bytes);
            wanted.extend(WANTED.captures_iter(&text).map(|found| found[1].to_owned()));
        }
        let builtin =
            |api: &str| BUILTIN_KINDS.iter().any(|(known, _)| known.split('/').next() == api.split('/').next());
        wanted.retain(|api| !builtin(api) && !api.contains("openshift"));
        let mut assumed = self.clone();
        assumed.api_versions.extend(wanted.iter().cloned());
        let list = Some(Vec::from_iter(wanted).join(", ")).filter(|list| !list.is_empty())?;
        let output = assumed.output(&job.session.programs, &self.values.merged).await.ok()?;
        job.assume(format!("the chart renders only if the cluster serves {list}, which is assumed"), self.place.here());
        *self = assumed;
        Some(output)
    }

    fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![
            "--values=-".to_owned(),
            "--skip-tests".to_owned(),
            format!("--namespace={}", self.namespace),
            format!("--kube-version={}", self.kubernetes_version),
        ];
        arguments.extend(self.api_versions.iter().map(|api| format!("--api-versions={api}")));
        arguments.extend(self.include_crds.then(|| "--include-crds".to_owned()));
        arguments.extend(["--".to_owned(), self.release.clone()]);
        arguments
    }

    fn key(&self, programs: &Programs, values: &Value) -> String {
        let inputs = [renderer::identity(programs, &self.helm), self.chart.digest.clone(), values.to_string()];
        engine::digest(inputs.into_iter().chain(self.arguments()))
    }

    fn command(&self, helm: &Path, values: &Value) -> Command {
        renderer::sealed(helm)
            .arg("template")
            .args(self.arguments())
            .arg(&self.chart.folder)
            .stdin(json::for_go(values))
    }

    /// What helm prints for `values`.
    pub async fn output(&self, programs: &Programs, values: &Value) -> Outcome<String> {
        let key = self.may_cache.then(|| self.key(programs, values));
        cache::rendered(programs, key.as_deref(), async {
            let output = self.command(&programs.path(self.helm.clone()).await?, values).output().await?;
            if output.success() { Ok(output.stdout) } else { Err(trace::explain(self, &output.complaint())) }
        })
        .await
    }
}

fn objects(job: &mut Job, template: &Arc<Template>, output: &str) -> Outcome<Vec<Object>> {
    let mut objects = Vec::new();
    let mut source = PathBuf::new();
    for text in manifests::split(output) {
        // A file of CRDs is named only above its first document.
        if let Some(named) = text.lines().take(2).find_map(|line| line.strip_prefix("# Source: ")) {
            source = Path::new(named).iter().skip(1).collect();
        }
        let in_template = |failure: Failure| {
            let failure = failure.map(|finding| Finding {
                message: format!("in what the chart's {} renders, {}", source.display(), finding.message),
                ..finding
            });
            match template.chart.originals.get(&source) {
                Some(file) => failure.at(Location::new(file, 1)),
                None => failure,
            }
        };
        for value in manifests::values(text).map_err(|error| in_template(Failure::yaml(&error)))? {
            if value.as_object().is_some_and(serde_json::Map::is_empty) {
                continue;
            }
            manifests::require_object(&value).map_err(in_template)?;
            job.admit(&value)?;
            let hook = value["metadata"]["annotations"]["helm.sh/hook"].text().is_some();
            let (template, file) = (template.clone(), source.clone());
            let mut object = Object::traced(value, move |object, field| trace::locate(&template, &file, object, field));
            (object.hook, object.from_crds_folder) = (hook, is_in_crds_folder(&source));
            objects.push(object);
        }
    }
    Ok(objects)
}

/// Whether `file` is below `crds` of the chart or of a subchart, and not below `templates/crds`.
fn is_in_crds_folder(file: &Path) -> bool {
    file.iter().step_by(2).find(|folder| *folder != "charts").is_some_and(|folder| folder == "crds")
}
