//! Turns a pattern for a C++ declaration, as Score-P's plug-in for GCC names a function, into
//! patterns for the function's demangled symbol.
//!
//! ```text
//! double Solver::dot(const Vec&, int)                       Solver::dot(?*,*int*)*
//! void Vec<T, N>::add(T) [with T = long int; int N = 3]     Vec<long, 3>::add(?*)*
//! T sum(const T*) [with T = double]                         * sum<double>(?*)*
//! ```

/// A template parameter or an alias, and a pattern for what it stands for.
type Binding<'a> = (&'a str, String);

pub fn demangled_patterns(pattern: &str) -> Vec<String> {
    let with_casts = pattern
        .split_inclusive(is_separator)
        .map(with_cast)
        .collect();
    let mut patterns = of_declaration(pattern);
    patterns.extend(Some(with_casts).filter(|it| it != pattern));
    patterns
}

/// GCC's tools write a template argument as `8ul`, and our names have `(unsigned long)8`.
fn with_cast(piece: &str) -> String {
    let (word, digits) = (
        piece.trim_end_matches(is_separator),
        piece.find(|it: char| !it.is_ascii_digit()),
    );
    let (number, suffix) = word.split_at(digits.unwrap_or(word.len()));
    let kind = match suffix {
        _ if number.is_empty() => return piece.to_owned(),
        "u" => "unsigned int",
        "l" => "long",
        "ul" => "unsigned long",
        _ => return piece.to_owned(),
    };
    format!("({kind}){number}{}", &piece[word.len()..])
}

fn of_declaration(pattern: &str) -> Vec<String> {
    let pattern = pattern.replace("\\ ", " ");
    let (declaration, bindings) = pattern.split_once(" \\[with ").unwrap_or((&pattern, ""));
    let (head, tail) = declaration.split_at(declaration.find('(').unwrap_or(declaration.len()));
    let Some(name) = without_return_type(head) else {
        return Vec::new();
    };
    let name = name.replace("{anonymous}", "(anonymous namespace)");
    let bindings = bindings.trim_end_matches([']', '\\', '*']).split("; ");
    let bindings: Vec<_> = bindings.filter_map(binding).collect();
    let (bound, parameters) = (substitute(&name, &bindings), parameters(tail));

    // A function's own template parameters come first, and look like the aliases that may follow.
    let is_unused = |(key, _): &&Binding| name.split(is_separator).all(|word| word != *key);
    let own: Vec<_> = bindings.iter().take_while(is_unused).collect();
    let mut arguments: Vec<_> = (1..=own.len().min(16))
        .map(|count| {
            own[..count]
                .iter()
                .map(|it| &*it.1)
                .collect::<Vec<_>>()
                .join(", ")
        })
        .collect();
    arguments.extend(bindings.is_empty().then(|| "*".to_owned()));
    let templates = arguments.iter().map(|it| match parameters.is_empty() {
        true => format!("* {bound}"),
        false => format!("* {bound}<{it}>{parameters}"),
    });
    templates.chain([format!("{bound}{parameters}")]).collect()
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

/// Gives `None` if `head` has no return type, or no name behind it.
fn without_return_type(head: &str) -> Option<&str> {
    let mut depth = 0;
    let blank = head.rfind(|letter| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        letter == ' ' && depth <= 0
    })?;
    let (before, name) = (&head[..blank], &head[blank + 1..]);
    let is_name = !name.is_empty() && !name.starts_with(['*', '?']);
    (is_name && !before.ends_with("operator")).then_some(name)
}

/// Reads `T = long int`, or `unsigned int N = 3`.
fn binding(text: &str) -> Option<Binding<'_>> {
    let (left, value) = text.split_once(" = ")?;
    let (kind, key) = left.rsplit_once(' ').unwrap_or(("", left));
    let value = match kind {
        "" if value.contains(['<', '{']) || value.starts_with("const ") => demangled_type(value),
        "" => integer_type(value),
        "int" | "bool" => value.to_owned(),
        _ => format!("({}){value}", integer_type(kind)),
    };
    Some((key, value))
}

/// Makes `unsigned long` of `long unsigned int`, and leaves other types as they are.
fn integer_type(declared: &str) -> String {
    match (
        declared.strip_suffix(" unsigned int"),
        declared.strip_suffix(" int"),
    ) {
        (Some(length), _) => format!("unsigned {length}"),
        (_, Some(length)) if length != "unsigned" => length.to_owned(),
        _ => declared.to_owned(),
    }
}

fn substitute(name: &str, bindings: &[Binding]) -> String {
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(is_separator);
        let bound = bindings.iter().find(|(key, _)| *key == word);
        bound.map_or(word, |(_, value)| value).to_owned() + &piece[word.len()..]
    };
    name.split_inclusive(is_separator).map(replace).collect()
}

fn parameters(tail: &str) -> String {
    match tail.get(1..).and_then(|it| it.split_once(')')) {
        None => tail.to_owned(),
        Some(("", _)) => "()*".to_owned(),
        Some((list, _)) => {
            let types: Vec<_> = list.split(',').map(demangled_type).collect();
            format!("({})*", types.join(","))
        }
    }
}

/// GCC spells a type as the source does, and a symbol has what an alias stands for. So only the name
/// of a template or of a built-in type is known to be in both.
fn demangled_type(declared: &str) -> String {
    const BUILT_IN: [&str; 7] = ["bool", "char", "double", "float", "long", "short", "int"];
    let (outer, arguments) = declared.split_at(declared.find('<').unwrap_or(declared.len()));
    let mut words = outer.split(is_separator);
    let known = match arguments {
        "" => words.find(|word| BUILT_IN.contains(word)),
        _ => words.next_back(),
    };
    known.map_or("?*".to_owned(), |word| format!("*{word}*"))
}
