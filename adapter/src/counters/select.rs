//! From a user's list of names to the groups and counters of one device.

use std::fmt;

use hashbrown::HashSet;

use super::passes::{self, Alternatives};
use super::{Counter, DeviceCatalog, Preset, Sampling};

/// The counters to collect in one pass: at most one group of each domain, and no counter twice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub groups: Vec<SelectedGroup>,
}

/// A group to switch on, and those of its counters that the user has asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct SelectedGroup {
    /// An index into [`DeviceCatalog::groups`].
    pub group: usize,
    /// The counters in the order of the user's list, each with its index in the group.
    pub counters: Vec<(usize, Counter)>,
}

impl Selection {
    pub fn counters(&self) -> impl Iterator<Item = &Counter> {
        let all = self.groups.iter().flat_map(|chosen| &chosen.counters);
        all.map(|(_, counter)| counter)
    }
}

/// Why a list of counters cannot be collected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectError {
    /// The list has no name at all.
    Empty,
    Unknown {
        name: String,
        nearest: Vec<String>,
    },
    /// The device has none of the preset's counters.
    EmptyPreset(Preset),
    /// The name exists, but only for that sampling.
    OtherSampling {
        name: String,
        only: Sampling,
    },
    /// Each of `runs` is a list that one pass can collect.
    SeveralPasses {
        sampling: Sampling,
        runs: Vec<String>,
    },
}

/// A counter or a group, and where the device has it.
struct RequestedName<'a> {
    /// The word of the list: this name, or a preset.
    word: &'a str,
    name: &'a str,
    is_group: bool,
    groups: Alternatives,
}

impl DeviceCatalog {
    /// Chooses the groups and counters that `list` asks for.
    ///
    /// `list` has names of presets, groups and counters, in any case, between commas or blanks.
    pub fn select(&self, list: &str, sampling: Sampling) -> Result<Selection, SelectError> {
        let words = list.split(|c: char| c == ',' || c.is_whitespace());
        let (mut requests, mut seen) = (Vec::new(), HashSet::new());
        for word in words.filter(|word| !word.is_empty()) {
            if seen.insert(word.to_ascii_lowercase()) {
                match self.requests(word, sampling) {
                    found if found.is_empty() => return Err(self.refusal(word, sampling)),
                    found => requests.extend(found),
                }
            }
        }
        if requests.is_empty() {
            return Err(SelectError::Empty);
        }
        let needs: Vec<_> = requests.iter().map(|request| &request.groups).collect();
        match passes::one(&self.groups, &needs) {
            Some(pass) => Ok(self.selection(&requests, &pass)),
            None => Err(SelectError::SeveralPasses {
                sampling,
                runs: runs(&requests, &passes::several(&self.groups, &needs)),
            }),
        }
    }

    /// The few names that `word` is most likely meant to be, the likeliest first.
    pub fn nearest(&self, word: &str) -> Vec<String> {
        const SHOWN: usize = 3;
        const LEAST_SIMILARITY: f64 = 0.7;
        /// No name is this long, and comparing takes time.
        const LONGEST: usize = 200;

        let word: String = word.to_ascii_lowercase().chars().take(LONGEST).collect();
        let base = word.split('.').next().unwrap_or_default();
        let mut names: Vec<_> = Preset::ALL.map(|preset| preset.name().to_owned()).into();
        for group in &self.groups {
            names.push(group.name.clone());
            names.extend(group.counters.iter().map(|counter| counter.name.clone()));
            if let Some((counter, _)) = group.find(base) {
                let forms = 0..group.submetrics.len();
                names.extend(forms.map(|form| group.form(counter, form).name));
            }
        }
        names.sort_unstable();
        names.dedup();
        let similarity = |name: &str| {
            let name = name.to_ascii_lowercase();
            let spelling = strsim::normalized_damerau_levenshtein(&word, &name);
            match word.len() > 2 && name.contains(&word) {
                true => LEAST_SIMILARITY + spelling * (1.0 - LEAST_SIMILARITY),
                false => spelling.midpoint(strsim::jaro_winkler(&word, &name)),
            }
        };
        let mut rated: Vec<_> = names.into_iter().map(|n| (similarity(&n), n)).collect();
        rated.retain(|(similarity, _)| *similarity >= LEAST_SIMILARITY);
        rated.sort_by(|a, b| b.0.total_cmp(&a.0));
        rated.into_iter().take(SHOWN).map(|(_, n)| n).collect()
    }

    fn requests<'a>(&'a self, word: &'a str, sampling: Sampling) -> Vec<RequestedName<'a>> {
        let request = |name| self.request(word, name, sampling);
        match Preset::named(word) {
            Some(preset) => {
                let names = self.presets.get(&preset).into_iter().flatten();
                names.filter_map(|name| request(name)).collect()
            }
            None => request(word).into_iter().collect(),
        }
    }

    fn request<'a>(
        &self,
        word: &'a str,
        name: &'a str,
        sampling: Sampling,
    ) -> Option<RequestedName<'a>> {
        let usable = self.groups.iter().enumerate();
        let usable = usable.filter(|(_, g)| g.sampling == sampling && !g.counters.is_empty());
        let mut named = usable.clone();
        let named = named.find(|(_, group)| group.name.eq_ignore_ascii_case(name));
        let groups: Alternatives = match named {
            Some((index, _)) => vec![index],
            None => (usable.filter_map(|(index, group)| group.find(name).map(|_| index))).collect(),
        };
        (!groups.is_empty()).then_some(RequestedName {
            word,
            name,
            is_group: named.is_some(),
            groups,
        })
    }

    fn refusal(&self, word: &str, sampling: Sampling) -> SelectError {
        let (name, only) = (word.to_owned(), sampling.other());
        match Preset::named(word) {
            _ if !self.requests(word, only).is_empty() => SelectError::OtherSampling { name, only },
            Some(preset) => SelectError::EmptyPreset(preset),
            None => SelectError::Unknown {
                nearest: self.nearest(word),
                name,
            },
        }
    }

    fn selection(&self, requests: &[RequestedName], pass: &[usize]) -> Selection {
        let mut groups: Vec<_> = (pass.iter())
            .map(|&group| SelectedGroup {
                group,
                counters: Vec::new(),
            })
            .collect();
        let mut names = HashSet::new();
        for request in requests {
            let serves = |chosen: &&mut SelectedGroup| request.groups.contains(&chosen.group);
            let Some(chosen) = groups.iter_mut().find(serves) else {
                continue;
            };
            let group = &self.groups[chosen.group];
            let indices: Vec<_> = match request.is_group {
                true => (0..group.counters.len()).map(|index| (index, 0)).collect(),
                false => group.find(request.name).into_iter().collect(),
            };
            for (index, submetric) in indices {
                let counter = group.form(index, submetric);
                if names.insert(counter.name.clone()) {
                    chosen.counters.push((index, counter));
                }
            }
        }
        groups.retain(|chosen| !chosen.counters.is_empty());
        Selection { groups }
    }
}

/// Gives the list of counters for each pass. A preset is spelled out only if no pass has all of it.
fn runs(requests: &[RequestedName], passes: &[Vec<usize>]) -> Vec<String> {
    let pass_for = |requests: &[RequestedName]| {
        let has_all = |pass: &Vec<_>| requests.iter().all(|w| passes::meets(pass, &w.groups));
        passes.iter().position(has_all)
    };
    let mut runs = vec![Vec::new(); passes.len()];
    for of_word in requests.chunk_by(|a, b| a.word == b.word) {
        match pass_for(of_word) {
            Some(pass) => runs[pass].push(of_word[0].word),
            None => {
                for request in of_word.chunks(1) {
                    pass_for(request).inspect(|&pass| runs[pass].push(request[0].name));
                }
            }
        }
    }
    runs.retain(|run| !run.is_empty());
    runs.iter().map(|run| run.join(",")).collect()
}

/// Writes the message for the user, in one line.
impl fmt::Display for SelectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTING: &str = "`zescore metrics` lists what there is";
        match self {
            Self::Empty => write!(f, "the list of counters is empty; {LISTING}"),
            Self::Unknown { name, nearest } => {
                write!(f, "no counter, group or preset is called {name:?}; ")?;
                match nearest.as_slice() {
                    [] => f.write_str(LISTING),
                    _ => write!(f, "nearest: {}", nearest.join(", ")),
                }
            }
            Self::EmptyPreset(preset) => write!(
                f,
                "the device has none of the counters of the preset {:?}; {LISTING}",
                preset.name()
            ),
            Self::OtherSampling { name, only } => write!(
                f,
                "{name:?} can only be measured {}: use {}",
                only.manner(),
                only.option()
            ),
            Self::SeveralPasses { sampling, runs } => {
                let option = |run| format!("`{} {run}`", sampling.option());
                let options: Vec<_> = runs.iter().map(option).collect();
                write!(
                    f,
                    "the device cannot collect these counters in one pass; make {} runs: {}",
                    runs.len(),
                    options.join(", ")
                )
            }
        }
    }
}

#[cfg(test)]
mod tests;
