//! What Flux does to Helm's output before it is applied.

use anyhow::Result;
use model::json::Fields;
use model::{Object, PostRenderers};
use programs::Programs;
use serde_json::{Value, json};
use sources::{Failure, Files, Located, Outcome};
use yaml::path;

use crate::documents::{Document, Place, json, manifests};
use crate::state::UnitBuilder;
use crate::tools::kustomize::{self, Overlay};

/// Marks each object on its way through kustomize, which sorts, renames and drops them.
const POSITION: &str = "hullwright.invalid/position";

/// The post-renderers of a HelmRelease, then its common metadata, then Flux's labels.
pub(crate) struct PostRender {
    /// Each with `patches` and `images`.
    pub(crate) kustomizations: Vec<Document>,
    /// `labels` and `annotations`.
    pub(crate) metadata: Value,
    pub(crate) skip_hooks: bool,
}

impl PostRender {
    pub(crate) async fn apply_to(
        &self,
        builder: &mut UnitBuilder,
        objects: Vec<Object>,
        common: &Document,
    ) -> Outcome<Vec<Object>> {
        let untouched = |object: &Object| object.from_crds_folder || (object.hook && self.skip_hooks);
        let (mut all, mut patched): (Vec<_>, Vec<_>) = objects.into_iter().partition(untouched);
        builder.depends_on(format!("{} {}", self.metadata, self.skip_hooks));
        for kustomization in &self.kustomizations {
            builder.depends_on(kustomization.value.to_string());
            patched = patch(kustomization, patched, &builder.renderer.programs, builder.may_cache()).await?;
        }
        for crd in all.iter_mut().filter(|object| object.from_crds_folder) {
            let own = self.metadata["labels"].entries().filter(|(name, _)| name.starts_with("helm.toolkit.fluxcd.io/"));
            let labels: Value = own.map(|(name, value)| (name.clone(), value.clone())).collect();
            kustomize::add_metadata(&mut crd.value, &json!({"labels": labels}));
        }
        all.extend(patched.into_iter().map(|object| kustomize::with_metadata(object, &self.metadata, common)));
        Ok(all)
    }
}

/// What `renderers` make of a YAML stream that Helm rendered. Nothing is cached.
pub async fn post_render(renderers: &PostRenderers, manifests: &str, programs: &Programs) -> Result<String> {
    let values = manifests::values(manifests)?;
    let objects = values.into_iter().map(|value| Object::new(value, engine::Location::new("", 1)));
    let is_skipped = |object: &Object| renderers.skips_hooks && !object.value.annotation("helm.sh/hook").is_empty();
    let (hooks, mut objects): (Vec<_>, Vec<_>) = objects.partition(is_skipped);
    for kustomization in &renderers.kustomizations {
        let settings = Document { value: kustomization.clone(), place: Place::fixed(engine::Location::new("", 1)) };
        objects = patch(&settings, objects, programs, false).await.map_err(Failure::into_error)?;
    }
    objects.iter_mut().for_each(|object| kustomize::add_metadata(&mut object.value, &renderers.metadata));
    // Helm 4 takes an empty answer for a failure, also from a chart that renders nothing.
    let mut stream = String::from("---\n");
    for object in objects.into_iter().chain(hooks) {
        stream.push_str(&format!("{}\n---\n", yaml::to_string(&object.value)?.trim_end_matches(' ')));
    }
    Ok(stream)
}

/// `objects` after the `patches` and `images` of `settings`, in their order.
pub(crate) async fn patch(
    settings: &Document,
    objects: Vec<Object>,
    programs: &Programs,
    may_cache: bool,
) -> Outcome<Vec<Object>> {
    let position = path!["metadata", "annotations", POSITION];
    let mut marked: Vec<_> = objects.iter().map(|object| object.value.clone()).collect();
    for (index, value) in marked.iter_mut().enumerate() {
        *json::make(value, &position) = index.to_string().into();
    }
    let mut kustomization = json!({"resources": ["rendered.yaml"]});
    json::append(&mut kustomization, "patches", kustomize::inline_patches(&settings.get("patches"))?);
    json::append(&mut kustomization, "images", settings.value["images"].items().iter().cloned());
    let files = Files::from([
        ("kustomization.yaml".into(), json::for_go(&kustomization).into_bytes()),
        ("rendered.yaml".into(), json::stream(&marked).into_bytes()),
    ]);
    let output = kustomize::build_files(programs, files, may_cache).await.at(|| settings.place.here())?;
    let overlay = std::sync::Arc::new(Overlay::inline(settings.clone()));
    let mut patched = Vec::new();
    for mut value in manifests::values(&output)? {
        let marked = kustomize::take_annotation(&mut value, POSITION).and_then(|index| index.parse::<usize>().ok());
        let by_name = || objects.iter().position(|object| object.key() == model::ObjectRef::of(&value));
        let index = marked.or_else(by_name).unwrap_or(usize::MAX);
        let (overlay, before) = (overlay.clone(), objects.get(index).cloned());
        let hook = before.as_ref().is_some_and(|before| before.hook);
        let mut object = Object::traced(value, move |object, field| match &before {
            Some(before) if before.value.at(field) == object.at(field) => before.locate(field),
            Some(before) => (overlay.supplies(object, &before.value, field))
                .unwrap_or_else(|| Document::of(before).nearest(object, field)),
            None => overlay.here(),
        });
        object.hook = hook;
        patched.push((index, object));
    }
    patched.sort_by_key(|(index, _)| *index);
    Ok(patched.into_iter().map(|(_, object)| object).collect())
}
