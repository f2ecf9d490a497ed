//! etcd's members and their quorum.

use std::net::Ipv4Addr;

/// One member.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EtcdMember {
    /// etcd's name for it.
    pub id: u64,
    /// Its machine's address. Its name is not known until it has first started.
    pub address: Option<Ipv4Addr>,
    /// False for a learner.
    pub votes: bool,
    /// Whether it answers, as part of a majority.
    pub healthy: bool,
}

/// The members that vote, and whether each is healthy: all that decides whether etcd can work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quorum {
    /// How many vote.
    pub members: usize,
    /// How many of those are healthy.
    pub healthy: usize,
}

/// What is about to happen to a member.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disruption {
    /// It is away for a while, and still counts.
    Restart,
    /// It leaves.
    Removal,
}

impl Quorum {
    /// Whether a majority is healthy.
    pub fn holds(self) -> bool {
        self.healthy > self.members / 2
    }

    /// Whether etcd gets through the `disruption` of a member.
    ///
    /// With one member it pauses for a restart, and so with two, which a cluster has on its way to or from three.
    pub fn survives(self, disruption: Disruption, is_healthy: bool) -> bool {
        let healthy = self.healthy - usize::from(is_healthy);
        match disruption {
            Disruption::Restart => {
                !is_healthy || (self.members <= 2 && self.holds()) || Self { healthy, ..self }.holds()
            }
            Disruption::Removal => self.holds() && Self { healthy, members: self.members - 1 }.holds(),
        }
    }

    /// That of `members`.
    pub fn of(members: &[EtcdMember]) -> Self {
        let voters = || members.iter().filter(|member| member.votes);
        Self { members: voters().count(), healthy: voters().filter(|member| member.healthy).count() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_majority_must_be_left() {
        let survives =
            |members, healthy, disruption, is_healthy| Quorum { members, healthy }.survives(disruption, is_healthy);
        assert!(survives(3, 3, Disruption::Restart, true) && survives(1, 1, Disruption::Restart, true));
        assert!(!survives(3, 2, Disruption::Restart, true) && !survives(2, 1, Disruption::Restart, true));
        assert!(survives(2, 2, Disruption::Restart, true));
        assert!(survives(3, 2, Disruption::Removal, false) && survives(2, 2, Disruption::Removal, true));
        assert!(!survives(3, 2, Disruption::Removal, true) && !survives(2, 1, Disruption::Removal, false));
        assert!(!survives(1, 1, Disruption::Removal, true));
    }
}
