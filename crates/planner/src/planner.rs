//! What all parts of the planner share.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};

use ipnet::Ipv4Net;
use model::{Observation, RuntimeDrift, UnitId};

use crate::Desired;

/// The planner, for one project and one observation.
pub struct Planner<'a> {
    pub(crate) desired: &'a Desired,
    pub(crate) seen: &'a Observation,
    pub(crate) pod_ranges: OnceCell<BTreeMap<String, Ipv4Net>>,
    /// By machine. Each costs the digests of all its files, and many steps ask.
    pub(crate) runtime_drift: RefCell<HashMap<String, RuntimeDrift>>,
    /// The parent of each unit, by its id.
    pub(crate) parents: OnceCell<HashMap<UnitId, Option<UnitId>>>,
}

impl<'a> Planner<'a> {
    /// A planner for the way from `seen` to `desired`.
    pub fn new(desired: &'a Desired, seen: &'a Observation) -> Self {
        Self { desired, seen, pod_ranges: OnceCell::new(), runtime_drift: RefCell::default(), parents: OnceCell::new() }
    }

    pub(crate) fn is_external(&self) -> bool {
        self.desired.project.spec.kubernetes.external().is_some()
    }

    pub(crate) fn has_own_distribution(&self) -> bool {
        self.desired.project.spec.kubernetes.has_own_distribution()
    }

    /// Whether there is a cluster that can be named, or may be.
    pub fn has_cluster(&self) -> bool {
        (self.is_external() && self.desired.project.awaited_by_cluster().is_none())
            || self.seen.control_plane().is_some()
    }
}
