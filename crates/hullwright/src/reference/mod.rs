//! Writes `docs/reference` from the definitions, and fails where that is stale. Only tests have this module.

mod commands;
mod project_file;

use clap::CommandFactory;
use expect_test::expect_file;

use crate::args::Cli;

const NOTICE: &str = "<!-- Generated. Refresh with: UPDATE_EXPECT=1 scripts/test pure reference -->";

fn assert_fresh(file: &str, content: &str) {
    let path = format!("{}/../../docs/reference/{file}", env!("CARGO_MANIFEST_DIR"));
    expect_file![path].assert_eq(&format!("{NOTICE}\n\n{content}"));
}

fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cell = |text: String| text.replace('|', "\\|").replace('\n', " ");
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.map(cell).join(" | "))).collect();
    if rows.is_empty() { rows } else { format!("\n| {} |\n|{}\n{rows}", headings.join(" | "), "---|".repeat(N)) }
}

#[test]
fn the_commands_page_is_fresh() {
    assert_fresh("commands.md", &commands::render(Cli::command()));
}

#[test]
fn the_project_file_page_is_fresh() {
    assert_fresh("project-file.md", &project_file::render(&serde_json::json!(project::json_schema())));
}
