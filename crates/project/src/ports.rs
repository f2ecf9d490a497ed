//! A pool's `ports`.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decode::NumbersAsText;

/// A port that is open, for TCP and UDP.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "NumbersAsText")]
#[schemars(with = "Written")]
pub struct Port {
    /// Its number.
    pub port: u16,
    /// Who may reach it. None means everyone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Vec<Ipv4Net>>,
}

/// A port, or a port and who may reach it.
#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[allow(dead_code, reason = "it gives the schema; reading by hand tells what exactly is wrong")]
enum Written {
    Open(u16),
    Limited { port: u16, from: Option<Vec<String>> },
}

impl TryFrom<NumbersAsText> for Port {
    type Error = String;

    fn try_from(NumbersAsText(written): NumbersAsText) -> Result<Self, String> {
        let Value::Object(keys) = &written else { return Ok(Self { port: number(&written)?, from: None }) };
        if let Some(unknown) = keys.keys().find(|key| !["port", "from"].contains(&key.as_str())) {
            return Err(format!("unknown key `{unknown}`; a port has `port` and `from`"));
        }
        let from = match keys.get("from") {
            None => None,
            Some(Value::Array(ranges)) if !ranges.is_empty() => {
                Some(ranges.iter().map(range).collect::<Result<_, _>>()?)
            }
            // Read as "everyone", a list that a variable left empty would open the port.
            Some(_) => return Err("`from` must list at least one range, such as [192.0.2.0/24]".to_owned()),
        };
        Ok(Self { port: number(keys.get("port").ok_or("`port` is missing")?)?, from })
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn number(written: &Value) -> Result<u16, String> {
    let text = text(written);
    text.parse().ok().filter(|port| *port != 0).ok_or_else(|| format!("`{text}` is not a port from 1 to 65535"))
}

fn range(written: &Value) -> Result<Ipv4Net, String> {
    let text = text(written);
    match text.parse::<Ipv4Net>().or_else(|_| text.parse::<Ipv4Addr>().map(Into::into)) {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => Err(format!("`{text}` is ambiguous: write {} or {}", range.addr(), range.trunc())),
        Err(_) => Err(format!("`{text}` is not an IPv4 address or range, such as 192.0.2.0/24")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_port_is_never_more_open_than_was_written() {
        let one = Port::try_from(NumbersAsText(json!({"port": "443", "from": ["192.0.2.7"]}))).unwrap();
        assert_eq!(one, Port { port: 443, from: Some(vec!["192.0.2.7/32".parse().unwrap()]) });
        for (written, cause) in [
            (json!({"port": 443, "from": []}), "at least one"),
            (json!({"port": 443, "from": null}), "at least one"),
            (json!({"port": 443, "form": ["192.0.2.7"]}), "unknown key `form`"),
            (json!({"port": 443, "from": ["192.0.2.7/24"]}), "write 192.0.2.7 or 192.0.2.0/24"),
            (json!(0), "not a port"),
            (json!("80-90"), "not a port"),
        ] {
            assert!(Port::try_from(NumbersAsText(written.clone())).unwrap_err().contains(cause), "{written}");
        }
    }
}
