//! Writes `docs/reference` from the definitions, and fails where that is stale. Only tests have this module.

mod commands;
mod project_file;
mod table;

use clap::CommandFactory;
use expect_test::expect_file;

use crate::commands::cli::Cli;

const NOTICE: &str = "<!-- Generated. Refresh with: UPDATE_EXPECT=1 scripts/test pure reference -->";

fn assert_fresh(file: &str, content: &str) {
    let path = format!("{}/../../docs/reference/{file}", env!("CARGO_MANIFEST_DIR"));
    expect_file![path].assert_eq(&format!("{NOTICE}\n\n{content}"));
}

#[test]
fn the_commands_page_is_fresh() {
    assert_fresh("commands.md", &commands::render(Cli::command()));
}

#[test]
fn the_project_file_page_is_fresh() {
    assert_fresh("project-file.md", &project_file::render(&serde_json::json!(project::json_schema())));
}
