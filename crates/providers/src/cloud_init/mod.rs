//! What a machine does on its first boot.

mod config;
mod digest;
pub(crate) mod first_boot;
mod history;
mod seed;
mod shell;
mod user_data;

use serde_json::{Value, json};

pub use self::seed::Seed;
pub use self::user_data::{UserData, validate};

/// The first lines by which cloud-init knows a file's kind.
const CONFIG: &str = "#cloud-config";
const TEMPLATE: &str = "## template: jinja";
const BOOTHOOK: &str = "#cloud-boothook";

/// User data that holds several files.
fn archive_of(parts: impl Iterator<Item = String>) -> String {
    format!("#cloud-config-archive\n{}\n", Value::from_iter(parts.map(|content| json!({"content": content}))))
}
