//! The name of a container image, as a container runtime reads it.

use regex::regex;

/// `[HOST/]NAME[:TAG][@DIGEST]`, with the defaults filled in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// The registry, perhaps with a port.
    pub host: String,
    pub(crate) name: String,
    /// The digest, or else the tag.
    pub(crate) reference: String,
}

impl Image {
    /// Nothing if a runtime would refuse `text`.
    pub fn parse(text: &str) -> Option<Self> {
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (host, rest) = text.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or(("docker.io", text));
        let form = regex!(
            r"^([a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*)(?::((?-u:\w[\w.-]{0,127})))?(?:@(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}))?$"
        );
        let parts =
            form.captures(rest).filter(|_| regex!(r"^([A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\])(:[0-9]+)?$").is_match(host))?;
        let library = if host == "docker.io" && !parts[1].contains('/') { "library/" } else { "" };
        let reference = parts.get(3).or(parts.get(2)).map_or("latest", |part| part.as_str());
        Some(Self { host: host.to_owned(), name: format!("{library}{}", &parts[1]), reference: reference.to_owned() })
    }

    /// Whether its registry has a name that is reserved for examples, and so exists nowhere.
    pub fn is_example(&self) -> bool {
        regex!(r"(^|\.)(example|invalid|example\.(com|net|org))(:[0-9]+)?$").is_match(&self.host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_a_runtime_reads_them() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (text, expected) in [
            ("nginx", "docker.io library/nginx latest"),
            ("acme/shop:1.0", "docker.io acme/shop 1.0"),
            ("localhost/shop", "localhost shop latest"),
            ("registry.example:5000/a/b_c:V1", "registry.example:5000 a/b_c V1"),
            (&format!("shop:1@{digest}"), &format!("docker.io library/shop {digest}")),
        ] {
            let image = Image::parse(text).unwrap();
            assert_eq!(format!("{} {} {}", image.host, image.name, image.reference), expected);
        }
        for text in
            ["", "Shop", "shop:", "shop:1:2", "shop:1+a", "shop@sha256:ab", "a.b/../c", "a@b.c/d", "https://a.b/c"]
        {
            assert_eq!(Image::parse(text), None, "{text}");
        }
    }
}
