//! A set of the serials of one thread's submissions. It takes at most a bit for each, and next to
//! nothing where it has all or none of a long range.
//!
//! The scan inserts a serial for most records. `roaring` takes 8 to 20 times as long for that, and
//! keeps a bit for each serial of a full range.

const WORDS: usize = 64;
const BLOCK: u64 = 64 * WORDS as u64;

type Bits = [u64; WORDS];

#[derive(Clone, Debug)]
struct SerialBlock {
    /// The block holds the serials from `number * BLOCK` on.
    number: u64,
    count: u64,
    /// A bit for each serial, or `None` once all are set.
    bits: Option<Box<Bits>>,
}

/// A set of serials. Its blocks are in order, and none is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct SerialSet(Vec<SerialBlock>);

impl SerialSet {
    #[inline]
    pub fn insert(&mut self, serial: u64) {
        let (number, word, bit) = position(serial);
        let block = match self.0.last_mut() {
            Some(last) if last.number == number => last,
            _ => self.block(number),
        };
        if let Some(bits) = &mut block.bits {
            block.count += u64::from(bits[word] & bit == 0);
            bits[word] |= bit;
            if block.count == BLOCK {
                block.bits = None;
            }
        }
    }

    #[inline]
    pub fn contains(&self, serial: u64) -> bool {
        let (number, word, bit) = position(serial);
        self.bits(number)[word] & bit != 0
    }

    /// Gives the set whose bits `rule` makes of those of `sets`. The rule must map zeros to zero.
    pub fn combine<const N: usize>(sets: [&Self; N], rule: impl Fn([u64; N]) -> u64) -> Self {
        let blocks = sets.iter().flat_map(|set| &set.0);
        let mut numbers: Vec<_> = blocks.map(|block| block.number).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let blocks = numbers.into_iter().filter_map(|number| {
            let given = sets.map(|set| set.bits(number));
            let bits: Bits = std::array::from_fn(|word| rule(given.map(|bits| bits[word])));
            let count = bits.iter().map(|word| u64::from(word.count_ones())).sum();
            (count > 0).then(|| SerialBlock {
                number,
                count,
                bits: (count < BLOCK).then(|| Box::new(bits)),
            })
        });
        Self(blocks.collect())
    }

    /// Gives the memory that the set takes.
    pub fn bytes(&self) -> usize {
        let partial = self.0.iter().filter(|block| block.bits.is_some());
        self.0.capacity() * size_of::<SerialBlock>() + partial.count() * size_of::<Bits>()
    }

    #[inline]
    fn bits(&self, number: u64) -> &Bits {
        match self.search(number) {
            Ok(index) => self.0[index].bits.as_deref().unwrap_or(&[u64::MAX; WORDS]),
            Err(_) => &[0; WORDS],
        }
    }

    #[inline(never)]
    fn block(&mut self, number: u64) -> &mut SerialBlock {
        let index = self.search(number).unwrap_or_else(|index| {
            let empty = SerialBlock {
                number,
                count: 0,
                bits: Some(Box::new([0; WORDS])),
            };
            self.0.insert(index, empty);
            index
        });
        &mut self.0[index]
    }

    #[inline]
    fn search(&self, number: u64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&number, |block| block.number)
    }
}

/// Gives a serial's block, its word in that block, and its bit in that word.
#[inline]
fn position(serial: u64) -> (u64, usize, u64) {
    let word = (serial % BLOCK / 64) as usize;
    (serial / BLOCK, word, 1 << (serial % 64))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn set_of(serials: impl Iterator<Item = u64>) -> SerialSet {
        let mut set = SerialSet::default();
        serials.for_each(|serial| set.insert(serial));
        set
    }

    #[test]
    fn a_long_range_takes_next_to_nothing() {
        let all = set_of(0..1 << 20);
        assert!(all.bytes() < 10_000, "{}", all.bytes());
        assert_eq!(SerialSet::combine([&all, &all], |[a, b]| a ^ b).bytes(), 0);
    }

    #[test]
    fn the_greatest_serial_takes_one_block() {
        let set = set_of([u64::MAX].into_iter());
        assert!(set.contains(u64::MAX) && !set.contains(0) && set.bytes() < 1000);
    }

    fn ranges() -> impl Strategy<Value = Vec<u64>> {
        let range = (0..3 * BLOCK, 0..2 * BLOCK, 1..3_usize)
            .prop_map(|(first, length, step)| (first..first + length).step_by(step));
        prop::collection::vec(range, 0..4).prop_map(|all| all.into_iter().flatten().collect())
    }

    proptest! {
        #![proptest_config(zescore_seeded::config(16))]

        #[test]
        fn it_agrees_with_a_plain_set(a in ranges(), b in ranges()) {
            let [left, right] = [&a, &b].map(|serials| set_of(serials.iter().copied()));
            let either = SerialSet::combine([&left, &right], |[a, b]| a ^ b);
            let [a, b] = [a, b].map(BTreeSet::from_iter);
            for serial in 0..6 * BLOCK {
                prop_assert_eq!(left.contains(serial), a.contains(&serial));
                let expected = a.contains(&serial) != b.contains(&serial);
                prop_assert_eq!(either.contains(serial), expected);
            }
        }
    }
}
