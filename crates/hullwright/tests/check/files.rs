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
    fn so_is_one_in_a_base_or_in_a_folder_that_is_called_like_its_namespace() {
        let lab = Lab::flux();
        let note = |name| config_map(name, "  namespace: default");
        lab.both("app/kustomization.yaml", "namespace: shop\nresources: [../base/one, shop/one.yaml]\n");
        lab.both("app/shop/one.yaml", &note("own")).after("app/shop/new.yaml", &note("new"));
        lab.both("base/one/kustomization.yaml", "resources: [one.yaml]").both("base/one/one.yaml", &note("one"));
        lab.after("base/one/more.yaml", &note("more")).after("base/by-hand/hand.yaml", &note("hand"));
        lab.after("base/two/kustomization.yaml", "resources: [two.yaml]").after("base/two/two.yaml", &note("two"));
        assert_eq!(lab.check(0).found(), ["more", "new", "two"].map(|name| format!("not-deployed ConfigMap/{name}")));
    }

    #[test]
    fn a_files_name_and_its_values_tell_whether_it_is_secret() {
        let lab = Lab::flux();
        lab.both("app/one.yaml", &config_map("one", "  namespace: default"));
        lab.both(".sops.yaml", "creation_rules: [{path_regex: 'keys/.*'}, {age: key}]");
        lab.after("keys/a.example.yaml", &secret("example", "word")).after("other/a.yaml", &secret("meant", "word"));
        let filled = ["$PIN", "ref+vault://a#b", "vault:a#b"].map(|value| secret("filled", value)).concat();
        let of_argo = "  labels: {argocd.argoproj.io/secret-type: repository}\nstringData: {type: helm, url: a}";
        lab.after("keys/filled.yaml", &(filled + &object("v1", "Secret", "charts", of_argo)));
        lab.after("other/a.sops.yaml", &secret("named", "word")).after("other/db.sops.env", "PIN=b4n4n4\n");
        assert_eq!(lab.check(1).found(), ["unencrypted-secret", "unencrypted-secret Secret/named"]);
        assert!(!lab.check_with(&[]).exits(1).says("other/db.sops.env has `PIN`").stdout.contains("b4n4n4"));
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
