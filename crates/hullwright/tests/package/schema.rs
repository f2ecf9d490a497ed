//! The schema that `init` wires in, as Python's jsonschema reads it.

use std::collections::BTreeSet;

use orchestrator::scaffold::STARTERS;

use crate::support::{Run, Sandbox};
use crate::{command, in_checkout};

const COPY: &str = "hullwright.schema.jsonc";

fn started(provider: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["init", "--provider", provider]).exits(0);
    sandbox
}

/// Validates named project files against the schema that an editor would find, and prints a line for each fault.
fn validate(projects: &[(String, String)]) -> Run {
    let sandbox = started("local");
    let file = sandbox.read("hullwright.yaml");
    let schema = file.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
    // Debian's own Python, which has Debian's package.
    let mut validator = command(&sandbox, "/usr/bin/python3");
    validator.args(["-W", "ignore", "-m", "jsonschema", "--output", "pretty", schema]);
    for (name, text) in projects {
        sandbox.write(&format!("{name}.json"), yaml::parse_one(text).unwrap().to_json().to_string());
        validator.args(["--instance", &format!("{name}.json")]);
    }
    Run::of(&mut validator)
}

#[test]
fn what_init_writes_and_every_example_are_valid() {
    let starters = STARTERS
        .iter()
        .map(|starter| (format!("init-{}", starter.kind), started(starter.kind).read("hullwright.yaml")));
    let examples = fs_err::read_dir(in_checkout("examples")).unwrap().map(Result::unwrap).filter_map(|example| {
        let text = fs_err::read_to_string(example.path().join("hullwright.yaml")).ok()?;
        Some((example.file_name().into_string().unwrap(), text))
    });
    validate(&starters.chain(examples).collect::<Vec<_>>()).exits(0).says("(local.json)").says("(init-azure.json)");
}

#[test]
fn a_variable_may_stand_for_any_value_and_other_text_may_not() {
    let pools = [
        ("variables", "role: '${var.r}', count: '${var.n}', protect: '${var.b}', ports: ['${var.n}'], dns: '${var.l}'"),
        ("word", "role: worker, count: two"),
        ("misspelt", "role: worker, cuont: 2"),
    ];
    let project = |pool| format!("{{version: 1, name: lab, machines: {{all: {{{pool}}}}}}}");
    let said = validate(&pools.map(|(name, pool)| (name.to_owned(), project(pool)))).exits(1);
    let verdicts: BTreeSet<_> =
        said.stdout.lines().chain(said.stderr.lines()).filter(|line| line.starts_with("===[")).collect();
    let expected = [
        "===[SUCCESS]===(variables.json)===",
        "===[ValidationError]===(word.json)===",
        "===[ValidationError]===(misspelt.json)===",
    ];
    assert_eq!(verdicts, expected.into());
}

#[test]
fn a_copy_is_never_overwritten_and_doctor_says_when_it_is_stale() {
    let sandbox = Sandbox::new();
    sandbox.write(COPY, "{}").run(&["init", "--provider", "ssh"]).exits(0);
    assert_eq!(sandbox.read(COPY), "{}");
    sandbox.run(&["doctor"]).exits(0).says(&format!("hullwright schema > {COPY}"));

    let current = sandbox.run(&["schema"]).exits(0).stdout;
    sandbox.write(COPY, format!("\u{feff}{}", current.replace('\n', "\r\n")));
    assert!(!sandbox.run(&["doctor"]).exits(0).stdout.contains(COPY));
}
