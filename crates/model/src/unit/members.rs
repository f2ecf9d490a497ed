//! Which of a unit's objects it leaves in the cluster.

use crate::KeepMarks;
use crate::json::Fields;
use serde_json::Value;

use crate::{Object, ObjectRef, Unit, kinds};

impl Unit {
    /// Whether it manages `object` once it is applied: that is no hook, and nothing that Helm installs and then forgets.
    pub fn manages(&self, object: &Object) -> bool {
        !(object.hook || object.from_crds_folder && self.applier.kind.is_helm())
    }

    /// Its managed objects, less the instructions of a controller whose work hullwright does.
    pub fn members(&self) -> Vec<&Value> {
        let managed = self.objects().iter().filter(|object| self.manages(object)).map(|object| &object.value);
        managed.filter(|object| self.gitops.is_none() || !kinds::is_instruction(object)).collect()
    }

    /// The marks by which its `object` stays.
    pub fn keep_marks(&self, object: &Value) -> KeepMarks {
        let is_skipped = object.annotation("kustomize.toolkit.fluxcd.io/ssa").eq_ignore_ascii_case("IfNotPresent");
        let marks = KeepMarks::of(object);
        KeepMarks { flux: marks.flux || (is_skipped && self.pruning.forgets_skipped), ..marks }
    }

    /// Whether its declaration has pruning on, if it has a declaration.
    pub fn declared_pruning(&self) -> Option<bool> {
        self.declaration.as_ref().map(|_| self.pruning.prune)
    }

    /// The keys that its `object` can have in a cluster: only the server knows whether a kind has a namespace.
    pub fn possible_keys(&self, object: &Value) -> [ObjectRef; 2] {
        let written = ObjectRef::of(object);
        let namespace = written.namespace.clone().or_else(|| Some(self.namespace.clone()));
        [ObjectRef { namespace, ..written.clone() }, ObjectRef { namespace: None, ..written }]
    }
}
