//! Takes a demangled C++ name apart, as far as short names need that.

/// What lies between two `::`.
pub struct Segment<'a> {
    /// The identifier, or `{lambda` for a lambda.
    pub word: &'a str,
    pub template_arguments: Vec<&'a str>,
}

impl Segment<'_> {
    pub fn is_lambda(&self) -> bool {
        self.word.starts_with(['{', '$'])
    }
}

/// Gives the segments of a type or a function, without its return type. Text that is neither gives
/// `None`.
pub fn parse(name: &str) -> Option<Vec<Segment<'_>>> {
    split(without_return_type(name)?, "::")?
        .into_iter()
        .map(segment)
        .collect()
}

/// Only a function that is a template has its return type in its name.
pub fn without_return_type(name: &str) -> Option<&str> {
    let mut rest = name;
    for word in split(name, " ")? {
        let is_template = |segment: &&str| segment.contains(">(");
        if split(word, "::")?.iter().any(is_template) {
            return Some(rest.trim_start_matches(['*', '&']));
        }
        if word.ends_with(')') && !word.starts_with("decltype") && !word.starts_with('(') {
            break;
        }
        rest = rest.get(word.len() + 1..).unwrap_or_default();
    }
    Some(name)
}

fn segment(text: &str) -> Option<Segment<'_>> {
    let is_in_word = |it: char| it.is_alphanumeric() || matches!(it, '_' | '$' | '{' | '~');
    let is_operator = text
        .strip_prefix("operator")
        .is_some_and(|it| it.starts_with(|it| "+-*/%^&|=![".contains(it)));
    let end = text.find(|it| {
        if is_operator {
            "<(".contains(it)
        } else {
            !is_in_word(it)
        }
    });
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    let rest = rest.trim_end_matches(['&', ' ']).trim_end_matches(" const");
    let is_opened = rest.starts_with(['<', '(']) || rest.starts_with("[abi:");
    let is_whole = rest.is_empty() || (is_opened && rest.ends_with(['>', ')', ']']));
    (!word.is_empty() && (is_whole || word.starts_with('{'))).then_some(())?;
    let template_arguments = match rest.strip_prefix('<') {
        Some(inside) => split(&inside[..closing(inside)?], ", ")?,
        None => Vec::new(),
    };
    Some(Segment {
        word,
        template_arguments,
    })
}

/// The depth of brackets after each byte.
fn depths(text: &str) -> impl Iterator<Item = isize> {
    text.bytes().scan(0, |depth, byte| {
        *depth += isize::from(b"<([{".contains(&byte)) - isize::from(b">)]}".contains(&byte));
        Some(*depth)
    })
}

/// Finds the bracket that closes one which has been opened before `text`.
fn closing(text: &str) -> Option<usize> {
    depths(text).position(|depth| depth < 0)
}

/// Splits at each `separator` outside all brackets. Gives `None` if the brackets do not match.
fn split<'a>(text: &'a str, separator: &str) -> Option<Vec<&'a str>> {
    let (mut parts, mut start, mut last_depth) = (Vec::new(), 0, 0);
    for (at, depth) in depths(text).enumerate() {
        (depth >= 0).then_some(())?;
        if depth == 0 && at >= start && text.as_bytes()[at..].starts_with(separator.as_bytes()) {
            parts.push(text[start..at].trim());
            start = at + separator.len();
        }
        last_depth = depth;
    }
    parts.push(text[start..].trim());
    (last_depth == 0).then_some(parts)
}
