//! How a unit is applied.

use project::ApplierKind;

/// The way objects reach the server, with its options.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Applier {
    /// The mechanism.
    pub kind: ApplierKind,
    /// The field manager's name.
    pub field_manager: String,
    /// Whether fields of other managers are taken over.
    pub force_conflicts: bool,
    /// Whether Helm adopts objects that exist outside its release.
    pub take_ownership: bool,
    /// Whether an object is deleted and recreated when an immutable field changes.
    pub recreate: bool,
}

impl Applier {
    /// For the project's own workloads and add-ons. Helm keeps its defaults.
    pub fn own(kind: ApplierKind) -> Self {
        match kind.is_helm() {
            true => Self { force_conflicts: false, ..Self::forcing(kind, "helm") },
            false => Self::forcing(kind, "hullwright"),
        }
    }

    /// Plain manifests, applied as `field_manager`, which takes over the fields of others.
    pub fn forcing(kind: ApplierKind, field_manager: &str) -> Self {
        Self {
            kind,
            field_manager: field_manager.to_owned(),
            force_conflicts: true,
            take_ownership: false,
            recreate: false,
        }
    }
}
