//! One change in every format.

use crate::lab::{Lab, config_map, object, queue};
use crate::support::snapshot;

fn change() -> Lab {
    let lab = Lab::project("workloads: {app: {path: my app}}");
    let service = object("v1", "Service", "web", "  labels:\n    tier: front\nspec: {ports: [{port: 80}]}");
    lab.both("my app/all.yaml", &(service + &queue("orders", 1) + &config_map("same", "")));
    lab.change("my app/all.yaml", "tier: front", "tier: \"<b>```\\e[2J&\"");
    lab
}

#[test]
fn text_quotes_the_line_and_says_what_was_not_checked() {
    let run =
        change().check_with(&[]).exits(1).says("error[refused]: the API server refuses Service/web: metadata.labels");
    let run = run.says("--> my app/all.yaml:7:5").says("7 |     tier: \"<b>").says("! Service/web in default");
    let run = run.says("-    tier: front").says("Queue/orders of workload/app: no unit defines Queue");
    assert!(!run.stdout.contains(['\u{1b}']) && !run.stdout.contains("ConfigMap/same"));
    assert!(run.stdout.ends_with("0 unchanged. Not checked: 0 units and 1 object.\n"), "{}", run.stdout);
    snapshot("check/text.txt", &run.stdout);
}

#[test]
fn markdown_keeps_the_repositorys_text_inside_code() {
    let run = change().check_with(&["--format", "markdown"]).exits(1);
    let run = run.says("**Failed: 1 error, 0 warnings.**").says("**Error** `refused` at `my app/all.yaml:7`");
    let mut inside = false;
    for line in run.stdout.lines() {
        inside ^= line.starts_with("````");
        assert!(inside || !line.contains("<b>"), "{line}");
    }
    snapshot("check/markdown.md", &run.says("<b>").says("<details><summary>Not checked</summary>").stdout);
}

#[test]
fn sarif_has_the_rule_the_place_and_the_gaps() {
    let printed = change().check_with(&["--format", "sarif"]).exits(1);
    snapshot("check/sarif.json", &printed.stdout.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
    let sarif = printed.json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(sarif["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], result["ruleId"]);
    assert_eq!([&result["ruleId"], &result["level"], &result["baselineState"]], ["refused", "error", "new"]);
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "my%20app/all.yaml");
    assert_eq!(place["region"]["startLine"], 7);
    assert!(run["invocations"][0]["toolExecutionNotifications"].to_string().contains("Not checked: Queue/orders"));
}

#[test]
fn junit_fails_the_unit_and_skips_what_is_unchecked() {
    let run = change().check_with(&["--format", "junit"]).exits(1);
    let run =
        run.says(r#"<testcase name="workload/app""#).says("<failure message=\"the API server refuses Service/web");
    let run = run.says(r#"<testcase name="Queue/orders of workload/app""#).says("<skipped message=").says("&lt;b&gt;");
    assert!(!run.stdout.contains("<b>") && !run.stdout.contains('\u{1b}'));
    snapshot("check/junit.xml", &run.stdout);
}

#[test]
fn json_has_every_key() {
    snapshot("check/json.json", &change().check_with(&["--format", "json"]).exits(1).stdout);
}

#[test]
fn github_annotates_the_line() {
    snapshot("check/github.txt", &change().check_with(&["--format", "github"]).exits(1).stdout);
}
