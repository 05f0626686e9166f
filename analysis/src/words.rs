//! Text for people. Names come from the measured program, so they may hold anything.

/// Whether a character would steer a terminal, end a line, or turn the text around it.
pub fn is_disruptive(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Gives `text` with its [disruptive](is_disruptive) characters escaped.
pub fn printable(text: &str) -> String {
    let mut result = String::new();
    for character in text.chars() {
        if is_disruptive(character) {
            result.extend(character.escape_default());
        } else {
            result.push(character);
        }
    }
    result
}

/// Shortens a name to fit into a sentence.
pub fn shortened(name: &str) -> String {
    elided(name, 60)
}

/// Cuts a name to at most `width` characters. It keeps both ends, since C++ names often differ only
/// in the last.
pub fn elided(name: &str, width: usize) -> String {
    let characters: Vec<_> = name.chars().collect();
    if characters.len() <= width {
        return name.to_owned();
    }
    let head = &characters[..width / 2];
    let tail = &characters[characters.len() - width / 2 + 1..];
    head.iter().chain(&['…']).chain(tail).collect()
}

/// Gives a count with its noun, as in "1 process" and "2 processes".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Lists the first few of `count` ranks.
pub fn listed(ranks: impl Iterator<Item = u32>, count: usize) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = ranks.take(SHOWN).map(|rank| rank.to_string()).collect();
    match count.saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
