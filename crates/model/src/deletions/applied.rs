//! What the rule is told of the cluster.

use super::Installed;
use crate::{KeepMarks, ObjectRef, ReleaseId, Removal, UnitId};

/// A unit as the cluster has it: by the inventory, or by what the base renders.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Applied<'a> {
    pub id: &'a UnitId,
    pub parent: Option<&'a UnitId>,
    pub removal: &'a Removal,
    /// Whether its declaration has pruning on, where that is known.
    pub prunes: Option<bool>,
    pub release: Option<ReleaseId>,
    pub installed: Option<Installed>,
    /// Whether that release was there before hullwright, which then never uninstalls it.
    pub is_adopted: bool,
    pub objects: Vec<Held<'a>>,
}

/// One of its objects.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Held<'a> {
    /// With a namespace exactly if its kind has one.
    pub key: &'a ObjectRef,
    pub marks: KeepMarks,
    /// Whether the unit made it, and did not find it there.
    pub is_own: bool,
    /// Whether deleting it loses more than its manifest can bring back.
    pub holds_data: bool,
    /// Whether its manifest names no namespace, so that it got its unit's.
    pub defaults_namespace: bool,
    /// The kind that it defines, if it is a CRD.
    pub defines: Option<&'a str>,
}
