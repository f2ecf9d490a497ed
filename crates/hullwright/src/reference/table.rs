//! Markdown tables.

pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cell = |text: String| text.replace('|', "\\|").replace('\n', " ");
    let rows: String = rows.into_iter().map(|row| format!("| {} |\n", row.map(cell).join(" | "))).collect();
    if rows.is_empty() { rows } else { format!("\n| {} |\n|{}\n{rows}", headings.join(" | "), "---|".repeat(N)) }
}
