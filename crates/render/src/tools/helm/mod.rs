//! Helm: values, `helm template`, and the way back from its output to the user's lines.

mod template;
mod trace;
mod unused;
mod values;

pub(crate) use template::{Template, api_versions, may_follow_schema};
pub(crate) use trace::find_value;
pub use unused::unused_values;
pub(crate) use values::{SetAs, Values};
