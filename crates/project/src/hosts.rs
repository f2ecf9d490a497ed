//! A pool's `hosts`, and the logins to them.

use std::fmt;
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// `[user@]host[:port]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Login {
    /// The account, unless `ssh.user` or the SSH configuration decides.
    pub user: Option<String>,
    /// A name, an IPv4 address or an alias from the SSH configuration.
    pub host: String,
    /// The port, unless the SSH configuration decides.
    pub port: Option<u16>,
}

/// One of a pool's `hosts`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "WrittenHost")]
pub struct PoolHost {
    /// The way to it.
    pub login: Login,
    /// Its machine's name, in place of the pool's `hostname`.
    pub name: Option<String>,
    /// Where the other nodes reach it.
    pub address: Option<Ipv4Addr>,
}

/// A host as `[user@]host[:port]`, alone or with more about it.
#[derive(JsonSchema)]
#[serde(untagged)]
#[allow(dead_code, reason = "it gives the schema; reading by hand tells what exactly is wrong")]
enum WrittenHost {
    Login(String),
    Detailed(DetailedHost),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DetailedHost {
    /// `[user@]host[:port]`.
    host: String,
    /// Its machine's name. By default, the pool's `hostname` with the host for `${index}`.
    name: Option<String>,
    /// Where the other nodes reach it. By default, the address of its own that SSH arrives at.
    address: Option<Ipv4Addr>,
}

impl TryFrom<Value> for PoolHost {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let DetailedHost { host, name, address } = match written {
            Value::String(host) => DetailedHost { host, name: None, address: None },
            Value::Object(_) => serde_json::from_value(written).map_err(|error| error.to_string())?,
            other => return Err(format!("expected [user@]host[:port] or {{host: …}}, found `{other}`")),
        };
        Ok(Self { login: host.try_into()?, name, address })
    }
}

impl TryFrom<String> for Login {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // ssh puts these words into the user's `ProxyCommand`, which a shell reads.
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let (user, rest) = text.trim().split_once('@').map_or((None, text.trim()), |(user, rest)| (Some(user), rest));
        let (host, port) = rest.split_once(':').map_or((rest, None), |(host, port)| (host, Some(port.parse::<u16>())));
        match port.transpose() {
            Ok(port) if port != Some(0) && is_word(host) && user.is_none_or(is_word) => {
                Ok(Self { user: user.map(str::to_owned), host: host.to_owned(), port })
            }
            _ => Err(format!("`{text}` is not [user@]host[:port], with a name, an IPv4 address or an SSH alias")),
        }
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        write!(f, "{user}{}{port}", self.host)
    }
}

impl From<Login> for String {
    fn from(login: Login) -> Self {
        login.to_string()
    }
}

impl Login {
    /// What stands for `${index}` in its name. A place in the list would rename hosts when one before them is removed.
    pub(crate) fn index(&self) -> String {
        let is_address = self.host.parse::<Ipv4Addr>().is_ok();
        let host = if is_address { &self.host } else { self.host.split('.').next().unwrap_or_default() };
        let port = self.port.filter(|port| *port != 22).map(|port| format!("-{port}")).unwrap_or_default();
        host.to_lowercase().replace(['.', '_'], "-").trim_matches('-').to_owned() + &port
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_login_reads_back_and_is_never_an_option_or_a_command(text in "([a-b_$-]{0,3}@)?[a-b1.; -]{0,5}(:[0-9]{0,6})?") {
            if let Ok(login) = Login::try_from(text) {
                let written = login.to_string();
                prop_assert!(!login.host.starts_with('-') && !written.starts_with('-') && !written.contains([' ', ';', '$']));
                prop_assert_eq!(Login::try_from(written), Ok(login));
            }
        }
    }

    #[test]
    fn a_name_comes_from_the_host() {
        for (text, index) in [("pi@Rack_1.lan", "rack-1"), ("192.0.2.7:22", "192-0-2-7"), ("gate:2201", "gate-2201")] {
            assert_eq!(Login::try_from(text.to_owned()).unwrap().index(), index);
        }
    }
}
