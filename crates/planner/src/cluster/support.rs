//! Machines that cannot run the project's version of Kubernetes, found before any is made or changed.

use engine::Finding;
use project::{Machine, Provider, Release, Runtime, System};
use yaml::path;

use crate::Planner;

impl Planner<'_> {
    /// What a machine has, or else what its image will bring. `userdata` may install any containerd.
    fn runtime_of(&self, machine: &Machine) -> Option<Runtime> {
        if let Some(facts) = self.settled_facts(machine) {
            return Some(facts.runtime());
        }
        let spec = &self.desired.project.spec;
        let pool = spec.machines.get(&machine.pool).filter(|pool| self.is_new(machine) && pool.userdata.is_none())?;
        let system = match (&pool.image, spec.provider(&machine.provider)?) {
            (Some(image), _) => System::of_image(image)?,
            (_, Provider::Local(_) | Provider::Proxmox(_) | Provider::Aws(_) | Provider::Azure(_)) => System::DEFAULT,
            _ => return None,
        };
        Some(Runtime { containerd: system.containerd, has_cgroup_v1: false })
    }

    /// One finding for each pool. A node that runs the version already has shown that it can.
    pub(crate) fn unsupported(&self) -> Vec<Finding> {
        let version = self.version();
        let runs_it =
            |machine| self.member_facts(machine).is_some_and(|facts| facts.version.as_ref() == Some(&version));
        let mut unfit: Vec<_> = self
            .machines()
            .filter(|machine| !runs_it(machine))
            .filter_map(|machine| Some((machine, Release::obstacle(&version, self.runtime_of(machine)?)?)))
            .collect();
        unfit.dedup_by_key(|(machine, _)| &machine.pool);
        let place = self.desired.project.locate(&path!["kubernetes", "version"]);
        let refuse = |(machine, (why, hint)): (&Machine, (String, &str))| {
            Finding::error("version-skew", format!("{} {why}", machine.name)).hint(hint).at(place.clone())
        };
        unfit.into_iter().map(refuse).collect()
    }
}
