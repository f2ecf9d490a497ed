//! Loading the project file.

mod classroom;
mod distribution;
mod limits;
mod reach;

use std::path::PathBuf;

use engine::Finding;
use project::{PLACEHOLDER, Project, Provider, Selection};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const HEAD: &str = "version: 1\nname: lab\n";
const EXAMPLE: &str = include_str!("../../../../examples/local/hullwright.yaml");

fn parse(text: &str, environment: Option<&str>, vars: &[(&str, &str)]) -> Result<Project, Vec<Finding>> {
    let vars = vars.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let selection = Selection { environment: environment.map(str::to_owned), vars };
    Project::parse(PathBuf::from("/project"), text, &selection).map_err(|refusal| refusal.findings)
}

fn load(body: &str) -> Project {
    parse(&format!("{HEAD}{body}"), None, &[]).unwrap()
}

/// Each fault as `line: message (hint)`.
fn faults(text: &str) -> Vec<String> {
    let describe = |finding: Finding| {
        format!("{}: {} ({})", finding.line.unwrap(), finding.message, finding.hint.unwrap_or_default())
    };
    parse(text, None, &[]).unwrap_err().into_iter().map(describe).collect()
}

fn names(project: &Project) -> Vec<&str> {
    project.machines().iter().map(|machine| machine.name.as_str()).collect()
}

fn values(project: &Project) -> Value {
    project.spec.workloads["web"].values.clone().unwrap().into()
}

#[test]
fn a_renamed_pool_keeps_its_machines_names() {
    let pools = |first_name: &str| format!("machines:\n  new: {{role: control-plane, renamedFrom: {first_name}}}\n");
    let project = load(&pools("old"));
    assert_eq!((names(&project), &*project.machines()[0].pool), (vec!["lab-old-1"], "new"));
    for body in [pools("Not_a_name"), pools("old") + "  old: {role: worker}"] {
        assert_eq!(faults(&format!("{HEAD}{body}")).len(), 1, "{body}");
    }
}

#[test]
fn every_fault_is_reported_once_at_its_line() {
    let text = "version: 1
name: lab
machines:
  control: {role: control-plane, memroy: 2GiB}
  workers:
    role: wroker
  more:
    role: worker
    cores: many
    memory: 2048
    provider: locl
kubernetes: {podCIDR: 10.96.0.0/12}
workloads:
  web: {chart: ./web, needs: [bsae], timeout: soon}
  base: {path: base, version: 1.0.0, namespace: '${var.nope}'}
workloadz: {}
";
    let found = faults(text);
    let expected = [
        "4: unknown key `memroy` (did you mean `memory`?)",
        "6: unknown value `wroker` (did you mean `worker`?)",
        "9: expected a whole number, found `many`",
        "10: `2048` is not a size with a unit",
        "11: no provider is named `locl` (did you mean `local`?)",
        "12: 10.96.0.0/12 overlaps 10.96.0.0/16 of kubernetes.serviceCIDR",
        "14: `soon` is not a time",
        "14: there is no `bsae` to wait for (did you mean `base`?)",
        "15: there is no variable `nope`",
        "15: `version` has an effect only beside `chart`",
        "16: unknown key `workloadz` (did you mean `workloads`?)",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    found
        .iter()
        .zip(expected)
        .for_each(|(found, expected)| assert!(found.starts_with(expected), "{found} is not {expected}"));
}

#[test]
fn single_faults_name_their_cause() {
    for (body, expected) in [
        ("machines: {a: {role: control-plane, count: 2}}", "3: 2 control planes are an even number"),
        ("machines: {a: {role: worker}}", "3: the cluster has no control plane"),
        ("machines: {a: {rolle: control-plane}}", "3: unknown key `rolle`"),
        ("machines:\n  a: {count: 1}", "4: `role` is missing"),
        ("machines: {a: {role: control-plane, count: -1}}", "3: integer `-1` is out of range"),
        ("machines: {a: {role: control-plane, count: '${var.x}'}}", "3: there is no variable `x`"),
        (
            "machines: {a: {role: control-plane}, b: {role: worker, count: 2, hostname: w}}",
            "3: a machine of the pool `b` is already named `w`",
        ),
        (
            "machines: {a: {role: control-plane, hostname: -oProxyCommand}}",
            "3: `-oProxyCommand` is not a valid host name",
        ),
        (
            "machines: {a: {role: control-plane}, b: {role: worker, count: 4000000000}}\nkubernetes: {podCIDR: 10.128.0.0/9}",
            "3: a pool has at most 1000",
        ),
        (
            "machines: {a: {role: control-plane}, b: {role: worker}}\nkubernetes: {podCIDR: 10.1.0.0/24}",
            "4: 10.1.0.0/24 has room for 1 of the 2",
        ),
        ("providers:\n  local: {type: local, subnet: 10.244.3.0/24}", "4: 10.244.3.0/24 overlaps 10.244.0.0/16"),
        ("providers:\n  local:\n    type: local\n    egres: false", "6: unknown key `egres`"),
        (
            "providers:\n  mine:\n    type: cloud\nmachines: {a: {role: control-plane, provider: mine}}",
            "5: unknown value `cloud`",
        ),
        ("kubernetes: {version: 1.34}", "3: `1.34` is not a full version"),
        ("kubernetes: {podCIDR: 10.1.2.3/16}", "3: `10.1.2.3/16` is an address"),
        (
            "workloads:\n  a: {path: a, needs: [b]}\n  b: {path: b, needs: [workload/a]}",
            "4: `needs` forms a cycle: workload/a → workload/b → workload/a",
        ),
        (
            "machines:\n  a: {role: control-plane, needs: [workload/w]}\nworkloads: {w: {path: w}}",
            "4: `needs` forms a cycle",
        ),
        ("workloads:\n  a: {path: a}\n  a: {path: b}", "5: `a` is set twice"),
        ("workloads: {a: {paht: a}}", "3: unknown key `paht`"),
        (
            "secrets: {pw: {env: PW}}\nvars: {pw: '${secret.pw}'}\nworkloads: {a: {path: 'x-${var.pw}'}}",
            "5: this uses a secret",
        ),
        (
            "secrets: {pw: {env: PW}}\nworkloads: {a: {chart: a, values: {a: '${secret.pv}'}}}",
            "4: there is no secret `pv`",
        ),
        ("secrets: {key: {env: KEY}}\nsops: {ageKey: 'a${secret.key}'}", "4: a secret must stand alone"),
        ("workloads: {a: {path: '${HOME}'}}", "3: `${HOME}` means nothing here"),
        ("ssh: {authorizedKeys: [~/.ssh/id.pub]}", "3: this is not a public SSH key"),
        (
            "machines: {a: {role: control-plane}, b: {role: worker, firstIndex: 4294967295, count: 3}}",
            "3: indexes must stay below",
        ),
        ("machines: {a: {role: control-plane, firstIndex: 010}}", "3: to YAML, `010` is octal for 8; write 10 or 8"),
        ("machines: {a: {role: control-plane, memory: 99999999999999TiB}}", "3: `99999999999999TiB` is more than"),
        (
            "providers: {c: {type: aws, region: r, adminFrom: [192.0.2.1/32]}}\nkubernetes: {endpoint: 192.0.2.9}\n\
             machines: {a: {role: control-plane, provider: c}}",
            "4: an address cannot float",
        ),
        ("machines: [a]", "3: expected a mapping, found a list"),
        ("a: [", "3: this is not valid YAML"),
    ] {
        let found = faults(&format!("{HEAD}{body}"));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{body}\n{found:#?}");
    }
}

#[test]
fn a_missing_head_hides_no_other_fault() {
    assert_eq!(faults("").len(), 2, "{:?}", faults(""));
    assert_eq!(faults("nmae: lab\nversion: 1\nkubernetes: {podCIDR: 10.96.0.0/16}").len(), 2);
}

#[test]
fn pools_are_counted_out() {
    let text = format!(
        "{HEAD}vars: {{workers: 2}}
environments: {{prod: {{vars: {{workers: 4}}}}}}
machines:
  control: {{role: control-plane}}
  workers: {{role: worker, count: '${{var.workers}}', without: [3], needs: [control]}}
  named: {{role: worker, firstIndex: 7, hostname: '${{environment}}-${{index}}'}}
"
    );
    let default = parse(&text, None, &[]).unwrap();
    assert_eq!(names(&default), ["lab-control-1", "lab-workers-1", "lab-workers-2", "default-7"]);
    assert_eq!(default.needs("machine/lab-workers-2"), ["machine/lab-control-1"]);
    let prod = parse(&text, Some("prod"), &[]).unwrap();
    assert_eq!(
        names(&prod),
        ["lab-prod-control-1", "lab-prod-workers-1", "lab-prod-workers-2", "lab-prod-workers-4", "prod-7"]
    );
    assert_eq!(names(&parse(&text, Some("prod"), &[("workers", "0")]).unwrap()), ["lab-prod-control-1", "prod-7"]);
    assert_eq!(parse(&text, Some("prd"), &[]).unwrap_err()[0].hint.as_deref(), Some("did you mean `prod`?"));
    assert_eq!(parse(&text, None, &[("worker", "1")]).unwrap_err()[0].hint.as_deref(), Some("did you mean `workers`?"));
}

#[test]
fn variables_keep_their_type_and_can_be_escaped() {
    let text = format!(
        "{HEAD}vars: {{count: 2, tag: '1.2', list: [a], site: 'at ${{var.count}}'}}
workloads:
  web:
    chart: ./web
    values:
      count: ${{var.count}}
      tag: ${{var.tag}}
      list: ${{var.list}}
      site: ${{var.site}}!
      shell: $${{HOME}} $5
"
    );
    let project = parse(&text, None, &[("tag", "1.10"), ("count", "3"), ("list", "[b, c]")]).unwrap();
    assert_eq!(
        values(&project),
        json!({"count": 3, "tag": "1.10", "list": ["b", "c"], "site": "at 3!", "shell": "${HOME} $5"})
    );
}

#[test]
fn a_file_saved_on_windows_and_anchors_read_like_a_clean_one() {
    let clean = parse(EXAMPLE, None, &[]).unwrap();
    let saved = parse(&format!("\u{feff}---\r\n{}---\r\n", EXAMPLE.replace('\n', "\r\n")), None, &[]).unwrap();
    assert_eq!((saved.machines(), values(&saved)), (clean.machines(), values(&clean)));
    let merged = load("machines:\n  a: &pool {role: control-plane, cores: 3}\n  b: {<<: *pool, role: worker}");
    assert_eq!(merged.machines()[1].cores, 3);
    assert!(
        matches!(load("providers: {local: {type: local, egress: no}}").spec.provider("local"), Some(Provider::Local(local)) if !local.egress)
    );
}

#[test]
fn ports_and_environment_variables_are_read_as_they_are_written() {
    let project = load(
        "providers: {m: {type: module, source: ./m, env: {ACCOUNT: 012345670123, VERSION: 1.10, KEY: {env: KEY}}}}
machines: {a: {role: control-plane, provider: m, firstIndex: 01, ports: [0443, {port: 022}]}}",
    );
    let Some(Provider::Module(module)) = project.spec.provider("m") else { panic!("not a module") };
    assert_eq!(json!(module.env.0), json!({"ACCOUNT": "012345670123", "VERSION": "1.10", "KEY": {"env": "KEY"}}));
    assert!(project.spec.machines["a"].ports.iter().flatten().map(|open| open.port).eq([443, 22]));
}

#[test]
fn another_encoding_is_refused_at_its_line() {
    let folder = tempfile::tempdir().unwrap();
    fs_err::write(folder.path().join("hullwright.yaml"), [HEAD.as_bytes(), b"# caf\xe9\n"].concat()).unwrap();
    let error = checkout::load(folder.path(), &Selection::default()).unwrap_err().to_string();
    assert!(error.contains("hullwright.yaml:3: this is not UTF-8"), "{error}");
}

#[tokio::test]
async fn secrets_are_placeholders_until_they_are_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let body = "secrets: {token: {file: '${var.file}'}, name: {env: CARGO_PKG_NAME}}
vars: {file: token.txt, token: '${secret.token}', list: ['${secret.name}']}
workloads:
  web:
    chart: ./web
    values: {env: production, whole: '${var.token}', url: 'db://${var.token}@db', list: '${var.list}'}";
    fs_err::write(folder.path().join("hullwright.yaml"), format!("{HEAD}{body}")).unwrap();
    let project = checkout::load(folder.path(), &Selection::default()).unwrap();
    assert_eq!(
        values(&project),
        json!({"env": "production", "whole": PLACEHOLDER, "url": format!("db://{PLACEHOLDER}@db"), "list": [PLACEHOLDER]})
    );

    let programs = programs::Programs::from_env().unwrap();
    let error = checkout::with_secrets(&project, &[], &programs).await.unwrap_err().to_string();
    assert!(error.contains("hullwright.yaml:3: cannot read this secret") && error.contains("token.txt"), "{error}");

    fs_err::write(folder.path().join("token.txt"), "0644${x}\r\n").unwrap();
    let read = checkout::with_secrets(&project, &[], &programs).await.unwrap();
    assert_eq!(
        values(&read),
        json!({"env": "production", "whole": "0644${x}", "url": "db://0644${x}@db", "list": ["hullwright-project"]})
    );
    assert_eq!(engine::secrets::redact("is 0644${x}"), "is ***");
}

#[test]
fn values_are_plain_data_and_version_1_refuses_what_was_a_reference() {
    let body = "name: lab\nvars: {log: {file: /etc/hostname}}
workloads: {web: {chart: ./web, values: {podLabels: {env: prod}, log: '${var.log}', s: {sops: f, key: k}}}}";
    let plain = parse(&format!("version: 2\n{body}"), None, &[]).unwrap();
    let data = json!({"podLabels": {"env": "prod"}, "log": {"file": "/etc/hostname"}, "s": {"sops": "f", "key": "k"}});
    assert_eq!((values(&plain), plain.uses_secrets(&[])), (data, false));

    let faults = parse(&format!("version: 1\n{body}"), None, &[]).unwrap_err();
    assert_eq!(faults.iter().map(|fault| fault.line.unwrap()).collect::<Vec<_>>(), [3, 4]);
    let hint = faults[0].hint.as_deref().unwrap();
    assert!(hint.contains("${secret.NAME}") && hint.contains("version: 2"), "{hint}");
    let sops = load("vars: {s: {sops: f, key: k}}\nworkloads: {web: {chart: ./web, values: {a: 'at ${var.s}'}}}");
    assert_eq!(values(&sops), json!({"a": format!("at {PLACEHOLDER}")}));
}

#[test]
fn a_setting_that_holds_a_reference_takes_a_named_secret() {
    let project = load("sops: {ageKey: '${secret.key}'}\nsecrets: {key: {file: '${environment}.key'}}");
    assert_eq!(project.spec.sops.age_key, Some(project::SecretRef::File { file: "default.key".into() }));
}

#[test]
fn nothing_outside_the_checkout_is_read() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs_err::write(outside.path(), HEAD).unwrap();
    std::os::unix::fs::symlink(outside.path(), folder.path().join("hullwright.yaml")).unwrap();
    assert!(
        checkout::load(folder.path(), &Selection::default())
            .unwrap_err()
            .to_string()
            .contains("outside the repository")
    );
    fs_err::create_dir(folder.path().join(".git")).unwrap();
    fs_err::write(folder.path().join(".git/config"), "a token").unwrap();
    assert!(
        checkout::read_within(folder.path(), ".git/config".as_ref()).unwrap_err().to_string().contains("not part of")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_at_one_of_its_lines(
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12usize, "[a-z0-9:{}\\[\\]$&*<\"' \n.é-]{0,5}"), 1..4),
    ) {
        let mut text: Vec<char> = EXAMPLE.chars().collect();
        for (place, removed, inserted) in edits {
            let start = place.index(text.len());
            text.splice(start..(start + removed).min(text.len()), inserted.chars());
        }
        let text: String = text.into_iter().collect();
        if let Err(findings) = parse(&text, None, &[]) {
            prop_assert!(!findings.is_empty());
            prop_assert!(findings.iter().all(|finding| (1..=text.lines().count() + 1).contains(&finding.line.unwrap())));
        }
    }

    #[test]
    fn any_text_passes_through_a_variable_unchanged(text in "\\PC*") {
        let file = format!("{HEAD}vars: {{x: text}}\nworkloads: {{web: {{chart: c, values: {{whole: '${{var.x}}', part: '<${{var.x}}>'}}}}}}");
        let project = parse(&file, None, &[("x", &text)]).unwrap();
        prop_assert_eq!(values(&project), json!({"whole": text, "part": format!("<{text}>")}));
    }
}

fn outputs(all: Value) -> project::Outputs {
    let output = |(name, value): (&String, &Value)| {
        (name.clone(), project::Output { value: Some(value.clone()), sensitive: name.starts_with("secret") })
    };
    [("net".to_owned(), all.as_object().unwrap().iter().map(output).collect())].into()
}

#[tokio::test]
async fn outputs_keep_their_type_and_sensitive_ones_are_secrets() {
    let project = load(
        "stacks: {net: {path: net}}
workloads:
  web:
    chart: ./web
    values:
      whole: ${stacks.net.map}
      part: ${stacks.net.map.list.1}:${stacks.net.port}
      near: {file: '${stacks.net.port}'}
      key: ${stacks.net.secret}
      url: db://${stacks.net.secret.word}@db",
    );
    assert_eq!(project.needs("workload/web")[0], "stack/net");
    assert_eq!(values(&project)["whole"], PLACEHOLDER);
    assert!(project.awaited_by("workload/web").is_some());

    // What a stack puts out is data: it names neither a secret nor a variable.
    let map = json!({"list": ["${var.x}", "007"], "inner": {"env": "HOME"}});
    let known = project.with_outputs(&outputs(json!({"map": map, "port": 80, "secret": {"word": "yes"}}))).unwrap();
    assert!(known.awaited_by("workload/web").is_none() && known.uses_secrets(&yaml::path!["workloads", "web"]));
    assert_eq!(values(&known)["key"], PLACEHOLDER);
    assert_eq!(
        values(&checkout::with_secrets(&known, &[], &programs::Programs::from_env().unwrap()).await.unwrap()),
        json!({"whole": map, "part": "007:80", "near": {"file": 80}, "key": {"word": "yes"}, "url": "db://yes@db"})
    );

    let error = project.with_outputs(&outputs(json!({"map": {}, "port": [], "secrets": 1}))).unwrap_err().to_string();
    assert!(error.contains(":9: the output `net.map` has nothing at `list`"), "{error}");
    assert!(error.contains(":11: the stack `net` has no output `secret` (did you mean `secrets`?)"), "{error}");
}

#[test]
fn faults_of_stacks_and_playbooks() {
    for (body, expected) in [
        ("kubernetes: {kubeconfig: {output: nett.config}}", "5: there is no stack `nett` (did you mean `net`?)"),
        ("kubernetes: {kubeconfig: {output: net}}", "5: `net` names no output"),
        ("workloads: {a: {path: '${stacks.net.folder}'}}", "5: a stack's output cannot be used here"),
        ("  twin: {path: ./net/}", "5: this would share its state with the stack `net`"),
        ("  b: {path: b, workspace: ..}", "5: `..` is not a workspace's name"),
        ("  b: {path: b, vars: {x: '${stacks.b.x}'}}", "5: `needs` forms a cycle: stack/b → stack/b"),
        ("playbooks: {a: {path: a, after: addon}}", "5: unknown value `addon` (did you mean `addons`?)"),
        (
            "playbooks: {p: {path: p, after: workloads}}\nworkloads: {w: {path: w, needs: [playbook/p]}}",
            "6: `needs` forms a cycle",
        ),
        (
            "  b: {path: b, needs: [workload/w]}\nkubernetes: {kubeconfig: {output: b.config}}\nworkloads: {w: {path: w}}",
            "5: `needs` forms a cycle: stack/b → workload/w → stack/b",
        ),
    ] {
        let found = faults(&format!("{HEAD}stacks:\n  net: {{path: net}}\n{body}"));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{body}: {found:?}");
    }
}
