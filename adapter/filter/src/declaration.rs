//! Holds a rule for a C++ declaration, as Score-P's plug-in for GCC names a function, against the
//! function's demangled symbol.
//!
//! ```text
//! double Solver::dot(const Vec&, size_t) const            Solver::dot(Vec const&, unsigned long) const
//! void Vec<T, N>::add(T) [with T = long int; int N = 3]   Vec<long, 3>::add(long)
//! T sum(const T*) [with T = double]                       double sum<double>(double const*)
//! ```

/// A template parameter or an alias, and a pattern for what it stands for.
type Binding<'a> = (&'a str, String);

/// This stands for a template parameter in a function's parameters. The head tells what it is bound to.
const ANY_TYPE: &str = "auto";

#[derive(Debug)]
pub struct Declaration {
    /// Patterns for what a demangled symbol has before its parameters.
    heads: Vec<String>,
    /// This is `None` if the rule leaves the parameters open.
    parameters: Option<Vec<String>>,
    /// This is `None` if the rule ends in a wildcard.
    is_const: Option<bool>,
}

impl Declaration {
    /// Gives `None` for a pattern that has no return type and names no constructor or destructor.
    pub fn parse(pattern: &str) -> Option<Self> {
        let pattern = pattern.replace("\\ ", " ");
        let (declaration, bindings) = pattern.split_once(" \\[with ").unwrap_or((&pattern, ""));
        let (head, parameters, tail) = split(declaration);
        let name = without_return_type(head)?.replace("{anonymous}", "(anonymous namespace)");
        let bindings = bindings
            .split("\\]")
            .next()?
            .trim_end_matches(']')
            .split("; ");
        let bindings: Vec<_> = bindings.filter_map(binding).collect();
        let is_named = |parameter: &String| words(parameter).next().is_some() || parameter == "...";
        let is_pack = |parameter: &String| parameter.ends_with(" ...");
        let parameters = parameters.filter(|all| all.iter().all(|it| is_named(it) && !is_pack(it)));
        let any_type = |word: &str| {
            bindings
                .iter()
                .any(|it| it.0 == word)
                .then(|| ANY_TYPE.to_owned())
        };
        let unbound = |all: Vec<String>| all.iter().map(|it| replace_words(it, any_type)).collect();
        Some(Self {
            heads: heads(&name, &bindings),
            parameters: parameters.map(unbound),
            is_const: (!tail.ends_with('*')).then(|| tail.contains("const")),
        })
    }

    /// Whether the demangled `name` is of this function. A function with C linkage has a bare name.
    pub fn names(&self, name: &str, is_match: impl Fn(&str, &str) -> bool) -> bool {
        let name = name.replace("[abi:cxx11]", "");
        let (head, parameters, tail) = split(&name);
        let agree = |(declared, found): (&Vec<String>, Vec<String>)| {
            declared.len() == found.len()
                && declared.iter().zip(&found).all(|(a, b)| may_be(a, b))
                && self.is_const.is_none_or(|it| it == tail.contains("const"))
        };
        self.heads.iter().any(|it| is_match(it, head))
            && self.parameters.as_ref().zip(parameters).is_none_or(agree)
    }
}

/// GCC's tools write a template argument as `8ul`, and our names have `(unsigned long)8`.
pub fn with_casts(pattern: &str) -> String {
    replace_words(pattern, |word| {
        let suffix = word.trim_start_matches(|it: char| it.is_ascii_digit());
        let number = word.strip_suffix(suffix).filter(|it| !it.is_empty())?;
        let kinds = [
            ("u", "unsigned int"),
            ("l", "long"),
            ("ul", "unsigned long"),
        ];
        let (_, kind) = kinds.iter().find(|it| it.0 == suffix)?;
        Some(format!("({kind}){number}"))
    })
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(is_separator).filter(|it| !it.is_empty())
}

fn replace_words(text: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(is_separator);
        replacement(word).unwrap_or_else(|| word.to_owned()) + &piece[word.len()..]
    };
    text.split_inclusive(is_separator).map(replace).collect()
}

/// Gives what is before the last list of parameters, the parameters, and what is behind them.
fn split(declaration: &str) -> (&str, Option<Vec<String>>, &str) {
    let Some((inside, tail)) = declaration.rsplit_once(')') else {
        return (declaration.split('(').next().unwrap_or_default(), None, "");
    };
    let (mut depth, mut end, mut parameters) = (0, inside.len(), Vec::new());
    for (at, letter) in inside.char_indices().rev() {
        if depth == 0 && matches!(letter, ',' | '(') {
            let parameter = inside[at + 1..end].trim();
            parameters.extend((!parameter.is_empty()).then(|| parameter.to_owned()));
            end = at;
        }
        depth += i32::from(matches!(letter, ')' | '>')) - i32::from(matches!(letter, '(' | '<'));
        if depth < 0 {
            parameters.reverse();
            return (&inside[..at], Some(parameters), tail);
        }
    }
    (declaration, None, "")
}

fn without_return_type(head: &str) -> Option<&str> {
    let (scope, mut depth) = (head.split("operator").next()?, 0);
    let blank = scope.rfind(|letter| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        letter == ' ' && depth <= 0
    });
    let is_constructor = |name: &&str| {
        let (class, own) = name.rsplit_once("::").unwrap_or_default();
        words(class).any(|it| it == own.trim_start_matches('~'))
    };
    let name = blank
        .map(|at| &head[at + 1..])
        .or(Some(head).filter(is_constructor))?;
    Some(name).filter(|it| !it.is_empty() && !it.starts_with(['*', '?']))
}

/// Reads `T = long int`, `unsigned int N = 3`, `A = {int, double}` or `F = f()::<lambda(int)>`.
fn binding(text: &str) -> Option<Binding<'_>> {
    let (left, value) = text.split_once(" = ")?;
    let (kind, key) = left.rsplit_once(' ').unwrap_or(("", left));
    let value = match kind {
        "" if value.starts_with('{') && !value.starts_with("{anonymous}") => {
            let members = value[1..].strip_suffix('}')?;
            match members.contains(['<', '{']) || members.contains("const ") {
                true => "*".to_owned(),
                false => with_integer_types(members),
            }
        }
        // GCC does not number the lambdas of a function.
        "" if value.ends_with(")>") && value.contains("::<lambda(") => {
            let function = words(value.split(['(', '<']).next()?).next_back()?;
            format!("*{function}*::{{lambda(*")
        }
        // GCC leaves default arguments out, and puts `const` first.
        "" if value.contains(['<', '{']) || value.starts_with("const ") => {
            let outer = words(value.split('<').next()?)
                .next_back()
                .unwrap_or_default();
            format!("*{outer}*")
        }
        "" => with_integer_types(value),
        "int" | "bool" => value.to_owned(),
        _ if value.starts_with(char::is_alphabetic) => format!("({kind})*"),
        _ => format!("({}){value}", with_integer_types(kind)),
    };
    Some((key, value))
}

/// Makes `unsigned long` of `long unsigned int`, and so on.
fn with_integer_types(declared: &str) -> String {
    let respell = |text: String, length| {
        let text = text.replace(
            &format!("{length} unsigned int"),
            &format!("unsigned {length}"),
        );
        text.replace(&format!("{length} int"), length)
    };
    ["long long", "long", "short"]
        .into_iter()
        .fold(declared.to_owned(), respell)
}

/// A demangled symbol has a return type only if the function is a template itself.
fn heads(name: &str, bindings: &[Binding]) -> Vec<String> {
    const MOST_ARGUMENTS: usize = 16;
    let bound = replace_words(name, |word| {
        Some(bindings.iter().find(|it| it.0 == word)?.1.clone())
    });
    // A function's own template parameters come first, and look like the aliases that may follow.
    let own = bindings
        .iter()
        .take_while(|it| words(name).all(|word| word != it.0));
    let own: Vec<_> = own.take(MOST_ARGUMENTS).map(|it| &*it.1).collect();
    let arguments = (1..=own.len()).map(|count| own[..count].join(", "));
    let arguments = arguments.chain(bindings.is_empty().then(|| "*".to_owned()));
    let templates = arguments.map(|it| format!("* {bound}<{it}>"));
    templates
        .chain([format!("* {bound}"), bound.clone()])
        .collect()
}

/// Whether a parameter that GCC spells as the source does may have the type `found` of a symbol, which
/// has what an alias stands for.
fn may_be(declared: &str, found: &str) -> bool {
    const BUILT_IN: [&str; 10] = [
        "bool", "char", "double", "float", "int", "long", "short", "signed", "unsigned", "void",
    ];
    let parts = |text: &str| {
        let text = with_integer_types(text);
        let (outer, _) = text.split_once('<').unwrap_or((&text, ""));
        let behind = text.rsplit('>').next().unwrap_or_default();
        let names: Vec<_> = words(outer)
            .filter(|it| *it != "const")
            .map(str::to_owned)
            .collect();
        let is_built_in = names.iter().all(|it| BUILT_IN.contains(&&**it));
        let marks: String = behind.matches(['*', '&']).collect();
        (names, is_built_in, marks)
    };
    let ((names, is_built_in, marks), (own, is_own_built_in, own_marks)) =
        (parts(declared), parts(found));
    match () {
        _ if is_built_in => (names, marks) == (own, own_marks),
        _ if names.last() == own.last() => marks == own_marks,
        _ if declared.contains('<') => declared.contains(">::"),
        _ if names == [ANY_TYPE] && marks == "&&" => own_marks.contains('&'),
        // An alias seldom stands for a plain class, or for a reference.
        _ => {
            (is_own_built_in || found.contains('<') || names == [ANY_TYPE])
                && own_marks.ends_with(&marks)
                && own_marks.contains('&') == marks.contains('&')
        }
    }
}
