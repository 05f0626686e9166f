//! What a process has not yet written to its journal: the frames in its buffer, and its latest
//! checkpoint. A file system that all ranks share is written to far less often than this memory.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::memory::{Log, TAIL_BYTES};

/// These are words of the log's header.
const FRAMES_OFFSET: usize = 3;
const FRAMES_LENGTH: usize = 4;
/// This word has twice the checkpoint's length, plus the number of its area.
const CHECKPOINT: usize = 5;

/// The frames have one area, and checkpoints take turns in two. Only what is used takes memory.
const AREA_BYTES: usize = TAIL_BYTES / 3;

impl Log {
    /// Keeps the `frames` that belong at `offset` in the journal, unless they do not fit. Those that
    /// were last kept for the same offset have to be their beginning.
    pub fn keep_frames(&self, (frames, offset): (&[u8], u64)) -> bool {
        let [start, length] = [FRAMES_OFFSET, FRAMES_LENGTH].map(|word| &self.words()[word]);
        if start.load(Relaxed) != offset {
            length.store(0, SeqCst);
            start.store(offset, SeqCst);
        }
        let kept = (length.load(Relaxed) as usize).min(frames.len());
        let fits = frames.len() <= AREA_BYTES && self.write_tail(kept, &frames[kept..]);
        if fits {
            length.store(frames.len() as u64, SeqCst);
        }
        fits
    }

    /// Keeps an encoded checkpoint, unless it does not fit.
    pub fn keep_checkpoint(&self, checkpoint: &[u8]) -> bool {
        let latest = &self.words()[CHECKPOINT];
        let area = 1 - latest.load(Relaxed) as usize % 2;
        let fits =
            checkpoint.len() <= AREA_BYTES && self.write_tail((1 + area) * AREA_BYTES, checkpoint);
        if fits {
            latest.store((2 * checkpoint.len() + area) as u64, SeqCst);
        }
        fits
    }

    /// The frames that a dead process has kept last, and their offset.
    pub fn frames(&self) -> (Vec<u8>, u64) {
        let [offset, length] =
            [FRAMES_OFFSET, FRAMES_LENGTH].map(|it| self.words()[it].load(Acquire));
        (self.read_tail(area(0, length)), offset)
    }

    /// The checkpoint that a dead process has kept last. It is empty if there is none.
    pub fn checkpoint(&self) -> Vec<u8> {
        let latest = self.words()[CHECKPOINT].load(Acquire);
        self.read_tail(area(1 + latest as usize % 2, latest / 2))
    }
}

fn area(number: usize, length: u64) -> Range<usize> {
    number * AREA_BYTES..number * AREA_BYTES + AREA_BYTES.min(length as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_launcher_finds_the_latest_frames_and_checkpoint() {
        let (log, file) = Log::create().unwrap();
        let seen = Log::open(&file).unwrap();
        assert_eq!((seen.frames(), seen.checkpoint()), ((vec![], 0), vec![]));
        for (frames, offset) in [(&b"ab"[..], 12), (b"abcd", 12), (b"e", 16)] {
            assert!(log.keep_frames((frames, offset)) && log.keep_checkpoint(frames));
            assert_eq!(seen.frames(), (frames.to_vec(), offset));
            assert_eq!(seen.checkpoint(), frames);
        }
        assert!(!log.keep_checkpoint(&vec![0; AREA_BYTES + 1]));
        assert_eq!(seen.checkpoint(), b"e");
    }
}
