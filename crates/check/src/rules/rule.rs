//! What a rule is.

use engine::Finding;

use crate::change::Change;

/// Something that hullwright can find.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    /// What findings and `check.ignore` call it. It never changes.
    pub name: &'static str,
    /// What it finds, in one line.
    pub summary: &'static str,
    pub(crate) find: fn(&Change) -> Vec<Finding>,
}
