//! A set of one thread's submissions. It takes at most a bit for each, and next to nothing where
//! it has all or none of a long stretch.

const WORDS: usize = 64;
const BLOCK: u64 = 64 * WORDS as u64;

type Bits = [u64; WORDS];

#[derive(Clone, Debug)]
struct Block {
    /// It holds the serials from `number * BLOCK` on.
    number: u64,
    count: u64,
    /// `None` once all are set.
    bits: Option<Box<Bits>>,
}

/// The blocks are in order, and none is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Serials(Vec<Block>);

impl Serials {
    #[inline]
    pub fn insert(&mut self, serial: u64) {
        let (number, word, bit) = place(serial);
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
        let (number, word, bit) = place(serial);
        self.bits(number)[word] & bit != 0
    }

    /// The set whose bits `rule` makes of those of `sets`. It must make none of none.
    pub fn combine<const N: usize>(sets: [&Self; N], rule: impl Fn([u64; N]) -> u64) -> Self {
        let blocks = sets.iter().flat_map(|set| &set.0);
        let mut numbers: Vec<_> = blocks.map(|block| block.number).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let blocks = numbers.into_iter().filter_map(|number| {
            let given = sets.map(|set| set.bits(number));
            let bits: Bits = std::array::from_fn(|word| rule(given.map(|bits| bits[word])));
            let count = bits.iter().map(|word| u64::from(word.count_ones())).sum();
            (count > 0).then(|| Block {
                number,
                count,
                bits: (count < BLOCK).then(|| Box::new(bits)),
            })
        });
        Self(blocks.collect())
    }

    /// How much memory it takes.
    pub fn bytes(&self) -> usize {
        let partial = self.0.iter().filter(|block| block.bits.is_some());
        self.0.capacity() * size_of::<Block>() + partial.count() * size_of::<Bits>()
    }

    #[inline]
    fn bits(&self, number: u64) -> &Bits {
        match self.search(number) {
            Ok(index) => self.0[index].bits.as_deref().unwrap_or(&[u64::MAX; WORDS]),
            Err(_) => &[0; WORDS],
        }
    }

    #[inline(never)]
    fn block(&mut self, number: u64) -> &mut Block {
        let index = self.search(number).unwrap_or_else(|index| {
            let empty = Block {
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

/// The block, the word in that, and the bit in that.
#[inline]
fn place(serial: u64) -> (u64, usize, u64) {
    let word = (serial % BLOCK / 64) as usize;
    (serial / BLOCK, word, 1 << (serial % 64))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn set_of(serials: impl Iterator<Item = u64>) -> Serials {
        let mut set = Serials::default();
        serials.for_each(|serial| set.insert(serial));
        set
    }

    #[test]
    fn a_long_stretch_takes_next_to_nothing() {
        let all = set_of(0..1 << 20);
        assert!(all.bytes() < 10_000, "{}", all.bytes());
        assert_eq!(Serials::combine([&all, &all], |[a, b]| a ^ b).bytes(), 0);
    }

    #[test]
    fn the_greatest_serial_takes_one_block() {
        let set = set_of([u64::MAX].into_iter());
        assert!(set.contains(u64::MAX) && !set.contains(0) && set.bytes() < 1000);
    }

    fn stretches() -> impl Strategy<Value = Vec<u64>> {
        let stretch = (0..3 * BLOCK, 0..2 * BLOCK, 1..3_usize)
            .prop_map(|(first, length, step)| (first..first + length).step_by(step));
        prop::collection::vec(stretch, 0..4).prop_map(|all| all.into_iter().flatten().collect())
    }

    proptest! {
        #![proptest_config(zescore_seeded::config(16))]

        #[test]
        fn it_agrees_with_a_plain_set(a in stretches(), b in stretches()) {
            let [left, right] = [&a, &b].map(|serials| set_of(serials.iter().copied()));
            let either = Serials::combine([&left, &right], |[a, b]| a ^ b);
            let [a, b] = [a, b].map(BTreeSet::from_iter);
            for serial in 0..6 * BLOCK {
                prop_assert_eq!(left.contains(serial), a.contains(&serial));
                let expected = a.contains(&serial) != b.contains(&serial);
                prop_assert_eq!(either.contains(serial), expected);
            }
        }
    }
}
