//! The Action's scripts, in shallow clones like those that actions/checkout makes.

use crate::support::{Run, Sandbox};
use crate::{HULLWRIGHT, command, in_checkout, shell};

/// `main` is `first`, `fork`, `tip`. `topic` leaves it at `fork` and changes an immutable field, and `merge` joins them.
const HISTORY: &str = r#"
git init --quiet --initial-branch=main origin; cd origin
git config user.name Test; git config user.email test@example.com
commit() { git add --all; git commit --quiet --allow-empty --message "$1"; git tag "$1"; }
commit first; commit fork
git switch --quiet --create topic; commit start; sed -i s/old/new/ 'my project/app/map.yaml'; commit change
git switch --quiet main; commit tip
git switch --quiet --create merge; git merge --quiet --no-edit topic"#;

fn origin() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("origin/my project/hullwright.yaml", "{version: 1, name: lab, workloads: {app: {path: app}}}");
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: fixed}\nimmutable: true\ndata: {key: old}\n";
    sandbox.write("origin/my project/app/map.yaml", map);
    shell(&sandbox, HISTORY);
    sandbox
}

fn commit(sandbox: &Sandbox, name: &str) -> String {
    shell(sandbox, &format!("git -C origin rev-parse {name}"))
}

/// Runs a script in a new shallow clone of `branch`, for a push to it unless `settings` say otherwise.
fn step(sandbox: &Sandbox, script: &str, branch: &str, settings: &[(&str, &str)]) -> Run {
    shell(sandbox, &format!("rm -rf clone; git clone -q --depth=1 --no-tags -b {branch} \"file://$PWD/origin\" clone"));
    let mut step = command(sandbox, in_checkout("scripts/action").join(script));
    step.current_dir(sandbox.path("clone"));
    step.envs(["BASE", "BEFORE", "MERGE_GROUP_BASE", "GITHUB_BASE_REF"].map(|name| (name, "")));
    step.envs([("GITHUB_EVENT_NAME", "push"), ("DEFAULT_BRANCH", "main")]);
    step.envs([("GITHUB_REF", format!("refs/heads/{branch}")), ("GITHUB_SHA", commit(sandbox, branch))]);
    Run::of(step.envs(settings.iter().copied()))
}

#[test]
fn each_event_has_its_base_fetched() {
    let sandbox = origin();
    let [first, start, merge] = ["first", "start", "merge"].map(|name| commit(&sandbox, name));
    let pull_request = [("GITHUB_EVENT_NAME", "pull_request"), ("GITHUB_BASE_REF", "main"), ("GITHUB_SHA", &merge)];
    for (branch, settings, base) in [
        ("merge", &pull_request[..], "tip"),
        ("topic", &pull_request, "fork"),
        ("topic", &[("BEFORE", start.as_str())], "fork"),
        ("main", &[("BEFORE", first.as_str())], "first"),
        ("main", &[("BEFORE", "0000000000000000000000000000000000000000")], "tip"),
        ("merge", &[("GITHUB_EVENT_NAME", "merge_group"), ("MERGE_GROUP_BASE", first.as_str())], "first"),
        ("topic", &[("BASE", "origin/main")], "tip"),
        ("topic", &[("BASE", "first")], "first"),
    ] {
        let found = step(&sandbox, "base", branch, settings).exits(0).stdout;
        assert_eq!(found.trim(), commit(&sandbox, base), "{branch} with {settings:?}");
        shell(&sandbox, &format!("git -C clone cat-file -e {}^{{tree}}", found.trim()));
    }
    step(&sandbox, "base", "topic", &[("BASE", "--help")]).exits(2).says("cannot fetch the base");
}

#[test]
fn each_part_of_the_cache_is_saved_only_when_it_changes() {
    let sandbox = Sandbox::new();
    let outputs_with = |file: &str| {
        let mut step = command(sandbox.write(&format!("cache/{file}"), ""), in_checkout("scripts/action/downloads"));
        let printed = Run::of(step.env("HULLWRIGHT_CACHE_DIR", sandbox.path("cache"))).exits(0).stdout;
        ["programs=", "sources="].map(|name| printed.lines().find(|line| line.starts_with(name)).map(str::to_owned))
    };
    let mut last = [None, None];
    for (file, changes) in [
        ("programs/helm.lock", [false, false]),
        ("programs/helm/helm", [true, false]),
        ("sources/renders/a.txt", [false, true]),
        ("sources/fetched/chart/Chart.yaml", [false, true]),
        ("programs/etcd/etcd", [true, false]),
    ] {
        let now = outputs_with(file);
        assert_eq!([now[0] != last[0], now[1] != last[1]], changes, "{file}");
        last = now;
    }
}

mod server {
    use super::*;

    #[test]
    fn a_refused_change_fails_the_step_with_an_annotation_and_a_summary() {
        let sandbox = origin();
        let [summary, outputs, temp] = ["summary", "outputs", ""].map(|name| sandbox.path(name).display().to_string());
        let settings = [
            ("GITHUB_EVENT_NAME", "pull_request"),
            ("GITHUB_STEP_SUMMARY", &summary),
            ("GITHUB_OUTPUT", &outputs),
            ("RUNNER_TEMP", &temp),
            ("PROGRAM", HULLWRIGHT),
            ("DIRECTORY", "my project"),
            ("ARGUMENTS", "--strict\r\n\n--repository=https://example.com/$(touch expanded) *\n"),
        ];
        step(&sandbox, "check", "merge", &settings).exits(1).says("::error file=my project/app/map.yaml,line=");
        assert!(sandbox.read("summary").contains("ConfigMap/fixed"));
        let report = sandbox.read("outputs").trim().replace("report=", "");
        assert_eq!(sandbox.read(&report), sandbox.read("summary"));
        assert!(!sandbox.path("clone/expanded").exists());
    }
}
