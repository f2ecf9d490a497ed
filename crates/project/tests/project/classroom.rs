//! Sums, pools that are switched off, and environments that are not listed.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{HEAD, faults, load, names, parse};

#[test]
fn a_pattern_stands_for_environments_that_are_not_listed() {
    let text = format!(
        "{HEAD}vars: {{size: none}}
environments: {{'s-*': {{vars: {{size: small}}}}, '*': {{vars: {{size: any}}}}, s-max: {{vars: {{size: large}}}}}}
machines: {{m: {{role: control-plane, hostname: '${{var.size}}-${{environment}}'}}}}"
    );
    for (environment, name) in
        [("s-ada", "small-s-ada"), ("s-max", "large-s-max"), ("x", "any-x"), ("default", "none-default")]
    {
        assert_eq!(names(&parse(&text, Some(environment), &[]).unwrap()), [name]);
    }
    for environment in ["../up", "s-*", "*", "s-Ada"] {
        let refused =
            parse(&format!("{HEAD}environments: {{'s-*': {{}}, '*': {{}}}}"), Some(environment), &[]).unwrap_err();
        assert!(refused[0].message.contains("is not a valid name"), "{refused:?}");
    }
    assert!(faults(&format!("{HEAD}environments: {{'a*b*': {{}}}}"))[0].contains("`a*b*` is not a valid name"));
}

#[test]
fn a_variable_switches_a_pool() {
    let text = format!(
        "{HEAD}vars: {{more: false}}\nmachines: {{c: {{role: control-plane}}, w: {{role: worker, count: 2, enabled: '${{var.more}}'}}}}"
    );
    let count = |vars| parse(&text, None, vars).unwrap().machines().len();
    assert_eq!((count(&[]), count(&[("more", "true")])), (1, 3));
}

#[test]
fn a_disk_that_has_no_effect_changes_no_machine() {
    let project = load(
        "providers: {m: {type: maas, url: 'https://a', key: {env: K}}}\nmachines: {c: {role: control-plane, provider: m, disk: 9GiB}}",
    );
    let machine = &project.machines()[0];
    assert_eq!((project.spec.disk_of(machine), project.spec.ignores_disk_of(machine)), (32 << 30, Some("maas")));
}

#[test]
fn a_faulty_sum_is_refused_at_its_line() {
    for (sum, cause) in [
        ("var.word + 1", "`word` is not a whole number"),
        ("var.nope + 1", "there is no variable `nope`"),
        ("index + 1", "`index` is neither"),
        ("var.k +", "`` is neither"),
        ("var.k + 9223372036854775807", "out of range"),
    ] {
        let found = faults(&format!(
            "{HEAD}vars: {{k: 1, word: a}}\nworkloads: {{w: {{chart: ./w, values: {{a: 'x${{{sum}}}'}}}}}}"
        ));
        assert!(found.len() == 1 && found[0].starts_with("4: ") && found[0].contains(cause), "{found:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_sum_is_a_number_alone_and_a_text_within_one(a: i32, b: i32, c: i32) {
        let sum = format!("${{var.a-1+{b} - var.c}}");
        let project = load(&format!("vars: {{a-1: {a}, c: {c}}}\nworkloads: {{web: {{chart: ./w, values: {{s: '{sum}', t: 'x{sum}'}}}}}}"));
        let expected = i64::from(a) + i64::from(b) - i64::from(c);
        prop_assert_eq!(crate::values(&project), serde_json::json!({"s": expected, "t": format!("x{expected}")}));
    }
}
