//! Whole numbers that are added and subtracted, as in `${var.host_no + 1}`.

/// The terms of `text`, each with whether it is subtracted. A minus needs spaces around it, as names may hold one.
pub(crate) fn terms(text: &str) -> Vec<(bool, &str)> {
    let signed = text.split('+').flat_map(|part| part.split(" - ").enumerate());
    signed.map(|(place, term)| (place > 0, term.trim())).collect()
}

/// The sum of `terms`, in which `variable` gives the text of each `var.NAME`. The error is for users.
pub(crate) fn add<'a>(terms: &[(bool, &str)], variable: impl Fn(&str) -> Option<&'a str>) -> Result<i64, String> {
    terms.iter().try_fold(0i64, |sum, (is_subtracted, term)| {
        let number: i64 = match term.strip_prefix("var.") {
            Some(name) => {
                let text = variable(name).ok_or_else(|| format!("there is no variable `{name}`"))?;
                text.parse().map_err(|_| format!("`{name}` is not a whole number"))?
            }
            None => term.parse().map_err(|_| format!("`{term}` is neither a whole number nor a variable"))?,
        };
        let sum = if *is_subtracted { sum.checked_sub(number) } else { sum.checked_add(number) };
        sum.ok_or_else(|| "this sum is out of range".to_owned())
    })
}
