//! The page's string table, which has each name once, however often it is used.

use std::collections::HashMap;

use zescore_analysis::words::{elided, printable};

/// The most characters of a name, before and after the names have taken their share of the page.
const LONGEST: [usize; 2] = [16_000, 200];
const BUDGET_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct StringTable {
    indices: HashMap<String, usize>,
    list: Vec<String>,
    bytes: usize,
}

impl StringTable {
    pub fn index(&mut self, text: &str) -> usize {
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
