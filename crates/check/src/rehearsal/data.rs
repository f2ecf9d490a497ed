//! Noticing data that an applier has deleted, although the repository still declares it.

use std::collections::HashSet;

use anyhow::Result;
use api::{PARALLEL_REQUESTS, in_parallel};
use model::json::Fields;
use model::{Unit, deletions};

use super::incident::{Cause, Incident};
use super::replay::{Outcome, Replay};
use crate::revision::Member;

impl Replay<'_> {
    /// Notes which objects with data the server has, and those that are not the ones that it had for the base.
    pub(super) async fn watch_data(&self, units: &[&Unit], outcome: &mut Outcome) -> Result<()> {
        let change = self.change;
        let updated: HashSet<_> = change.updated().map(|unit| &unit.id).collect();
        let planned: HashSet<_> = change.effects().map(|(old, _)| &old.key).collect();
        let refused: HashSet<_> = outcome.incidents.iter().map(|incident| incident.unit.clone()).collect();
        let members = units.iter().flat_map(|unit| self.revision.members(&unit.id));
        let is_watched = |member: &&Member| {
            let old = change.base.find(&member.unit.id, &member.key).unwrap_or(member);
            member.is_managed() && deletions::holds_data(old.value())
        };
        let members: Vec<_> = members.filter(is_watched).collect();
        let reads = members.iter().map(|member| self.cluster.stored(member.value(), &member.unit.namespace));
        let stored = in_parallel(PARALLEL_REQUESTS, reads).await?;
        for (Member { unit, key, .. }, stored) in members.into_iter().zip(stored) {
            let uid = stored.map(|(_, stored)| stored.text_at("/metadata/uid").to_owned());
            let old = self.earlier.and_then(|earlier| earlier.data.get(key));
            let goes_on = |old: &Member| old.unit.id == unit.id && old.unit.release_id() == unit.release_id();
            // The rehearsal of a release leaves out what is refused, and Helm then deletes that.
            let is_ours = unit.applier.kind.is_helm()
                && (refused.contains(&*unit.id) || !change.base.holders(key).iter().any(goes_on));
            if old.is_some() && old != uid.as_ref() && updated.contains(&unit.id) && !planned.contains(key) && !is_ours
            {
                let words = match unit.applier.kind.is_helm() {
                    true => "the chart leaves it out once it sees the cluster",
                    false => "it is forced, and so recreated",
                };
                outcome.incidents.push(Incident::new(unit, key, Cause::Deleted, words));
            }
            outcome.data.extend(uid.map(|uid| (key.clone(), uid)));
        }
        Ok(())
    }
}
