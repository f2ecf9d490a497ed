//! A machine's cloud-init data, for providers that write the meta-data themselves.

use anyhow::{Result, bail};
use engine::{Finding, Location};
use model::Tags;
use project::Project;
use serde_json::{Value, json};

use super::Seed;
use super::{BOOTHOOK, CONFIG, TEMPLATE, config};
use crate::UserData;

/// cloud-init runs what it finds here, once.
const SCRIPT: &str = "/var/lib/cloud/scripts/per-instance/hullwright-userdata";

/// For a provider that passes user data on unread.
pub(crate) fn archive(mut seed: Seed, tags: &Tags) -> String {
    seed.ours["hostname"] = json!(tags.name);
    seed.user_data()
}

/// One cloud-config mapping, for a provider that reads user data and adds to it, as Multipass does.
///
/// The image's default account stays, because such a provider logs in with it.
pub(crate) fn mapping(seed: &Seed, tags: &Tags) -> Result<String> {
    let (theirs, mut ours) = (seed.theirs.clone(), seed.ours.clone());
    ours["hostname"] = json!(tags.name);
    let mut config = match theirs {
        Some(script) if script.starts_with("#!") => {
            json!({"write_files": [{"path": SCRIPT, "permissions": "0700", "content": script}]})
        }
        Some(text) if text.starts_with(CONFIG) => config::load(&yaml::parse_one(&text)?, |bare| bare.into()),
        Some(_) => bail!("this provider takes only a #cloud-config file or a script"),
        None => json!({}),
    };
    let mut account = ours["user"].clone();
    account["ssh_authorized_keys"] = ours["ssh_authorized_keys"].clone();
    config["users"] = match config["users"].take() {
        Value::Null => json!(["default", account]),
        Value::Array(users) => users.into_iter().chain([account]).collect(),
        other => json!([other, account]),
    };
    for key in ["hostname", "ssh_keys", "disable_root", "manage_etc_hosts"] {
        if config[key].is_null() {
            config[key] = ours[key].clone();
        }
    }
    Ok(format!("{CONFIG}\n{}\n", without_template_marks(&config)))
}

/// Modules often render user data as a template. These escapes read the same, and the template leaves them alone.
fn without_template_marks(config: &Value) -> String {
    config.to_string().replace("${", r"\u0024{").replace("%{", r"\u0025{")
}

/// The pools' cloud-init files that [`mapping`] cannot take.
pub(crate) fn unmappable(project: &Project) -> Vec<Finding> {
    let refuse = |pool: &String| {
        let UserData { text, file, .. } = UserData::of_pool(project, pool).ok()??;
        let (line, what, hint) = if text.starts_with(TEMPLATE) || text.starts_with(BOOTHOOK) {
            (1, "no template and no boothook", "use a #cloud-config file or a script")
        } else if text.starts_with(CONFIG) {
            let tag = yaml::tags(&text).into_iter().find(|tag| tag.name == "binary")?;
            (tag.line, "no `!!binary`", "remove the tag, and write `encoding: b64`, or `gz+b64` in place of `gzip`")
        } else {
            return None;
        };
        Some(Finding::error("userdata", format!("this provider takes {what}")).hint(hint).at(Location::new(file, line)))
    };
    project.spec.machines.keys().filter_map(refuse).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_template_mark_is_left_and_no_text_changes(text in r#"[$%{}\\"a\n]{0,12}"#) {
            let config = json!({"runcmd": [text], text: {}});
            let written = without_template_marks(&config);
            let has_mark = written.contains("${") || written.contains("%{");
            prop_assert!(!has_mark);
            prop_assert_eq!(yaml::parse_one(&written).unwrap().to_json(), config);
        }
    }
}
