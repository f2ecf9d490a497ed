//! A digest of what a file makes cloud-init do. Machines carry it, so it must never change for a given file.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{BOOTHOOK, CONFIG, TEMPLATE, config, shell};

/// Sets it apart from the digest of the whole text, which older machines carry.
const PREFIX: &str = "2:";

static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{.*?\}\}").expect("a valid pattern"));

/// None for a file that sets nothing.
pub(super) fn of_meaning(text: &str) -> Option<String> {
    let meaning = meaning(text).unwrap_or_else(|| text.into());
    (!meaning.is_null()).then(|| format!("{PREFIX}{}", engine::sha256(meaning.to_string())))
}

/// Whether `digest` is of a file's whole text.
pub(super) fn is_of_text(digest: &str) -> bool {
    !digest.starts_with(PREFIX)
}

/// None where every character may count.
fn meaning(text: &str) -> Option<Value> {
    let (header, body) = text.split_once('\n')?;
    match header.trim_end() {
        CONFIG => settings(text),
        TEMPLATE => Some(json!([TEMPLATE, template(body)?])),
        BOOTHOOK => Some(json!([BOOTHOOK, shell::code(body)?])),
        _ => shell::code(text).map(Value::from),
    }
}

fn settings(text: &str) -> Option<Value> {
    let mut settings = config::load(&yaml::parse_one(text).ok()?, |bare| json!({"": bare}));
    if settings.is_null() || settings == json!({}) {
        return Some(Value::Null);
    }
    // cloud-init sorts them too, when it writes the merged file that its modules read.
    settings.sort_all_objects();
    let mut tagged: Vec<_> = yaml::tags(text).into_iter().map(|tag| [tag.name, tag.text]).collect();
    tagged.sort();
    Some(json!([CONFIG, settings, tagged]))
}

/// Only for a cloud-config without statements, which could turn any line into part of a block scalar.
fn template(body: &str) -> Option<Value> {
    let filled = EXPRESSION.replace_all(body, |found: &Captures<'_>| format!("x{}", engine::sha256(&found[0])));
    let is_config = body.trim_start().lines().next()?.trim_end() == CONFIG;
    if !is_config || ["{{", "{%", "{#"].iter().any(|mark| filled.contains(mark)) {
        return None;
    }
    // What an expression becomes depends on the quotes around it, and it is evaluated in a comment too.
    let mut lines: Vec<_> = body.lines().filter(|line| line.contains("{{")).collect();
    lines.sort();
    Some(json!([settings(&filled)?, lines]))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The files of a row mean the same, and no two rows do.
    const MEANINGS: &[&[&str]] = &[
        &["#cloud-config\n", "#cloud-config\n# packages: [vim]\n", "#cloud-config\n{}\n"],
        &[
            "#cloud-config\npackages: [vim]\npackage_update: true\n",
            "#cloud-config \n---\n# Why\n\n\"package_update\": yes # too\npackages:\n    - 'vim'\n",
        ],
        &["#cloud-config\npackages: [vim]\npackage_update: 'true'\n"],
        &["#cloud-config\nruncmd: [a, y]\n", "#cloud-config\nruncmd: [a, 'y']\n"],
        &["#cloud-config\nruncmd: [y, a]\n"],
        &["#cloud-config\na: |\n  b\n  # c\n", "#cloud-config\na: |\n    b\n    # c\n# d\n"],
        &["#cloud-config\na: |\n  b\n  # d\n"],
        &["#cloud-config\na: |\n  b\n\n  # d\n"],
        &["#cloud-config\na: YQ==\n", "#cloud-config\na: !!str YQ==\n"],
        &["#cloud-config\na: !!binary YQ==\n"],
        &["#cloud-config\na: 0644\n", "#cloud-config\na: 420\n"],
        &["#cloud-config\na: '0644'\n"],
        &["#cloud-config\na: 2032-09-01\n"],
        &["#cloud-config\na: '2032-09-01'\n"],
        &["#cloud-config\na: '{{ b }}'\n"],
        &[
            "## template: jinja\n#cloud-config\na: '{{ b }}'\n",
            "## template: jinja\n#cloud-config\n\n# c\na: '{{ b }}'\n",
        ],
        &["## template: jinja\n#cloud-config\na: {{ b }}\n"],
        &["## template: jinja\n#cloud-config\na: {{ b }}\n# {{ c }}\n"],
        &["## template: jinja\n#cloud-config\n# {% if b %}\na: 1\n# {% endif %}\n"],
        &["## template: jinja\n#cloud-config\n# {% if c %}\na: 1\n# {% endif %}\n"],
        &["#!/bin/sh\ndate\n", "#!/bin/sh\n# It's late\n\ndate  # now\n  # Done\n"],
        &["#!/bin/sh -e\ndate\n"],
        &["#cloud-boothook\n#!/bin/sh\ndate\n", "#cloud-boothook\n#!/bin/sh\n# Early\ndate\n"],
        &["#!/usr/bin/env bash\ncat <<E\n# a\nE\n", "#!/usr/bin/env bash\ncat <<E # b\n# a\nE\n# c\n"],
        &["#!/usr/bin/env bash\ncat <<E\n# b\nE\n"],
        &["#!/bin/sh\n# a\nsed -n 2p $0\n"],
        &["#!/bin/sh\n# b\nsed -n 2p $0\n"],
        &["#!/usr/bin/python3\n# coding: utf-8\n"],
        &["#!/usr/bin/python3\n# coding: latin-1\n"],
    ];

    #[test]
    fn only_what_a_file_does_counts() {
        let mut digests = BTreeSet::new();
        for files in MEANINGS {
            files.iter().for_each(|file| assert_eq!(of_meaning(file), of_meaning(files[0]), "{file}"));
            assert!(digests.insert(of_meaning(files[0])), "{}", files[0]);
        }
        assert_eq!(of_meaning(MEANINGS[0][0]), None);
        let all = engine::sha256(json!(digests).to_string());
        assert_eq!(
            all, "c94f558f97539524ec11cbb6f5d49511417ea164f89e0afe13804dfff36d84e7",
            "another digest replaces users' machines"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_config_is_the_same_in_any_order_and_style(
            settings in prop::collection::btree_map("[a-c]{1,2}", "[a#: \n'é]{0,6}", 1..5),
            comment in "[a#:'\"|{ é]{0,8}",
        ) {
            let entry = |(key, value): (&String, &String)| format!("#{comment}\n\n{key}: {} #{comment}\n", json!(value));
            let commented: String = settings.iter().rev().map(entry).collect();
            let digest = |body: &str| of_meaning(&format!("{CONFIG}\n{body}\n"));
            prop_assert_eq!(digest(&commented), digest(&json!(settings).to_string()));
            prop_assert_ne!(digest(&commented), digest(&format!("{commented}d: 1")));
        }
    }
}
