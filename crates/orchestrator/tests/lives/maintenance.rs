//! Maintenance, as a user asks for it: after a run that was cut off, only for what is left.

use fastrand::Rng;
use model::{Maintenance, Power};

use crate::state::{Machine, Packages, State};

#[derive(Debug, Default)]
pub struct Request {
    pub whole: Maintenance,
    /// The world when it was first asked for.
    pub before: State,
}

impl Request {
    /// A random one for the machines `names`. It gives machines the updates that it asks for.
    pub fn any(names: &[String], state: &mut State, random: &mut Rng) -> Self {
        let mut whole = Maintenance::default();
        for _ in 0..random.usize(1..3) {
            match random.u8(..4) {
                0 => whole.reboot.extend(names.iter().cloned()),
                1 => whole.reboot.extend(random.choice(names).cloned()),
                2 => whole.replace.extend(random.choice(names).cloned()),
                _ => whole.update_os = true,
            }
        }
        for machine in state.machines.values_mut().filter(|_| whole.update_os) {
            machine.packages = Packages::Outdated { has_kernel: random.bool() };
        }
        Self { whole, before: state.clone() }
    }

    /// The machine `name` as it was and as it is, unless it has been replaced.
    fn same<'a>(&'a self, name: &str, state: &'a State) -> Option<(&'a Machine, &'a Machine)> {
        let both = self.before.machines.get(name).zip(state.machines.get(name));
        both.filter(|(was, is)| was.instance.address == is.instance.address)
    }

    pub fn left(&self, state: &State) -> Maintenance {
        let mut left = self.whole.clone();
        left.replace.retain(|name| self.same(name, state).is_some());
        left.reboot.retain(|name| self.same(name, state).is_some_and(|(was, is)| was.boots == is.boots));
        left.update_os &= state.machines.values().any(|machine| machine.packages != Packages::Current);
        left
    }

    /// No machine has been rebooted twice, or without a cause.
    pub fn assert_no_needless_reboot(&self, state: &State) {
        for (was, is) in state.machines.keys().filter_map(|name| self.same(name, state)) {
            let (had, name) = (&was.instance, &was.instance.tags.name);
            let has_cause = self.whole.reboot.contains(name)
                || was.packages == Packages::Outdated { has_kernel: true }
                || had.power == Power::Stopped
                || had.tags.cores != is.instance.tags.cores;
            assert_eq!(is.boots - was.boots, usize::from(has_cause), "the boots of {name}");
        }
    }
}
