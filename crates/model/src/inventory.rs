//! What hullwright has applied, as the cluster stores it.

use std::collections::{BTreeSet, HashMap};

use project::ApplierKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::deletions::{Installed, Occasion, keeps};
use crate::json::Fields;
use crate::{Content, ObjectRef, ReleaseId, Removal, Unit, UnitId, UnitKind};

/// One unit as it was last applied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Record {
    pub id: UnitId,
    pub digest: String,
    pub applier: ApplierKind,
    pub stage: Stage,
    pub needs: Vec<UnitId>,
    /// The unit that declares it.
    pub parent: Option<UnitId>,
    #[serde(flatten)]
    pub removal: Removal,
    /// Whether its declaration has pruning on. None for a unit without one, and in older records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prunes: Option<bool>,
    pub release: Option<ReleaseId>,
    #[serde(default)]
    pub installed: Option<Installed>,
    /// Whether that release was there before hullwright, which then never uninstalls it.
    pub release_adopted: bool,
    pub objects: Vec<Entry>,
}

impl Record {
    /// A record of `unit` that has no objects yet.
    pub fn new(unit: &Unit, digest: String, stage: Stage) -> Self {
        Self {
            id: unit.id.clone(),
            digest,
            applier: unit.applier.kind,
            stage,
            needs: unit.all_needs().cloned().collect(),
            parent: unit.parent.clone(),
            removal: unit.pruning.removal.clone(),
            prunes: unit.declared_pruning(),
            release: unit.release_id(),
            installed: None,
            release_adopted: false,
            objects: Vec::new(),
        }
    }

    /// Whether `unit` is something other than what it was made from.
    pub fn is_outdated(&self, unit: &Unit, content: &Content) -> bool {
        self.digest != content.digest || self.applier != unit.applier.kind || self.release != unit.release_id()
    }

    /// Whether it has what would count, should `unit` leave the repository.
    pub fn knows_removal_of(&self, unit: &Unit) -> bool {
        (&self.removal, &self.parent) == (&unit.pruning.removal, &unit.parent)
            && (self.prunes.is_none() || self.prunes == unit.declared_pruning())
    }
}

/// How far the last run came. It is written before each stage, so a crash leaves nothing unrecorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Stage {
    Applying,
    Applied,
    Healthy,
}

/// One object of a unit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the names say it")]
pub struct Entry {
    pub api_version: String,
    /// With a namespace exactly if its kind has one.
    pub key: ObjectRef,
    /// Of the object as rendered, to say which ones changed.
    pub digest: String,
    /// Unknown until it is stored. An object with another uid is somebody else's.
    pub uid: Option<String>,
    /// Whether hullwright created it, and so may delete it.
    pub made: bool,
    /// Whether its manifest asks its applier not to prune it.
    pub kept: bool,
    /// Whether its manifest names no namespace, so that it got its unit's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub defaults_namespace: bool,
    /// Whether it may go by itself, as a finished Job does.
    pub expires: bool,
    /// Whether it has left the unit, and waits to be pruned.
    pub leaving: bool,
    /// Whether its health is part of the unit's.
    pub awaited: bool,
    /// How the fields that were sent were stored, to notice hand edits.
    pub shape: Value,
    /// The kind that it defines, if it is a CRD.
    pub defines: Option<String>,
    /// Digests of its lines of text that came from secrets, to hide them once it has others. None if not known.
    #[serde(default)]
    pub secrets: Option<BTreeSet<String>>,
}

impl Entry {
    /// For `object` of `unit`, before it is sent.
    pub fn new(unit: &Unit, object: &Value, key: ObjectRef) -> Self {
        let pruner = if unit.applier.kind.is_helm() { UnitKind::HelmRelease } else { unit.id.kind() };
        Self {
            api_version: object.text_at("/apiVersion").to_owned(),
            defaults_namespace: key.namespace.is_some() && ObjectRef::of(object).namespace.is_none(),
            key,
            digest: object_digest(object),
            uid: None,
            made: false,
            leaving: false,
            awaited: is_awaited(unit, object),
            shape: Value::Null,
            secrets: None,
            defines: object["spec"]["names"]["kind"].as_str().map(str::to_owned),
            kept: keeps(pruner, unit.keep_marks(object), Occasion::Prune),
            expires: object.number("/spec/ttlSecondsAfterFinished").is_some(),
        }
    }

    /// Whether the object should be in the cluster.
    pub fn is_expected(&self) -> bool {
        !self.expires && !self.leaving
    }

    /// Whether hullwright made the stored object with this uid.
    pub fn made(&self, uid: &str) -> bool {
        self.made && self.uid.as_deref().is_none_or(|own| own == uid)
    }
}

/// Where each key first stands in a list of entries.
#[derive(Debug)]
pub struct Positions(HashMap<ObjectRef, usize>);

impl Positions {
    /// Indexes `entries`.
    pub fn of(entries: &[Entry]) -> Self {
        Self(entries.iter().enumerate().rev().map(|(position, entry)| (entry.key.clone(), position)).collect())
    }

    /// That of the entry for `object` of `unit`.
    pub fn find(&self, unit: &Unit, object: &Value) -> Option<usize> {
        unit.possible_keys(object).iter().filter_map(|key| self.0.get(key).copied()).min()
    }
}

/// To Flux, a Kustomization is ready once it is applied, unless it asks for more.
fn is_awaited(unit: &Unit, object: &Value) -> bool {
    let is_checked = |(kind, name): &(String, String)| object["kind"] == **kind && object["metadata"]["name"] == **name;
    (unit.gitops.is_none() || unit.parent.is_some())
        && unit.settings.health_checks.as_ref().is_none_or(|checks| checks.iter().any(is_checked))
}

/// By which an entry knows its object as it was rendered.
pub fn object_digest(object: &Value) -> String {
    engine::digest([object.to_string()])[..16].to_owned()
}
