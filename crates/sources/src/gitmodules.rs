//! The list of a repository's submodules. It is read here, since git would follow an `include` in it.

pub(crate) const FILE_NAME: &str = ".gitmodules";

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Submodule {
    pub path: String,
    url: String,
}

impl Submodule {
    /// Its address, which may be written relative to that of the repository.
    pub fn url(&self, repository: &str) -> String {
        if !self.url.starts_with("./") && !self.url.starts_with("../") {
            return self.url.clone();
        }
        let (mut base, mut rest) = (repository.trim_end_matches('/'), self.url.trim_start_matches("./"));
        let host_end = base.find("://").map_or(0, |scheme| scheme + 3);
        while let Some(after) = rest.strip_prefix("../") {
            rest = after;
            base = match (base[host_end..].rfind('/'), base.find(':').filter(|_| host_end == 0)) {
                (Some(slash), _) => &base[..host_end + slash],
                (None, Some(colon)) => &base[..=colon],
                (None, None) => base,
            };
        }
        format!("{base}{}{rest}", if base.ends_with(':') { "" } else { "/" })
    }
}

pub(crate) fn parse(text: &str) -> Vec<Submodule> {
    let mut modules = Vec::<Submodule>::new();
    for line in text.lines().map(str::trim) {
        if line.starts_with('[') {
            modules.push(Submodule::default());
        } else if let Some((module, (key, value))) = modules.last_mut().zip(line.split_once('=')) {
            let value = value.trim().trim_matches('"').to_owned();
            match key.trim().to_lowercase().as_str() {
                "path" => module.path = value,
                "url" => module.url = value,
                _ => {}
            }
        }
    }
    modules.retain(|module| !module.path.is_empty());
    modules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_address_stays_on_the_host() {
        for (repository, url, expected) in [
            ("https://git.example.com/a/b.git/", "../c.git", "https://git.example.com/a/c.git"),
            ("https://git.example.com/a/b", "../../../../c", "https://git.example.com/c"),
            ("git@git.example.com:a/b", "../../c/d", "git@git.example.com:c/d"),
            ("https://git.example.com/a", "./b", "https://git.example.com/a/b"),
            ("https://git.example.com/a", "ssh://other.example.com/b", "ssh://other.example.com/b"),
        ] {
            let modules = parse(&format!("[submodule \"x\"]\n\tpath = lib/x\n\turl = {url}\n"));
            assert_eq!((modules[0].path.as_str(), modules[0].url(repository).as_str()), ("lib/x", expected));
        }
    }
}
