//! Whether the images that a change brings are in their registries.

use std::collections::{BTreeMap, HashSet};

use api::in_parallel;
use engine::Finding;
use model::json::{Fields, select};
use model::{kinds, some_of};
use project::{PLACEHOLDER, Project, Provider};
use serde_json::Value;
use sources::{Image, Lookups};
use yaml::Segment;

use crate::change::Change;
use crate::rehearsal::Verdicts;
use crate::revision::Member;
use crate::rules::MISSING_IMAGE;

const PARALLEL_LOOKUPS: usize = 16;

/// Each container's image in `object`, with its path.
pub(crate) fn of_object(object: &Value) -> Vec<(Vec<Segment>, &str)> {
    let (start, root, paths): (_, _, &[&str]) = match kinds::pod(object) {
        Some((start, pod)) => (start, pod, &["spec.initContainers[].image", "spec.containers[].image"]),
        None if object.text_at("/apiVersion").starts_with("postgresql.cnpg.io/") => {
            (Vec::new(), object, &["spec.imageName"])
        }
        None => return Vec::new(),
    };
    let all = paths.iter().flat_map(|path| select(root, path));
    all.filter_map(|(path, image)| Some(([&start[..], &path].concat(), image.text()?))).collect()
}

/// What the registries say. An image without an answer is unchecked; `--offline`, those are only counted.
pub(crate) async fn look_up(
    change: &Change<'_>,
    project: &Project,
    lookups: &Lookups,
    is_offline: bool,
) -> anyhow::Result<(Verdicts, usize)> {
    let known: HashSet<_> =
        change.base.all().flat_map(|member| of_object(member.value())).map(|(_, image)| image).collect();
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for member in change.changed_members() {
        for (path, image) in of_object(member.value()) {
            let container = member.value().at(&path[..path.len() - 1]).unwrap_or(&Value::Null);
            // A webhook fills in `auto`, and a variable is not known.
            let is_open = image == "auto" || image.contains(PLACEHOLDER) || image.contains(['$', '{']);
            if !known.contains(image) && !is_open && container["imagePullPolicy"] != "Never" {
                users.entry(image).or_default().push((member, path));
            }
        }
    }
    let ask = async |text: &str| {
        let Some(image) = Image::parse(text) else { return anyhow::Ok(Answer::Malformed) };
        Ok(match () {
            () if image.is_example() => Answer::Built(Vec::new()),
            () if project.spec.kubernetes.mirrors.images.contains_key(&image.host) => {
                Answer::None("the nodes ask a mirror first".to_owned())
            }
            () => match lookups.architectures(&image).await {
                Ok(built) => built.map_or(Answer::Missing, Answer::Built),
                Err(failure) => Answer::None(failure.to_string()),
            },
        })
    };
    let answers = in_parallel(PARALLEL_LOOKUPS, users.keys().map(|image| ask(image))).await?;
    let (mut verdicts, mut unasked) = (Verdicts::default(), 0);
    for ((image, users), answer) in users.iter().zip(answers) {
        unasked += usize::from(is_offline && matches!(answer, Answer::None(_)));
        for (member, path) in users {
            match &answer {
                Answer::None(why) if !is_offline => {
                    let of_unit = verdicts.unchecked.entry(member.unit.id.clone()).or_default();
                    of_unit.insert(
                        Some(member.key.clone()),
                        format!("whether the image {image} exists is not known: {why}"),
                    );
                }
                _ => verdicts
                    .findings
                    .extend(fault(project, member, image, &answer).map(|finding| member.blame(finding, path))),
            }
        }
    }
    Ok((verdicts, unasked))
}

enum Answer {
    Malformed,
    Missing,
    /// For these architectures, where those are known.
    Built(Vec<String>),
    None(String),
}

fn fault(project: &Project, member: &Member, image: &str, answer: &Answer) -> Option<Finding> {
    let spec = &kinds::pod(member.value()).map_or(member.value(), |(_, pod)| pod)["spec"];
    let no_pod = format!("so no pod of {} starts", member.key);
    match answer {
        Answer::Malformed => Some(
            Finding::error(MISSING_IMAGE, format!("`{image}` is not the name of an image, {no_pod}"))
                .hint("write it as [REGISTRY/]NAME[:TAG][@DIGEST], with NAME in lower case"),
        ),
        Answer::Missing if spec["imagePullSecrets"].items().is_empty() => Some(
            Finding::error(MISSING_IMAGE, format!("the registry has no image {image}, {no_pod}"))
                .hint("correct its name or tag, or push it first"),
        ),
        Answer::Missing => Some(
            Finding::warning(
                MISSING_IMAGE,
                format!("the registry shows no image {image}, but the pods have a login of their own"),
            )
            .hint("correct its name or tag, or log in with `docker login`"),
        ),
        Answer::Built(built) if !built.is_empty() => {
            let wanted = architectures(project, spec);
            let lacking: Vec<_> = wanted.iter().filter(|one| !built.contains(one)).collect();
            let finding = if lacking.len() == wanted.len() { Finding::error } else { Finding::warning };
            let message =
                format!("the image {image} is built for {}, and not for {}", some_of(built), some_of(&lacking));
            let hint = "use an image for those nodes, or keep its pods off them with a `kubernetes.io/arch` selector";
            (!lacking.is_empty()).then(|| finding(MISSING_IMAGE, message).hint(hint))
        }
        _ => None,
    }
}

/// Those of the nodes on which a pod with this `spec` may land, as far as they are known.
fn architectures(project: &Project, spec: &Value) -> Vec<String> {
    if let Some(own) = spec["nodeSelector"]["kubernetes.io/arch"].text() {
        return vec![own.to_owned()];
    }
    let (machines, named) = (project.machines(), &project.spec.check.architectures);
    let is_placed = spec["nodeSelector"].entries().any(|(key, _)| key != "kubernetes.io/os")
        || spec["affinity"]["nodeAffinity"].is_object();
    let on_proxmox =
        machines.iter().all(|machine| matches!(project.spec.provider(&machine.provider), Some(Provider::Proxmox(_))));
    match named.len() {
        0 if on_proxmox && !machines.is_empty() => vec!["amd64".to_owned()],
        2.. if is_placed => Vec::new(),
        _ => named.clone(),
    }
}
