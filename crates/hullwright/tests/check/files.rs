//! Files that go nowhere, and Secrets that should be encrypted.

use crate::lab::{Lab, config_map, object, place, text};

fn secret(name: &str, value: &str) -> String {
    object("v1", "Secret", name, &format!("  namespace: default\nstringData: {{pin: '{value}'}}"))
}

/// No unit changes, so no server starts.
mod pure {
    use super::*;

    #[test]
    fn a_new_manifest_that_no_unit_includes_is_named() {
        let lab = Lab::flux();
        let note = |name| config_map(name, "  namespace: default");
        lab.both("app/kustomization.yaml", "resources:\n- one.yaml\n# - later.yaml\n")
            .both("app/one.yaml", &note("one"));
        lab.both("app/old.yaml", &note("old"))
            .after("app/later.yaml", &note("later"))
            .after("docs/sample.yaml", &note("sample"));
        lab.after("app/values.yaml", "replicas: 2\n")
            .after("app/new.yaml", &format!("\u{feff}{}", note("new").replace('\n', "\r\n")));
        lab.both("app/team/README.md", "").after("app/team/shop/kustomization.yaml", "resources: [shop.yaml]\n");
        let report = lab.after("app/team/shop/shop.yaml", &note("shop")).check(0);
        let places: Vec<_> =
            report.list("findings").iter().map(|one| format!("{} {}", text(&one["rule"]), place(one))).collect();
        assert_eq!(places, ["not-deployed app/new.yaml:2", "not-deployed app/team/shop/shop.yaml:2"]);
    }

    #[test]
    fn a_secret_in_the_clear_fails_where_sops_should_have_encrypted_it() {
        let lab = Lab::flux();
        lab.both("app/one.yaml", &config_map("one", "  namespace: default"));
        lab.both(".sops.yaml", "creation_rules: [{path_regex: '\\.sops\\.yaml$'}]");
        lab.both("keys/old.sops.yaml", &secret("old", "known")).after("keys/plain.yaml", &secret("plain", "meant"));
        lab.after("keys/filled.sops.yaml", &secret("filled", "${PIN}"))
            .after("keys/new.sops.yaml", &secret("new", "b4n4n4"));
        assert_eq!(lab.check(1).found(), ["unencrypted-secret Secret/new"]);
        assert!(!lab.check_with(&[]).exits(1).says("keys/new.sops.yaml:3").stdout.contains("b4n4n4"));
    }

    #[test]
    fn the_keys_that_change_in_a_sops_file_are_named() {
        let lab = Lab::flux();
        let file = |values: &[(&str, &str)]| {
            let lines = values.iter().map(|(key, data)| format!("{key}: ENC[AES256_GCM,data:{data},type:str]\n"));
            lines.collect::<String>() + &format!("sops: {{mac: 'ENC[AES256_GCM,data:{}]'}}\n", values[0].1)
        };
        lab.both("app/one.yaml", &config_map("one", "  namespace: default"));
        lab.before("keys.sops.yaml", &file(&[("pin", "a"), ("user", "b"), ("old", "c")]));
        lab.after("keys.sops.yaml", &file(&[("pin", "z"), ("user", "b"), ("new", "c")]));
        lab.check_with(&[]).exits(0).says("Encrypted keys.sops.yaml: adds new; changes pin; removes old\n");
    }
}
