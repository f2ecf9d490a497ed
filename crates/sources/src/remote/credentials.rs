//! What `helm registry login` and `docker login` have stored.

use std::path::PathBuf;

use docker_credential::DockerCredential;
use etcetera::BaseStrategy;

/// The names of Docker Hub. Its API is at the last.
pub(crate) const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];
/// Docker and Helm store Docker Hub's login under this name, and a credential helper knows no other.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";

/// One of Helm's own settings files: where `variable` says, or else `name` in Helm's folder.
pub(crate) fn helm_setting(variable: &str, name: &str) -> Option<PathBuf> {
    let given = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        let strategy = etcetera::base_strategy::choose_native_strategy().ok()?;
        Some(given("XDG_CONFIG_HOME").unwrap_or_else(|| strategy.config_dir()).join("helm"))
    };
    given(variable).or_else(|| Some(given("HELM_CONFIG_HOME").or_else(usual)?.join(name)))
}

/// The credential for the registry at `host`. This may run a credential helper.
pub(crate) fn stored(host: &str) -> Option<DockerCredential> {
    let call = system::log::Call::start(format_args!("run the credential helper for {host}, if there is one"));
    let servers = || DOCKER_HUB.contains(&host).then_some(DOCKER_HUB_SERVER).into_iter().chain([host]);
    let of_helm = |server| {
        let file = std::fs::File::open(helm_setting("HELM_REGISTRY_CONFIG", "registry/config.json")?).ok()?;
        docker_credential::get_credential_from_reader(file, server).ok()
    };
    let of_docker = |server| docker_credential::get_credential(server).ok();
    let found = servers().find_map(of_helm).or_else(|| servers().find_map(of_docker));
    call.end(if found.is_some() { "a login" } else { "no login" });
    let (DockerCredential::UsernamePassword(_, secret) | DockerCredential::IdentityToken(secret)) = found.as_ref()?;
    engine::secrets::register(secret);
    found
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const HELPER: &str = r#"#!/bin/sh
read -r server
[ "$server" = https://index.docker.io/v1/ ] && echo '{"Username": "me", "Secret": "hub-password"}'
"#;

    #[test]
    fn docker_hubs_helper_is_asked_under_the_name_that_docker_gave_it() {
        if std::env::var_os("HAS_TEST_HELPER").is_some() {
            for host in DOCKER_HUB {
                assert!(
                    matches!(stored(host), Some(DockerCredential::UsernamePassword(user, _)) if user == "me"),
                    "{host}"
                );
            }
            return assert!(stored("registry.example.com").is_none());
        }
        let folder = tempfile::tempdir().unwrap();
        let (home, helper) = (folder.path(), folder.path().join("docker-credential-test"));
        let config = serde_json::json!({"auths": {DOCKER_HUB_SERVER: {}}, "credsStore": "test"});
        fs_err::write(home.join("config.json"), config.to_string()).unwrap();
        fs_err::write(&helper, HELPER).unwrap();
        fs_err::set_permissions(&helper, std::fs::Permissions::from_mode(0o755)).unwrap();
        // Helpers are found through the environment, so the test runs again in one of its own.
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.arg("docker_hubs_helper").env_clear();
        again.envs(["HAS_TEST_HELPER", "HOME", "DOCKER_CONFIG", "PATH"].map(|name| (name, home)));
        let said = String::from_utf8(again.output().unwrap().stdout).unwrap();
        assert!(said.contains("ok. 1 passed"), "{said}");
    }
}
