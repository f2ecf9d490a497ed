//! The fields that a chart fills with something new on every render: passwords, certificates, their checksums.

use std::collections::HashMap;

use anyhow::Result;
use deploy::appliers::helm::parse_manifest;
use model::json::{Fields, differences};
use model::{Content, ObjectRef, Release, Unit};
use programs::{Command, Program, Programs, Scratch};
use project::Project;
use serde_json::Value;
use yaml::Segment;

/// What it takes to render a unit again.
pub(crate) struct Renderer<'a> {
    pub project: &'a Project,
    pub programs: &'a Programs,
    /// None where the caller has rendered the working tree.
    pub options: Option<&'a render::Options>,
}

/// For each object, the paths of such fields.
#[derive(Debug, Default)]
pub(crate) struct Random(HashMap<(String, String), Vec<Vec<Segment>>>);

impl Random {
    /// Renders `unit` twice from the same inputs: what differs is random.
    pub async fn of(unit: &Unit, renderer: &Renderer<'_>) -> Result<Self> {
        match (&unit.content, renderer.options) {
            (Ok(Content { release: Some(release), .. }), _) => Self::of_release(unit, release, renderer.programs).await,
            (Ok(content), Some(options)) if !content.charts.is_empty() => {
                // The file that declares an Application is usually an entry point to it, and to little else.
                for entries in [vec![unit.location.file.clone()], options.entries.clone()] {
                    let uncached = render::Options { entries, live_objects: Some(Vec::new()), ..options.clone() };
                    let again = render::render(renderer.project, renderer.programs, &uncached).await;
                    let mut units = again.iter().flat_map(|rendered| &rendered.units);
                    let same_inputs =
                        |other: &&Unit| other.content.as_ref().is_ok_and(|other| other.digest == content.digest);
                    if let Some(twin) = units.find(same_inputs) {
                        return Ok(Self::between(
                            unit.objects().iter().zip(twin.objects()).map(|(a, b)| (&a.value, &b.value)),
                        ));
                    }
                }
                Ok(Self::default())
            }
            _ => Ok(Self::default()),
        }
    }

    async fn of_release(unit: &Unit, release: &Release, programs: &Programs) -> Result<Self> {
        let (helm, home) = (programs.path(Program::Helm4).await?, Scratch::new("render")?);
        let render = || async {
            let command = Command::new(&helm).env_clear().env("HOME", home.path()).env("GOGC", "300");
            let output = command
                .args(["template", "--skip-schema-validation", "--values=-", "--namespace", &unit.namespace])
                .args(["--", &release.name])
                .arg(&release.chart)
                .stdin(release.values.to_string())
                .output()
                .await?;
            // A chart that renders only for its own cluster prints nothing here, and its diff keeps the noise.
            parse_manifest(&output.stdout)
        };
        let (first, second) = tokio::try_join!(render(), render())?;
        Ok(Self::between(first.iter().zip(&second)))
    }

    fn between<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Self {
        let fields = |(one, other): (&Value, &Value)| {
            let key = ObjectRef::of(one);
            ((key.kind, key.name), differences(one, other))
        };
        Self(pairs.map(fields).collect())
    }

    pub fn fields(&self, key: &ObjectRef) -> &[Vec<Segment>] {
        self.0.get(&(key.kind.clone(), key.name.clone())).map_or(&[], Vec::as_slice)
    }
}

/// Whether any change from `old` to `new` could be a fresh draw, which keeps its length and little else.
/// It spares the two renders where somebody has only bumped a version or a number.
pub(crate) fn looks_random(old: &Value, new: &Value) -> bool {
    differences(old, new).iter().any(|path| match (old.at(path), new.at(path)) {
        (Some(Value::String(old)), Some(Value::String(new))) => {
            let changed = old.bytes().zip(new.bytes()).filter(|(old, new)| old != new).count();
            changed >= 3 && old.len().abs_diff(new.len()) <= old.len() / 20
        }
        (Some(Value::Number(_)), Some(Value::Number(number))) => number.as_f64().is_some_and(|number| number >= 1e6),
        _ => false,
    })
}
