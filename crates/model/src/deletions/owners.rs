//! Which live objects take data along when they are deleted or scaled down, by owner references.

use std::collections::HashSet;

use serde_json::Value;

use super::data;
use crate::json::Fields;
use crate::{ObjectRef, kinds};

/// Objects by their uids.
#[derive(Debug, Default)]
pub struct DataOwners {
    /// Those that own data, directly or through others: a StatefulSet, an operator's database, a tenant.
    pub of_data: OwnerUids,
    /// Those that own a StatefulSet which deletes PVCs as it shrinks.
    pub of_scaling_sets: OwnerUids,
}

/// The owners of some objects, their owners, and so on.
#[derive(Debug, Default)]
pub struct OwnerUids {
    /// Their uids.
    pub uids: HashSet<String>,
    /// Whether an owner could not be read, as while its conversion webhook is down. Any custom resource may own that one.
    pub is_partial: bool,
}

impl OwnerUids {
    fn has(&self, key: &ObjectRef, uid: &str) -> bool {
        self.uids.contains(uid) || (self.is_partial && !kinds::is_built_in(&key.group))
    }
}

impl DataOwners {
    /// Whether deleting `stored` loses more than its manifest can bring back.
    pub fn holds_data(&self, stored: &Value) -> bool {
        data::holds_data(stored) || self.of_data.has(&ObjectRef::of(stored), stored.text_at("/metadata/uid"))
    }

    /// Whether the object with this uid is an operator's resource, and PVCs may go if it is scaled down.
    pub fn sheds_claims(&self, key: &ObjectRef, uid: &str) -> bool {
        !kinds::is_built_in(&key.group) && (self.of_data.has(key, uid) || self.of_scaling_sets.has(key, uid))
    }
}

/// Whether it is data, or of a kind that is likely to come to own some.
pub fn may_hold_data(object: &Value) -> bool {
    let key = ObjectRef::of(object);
    kinds::holds_data(&key) || key.kind == "StatefulSet" || !kinds::is_built_in(&key.group)
}
