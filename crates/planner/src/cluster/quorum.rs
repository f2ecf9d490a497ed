//! Playing a plan through on etcd's members, to refuse one that would cost it its quorum.

use engine::Finding;
use model::{Disruption, Power, Quorum, Target};
use project::Role;
use yaml::path;

use super::rollout::Part;
use crate::Planner;

impl<'a> Planner<'a> {
    /// The first step that etcd would not get through.
    pub(crate) fn lost_quorum(&self) -> Option<Finding> {
        self.seen.control_plane()?;
        let order = self.control_plane_order();
        // A machine that is off is started before anything else happens, and nothing does unless it comes back.
        let is_healthy = |name: &str| {
            let starts = order.iter().any(|(machine, part)| machine.name == name && *part == Part::Starts);
            self.seen.is_healthy_member(name) || (starts && self.seen.machines[name].instance.power == Power::Stopped)
        };
        // Members whose machines are gone are removed on the way, which never costs a quorum.
        let voters: Vec<_> = self.seen.machines.keys().filter(|name| self.seen.is_voter(name)).collect();
        let mut quorum =
            Quorum { members: voters.len(), healthy: voters.iter().filter(|name| is_healthy(name)).count() };
        let removed_machines = |dead: bool| {
            let names = self.removed_machines().map(|seen| seen.instance.tags.name.as_str());
            names.filter(move |name| self.is_dead(name) == dead).map(|name| (name, Some(Disruption::Removal), false))
        };
        let turns = order.iter().filter_map(|(machine, part)| {
            let (name, stays) = (machine.name.as_str(), machine.role == Role::ControlPlane);
            match part {
                Part::Steady | Part::Starts => None,
                Part::Joins => Some((name, None, stays)),
                Part::Restarts => Some((name, Some(Disruption::Restart), stays)),
                Part::Replaced => Some((name, Some(Disruption::Removal), stays)),
            }
        });
        for (name, loss, returns) in removed_machines(true).chain(turns).chain(removed_machines(false)) {
            if self.seen.is_voter(name) {
                if let Some(loss) = loss.filter(|loss| !quorum.survives(*loss, is_healthy(name))) {
                    return Some(self.refuse(name, loss, quorum));
                }
                quorum =
                    Quorum { members: quorum.members - 1, healthy: quorum.healthy - usize::from(is_healthy(name)) };
            }
            if returns {
                quorum = Quorum { members: quorum.members + 1, healthy: quorum.healthy + 1 };
            }
        }
        None
    }

    fn refuse(&self, name: &str, loss: Disruption, Quorum { members, healthy }: Quorum) -> Finding {
        let finding = if members == 1 {
            Finding::error("fixed-setting", format!("this would delete {name}, the only control plane, and lose the cluster"))
                .hint("put it back; to change it, first grow to three control planes, or use `backup`, `destroy` and `restore`")
        } else {
            let act = if loss == Disruption::Restart { "restarting" } else { "removing" };
            let message =
                format!("{act} {name} would cost etcd its quorum: {healthy} of its {members} members are healthy");
            Finding::error("quorum", message)
                .hint("undo this change, and first bring the other control planes back, or replace the dead ones")
        };
        let pool = &self.seen.machines[name].instance.tags.pool;
        finding.unit(Target::Machine(name).to_string()).at(self.desired.project.locate(&path!["machines", pool]))
    }
}
