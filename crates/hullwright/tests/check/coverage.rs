//! "Passed" means that the change was looked at.

use crate::lab::{Lab, config_map, object, queue};

#[test]
fn a_change_to_nothing_but_an_unknown_kind_is_not_checked() {
    let lab = Lab::project("workloads: {app: {path: app}}");
    lab.both("app/all.yaml", &(queue("orders", 1) + &config_map("same", ""))).change(
        "app/all.yaml",
        "size: 1",
        "size: 2",
    );
    assert_eq!(lab.check(1).found(), ["change-not-checked"]);
}

#[test]
fn another_kubernetes_version_bears_on_every_unit() {
    let lab = Lab::project("kubernetes: {version: 1.34.3}\nworkloads: {app: {path: app}}");
    lab.files.edit("before/hullwright.yaml", "1.34.3", "1.33.4");
    lab.both("app/all.yaml", &object("policy/v1beta1", "PodDisruptionBudget", "web", ""));
    assert_eq!(lab.check(1).found(), ["missing-kind PodDisruptionBudget/web"]);
}

mod pure {
    use crate::lab::{Lab, Report, config_map, kustomization, object, place, text};
    use crate::support::Run;

    const FAR: &str = "https://charts.example.com";

    fn not_checked(report: &Report) -> Vec<&str> {
        let findings = report.list("findings").iter().filter(|finding| finding["rule"] == "change-not-checked");
        findings.map(|finding| text(&finding["unit"])).collect()
    }

    fn git(lab: &Lab, script: &str) {
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let mut shell = lab.files.call("sh");
        shell.envs(names.map(|name| (name, "test"))).env("GIT_CONFIG_GLOBAL", "/dev/null");
        Run::of(shell.args(["-ec", script]).current_dir(lab.files.path("after"))).exits(0);
    }

    /// Units that do not render on either side, each with a file of its own that it would read.
    fn out_of_reach() -> Lab {
        let lab = Lab::project(&format!(
            "repository: https://git.example.com/lab.git
stacks: {{dns: {{path: dns}}}}
workloads:
  remote: {{chart: web, repo: '{FAR}', valuesFiles: [remote.yaml]}}
  broken: {{path: broken}}
  overlay: {{path: overlays/one}}
  argo: {{argocd: root.yaml}}"
        ));
        let sources = format!(
            "  namespace: argocd\nspec:\n  destination: {{name: in-cluster}}\n  sources:
  - {{repoURL: '{FAR}', chart: web, targetRevision: 1.0.0, helm: {{valueFiles: [$here/argo/values.yaml]}}}}
  - {{repoURL: 'https://git.example.com/lab.git', ref: here}}"
        );
        lab.both("root.yaml", &object("argoproj.io/v1alpha1", "Application", "web", &sources))
            .both("argo/values.yaml", "word: one")
            .both("remote.yaml", "word: one")
            .both("broken/a.yaml", "kind: [")
            .both("broken/b.yaml", &config_map("b", "data: {word: one}"))
            .both("overlays/one/kustomization.yaml", &format!("resources: ['{FAR}/a.yaml', ../../base]"))
            .both("base/kustomization.yaml", "resources: [a.yaml]")
            .both("base/a.yaml", &config_map("a", "data: {word: one}"))
            .both("dns/main.tf", "# one")
            .both("broken/README.md", "one");
        lab
    }

    #[test]
    fn an_edit_to_what_a_unit_would_read_fails_the_check() {
        let lab = out_of_reach();
        let alone = lab.run(&["-C", "after", "check", "--entry=overlays/one"]).exits(1);
        alone.says("error[change-not-checked]").says("as a first install");
        lab.change("broken/README.md", "one", "two").check_with(&["--strict"]).exits(0);
        let edits = [
            ("remote.yaml", "workload/remote"),
            ("broken/b.yaml", "workload/broken"),
            ("base/a.yaml", "workload/overlay"),
            ("argo/values.yaml", "Application/argocd/web"),
            ("dns/main.tf", "stack/dns"),
        ];
        for (file, unit) in edits {
            let report = lab.change(file, "one", "two").check(1);
            assert_eq!(not_checked(&report), [unit]);
            assert!(place(report.finding("change-not-checked")).contains(".yaml:"));
            lab.change(file, "two", "one");
        }
        lab.change("hullwright.yaml", "  remote:", "  # remote:");
        assert!(
            text(&lab.check(0).finding("deletes-data")["message"]).contains("workload/remote, which may hold data")
        );
    }

    #[test]
    fn a_rule_can_be_denied_allowed_or_turned_off_and_the_change_is_named_for_it() {
        let lab = out_of_reach();
        lab.change("remote.yaml", "one", "two");
        lab.check_with(&["--allow", "change-not-checked"]).exits(0).says("warning[change-not-checked]");
        lab.check_with(&["--allow", "change-not-checked", "--strict"]).exits(1);
        lab.check_with(&["--allow", "change-not-cheked"]).exits(2).says("did you mean `change-not-checked`?");
        for setting in [
            "severity: {change-not-checked: off}",
            "severity: {change-not-checked: warning}",
            "ignore: [{rule: change-not-checked, reason: far}]",
        ] {
            lab.change("hullwright.yaml", "stacks:", &format!("check: {{{setting}}}\nstacks:"));
            for format in ["text", "markdown", "github", "sarif", "junit"] {
                lab.check_with(&["--format", format])
                    .exits(0)
                    .says("Silenced by this change")
                    .says("[change-not-checked]");
            }
            let denied = lab.check_with(&["--deny", "change-not-checked"]);
            denied.exits(if setting.starts_with("ignore") { 0 } else { 1 });
            lab.change("hullwright.yaml", &format!("check: {{{setting}}}\n"), "");
        }
        lab.both(
            "hullwright.yaml",
            &lab.files
                .read("after/hullwright.yaml")
                .replace("stacks:", "check: {severity: {change-not-checked: off}}\nstacks:"),
        );
        assert!(lab.check(0).list("silenced_by_change").is_empty(), "the base has silenced it");
    }

    #[test]
    fn a_submodule_that_is_not_checked_out_is_no_empty_folder() {
        let lab = Lab::project("workloads: {vendored: {path: vendor}}");
        lab.after(".gitmodules", "[submodule \"vendor\"]\n\tpath = vendor\n\turl = ../vendor\n");
        let point = |digit: &str| format!("git update-index --add --cacheinfo 160000,{},vendor", digit.repeat(40));
        git(&lab, &format!("git init -qb main; git add .; mkdir vendor; {}; git commit -qm one", point("1")));
        let check = || lab.run(&["-C", "after", "check"]);
        check().exits(0).says("the submodule `vendor` at 111111111111 is not checked out");
        git(&lab, &point("2"));
        check().exits(1).says("error[change-not-checked]");

        // Nor does it stop the search for entry points.
        fs_err::remove_file(lab.files.path("after/hullwright.yaml")).unwrap();
        lab.after("cluster/app.yaml", &kustomization("app", "")).after("app/a.yaml", &config_map("found", ""));
        lab.run(&["-C", "after", "render"]).exits(0).says("name: found");
    }

    #[test]
    fn what_git_ignores_is_read_only_with_trust() {
        let lab = Lab::project(
            "machines: {one: {role: control-plane, userdata: .env}}\nworkloads: {a: {path: a}, b: {path: b}}",
        );
        lab.after(".gitignore", ".env\nlocal.yaml\n").after(".env", "WORD=planted");
        lab.after("a/kustomization.yaml", "configMapGenerator: [{name: a, envs: [../.env]}]");
        lab.after("b/local.yaml", &config_map("planted", "")).after("b/forced/local.yaml", &config_map("tracked", ""));
        git(&lab, "git init -q; git add --force b/forced; ln -s .env link");
        let render = lab.run(&["-C", "after", "render"]).says("git ignores it").says("name: tracked");
        assert!(!format!("{render:?}").contains("planted"), "{render:?}");
        lab.run(&["-C", "after", "render", "--trust"]).exits(0).says("WORD: planted").says("name: planted");
        git(&lab, "git rm -qrf b/forced");
        let check = lab.run(&["-C", "after", "check"]).exits(1).says("cannot read .env: git ignores it");
        git(
            &lab,
            "git checkout -qb main; git add .gitignore hullwright.yaml a; git commit -qm one; echo '!.env' >>.gitignore",
        );
        lab.run(&["-C", "after", "check"]).says("cannot read .env: git ignores it");
        git(&lab, "git checkout .gitignore; ln -s .env hullwright.lock");
        let lock = lab.run(&["-C", "after", "check"]).exits(2);
        git(&lab, "mv link hullwright.yaml");
        let linked = lab.run(&["-C", "after", "check"]).exits(2).says("git ignores it");
        assert!(!format!("{check:?} {lock:?} {linked:?}").contains("planted"), "{check:?} {lock:?} {linked:?}");
    }

    #[test]
    fn a_project_file_under_another_name_is_refused() {
        let lab = Lab::new();
        lab.after("hullwright.yml", "version: 2\nname: lab");
        for command in ["check", "render", "plan"] {
            lab.run(&["-C", "after", command]).exits(2).says("hullwright.yml is not read");
        }
    }

    #[test]
    fn no_text_of_a_repository_drives_a_terminal_or_a_ci_runner() {
        let hostile = r"a\n::error::forged\n  ::add-mask::b\r::warning::c ##[error]d \e[2J\x9b\x07\u202e\ufffe";
        let lab = Lab::project("workloads: {apps: {argocd: root.yaml}}");
        let spec = format!(
            "spec: {{destination: {{name: in-cluster}}, source: {{repoURL: \"{hostile}\", path: \"{hostile}\"}}}}"
        );
        lab.both("root.yaml", &object("argoproj.io/v1alpha1", "Application", &format!("\"{hostile}\""), &spec));
        let mut commands =
            vec![vec!["render"], vec!["render", "--format=json"], vec!["graph"], vec!["graph", "--format=dot"]];
        let formats = ["text", "json", "markdown", "sarif", "junit", "github"].map(|name| format!("--format={name}"));
        commands.extend(formats.iter().map(|format| vec!["check", "--base-dir=before", "-vv", format]));
        for command in commands {
            let run = lab.run(&[&["-C", "after"], &command[..]].concat());
            let all = run.stdout.clone() + &run.stderr;
            let is_ours = |line: &&str| line.starts_with("::notice ") && command.contains(&"--format=github");
            assert!(all.contains("forged"), "{command:?}: {all}");
            assert!(
                !all.lines().filter(|line| !is_ours(line)).any(|line| line.trim_start().starts_with("::")),
                "{command:?}: {all}"
            );
            assert!(
                !all.contains("##[") && !all.contains(['\r', '\x1b', '\u{9b}', '\x07', '\u{202e}', '\u{fffe}']),
                "{command:?}: {all}"
            );
            if command == ["render"] {
                let name = &yaml::parse_one(&run.stdout).unwrap().to_json()["metadata"]["name"];
                assert!(text(name).starts_with("a\n::error::forged\n"), "it reads back the same");
            }
        }
    }
}
