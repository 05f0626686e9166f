//! The page's string table, which has each name once, however often it is used.

use std::collections::HashMap;

use zescore_analysis::summary::Summary;
use zescore_analysis::words::{elided, printable};

/// The most characters of a name, before and after the names have taken their share of the page.
const LONGEST: [usize; 2] = [16_000, 200];
const BUDGET_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct StringTable {
    /// The short name of each kernel that has one.
    short: HashMap<String, String>,
    /// The index of each short name, and that of the whole one.
    pub whole_names: Vec<[usize; 2]>,
    indices: HashMap<String, usize>,
    list: Vec<String>,
    bytes: usize,
}

impl StringTable {
    pub fn new(summary: &Summary) -> Self {
        let shortened = summary.kernels.iter().filter(|it| it.name != it.short_name);
        let short = shortened
            .map(|it| (it.name.clone(), it.short_name.clone()))
            .collect();
        Self {
            short,
            ..Self::default()
        }
    }

    /// Gives the index of a text, or for a kernel that of its short name.
    pub fn index(&mut self, text: &str) -> usize {
        if let Some(short) = self.short.remove(text) {
            let indices = [self.index(&short), self.index(text)];
            self.whole_names.push(indices);
            self.indices.insert(text.to_owned(), indices[0]);
        }
        if let Some(&index) = self.indices.get(text) {
            return index;
        }
        let shown = elided(
            &printable(text),
            LONGEST[usize::from(self.bytes > BUDGET_BYTES)],
        );
        self.bytes += shown.len();
        self.indices.insert(text.to_owned(), self.list.len());
        self.list.push(shown);
        self.list.len() - 1
    }

    pub fn into_list(self) -> Vec<String> {
        self.list
    }
}
