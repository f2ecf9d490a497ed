//! Keeping messages short.

/// The first few of `names`, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 4;
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}

/// `text`, cut to about `limit` characters.
pub fn shorten(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
