//! `helm template`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::{Finding, Location};
use model::json::Fields;
use model::{ChartRender, CrdPolicy, Object, ObjectRef, PostRenderers, Release};
use programs::{Output, Program, Programs};
use regex::regex;
use serde_json::Value;
use sources::{Failure, Located, Outcome};
use yaml::Segment;

use super::{Values, printed, trace};
use crate::charts::{Chart, shapes_others};
use crate::documents::{Place, json, manifests};
use crate::rule;
use crate::state::UnitBuilder;
use crate::tools::command;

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

/// The APIs that the server is known to have, or else those of every supported server and of other units.
pub(crate) fn api_versions(builder: &UnitBuilder) -> Vec<String> {
    let options = &builder.renderer.options;
    if !options.api_versions.is_empty() {
        return options.api_versions.clone();
    }
    let of_group = |(group, kinds): (&'static str, &'static [&str])| {
        kinds.iter().map(move |kind| format!("{group}/{kind}")).chain([group.to_owned()])
    };
    BUILTIN_KINDS.into_iter().flat_map(of_group).chain(builder.installed_apis.iter().cloned()).collect()
}

/// Whether helm may be shown the schemas of `chart`. If not, says so.
pub(crate) fn may_follow_schema(builder: &mut UnitBuilder, chart: &Chart, named_at: &Place) -> bool {
    let allowed =
        !chart.has_external_schema || (builder.renderer.options.trust && !builder.renderer.programs.offline());
    if !allowed {
        let message = "the chart's values.schema.json refers to another document, which is read only with \
                       --trust and a network; the values are assumed to fit it";
        builder.assume(message, named_at.here());
    }
    allowed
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
    pub include_tests: bool,
    pub skip_schema: bool,
    /// Whether its output goes through kustomize, which refuses more than helm does.
    pub is_post_rendered: bool,
    /// What names the chart.
    pub place: Place,
    may_cache: bool,
}

impl Template {
    pub fn new(builder: &UnitBuilder, chart: Arc<Chart>, release: &str, namespace: &str, place: Place) -> Self {
        Self {
            chart,
            release: release.to_owned(),
            namespace: namespace.to_owned(),
            values: Values::default(),
            helm: Program::Helm4,
            kubernetes_version: builder.renderer.kubernetes_version().to_string(),
            api_versions: api_versions(builder),
            include_crds: true,
            include_tests: false,
            skip_schema: false,
            is_post_rendered: false,
            place,
            may_cache: builder.may_cache(),
        }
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
            schema_refusal: None,
            post_renderers: PostRenderers::default(),
            crds_on_install: if self.include_crds { CrdPolicy::Create } else { CrdPolicy::Skip },
            crds_on_upgrade: CrdPolicy::Skip,
        }
    }

    /// As [`Template::render`], for a chart that is the whole unit.
    pub async fn render_release(self, builder: &mut UnitBuilder) -> Outcome<Vec<Object>> {
        let objects = self.render(builder).await?;
        builder.release = builder.charts.last().and_then(|rendered| rendered.0.downcast_ref()).map(Self::release);
        Ok(objects)
    }

    /// How the values miss the chart's schema, if they are known and do.
    pub async fn schema_refusal(&self, builder: &mut UnitBuilder) -> Option<String> {
        if json::has_placeholder(&self.values.merged) || !may_follow_schema(builder, &self.chart, &self.place) {
            return None;
        }
        let template = Self { may_cache: builder.may_cache(), ..self.clone() };
        let failure = template.output(&builder.renderer.programs, &self.values.merged).await.err()?;
        Some(failure.to_string()).filter(|words| words.contains("schema"))
    }

    /// Its objects, hooks and CRDs.
    pub async fn render(mut self, builder: &mut UnitBuilder) -> Outcome<Vec<Object>> {
        self.may_cache = builder.may_cache();
        builder.asks.api_groups.extend(self.chart.api_groups.iter().cloned());
        if builder.may_put_off && self.chart.only_asks && !shapes_others(&self.values.merged.to_string()) {
            builder.asks.is_put_off = true;
            return Err(Failure::unknown("it is rendered once the cluster's APIs are known"));
        }
        builder.has_placeholders |= json::has_placeholder(&self.values.merged);
        let programs = builder.renderer.programs.clone();
        if self.skip_schema || !may_follow_schema(builder, &self.chart, &self.place) {
            self.chart = builder.renderer.charts.without_schemas(&self.chart).await?;
        }
        let output = match self.output(&programs, &self.values.merged).await {
            Err(failure) if failure.is(rule::HELM) => match self.with_wanted_apis(builder).await {
                Some(output) => output,
                None if builder.has_placeholders => {
                    return Err(failure.into_warning("some of its values are not known"));
                }
                None => return Err(failure),
            },
            other => other?,
        };
        builder.depends_on(self.key(&programs, &self.values.merged));
        let template = Arc::new(self);
        builder.charts.push(ChartRender(template.clone()));
        if builder.find_twin() {
            return Ok(Vec::new());
        }
        objects(builder, &template, &output).at(|| template.place.here())
    }

    /// Some charts stop unless an operator's API is there, as it will be in the cluster. Tries again with it.
    async fn with_wanted_apis(&mut self, builder: &mut UnitBuilder) -> Option<String> {
        let wanted_pattern = regex!(r#"APIVersions\.Has\s+"([a-z0-9-]+\.[a-z0-9.-]+/v[\w/]+)""#);
        if !builder.renderer.options.api_versions.is_empty() {
            return None;
        }
        let mut wanted = std::collections::BTreeSet::new();
        for bytes in self.chart.files().ok()?.values() {
            let text = String::from_utf8_lossy(bytes);
            wanted.extend(wanted_pattern.captures_iter(&text).map(|found| found[1].to_owned()));
        }
        let builtin =
            |api: &str| BUILTIN_KINDS.iter().any(|(known, _)| known.split('/').next() == api.split('/').next());
        wanted.retain(|api| !builtin(api) && !api.contains("openshift"));
        let mut assumed = self.clone();
        assumed.api_versions.extend(wanted.iter().cloned());
        let list = Some(Vec::from_iter(wanted).join(", ")).filter(|list| !list.is_empty())?;
        let output = assumed.output(&builder.renderer.programs, &self.values.merged).await.ok()?;
        let message = format!("the chart renders only if the cluster serves {list}, which is assumed");
        builder.assume(message, self.place.here());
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
        arguments.retain(|argument| !self.include_tests || argument != "--skip-tests");
        arguments.extend(self.api_versions.iter().map(|api| format!("--api-versions={api}")));
        arguments.extend(self.include_crds.then(|| "--include-crds".to_owned()));
        arguments.extend(["--".to_owned(), self.release.clone()]);
        arguments
    }

    fn key(&self, programs: &Programs, values: &Value) -> String {
        let inputs = [command::identity(programs, &self.helm), self.chart.digest.clone(), values.to_string()];
        engine::digest(inputs.into_iter().chain(self.arguments()))
    }

    fn inputs(&self) -> trace::Inputs<'_> {
        trace::Inputs { chart: &self.chart, values: &self.values, place: &self.place }
    }

    /// What helm prints for `values`.
    pub async fn output(&self, programs: &Programs, values: &Value) -> Outcome<String> {
        let key = self.may_cache.then(|| self.key(programs, values));
        command::cached(programs, key.as_deref(), async {
            let output = self.run(programs, values).await?;
            if output.success() {
                return Ok(output.stdout);
            }
            let complaint = output.complaint();
            let too_large = command::out_of_memory("helm", &complaint).map(|failure| failure.at(self.place.here()));
            Err(too_large.unwrap_or_else(|| trace::explain(self.inputs(), &complaint)))
        })
        .await
    }

    /// Once helm has taken the chart's schemas whole, it is shown only what applies. A refusal is always the real chart's.
    async fn run(&self, programs: &Programs, values: &Value) -> Outcome<Output> {
        let (helm, input) = (programs.path(self.helm.clone()).await?, json::for_go(values));
        let run = |chart: &Path| {
            command::isolated(&helm).arg("template").args(self.arguments()).arg(chart).stdin(input.clone()).output()
        };
        let Some(schemas) = self.chart.large_schemas() else { return Ok(run(&self.chart.folder).await?) };
        let compiles =
            command::entry(programs, &engine::digest([&command::identity(programs, &self.helm), &self.chart.digest]));
        if programs::cache::read(&compiles).is_some() {
            let narrowed = schemas.stage(&self.chart.folder, values)?;
            let output = run(narrowed.path()).await?;
            if output.success() {
                return Ok(output);
            }
        }
        let output = run(&self.chart.folder).await?;
        if output.success() {
            programs::cache::write(&compiles, "");
        }
        Ok(output)
    }
}

fn objects(builder: &mut UnitBuilder, template: &Arc<Template>, output: &str) -> Outcome<Vec<Object>> {
    let mut objects = Vec::new();
    let (mut source, mut keys) = (PathBuf::new(), HashSet::new());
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
        let printed = printed::read(text, template.may_cache.then_some(&builder.renderer.programs))
            .map_err(|error| in_template(error.into()))?;
        for value in printed.objects {
            if value.as_object().is_some_and(serde_json::Map::is_empty) {
                continue;
            }
            manifests::require_object(&value).map_err(in_template)?;
            builder.count_object(&value)?;
            let hook = value["metadata"]["annotations"]["helm.sh/hook"].text().is_some();
            let (made_by, file) = (template.clone(), source.clone());
            let mut object =
                Object::traced(value, move |object, field| trace::locate(made_by.inputs(), &file, object, field));
            (object.hook, object.from_crds_folder) = (hook, is_in_crds_folder(&source));
            if template.is_post_rendered && !hook && !object.from_crds_folder {
                require_single(&object, printed.repeated.as_deref(), &mut keys)?;
            }
            objects.push(object);
        }
    }
    Ok(objects)
}

/// Refuses an object that is among `keys` already, or that has a `repeated` key.
fn require_single(
    object: &Object,
    repeated: Option<&[Segment]>,
    keys: &mut HashSet<(ObjectRef, String)>,
) -> Outcome<()> {
    let key = object.key();
    let (field, what) = match repeated {
        Some(path) => (path.to_vec(), format!("`{}` twice in {key}", yaml::display_path(path))),
        None if keys.insert((key.clone(), object.value.text_at("/apiVersion").to_owned())) => return Ok(()),
        None => (Vec::new(), format!("{key} twice")),
    };
    let message = format!("the chart renders {what}; Flux passes each release through kustomize, which refuses that");
    let failure = Failure::broken(rule::HELM, message).at(object.locate(&field));
    Err(failure.map(|finding| Finding { object: Some(key.to_string()), ..finding }))
}

/// Whether `file` is below `crds` of the chart or of a subchart, and not below `templates/crds`.
fn is_in_crds_folder(file: &Path) -> bool {
    file.iter().step_by(2).find(|folder| *folder != "charts").is_some_and(|folder| folder == "crds")
}
