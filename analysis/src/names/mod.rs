//! Names for kernels that are short, distinct and telling.
//!
//! A kernel's *stem* is the function in which its lambda is written, or else its functor or its own
//! name, without return type, arguments and the wrappers of frameworks. Kernels with the same stem
//! also get the words in which their whole names first differ.

mod syntax;

use std::collections::{BTreeMap, HashMap, HashSet};

use syntax::{Segment, parse, without_return_type};

/// The namespaces whose templates run a functor of the program's.
const FRAMEWORKS: [&str; 12] = [
    "sycl", "cl", "Kokkos", "RAJA", "at", "c10", "thrust", "cub", "oneapi", "dpctl", "dpnp",
    "cutlass",
];
/// Parts of the names of their templates that do no more than that, in lower case.
const WRAPPERS: [&str; 9] = [
    "wrapper",
    "parallel",
    "rounded",
    "mainkrn",
    "auxkrn",
    "initmemkrn",
    "reducer",
    "kernel2",
    "device_kernel",
];
/// Templates that are nested more deeply are not looked into.
const DEEPEST: usize = 16;
/// Kernels that differ in more places than this are numbered instead.
const MOST_MARKS: usize = 4;

/// The short name of each of a measurement's kernels, by its whole name.
#[derive(Default)]
pub struct ShortNames<'a>(HashMap<&'a str, &'a str>);

impl<'a> ShortNames<'a> {
    /// Gives the short name of a kernel, and any other name as it is.
    pub fn of<'n>(&self, name: &'n str) -> &'n str
    where
        'a: 'n,
    {
        self.0.get(name).copied().unwrap_or(name)
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for ShortNames<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

/// Gives a short name for each of some distinct `names`. No two are equal, and their order in
/// `names` changes none.
pub fn shorten(names: &[&str]) -> Vec<String> {
    let names: Vec<_> = names
        .iter()
        .map(|it| (it.replace("(anonymous namespace)::", ""), it))
        .collect();
    let mut by_stem = BTreeMap::<String, Vec<Candidate>>::new();
    for (index, (name, _)) in names.iter().enumerate() {
        let (core, stem) = stem(name, DEEPEST).unwrap_or((name, name.clone()));
        let lambdas = words(core).filter(|it| it.starts_with(['#', '$']));
        let words = lambdas
            .chain([""])
            .chain(words(core))
            .chain([""])
            .chain(words(without_return_type(name).unwrap_or(name)))
            .collect();
        by_stem.entry(stem).or_default().push(Candidate {
            index,
            words,
            marks: Vec::new(),
        });
    }
    let mut short = vec![String::new(); names.len()];
    for (stem, mut group) in by_stem {
        group.sort_by(|a, b| a.words.cmp(&b.words));
        tell_apart(&mut group, 0, MOST_MARKS);
        for candidate in group {
            short[candidate.index] = candidate.name(&stem);
        }
    }
    // A name that has stayed as it was gets no number.
    let mut order: Vec<_> = (0..names.len()).collect();
    order.sort_by_key(|&index| (short[index] != *names[index].1, names[index].1));
    let (mut taken, mut copies) = (HashSet::new(), HashMap::<String, usize>::new());
    for index in order {
        let wanted = short[index].clone();
        while !taken.insert(short[index].clone()) {
            let count = copies
                .entry(wanted.clone())
                .and_modify(|it| *it += 1)
                .or_insert(2);
            short[index] = format!("{wanted} [{count}]");
        }
    }
    short
}

/// Gives the part of `name` that tells most, and the stem that it gives.
fn stem(name: &str, depth: usize) -> Option<(&str, String)> {
    // An OpenMP kernel is named after its routine and its line.
    if let Some((routine, line)) = name.rsplit_once(':')
        && routine.contains('(')
        && line.parse::<u32>().is_ok()
    {
        let (core, stem) = stem(routine, depth.checked_sub(1)?)?;
        return Some((core, format!("{stem}:{line}")));
    }
    let segments = parse(name)?;
    let inner = depth.checked_sub(1).zip(telling_argument(&segments));
    inner
        .and_then(|(depth, argument)| stem(argument, depth))
        .or_else(|| {
            let is_named = |it: &&Segment| !it.is_lambda() && it.word != "operator";
            let words: Vec<_> = segments.iter().filter(is_named).map(|it| it.word).collect();
            // The name of a label may look like one in a framework's namespace.
            let may_be_label = depth == DEEPEST && !name.contains(['<', '(']);
            let is_instance = !may_be_label && is_in_framework(&segments);
            let stem = words[if is_instance { words.len() - 1 } else { 0 }..].join("::");
            (!stem.is_empty()).then_some((name, stem))
        })
}

/// Finds the template argument that has the program's code.
fn telling_argument<'a>(segments: &[Segment<'a>]) -> Option<&'a str> {
    let arguments = segments.iter().flat_map(|it| &it.template_arguments);
    let parsed: Vec<_> = arguments.filter_map(|&it| Some((it, parse(it)?))).collect();
    let find = |is_it: &dyn Fn(&str, &[Segment]) -> bool| {
        parsed
            .iter()
            .find(|(text, segments)| is_it(text, segments))
            .map(|&(text, _)| text)
    };
    let is_called = |segments: &[Segment], parts: &[&str]| {
        let named = segments.iter().rfind(|it| !it.is_lambda());
        let word = named.map(|it| it.word.to_lowercase()).unwrap_or_default();
        parts.iter().any(|part| word.contains(part))
    };
    let is_class = |it: &[Segment]| it[0].word != "std" && !is_plain_value(it[0].word);
    find(&|_, it| it.iter().any(Segment::is_lambda))
        .or_else(|| find(&|text, _| text.contains("{lambda") || text.contains("::$_")))
        .or_else(|| {
            is_in_framework(segments).then_some(())?;
            let has_functor = |text: &str| text.contains("Functor<") || text.contains("Ops<");
            let is_functor = |it: &[Segment]| {
                is_called(it, &["functor"]) || it.iter().any(|it| it.word == "functor")
            };
            find(&|_, it| is_functor(it) || is_called(it, &WRAPPERS))
                .or_else(|| find(&|text, _| has_functor(text)))
                .or_else(|| {
                    is_called(segments, &WRAPPERS).then_some(())?;
                    find(&|_, it| is_class(it) && !is_in_framework(it))
                        .or_else(|| find(&|_, it| is_class(it)))
                })
        })
}

fn is_in_framework(segments: &[Segment]) -> bool {
    segments.len() > 1 && FRAMEWORKS.contains(&segments[0].word)
}

fn is_plain_value(word: &str) -> bool {
    const WORDS: [&str; 9] = [
        "true", "false", "void", "bool", "char", "int", "long", "float", "double",
    ];
    word.starts_with(|it: char| it.is_ascii_digit()) || WORDS.contains(&word)
}

/// The identifiers, numbers and stars of a name, each without its namespaces.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |it: char| it.is_alphanumeric() || "_:#$*-".contains(it);
    let words = name.split(move |it| !is_in_word(it));
    words
        .filter_map(|word| word.rsplit("::").next())
        .filter(|it| !it.is_empty())
}

struct Candidate<'a> {
    index: usize,
    /// The words in the order in which they are compared: the numbers of the lambdas in the part that
    /// gave the stem, all words of that part, and those of the whole name. Empty words lie between.
    words: Vec<&'a str>,
    /// The words that tell this kernel from others with its stem.
    marks: Vec<&'a str>,
}

impl Candidate<'_> {
    fn name(&self, stem: &str) -> String {
        let tells = |mark: &&str| !mark.is_empty() && !stem.split("::").any(|it| it == *mark);
        let marks = self.marks.iter().copied().filter(tells);
        let (lambdas, others): (Vec<_>, Vec<_>) = marks.partition(|it| it.starts_with(['#', '$']));
        match others[..] {
            [] => format!("{stem}{}", lambdas.concat()),
            _ => format!("{stem}{}<{}>", lambdas.concat(), others.join(", ")),
        }
    }
}

/// Gives each of a sorted `group`, whose words are equal before the index `from`, at most `marks`
/// further marks.
fn tell_apart(group: &mut [Candidate], from: usize, marks: usize) {
    let ([first, .., last], 1..) = (&*group, marks) else {
        return;
    };
    let differs = |&at: &usize| first.words.get(at) != last.words.get(at);
    let Some(at) = (from..last.words.len()).find(differs) else {
        return;
    };
    for part in group.chunk_by_mut(|a, b| a.words.get(at) == b.words.get(at)) {
        part.iter_mut()
            .for_each(|it| it.marks.extend(it.words.get(at)));
        tell_apart(part, at + 1, marks - 1);
    }
}

#[cfg(test)]
mod tests;
