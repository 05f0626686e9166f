//! Keeps the start of each submitting call, since a flow is written with its operation, long after
//! its call.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::format::EventTime;

const PER_PAGE: u64 = 512;

type Bytes = [u8; 8 * PER_PAGE as usize];

struct StartsPage {
    number: u64,
    bytes: Box<Bytes>,
    is_stored: bool,
}

/// A table by submission id, of which some pages are in memory and the others in a temporary file.
pub struct CallStarts {
    /// The first and lowest id.
    first: Option<u64>,
    /// The pages in memory. A page can only be at its number modulo `capacity`.
    pages: Vec<Option<StartsPage>>,
    capacity: u64,
    file: Option<File>,
}

impl CallStarts {
    /// Makes a table that has room for a million calls in memory.
    pub fn new() -> Self {
        Self::with_pages(2048)
    }

    fn with_pages(capacity: u64) -> Self {
        Self {
            first: None,
            pages: Vec::new(),
            capacity,
            file: None,
        }
    }

    pub fn set(&mut self, id: u64, EventTime(start): EventTime) -> io::Result<()> {
        let (page, at) = self.page(id)?;
        page.bytes[at..at + 8].copy_from_slice(&start.to_ne_bytes());
        page.is_stored = false;
        Ok(())
    }

    /// Gives the start that has been set for `id`.
    pub fn get(&mut self, id: u64) -> io::Result<EventTime> {
        let (page, at) = self.page(id)?;
        let bytes = std::array::from_fn(|index| page.bytes[at + index]);
        Ok(EventTime(u64::from_ne_bytes(bytes)))
    }

    /// Gives the page of `id`, and its offset there.
    fn page(&mut self, id: u64) -> io::Result<(&mut StartsPage, usize)> {
        let index = id.saturating_sub(*self.first.get_or_insert(id));
        let number = index / PER_PAGE;
        let slot = (number % self.capacity) as usize;
        if self.pages.len() <= slot {
            self.pages.resize_with(slot + 1, || None);
        }
        let page = self.pages[slot].get_or_insert_with(|| StartsPage {
            number,
            bytes: Box::new([0; size_of::<Bytes>()]),
            is_stored: true,
        });
        if page.number != number {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            page.exchange(number, file)?;
        }
        Ok((page, (index % PER_PAGE) as usize * 8))
    }
}

impl StartsPage {
    fn exchange(&mut self, number: u64, file: &File) -> io::Result<()> {
        let offset = |number: u64| number.saturating_mul(size_of::<Bytes>() as u64);
        if !self.is_stored {
            file.write_all_at(&*self.bytes, offset(self.number))?;
        }
        (self.number, self.is_stored) = (number, true);
        match file.read_exact_at(&mut *self.bytes, offset(number)) {
            // The page is new, so nothing in it will be asked for.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            result => result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_come_back_from_the_file_in_any_order() {
        let mut starts = CallStarts::with_pages(3);
        let mut ids: Vec<u64> = (70..9000).step_by(3).chain(40_000..41_000).collect();
        for &id in &ids {
            starts.set(id, EventTime(id * 7)).unwrap();
        }
        fastrand::Rng::with_seed(1).shuffle(&mut ids);
        for id in ids {
            assert_eq!(starts.get(id).unwrap(), EventTime(id * 7));
        }
        assert!(starts.file.is_some() && starts.pages.len() == 3);
    }
}
