//! What one kustomization does to the objects that pass through it, as far as tracing a field needs to know.

use std::path::PathBuf;

use engine::Location;
use model::json::Fields;
use regex::Regex;
use serde_json::Value;
use yaml::{Segment, path};

use super::text::Text;
use crate::documents::{Document, Place, agrees, align};
use crate::tools::helm::{Values, find_value};

pub(crate) struct Overlay {
    pub(super) settings: Document,
    /// Its folder among the staged files.
    pub(super) folder: PathBuf,
    /// The patches and generator files that it names, by the path that names them.
    pub(super) texts: Vec<(Vec<Segment>, Text)>,
    /// The values and the entry of each of its `helmCharts`.
    pub(super) charts: Vec<(Values, Place)>,
}

impl Overlay {
    pub(super) fn new(settings: Document, folder: PathBuf) -> Self {
        Self { settings, folder, texts: Vec::new(), charts: Vec::new() }
    }

    /// One whose patches all stand in `settings`.
    pub fn inline(settings: Document) -> Self {
        let mut overlay = Self::new(settings.clone(), PathBuf::new());
        for (index, patch) in settings.get("patches").items().iter().enumerate() {
            let patch = patch.get("patch");
            let text = Text::new(patch.value.scalar().unwrap_or_default(), patch.inner_lines());
            overlay.texts.push((path!["patches", index, "patch"].into(), text));
        }
        overlay
    }

    pub fn here(&self) -> Location {
        self.settings.place.here()
    }

    pub(super) fn patches(&self) -> impl DoubleEndedIterator<Item = &(Vec<Segment>, Text)> {
        let is_data = |segment: &Segment| ["files", "envs", "env"].iter().any(|key| *segment == Segment::from(*key));
        self.texts.iter().filter(move |(named_at, _)| !named_at.iter().any(is_data))
    }

    /// Where this kustomization sets `field` of `object`, which was `base` when it was written.
    pub fn supplies(&self, object: &Value, base: &Value, field: &[Segment]) -> Option<Location> {
        let wanted = object.at(field).filter(|_| !field.is_empty())?;
        let by_setting = || self.setting(object, base, field, wanted).map(|path| self.settings.place.of(&path));
        let by_patch = || {
            self.patches().rev().find_map(|(named_at, text)| {
                let target = &self.settings.value.at(&named_at[..named_at.len() - 1])?["target"];
                text.documents().iter().rev().find_map(|patch| match &patch.value {
                    Value::Array(_) if selects(target, object, base) => by_operation(patch, object, field),
                    Value::Object(_) if is_aimed_at(&patch.value, target, object, base) => {
                        patch.supplies(object, field)
                    }
                    _ => None,
                })
            })
        };
        is_changed(object, base, field).then(|| by_setting().or_else(by_patch)).flatten()
    }

    /// The path of the plain setting, such as `namespace` or `images`, that gives `field` its value.
    fn setting(&self, object: &Value, base: &Value, field: &[Segment], wanted: &Value) -> Option<Vec<Segment>> {
        let settings = &self.settings.value;
        let key = |back: usize| match field.len().checked_sub(back).map(|index| &field[index]) {
            Some(Segment::Key(key)) => key.as_str(),
            _ => "",
        };
        let text = wanted.scalar().unwrap_or_default();
        let listed = |list: &str| (0..settings[list].items().len()).map(|index| path![list, index]).collect::<Vec<_>>();
        let holds = |path: &Vec<Segment>| settings.at(path).is_some_and(|value| agrees(value, wanted));
        let within =
            |path: &Vec<Segment>| settings.at(path).and_then(Fields::scalar).is_some_and(|part| text.contains(&part));
        match (key(2), key(1)) {
            ("labels" | "matchLabels" | "selector", label) if wanted.is_string() => {
                let pairs = listed("labels").into_iter().map(|item| [&item[..], &path!["pairs", label]].concat());
                pairs.chain([path!["commonLabels", label].into(), path!["labels", label].into()]).find(holds)
            }
            ("annotations", name) => {
                [path!["commonAnnotations", name].into(), path!["annotations", name].into()].into_iter().find(holds)
            }
            (_, "namespace") => Some(path!["namespace"].into()).filter(holds),
            ("metadata", "name") => [path!["namePrefix"].into(), path!["nameSuffix"].into()].into_iter().find(within),
            (_, "replicas") => {
                let names_it = |item: &Value| [base, object].iter().any(|one| one["metadata"]["name"] == item["name"]);
                let mut own = listed("replicas").into_iter().filter(|item| settings.at(item).is_some_and(names_it));
                own.find_map(|item| Some([&item[..], &path!["count"]].concat()).filter(holds))
            }
            (_, "image") => listed("images").into_iter().find_map(|item| {
                let entry = settings.at(&item)?;
                text.starts_with(entry["newName"].text().or(entry["name"].text())?).then_some(())?;
                ["digest", "newTag", "newName"].into_iter().map(|part| [&item[..], &path![part]].concat()).find(within)
            }),
            _ => None,
        }
    }

    /// Where one of its generators makes `field` of `object`: the line for that key, or else the generator's.
    pub(super) fn generates(&self, object: &Value, field: &[Segment], exact_only: bool) -> Option<Location> {
        let list = match object["kind"].as_str()? {
            "Secret" => "secretGenerator",
            "ConfigMap" => "configMapGenerator",
            _ => return None,
        };
        let name = object["metadata"]["name"].text()?;
        let named = self.settings.value[list].items().iter().enumerate().filter_map(|(index, generator)| {
            generator["name"].text().filter(|own| name.contains(own)).map(|own| (own.len(), index))
        });
        let at = path![list, named.max()?.1];
        let generator = self.settings.part(&at);
        let exact = || {
            let [_, Segment::Key(key)] = field else { return None };
            let assigns =
                |line: &str| line.trim_start().strip_prefix(key.as_str()).is_some_and(|rest| rest.starts_with('='));
            let literal =
                generator.get("literals").items().into_iter().find(|item| item.value.text().is_some_and(assigns));
            let mut files = self.texts.iter().filter(|(named_at, _)| named_at.starts_with(&at));
            literal.map(|item| item.place.here()).or_else(|| {
                files.find_map(|(named_at, text)| {
                    let reference = self.settings.value.at(named_at)?.text()?;
                    if named_at.contains(&"files".into()) {
                        // A whole file stands, as a block does, on the lines below its key.
                        (assigns(reference) || reference.rsplit('/').next() == Some(key)).then(|| text.lines.at(1))
                    } else {
                        text.content.lines().position(assigns).map(|index| text.lines.at(index + 1))
                    }
                })
            })
        };
        exact().or_else(|| (!exact_only).then(|| generator.place.here()))
    }

    /// The value of one of its charts behind `field` of `object`, or else the chart's entry.
    pub(super) fn helm_value(&self, object: &Value, field: &[Segment]) -> Option<Location> {
        let mut by_value =
            self.charts.iter().filter_map(|(values, _)| values.locate(&find_value(&values.merged, object, field)?));
        by_value.next().or_else(|| self.charts.first().map(|(_, entry)| entry.here()))
    }
}

/// Whether `field` of `object` is another than it was in `base`.
pub(super) fn is_changed(object: &Value, base: &Value, field: &[Segment]) -> bool {
    let before = Some(align(object, base, field)).filter(|path| path.len() == field.len());
    !field.is_empty() && before.and_then(|path| base.at(&path)) != object.at(field)
}

fn is_aimed_at(patch: &Value, target: &Value, object: &Value, base: &Value) -> bool {
    if target.is_object() {
        return selects(target, object, base);
    }
    patch["kind"] == object["kind"]
        && [base, object].iter().any(|one| one["metadata"]["name"] == patch["metadata"]["name"])
}

fn selects(target: &Value, object: &Value, base: &Value) -> bool {
    let matches = |key: &str, actual: &Value| {
        target[key].text().is_none_or(|pattern| {
            Regex::new(&format!("^(?:{pattern})$"))
                .is_ok_and(|pattern| pattern.is_match(actual.text().unwrap_or_default()))
        })
    };
    matches("kind", &object["kind"]) && [base, object].iter().any(|one| matches("name", &one["metadata"]["name"]))
}

/// The place in a JSON patch that gives `field` its value.
fn by_operation(patch: &Document, object: &Value, field: &[Segment]) -> Option<Location> {
    patch.items().iter().rev().find_map(|operation| {
        let steps: Vec<_> = operation.value["path"].text()?.split('/').skip(1).collect();
        let on_the_way = steps.len() <= field.len()
            && steps.iter().zip(field).all(|(step, segment)| match segment {
                Segment::Key(key) => *key == step.replace("~1", "/").replace("~0", "~"),
                // Later operations move items, so the value decides which one is meant.
                Segment::Index(_) => *step == "-" || step.parse::<usize>().is_ok(),
            });
        let (reached, rest) = field.split_at(on_the_way.then_some(steps.len())?);
        operation.get("value").supplies(object.at(reached)?, rest)
    })
}
