//! Score-P's syntax for the values of variables. Case never matters.

/// Parses a boolean. As in Score-P, any integer but 0 is true. Score-P takes a misspelt word for
/// false, and we refuse it.
pub fn boolean(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" | "" => Ok(false),
        other => (other.parse::<i64>().map(|number| number != 0))
            .map_err(|_| "expected true, yes, on, false, no, off or an integer".to_owned()),
    }
}

/// A whole number of bytes, with an optional K, M, G, T, P or E and an optional B.
pub(super) fn size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &text[..text.len() - unit.len()];
    let unit = unit.trim_start();
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let power = ["", "k", "m", "g", "t", "p", "e"]
        .iter()
        .position(|&known| known == unit)
        .filter(|_| !digits.is_empty())
        .ok_or("expected a whole number with an optional unit, such as 16000k or 2G")?;
    let bytes = digits.parse::<u64>().ok();
    bytes
        .and_then(|count| count.checked_mul(1 << (10 * power)))
        .ok_or_else(|| "that is too large".to_owned())
}

/// Parses a list of names from `known`, applied from left to right; `~name` takes one away.
pub fn bitset(text: &str, known: &[(&str, u32)]) -> Result<u32, String> {
    let text = text.trim().to_ascii_lowercase();
    if matches!(text.as_str(), "no" | "none" | "false" | "off" | "0") {
        return Ok(0);
    }
    words(&text).try_fold(0, |set, word| {
        let name = word.strip_prefix('~').unwrap_or(word);
        match known.iter().find(|(known, _)| *known == name) {
            Some((_, bits)) if name == word => Ok(set | bits),
            Some((_, bits)) => Ok(set & !bits),
            None => {
                let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
                Err(format!("{name:?} is none of {}", names.join(", ")))
            }
        }
    })
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || ",:;".contains(c));
    words.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn booleans() {
        assert_eq!(
            ["true", "YES", " On", "7", "-1"].map(boolean),
            [const { Ok(true) }; 5]
        );
        assert_eq!(
            ["false", "0", "", "Off\r"].map(boolean),
            [const { Ok(false) }; 4]
        );
        for wrong in ["ture", "y", "1.0", "\"true\"", "true false"] {
            assert!(boolean(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn sizes() {
        assert_eq!(size("16000k"), Ok(16_384_000));
        assert_eq!(size("2 GB"), Ok(2 << 30));
        assert_eq!(size("512"), Ok(512));
        for wrong in ["1.5G", "G", "-1", "3 apples", "16E", "99999999999999999999"] {
            assert!(size(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn bitsets() {
        let known = [("a", 1), ("b", 2), ("all", 3)];
        assert_eq!(bitset("A, b", &known), Ok(3));
        assert_eq!(bitset("all;~a", &known), Ok(2));
        assert_eq!(bitset("~a:a", &known), Ok(1));
        assert_eq!(bitset("None", &known), Ok(0));
        assert_eq!(
            bitset("a c", &known).unwrap_err(),
            "\"c\" is none of a, b, all"
        );
    }
}
