//! What a plan would do to a live cluster: the server's verdicts, and the objects before and after.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, for_each_unit, in_parallel};
use deploy::appliers;
use engine::{Action, Finding};
use model::deletions::Effect;
use model::handover::Pushed;
use model::inventory::Entry;
use model::json::Fields;
use model::{DEFAULT_CLUSTER, Loss, ObjectRef, ObservedUnits, Step, Unit, UnitId, some_of};
use project::Project;
use serde_json::Value;

use crate::change::Change;
use crate::masking::{Echoes, Past};
use crate::revision::{Member, Revision};
use crate::rules::deletes_data;
use crate::silence::Silencer;
use crate::{ObjectDiff, Undecided, diff, rehearsal, rules, values};

/// The answer of a live cluster to a plan.
#[derive(Debug, Default)]
pub struct Preview {
    /// What is wrong, less what the user has silenced.
    pub findings: Vec<Finding>,
    /// The objects that are added, changed and deleted.
    pub diff: Vec<ObjectDiff>,
    /// The units that delete data that their steps do not name, each with that data.
    pub losses: Vec<(UnitId, Vec<Loss>)>,
    /// What only a rehearsal can judge.
    pub undecided: Option<Undecided>,
}

/// Dry-runs the units that `steps` change, each with its own applier. Changes nothing.
pub async fn preview(
    cluster: &Cluster,
    project: &Project,
    units: &[Unit],
    steps: &[Step],
    seen: &ObservedUnits,
) -> Result<Preview> {
    let planned: HashMap<_, _> = steps.iter().map(|step| (&*step.id, step.action)).collect();
    let acts = |id: &str, actions: &[Action]| planned.get(id).is_some_and(|action| actions.contains(action));
    let is_tried = |unit: &&Unit| match seen.is_followed(unit) {
        true => {
            seen.controllers.pushed.as_ref().is_none_or(|pushed| !pushed.unpushed.is_empty())
                && unit.content.as_ref().is_ok_and(|content| !content.has_placeholders)
        }
        false => acts(&unit.id, &[Action::Create, Action::Update]) && !unit.pruning.suspended,
    };
    let (tried, others): (Vec<_>, Vec<_>) = units.iter().partition(is_tried);
    let mut preview = Preview { findings: unpushed(units, seen).into_iter().collect(), ..Preview::default() };
    let name = units.first().map_or(DEFAULT_CLUSTER, |unit| &unit.cluster);
    let entry = |unit: &str, key: &ObjectRef, change| ObjectDiff::new(name, unit, key, change);
    let mut deletions = Vec::new();
    for step in steps.iter().filter(|step| matches!(step.action, Action::Update | Action::Delete)) {
        for (Entry { key, .. }, effect) in seen.effects(&step.id) {
            deletions.extend(diff::verb(effect).map(|verb| entry(&step.id, key, verb)));
            if let Effect::AtRisk(risk) = effect {
                preview.findings.push(deletes_data::at_risk(&step.id, key, risk).unit(&step.id));
            }
        }
    }
    if !tried.is_empty() {
        let head = Revision::new(units.iter().collect(), &[]);
        let change = Change::against_live(Revision::new(others, &[]), head);
        let (run, unused) = tokio::try_join!(
            rehearsal::dry_run(cluster, &change, &tried, seen),
            values::unused(&change, cluster.programs())
        )?;
        let sent = tried.iter().flat_map(|unit| unit.objects()).map(|object| &object.value);
        let stored = run.results.iter().flat_map(|tried| tried.stored.iter().chain([&tried.result]));
        let echoes = Echoes::of(sent.chain(stored));
        for tried in &run.results {
            let (id, key) = (&tried.unit, &tried.key);
            let Some(stored) = &tried.stored else {
                preview.diff.push(entry(id, key, "added"));
                continue;
            };
            let hunks = diff::of_stored(stored, tried, past(seen, &change.head, id, key, stored), &echoes)?;
            preview.diff.extend(hunks.map(|hunks| ObjectDiff { hunks, ..entry(id, key, "changed") }));
        }
        for (id, key, words) in &run.unchecked {
            let warning = Finding::warning(
                rules::UNCHECKED,
                format!("{key} is not checked, because a webhook does not answer: {words}"),
            );
            preview.findings.extend(
                change
                    .head
                    .find(id, key)
                    .map(|member| member.blame(warning.hint("`apply` waits for it to answer"), &[])),
            );
        }
        // Of a controller's units all are tried, since nothing says which changed; only those that differ are news.
        let differing: HashSet<_> = preview.diff.iter().map(|diff| &diff.unit).collect();
        let is_news = |finding: &Finding| {
            let unit = finding.unit.as_deref().and_then(|id| change.head.unit(id));
            finding.is_error() || unit.is_none_or(|unit| !seen.is_followed(unit) || differing.contains(&unit.id))
        };
        let all = run.findings.into_iter().chain(rules::examine(&change)).chain(unused);
        let news: Vec<_> = all.filter(is_news).collect();
        preview.findings.extend(news);
        let shown: HashSet<_> = run.results.iter().map(|tried| (&tried.unit, &tried.key)).collect();
        let unshown: Vec<_> = run.undecided.iter().filter(|(id, key)| !shown.contains(&(id, key))).collect();
        let looks = unshown.iter().map(|(id, key)| is_new(cluster, change.head.find(id, key)));
        let are_new = in_parallel(PARALLEL_REQUESTS, looks).await?;
        for ((id, key), is_new) in unshown.into_iter().zip(are_new) {
            preview.diff.push(entry(id, key, if is_new { "added" } else { "changed" }));
        }
        let changing = tried.iter().map(|unit| unit.id.clone()).collect();
        preview.undecided = (!run.undecided.is_empty()).then_some(Undecided { objects: run.undecided, changing });
    }
    let ours: Vec<_> = tried.into_iter().filter(|unit| !seen.is_followed(unit)).collect();
    let losses = for_each_unit(&ours, |unit| deploy::hidden_losses(cluster, seen, unit)).await?;
    for (unit, lost) in ours.into_iter().zip(losses) {
        let objects = lost.iter().filter_map(|loss| if let Loss::Object(key) = loss { Some(key) } else { None });
        preview.diff.extend(objects.map(|key| entry(&unit.id, key, "deleted")));
        preview.losses.extend((!lost.is_empty()).then(|| (unit.id.clone(), lost)));
    }
    preview.diff.extend(deletions);
    preview.diff.sort_by(|a, b| (&a.unit, &a.object).cmp(&(&b.unit, &b.object)));
    let silencer = Silencer::new(project, units);
    preview.findings = preview.findings.into_iter().filter_map(|finding| silencer.apply(finding)).collect();
    Ok(preview)
}

async fn is_new(cluster: &Cluster, member: Option<&Member<'_>>) -> Result<bool> {
    let Some(member) = member else { return Ok(true) };
    Ok(cluster.stored(member.value(), &member.unit.namespace).await?.is_none())
}

fn unpushed(units: &[Unit], seen: &ObservedUnits) -> Option<Finding> {
    let root = units.iter().find(|unit| seen.is_followed(unit))?;
    let message = match &seen.controllers.pushed {
        Some(pushed) if pushed.unpushed.is_empty() => return None,
        Some(Pushed { branch, unpushed: files, .. }) => format!(
            "the controller applies only what is pushed to {branch}, and these files differ from that: {}",
            some_of(files)
        ),
        None => "the controller applies only what is pushed, and git knows no remote branch to compare with".to_owned(),
    };
    Some(
        root.blame(
            Finding::warning(rules::UNPUSHED, message).hint("once it is pushed, `apply` waits for the controller"),
        ),
    )
}

/// What is known of the secrets in the stored object `key`, which the unit `id` of `head` is about to change.
fn past<'a>(seen: &'a ObservedUnits, head: &Revision, id: &str, key: &ObjectRef, stored: &Value) -> Past<'a> {
    if let Some(entry) = seen.any_entry(key) {
        return entry.secrets.as_ref().map_or(Past::Unknown, Past::Lines);
    }
    // It may have been let go of, with the secrets that it had then.
    let manager = head.unit(id).filter(|unit| !seen.is_followed(unit)).map(appliers::field_manager);
    let is_ours =
        |fields: &Value| ["hullwright", "helm"].into_iter().chain(manager).any(|name| fields["manager"] == name);
    if manager.is_some() && stored.items_at("/metadata/managedFields").iter().any(is_ours) {
        return Past::Unknown;
    }
    // A controller has put there what its declaration, or one above, has it read from Secrets.
    let mut line = std::iter::successors(head.unit(id), |unit| head.unit(unit.parent.as_ref()?));
    let declarations = &seen.controllers.declarations;
    if line.any(|unit| declarations.get(&unit.id).is_some_and(|live| live.reads_secrets)) {
        Past::Unknown
    } else {
        Past::Clean
    }
}
