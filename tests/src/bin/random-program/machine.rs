//! The settings of the soft device or the card for a seed.

use zescore_tests::Driver;

use crate::rng::Rng;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    driver: Driver,
    /// Whether the driver has only aPI 1.12, as on Intel's long-term driver.
    pub old_api: bool,
    pub devices: usize,
    tiling: Tiling,
    drift_ppm: i32,
    bits: u32,
    /// How long after the start the event timestamps wrap.
    wraps_after_ms: Option<u64>,
    /// Whether the context clock pauses, and so is of no use for a timeline.
    context_pauses: bool,
    /// The card's queues pause at random, for up to this long.
    jitter_us: u64,
    /// Whether Intel's driver lets an engine put off a command that waits, as it does by default.
    pub relaxed_ordering: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tiling {
    None,
    /// Each device is a tile of one card.
    Flat,
    /// Each device is a card of two tiles.
    Composite,
}

impl Machine {
    const TICKS_PER_MS: u64 = 12_500;

    pub fn draw(rng: &mut Rng, driver: Driver) -> Self {
        let drawn = Self {
            driver,
            old_api: rng.percent(25),
            devices: rng.one_of(&[1, 1, 2]),
            tiling: rng.one_of(&[Tiling::None, Tiling::Flat, Tiling::Composite]),
            drift_ppm: rng.one_of(&[0, 100, -100, 37]),
            // A period has to outlast any stall of a busy machine. 26 bits make five seconds.
            bits: rng.one_of(&[32, 32, 26, 64]),
            wraps_after_ms: rng.percent(50).then(|| rng.within(1..=30) as u64),
            context_pauses: rng.percent(30),
            jitter_us: 0,
            relaxed_ordering: false,
        };
        if driver == Driver::Soft {
            return drawn;
        }
        // Several cards share no memory, so a second device has to be a tile.
        let has_two = drawn.tiling == Tiling::Flat;
        Self {
            old_api: driver == Driver::Lts,
            devices: if has_two { drawn.devices } else { 1 },
            bits: 32,
            context_pauses: false,
            jitter_us: rng.one_of(&[0, 0, 200]),
            relaxed_ordering: rng.percent(70),
            ..drawn
        }
    }

    pub fn is_card(&self) -> bool {
        self.driver != Driver::Soft
    }

    /// Whether two tiles of the card run each list for kernels together.
    pub fn shares_kernels(&self) -> bool {
        self.is_card() && self.tiling == Tiling::Composite
    }

    pub fn clones_lists(&self) -> bool {
        !self.is_card()
    }

    pub fn has_mutable_lists(&self) -> bool {
        self.driver != Driver::Lts
    }

    /// How many engines a device has in the first group for copies, or in that for kernels.
    pub fn engines(&self, copy_only: bool) -> u32 {
        match self.is_card() && copy_only || self.shares_kernels() {
            true => 1,
            false => 4,
        }
    }

    /// The nanoseconds between two event timestamps.
    pub fn span(&self, start: u64, end: u64) -> u64 {
        let ticks = end.wrapping_sub(start) & (u64::MAX >> (64 - self.bits));
        let ticks_per_ms = Self::TICKS_PER_MS as f64 * (1.0 + f64::from(self.drift_ppm) / 1e6);
        (ticks as f64 * 1e6 / ticks_per_ms) as u64
    }

    pub fn environment(&self) -> Vec<String> {
        let (cards, tiles, hierarchy) = match self.tiling {
            Tiling::None => (self.devices, 1, "FLAT"),
            Tiling::Flat => (1, self.devices, "FLAT"),
            Tiling::Composite => (self.devices, 2, "COMPOSITE"),
        };
        let mut all = match self.is_card() {
            true => self.card_settings(tiles),
            false => self.soft_settings(cards, tiles),
        };
        all.push(format!("ZE_FLAT_DEVICE_HIERARCHY={hierarchy}"));
        all
    }

    fn card_settings(&self, tiles: usize) -> Vec<String> {
        let engines = self.engines(false);
        let mut settings = vec![
            format!("CARD_TILES={tiles}"),
            format!("CARD_COMPUTE_ENGINES={engines}"),
            format!("CARD_DRIFT_PPM={}", self.drift_ppm),
            format!("CARD_JITTER_US={}", self.jitter_us),
            format!("ZEX_NUMBER_OF_CCS=0:{engines}"),
        ];
        if !self.relaxed_ordering {
            settings.extend(
                ["NEOReadDebugKeys=1", "DirectSubmissionRelaxedOrdering=0"].map(String::from),
            );
        }
        // The driver takes a while to start.
        let wrap = self.wraps_after_ms.map(|ms| 10 * ms);
        settings.extend(wrap.map(|ms| format!("CARD_WRAP_IN_MS={ms}")));
        settings
    }

    fn soft_settings(&self, cards: usize, tiles: usize) -> Vec<String> {
        let mut settings = vec![
            format!("RELEASE={}", if self.old_api { "25.18" } else { "26.27" }),
            format!("CARDS={cards}"),
            format!("TILES={tiles}"),
            format!("DRIFT_PPM={}", self.drift_ppm),
            format!("KERNEL_BITS={}", self.bits),
            // This setting turns a query that blocks on work behind a gate into a hang, which is
            // noticed.
            "QUERY_BLOCK_US=600000000".to_owned(),
        ];
        if let Some(ms) = self.wraps_after_ms {
            let wrap = 1 << if self.bits == 64 { 32 } else { 36 };
            settings.push(format!("START_TICKS={}", wrap - ms * Self::TICKS_PER_MS));
        }
        if self.context_pauses {
            settings.push("CONTEXT_PAUSE_PERCENT=40".to_owned());
        }
        let settings = settings
            .iter()
            .map(|setting| format!("ZESCORE_SOFT_{setting}"));
        settings.collect()
    }
}
