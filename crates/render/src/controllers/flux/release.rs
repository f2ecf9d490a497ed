//! A HelmRelease, rendered as helm-controller renders it.

use engine::Refusal;
use model::json::Fields;
use model::{Applier, CrdPolicy, DEFAULT_TIMEOUT, Object, Package, PostRenderers, Unit};
use programs::Program;
use project::{ApplierKind, PLACEHOLDER};
use serde_json::Value;
use sources::{Failure, Outcome};
use yaml::path;

use super::chart;
use super::post_render::PostRender;
use super::variables::{self, Data};
use crate::charts::Chart;
use crate::controllers::settings::{duration, release_name};
use crate::controllers::{Context, Declared, Switch};
use crate::documents::{Document, Lines, manifests};
use crate::rule;
use crate::state::{Finished, UnitBuilder};
use crate::tools::helm::{SetAs, Template, Values};

const LONGEST_NAME: usize = 53;

pub(crate) async fn render(context: &Context, declared: &Declared) -> Result<Finished, Refusal> {
    let spec = declared.spec();
    let (install, upgrade) = (&spec["install"], &spec["upgrade"]);
    // `auto` upgrades in the way of the install.
    let is_server_side = match upgrade["serverSideApply"].as_str() {
        Some("enabled") => true,
        Some("disabled") => false,
        _ => install["serverSideApply"].as_bool().unwrap_or(!context.switches.is_on(Switch::Helm3Defaults)),
    };
    let kind = if context.flux.has_helm4() && is_server_side { ApplierKind::Helm4 } else { ApplierKind::Helm3 };
    let applier = Applier {
        take_ownership: !install["disableTakeOwnership"].is_true() && !upgrade["disableTakeOwnership"].is_true(),
        force_conflicts: kind == ApplierKind::Helm4,
        ..Applier::forcing(kind, "helm-controller")
    };
    let timeouts = [spec, install, upgrade].into_iter().filter_map(|holder| duration(&holder["timeout"]));
    let mut unit = Unit {
        namespace: spec["targetNamespace"].text().unwrap_or(&declared.namespace).to_owned(),
        create_namespace: install["createNamespace"].is_true(),
        timeout: timeouts.max().unwrap_or(DEFAULT_TIMEOUT),
        ..declared.unit(applier)
    };
    for (action, settings) in [(install, &mut unit.settings.helm.install), (upgrade, &mut unit.settings.helm.upgrade)] {
        if context.switches.is_on(Switch::RetryOnFailure) && action["strategy"].is_null() {
            settings.remedy = None;
        }
    }
    let mut builder = declared.builder(context);
    let objects = objects(&mut builder, context, declared, &unit.namespace).await;
    builder.finish(unit, objects)
}

async fn objects(
    builder: &mut UnitBuilder,
    context: &Context,
    declared: &Declared,
    namespace: &str,
) -> Outcome<Vec<Object>> {
    let spec = Document::of(&declared.object).get("spec");
    let (install, upgrade) = (&spec.value["install"], &spec.value["upgrade"]);
    let chart = chart::of_release(context, &spec, &declared.namespace).await?;
    let package = package(&spec.value["chart"], &chart);
    let place = spec.place.below(&path![if spec.value["chart"].is_null() { "chartRef" } else { "chart" }]);
    let name = shortened(release_name(&spec.value, &declared.name));
    let mut template = Template::new(builder, chart, &name, namespace, place);
    template.helm = if context.flux.has_helm4() { Program::Helm4 } else { Program::Helm3 };
    template.is_post_rendered = true;
    template.include_tests = spec.value["test"]["enable"].is_true();
    template.values = values(builder, context, &spec, &declared.namespace)?;
    let crds_on_install = if install["skipCRDs"].is_true() { CrdPolicy::Skip } else { crd_policy(&install["crds"]) };
    template.include_crds = crds_on_install != CrdPolicy::Skip;
    let skips_schema = [install, upgrade].map(|action| action["disableSchemaValidation"].is_true());
    let schema_refusal = if skips_schema[0] == skips_schema[1] { None } else { template.schema_refusal(builder).await };
    template.skip_schema = skips_schema.contains(&true);
    let how = (declared.id(), spec.place.here().file, context.flux, &context.switches, &schema_refusal, &package);
    builder.twin_key = Some(format!("{how:?} {}", declared.object.value));
    let mut objects = template.render_release(builder).await?;
    if builder.twin.is_some() {
        return Ok(objects);
    }
    let skips_hooks = install["disableHooks"].is_true() && upgrade["disableHooks"].is_true();
    objects.retain(|object| {
        !(object.hook && skips_hooks)
            && (!object.from_crds_folder || object.value["kind"] == "CustomResourceDefinition")
    });

    let renderers = spec.get("postRenderers").items().into_iter().map(|renderer| renderer.get("kustomize"));
    let by_default = if context.switches.is_on(Switch::Helm3Defaults) { "nohooks" } else { "combined" };
    let strategy = spec.value["postRenderStrategy"].text().unwrap_or(by_default);
    let post_renderers = PostRender {
        kustomizations: renderers.filter(|settings| settings.value.is_object()).collect(),
        metadata: super::metadata(declared),
        skip_hooks: !context.flux.post_renders_hooks() || strategy == "nohooks",
    };
    let objects = post_renderers.apply_to(builder, objects, &spec.get("commonMetadata")).await?;
    let storage = spec.value["storageNamespace"].text().unwrap_or(&declared.namespace);
    builder.depends_on(format!("{storage} {crds_on_install:?} {} {skips_hooks}", upgrade["crds"]));
    if let Some(release) = &mut builder.release {
        release.schema_refusal = schema_refusal;
        release.storage_namespace = Some(storage.to_owned()).filter(|storage| storage != namespace);
        release.post_rendered = !post_renderers.kustomizations.is_empty() || spec.value["commonMetadata"].is_object();
        let kustomizations = post_renderers.kustomizations.into_iter().map(|settings| settings.value).collect();
        release.post_renderers =
            PostRenderers { kustomizations, metadata: post_renderers.metadata, skips_hooks: post_renderers.skip_hooks };
        release.package = package;
        (release.crds_on_install, release.crds_on_upgrade) = (crds_on_install, crd_policy(&upgrade["crds"]));
    }
    Ok(objects)
}

fn package(template: &Value, chart: &Chart) -> Option<Package> {
    let spec = &template["spec"];
    let is_packaged = matches!(spec["sourceRef"]["kind"].text(), Some("GitRepository" | "Bucket"));
    (is_packaged && spec["reconcileStrategy"] != "Revision").then(|| Package {
        revision: engine::digest([&spec.to_string(), &chart.version]),
        content: chart.digest.clone(),
    })
}

/// The API's text gives upgrades the default `Skip`, but the controller treats both actions alike.
fn crd_policy(written: &Value) -> CrdPolicy {
    match written.as_str() {
        Some("Skip") => CrdPolicy::Skip,
        Some("CreateReplace") => CrdPolicy::CreateReplace,
        _ => CrdPolicy::Create,
    }
}

/// As helm-controller shortens a name that Helm would refuse.
fn shortened(name: String) -> String {
    match name.get(..40) {
        Some(start) if name.len() > LONGEST_NAME => format!("{start}-{}", &engine::sha256(&name)[..12]),
        _ => name,
    }
}

/// `valuesFrom` in order, then `values`, which a `targetPath` beats only where it happens to change them.
fn values(builder: &mut UnitBuilder, context: &Context, spec: &Document, namespace: &str) -> Outcome<Values> {
    let (mut values, mut inline) = (Values::default(), Values::default());
    inline.add(spec.get("values"))?;
    let hint = "the chart is rendered with placeholders, or without these values";
    for reference in spec.get("valuesFrom").items() {
        let key = reference.value["valuesKey"].text().unwrap_or("values.yaml");
        let unknown = Document { value: PLACEHOLDER.into(), place: reference.place.clone() };
        let written = match variables::data(builder, context, &reference, namespace, hint) {
            Data::Absent => continue,
            Data::Unknown => unknown,
            Data::Known(mut keys) => match keys.remove(key) {
                Some(written) => written,
                None if reference.value["optional"].is_true() => continue,
                None => {
                    let message =
                        format!("`{}` has no key `{key}`", reference.value["name"].text().unwrap_or_default());
                    let hint = format!("set `valuesKey` to one of: {}", Vec::from_iter(keys.into_keys()).join(", "));
                    return Err(Failure::broken(rule::MISSING_SOURCE, message).hint(hint).at(reference.place.here()));
                }
            },
        };
        let text = written.value.scalar().unwrap_or_default();
        builder.has_placeholders |= text.contains(PLACEHOLDER);
        if let Some(target) = reference.value["targetPath"].text() {
            let unquoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
            let (text, how) = match unquoted {
                _ if reference.value["literal"].is_true() => (text.as_str(), SetAs::Literal),
                Some(unquoted) => (unquoted, SetAs::Text),
                None => (text.as_str(), SetAs::Typed),
            };
            if inline.shares_holder(&values, target) {
                inline.set(target, text, how, &reference.place)?;
            }
            values.add_all(&inline);
            values.set(target, text, how, &reference.place)?;
        } else if text != PLACEHOLDER {
            // Unlike helm, Flux reads only the first document.
            values.add(manifests::mapping(&text, &whole_file_or_block(&written))?)?;
        }
    }
    values.add_all(&inline);
    Ok(values)
}

/// The lines of a ConfigMap's value. One that a generator read from a file is placed at that file's first line.
fn whole_file_or_block(written: &Document) -> Lines {
    match written.place.here() {
        engine::Location { file, line: 1 } => Lines::File(file),
        _ => written.inner_lines(),
    }
}
