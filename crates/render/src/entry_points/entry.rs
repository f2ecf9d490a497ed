//! The unit at the top of an entry point, and how it shows which URLs mean this checkout.

use std::path::{Path, PathBuf};

use engine::{Location, Refusal};
use model::json::Fields;
use model::{Applier, EntryKind, GitOps, Object, Unit};
use project::ApplierKind;
use serde_json::Value;
use sources::paths::{has_extension, normalize};
use sources::{Located, Outcome, Packing, Tree, glob};

use super::earlier::Earlier;
use crate::controllers::{Context, Declared, FluxVersion, Kind, argocd, fields, flux};
use crate::documents::Place;
use crate::state::{Finished, Renderer, UnitBuilder};
use crate::tools::helm::Template;
use crate::tools::kustomize::{self, Build, Caller};
use crate::workload;

pub(crate) struct Entry {
    pub kind: EntryKind,
    /// From the project's folder.
    pub path: PathBuf,
    pub flux_version: Option<FluxVersion>,
    pub(super) earlier: Earlier,
    unit: Unit,
    place: Place,
}

impl Entry {
    /// An entry point that the project file does not name. Its unit is called `workload/NAME`.
    pub fn bare(renderer: &Renderer, kind: EntryKind, path: PathBuf, name: &str) -> Self {
        let real = renderer.project.root.join(&path);
        let is_yaml = |name: &Path, is_folder: bool| !is_folder && has_extension(name, &["yaml", "yml"]);
        let first_file = || renderer.checkout.files(&real, is_yaml).ok()?.into_iter().next();
        let file =
            kustomize::file_in(&renderer.checkout, &real).or_else(|| Some(first_file()?.real)).unwrap_or(real.clone());
        let location = Location::new(renderer.checkout.shown(&file).unwrap_or(file), 1);
        let unit = Unit::new(format!("workload/{name}").into(), location.clone(), applier(kind));
        let unit = Unit {
            namespace: controller_namespace(kind).to_owned(),
            create_namespace: true,
            gitops: Some(GitOps { controller: kind, applied_by: None, by_addon: false }),
            ..unit
        };
        Self { kind, path, flux_version: None, earlier: Earlier::default(), unit, place: Place::fixed(location) }
    }

    /// The workload `name`, if it is an entry point. `installed` is the Flux that an add-on installs for it.
    pub fn of_workload(renderer: &Renderer, name: &str, installed: Option<&str>) -> Option<Self> {
        let (spec, written) = (&renderer.project.spec.workloads[name], workload::written(renderer, name));
        let (kind, key, path) = match (&spec.flux, &spec.argocd) {
            (Some(path), _) => (EntryKind::Flux, "flux", path),
            (_, path) => (EntryKind::ArgoCd, "argocd", path.as_ref()?),
        };
        let applier = applier(kind);
        let unit = workload::unit(renderer, name, Applier { kind: spec.applier.unwrap_or(applier.kind), ..applier });
        let gitops = Some(GitOps {
            controller: kind,
            applied_by: spec.applied_by,
            by_addon: renderer.project.spec.addons.follows(name),
        });
        Some(Self {
            kind,
            path: path.clone(),
            flux_version: spec.flux_version.as_deref().or(installed).and_then(FluxVersion::parse),
            earlier: Earlier::default(),
            unit: Unit {
                namespace: spec.namespace.as_deref().unwrap_or(controller_namespace(kind)).to_owned(),
                gitops,
                ..unit
            },
            place: written.get(key).place,
        })
    }

    /// Its own objects, as somebody would apply them by hand to start the controller off.
    pub async fn render(&self, context: &Context) -> Result<Finished, Refusal> {
        let mut builder = UnitBuilder::new(&context.renderer);
        builder.installed_apis = context.apis.told_to(&self.unit.id);
        let objects = self.objects(&mut builder, &context.renderer).await.at(|| self.place.here());
        builder.finish(self.unit.clone(), objects)
    }

    async fn objects(&self, builder: &mut UnitBuilder, renderer: &Renderer) -> Outcome<Vec<Object>> {
        let (tree, place) = (&renderer.checkout, self.place.clone());
        let real = tree.resolve(&renderer.project.root, &self.path)?;
        if self.kind == EntryKind::Flux && real.is_dir() {
            let packed = renderer.packer.pack(tree, &self.path.to_string_lossy(), &Packing::default())?;
            // A folder that Flux never gets is one that somebody applies by hand.
            let tree = if packed.resolve(&real, ".").is_ok() { &packed } else { tree };
            let caller = Caller::Flux { merges_images: false };
            Build { tree, folder: &real, place, edits: None, caller }.objects(builder).await
        } else if real.join("Chart.yaml").is_file() {
            let chart = renderer.charts.load(tree, &real).await?;
            Template::new(builder, chart.clone(), &chart.name, &self.unit.namespace, place).render(builder).await
        } else if real.is_dir() && kustomize::file_in(tree, &real).is_none() {
            argocd::read_root(builder, tree, &real, place).await
        } else {
            workload::of_path(builder, &self.path, place).await
        }
    }

    /// The same, as the Kustomization `root` builds them, if that is the one for this folder.
    pub async fn render_by(&self, context: &Context, root: &Object) -> Result<Option<Finished>, Refusal> {
        let (tree, key) = (&context.renderer.checkout, root.key());
        let folder = tree.as_artifact_with(&context.entry).locate(root.value.text_at("/spec/path"));
        if self.kind != EntryKind::Flux || !folder.is_ok_and(|folder| folder == context.entry) {
            return Ok(None);
        }
        let declared = Declared {
            kind: Kind::Kustomization,
            namespace: key.namespace.unwrap_or_default(),
            name: key.name,
            object: root.clone(),
            parent: self.unit.id.clone(),
            generator: None,
            depth: 0,
            has_secrets: context.renderer.decrypted.occur_in(&root.value),
        };
        let mut builder = declared.builder(context);
        let objects = match fields::require_checked(root) {
            Ok(()) => flux::build_kustomization(&mut builder, context, &declared).await,
            Err(failure) => Err(failure),
        };
        builder.finish(self.unit.clone(), objects).map(Some)
    }

    /// Learns from its own `objects` which URLs mean this checkout, and finds the Kustomization that applies them.
    pub fn find_self_reference<'a>(&self, context: &mut Context, objects: &'a [Object]) -> Option<&'a Object> {
        let renderer = context.renderer.clone();
        let tree = &renderer.checkout;
        let own = tree.resolve(&renderer.project.root, &self.path).ok()?;
        // Bootstrapping puts the Kustomization of a folder in that folder.
        let is_own = |spec: &Value| tree.locate(spec["path"].text().unwrap_or(".")).is_ok_and(|folder| folder == own);
        let declarations = || objects.iter().filter_map(|object| Some((Kind::of(&object.value)?, object)));
        let is_alone = declarations().count() == 1 || !context.knows_own_url();
        let mut itself = None;
        for (kind, object) in declarations() {
            let spec = &object.value["spec"];
            let namespace = object.value["metadata"]["namespace"].text().unwrap_or(&self.unit.namespace);
            if !kind.is_flux() {
                own_argo_urls(tree, spec, is_alone).into_iter().for_each(|url| context.add_own_url(url));
            } else if kind == Kind::Kustomization && is_own(spec) {
                let source = context.index.referenced(&spec["sourceRef"], namespace);
                let url = source.and_then(|source| source.object.value["spec"]["url"].scalar());
                // `./` of some other repository is the top of this one too.
                if let Some(url) = url.filter(|_| own != tree.root() || spec["sourceRef"]["name"] == flux::SYSTEM) {
                    context.add_own_url(&url);
                }
                itself = itself.or(flux::is_checkout(context, &spec["sourceRef"], namespace).then_some(object));
            }
        }
        itself
    }
}

fn applier(kind: EntryKind) -> Applier {
    match kind {
        EntryKind::Flux => flux::applier(),
        EntryKind::ArgoCd => argocd::applier(ApplierKind::Client),
    }
}

fn controller_namespace(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::Flux => flux::SYSTEM,
        EntryKind::ArgoCd => "argocd",
    }
}

/// The URLs in a root Application or ApplicationSet whose paths are in this checkout.
fn own_argo_urls<'a>(tree: &Tree, spec: &'a Value, is_alone: bool) -> Vec<&'a str> {
    // Every repository has a top folder, so that one proves nothing where there is other evidence.
    let is_here = |path: &str| {
        let fixed = glob::fixed_part(path);
        tree.locate(fixed).is_ok() && (is_alone || normalize(Path::new(fixed)).file_name().is_some())
    };
    let mut texts = Vec::new();
    model::json::walk(spec, &mut |_, value| texts.extend(value.as_str()));
    let mut urls = Vec::new();
    model::json::walk(spec, &mut |_, source| {
        let listed = source["directories"].items().iter().chain(source["files"].items());
        let paths = listed.chain([source]).filter_map(|holder| holder["path"].text());
        let prefix = source["ref"].text().map(|name| format!("${name}/"));
        let value_files = texts.iter().filter_map(|text| text.strip_prefix(prefix.as_ref()?));
        if paths.chain(value_files).any(is_here) && source["chart"].is_null() {
            urls.extend(source["repoURL"].text().filter(|url| !url.starts_with("oci://")));
        }
    });
    urls
}
