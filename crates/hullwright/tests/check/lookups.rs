//! What `check` asks servers: images of a real registry, and published CRDs of a file server.

use serde_json::json;

use crate::lab::{Lab, Report, deployment, kustomization, object, queue, queue_crd, text};
use crate::servers::{FileServer, Registry};
use crate::support::Run;

/// Pushes `shop:1`, for arm64 and without a layer.
fn push(lab: &Lab, registry: &Registry) {
    let config = json!({"os": "linux", "architecture": "arm64"}).to_string();
    let digest = format!("sha256:{}", engine::sha256(&config));
    let media = "application/vnd.oci.image";
    let descriptor = json!({"mediaType": format!("{media}.config.v1+json"), "digest": digest, "size": config.len()});
    lab.files
        .write("config", config)
        .write("manifest", json!({"schemaVersion": 2, "config": descriptor, "layers": []}).to_string());
    let script = format!(
        "curl() {{ command curl --noproxy '*' -fsS \"$@\"; }}; at=http://{}/v2/shop
        upload=$(curl -X POST -w '%header{{location}}' $at/blobs/uploads/)
        curl -T config \"$upload&digest={digest}\"
        curl -T manifest -H 'Content-Type: {media}.manifest.v1+json' $at/manifests/1",
        registry.host
    );
    Run::of(lab.files.call("bash").args(["-ec", &script])).exits(0);
}

fn online(lab: &Lab, github: &FileServer) -> Report {
    let mut command = lab.files.command(&["-C", "after", "check", "--base-dir", "before", "--format", "json"]);
    command.env("HULLWRIGHT_CACHE_DIR", lab.files.path("cache")).env("HULLWRIGHT_GITHUB_MIRROR", &github.url);
    Report(Run::of(&mut command).exits(1).json())
}

#[test]
fn new_images_and_published_crds_are_looked_up_once() {
    let lab = Lab::project("workloads: {home: {flux: cluster, fluxVersion: '2.7'}}\ncheck: {architectures: [arm64]}");
    let (registry, refusing, github) =
        (Registry::start(None), FileServer::start(Some("never")), FileServer::start(None));
    let proxy = FileServer::start(None);
    push(&lab, &registry);
    let runs =
        |name: &str, image: &str, pod: &str| deployment(name, "  namespace: default", pod).replace("app:1", image);
    let (own, closed) = (&registry.host, refusing.url.trim_start_matches("http://"));
    let old = runs("old", &format!("{closed}/old:1"), "")
        + &queue("old", 1).replace("\nspec", "\n  namespace: default\nspec");
    let new = [
        runs("fine", &format!("{own}/shop:1"), ""),
        runs("tag", &format!("{own}/shop:2"), ""),
        runs("arch", &format!("{own}/shop:1"), "nodeSelector: {kubernetes.io/arch: amd64}"),
        runs("name", "Shop:1", ""),
        runs("closed", &format!("{closed}/shop:1"), ""),
        runs("proxied", &format!("{}/shop:1", proxy.url.trim_start_matches("http://")), ""),
        queue("large", 10).replace("\nspec", "\n  namespace: default\nspec"),
        object("other.example/v1", "Thing", "uninstalled", "  namespace: default"),
    ];
    lab.before("app/all.yaml", &old).after("app/all.yaml", &(old + &new.concat()));
    lab.both("cluster/app.yaml", &kustomization("app", "")).change(
        "cluster/app.yaml",
        "prune: true",
        "prune: true, retryInterval: 1m",
    );

    let size = json!({"type": "object", "additionalProperties": false, "properties": {"size": {"type": "integer", "maximum": 9}}});
    for file in ["lab.example/queue_v1.json", "other.example/thing_v1.json"] {
        github.files.write(
            &format!("datreeio/CRDs-catalog/raw/main/{file}"),
            json!({"type": "object", "properties": {"spec": size}}).to_string(),
        );
    }
    let of_flux = queue_crd()
        .replace("lab.example", "kustomize.toolkit.fluxcd.io")
        .replace("Queue", "Kustomization")
        .replace("queues", "kustomizations");
    let of_flux = of_flux.replace(
        "properties: {size: {type: integer, maximum: 9}}",
        "x-kubernetes-preserve-unknown-fields: true, properties: {retryInterval: {type: string, enum: [1h]}}",
    );
    github.files.write("fluxcd/flux2/releases/download/v2.7.0/install.yaml", of_flux);

    let report = online(&lab, &github);
    let expected = [
        "missing-image Deployment/arch",
        "missing-image Deployment/name",
        "missing-image Deployment/tag",
        "missing-kind Thing/uninstalled",
        "refused Kustomization/app",
        "refused Queue/large",
    ];
    assert_eq!(report.found(), expected);
    let warned: Vec<_> = report
        .list("findings")
        .iter()
        .filter(|one| one["severity"] == "warning")
        .map(|one| text(&one["object"]))
        .collect();
    assert_eq!(warned, ["Queue/large"], "the catalogue's version may not be the cluster's");
    assert!(report.unchecked("Deployment/closed").contains("whether the image"));
    assert!(report.unchecked("Deployment/proxied").ends_with("is no registry"));
    assert_eq!(refusing.asked("/old/"), [""; 0]);

    let asked = github.requests();
    drop(registry);
    let again = online(&lab, &github);
    assert_eq!(github.requests(), asked);
    assert!(again.found().contains(&expected[0].to_owned()), "an image that exists is remembered");
    assert!(again.unchecked("Deployment/tag").contains("cannot reach"), "one that is missing is not");
}
