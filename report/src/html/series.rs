//! One sampled counter in bounded memory: when it is full, every two points become one.

use zescore_analysis::trace::Nanos;

#[derive(Clone, Copy)]
pub struct SeriesPoint {
    pub start: Nanos,
    pub end: Nanos,
    pub max: f64,
    samples: u64,
    time: f64,
    integral: f64,
}

impl SeriesPoint {
    /// Gives the mean of the point's samples, weighted by time.
    pub fn mean(&self) -> f64 {
        self.integral / self.time
    }

    fn absorb(&mut self, next: &Self, most_samples: u64) -> bool {
        let fits = self.samples + next.samples <= most_samples;
        if fits {
            (self.end, self.max) = (next.end, self.max.max(next.max));
            self.samples += next.samples;
            self.time += next.time;
            self.integral += next.integral;
        }
        fits
    }
}

pub struct CounterSeries {
    pub points: Vec<SeriesPoint>,
    pub samples_per_point: u64,
    most_points: usize,
}

impl CounterSeries {
    pub fn new(most_points: usize) -> Self {
        Self {
            points: Vec::new(),
            samples_per_point: 1,
            most_points,
        }
    }

    pub fn add(&mut self, (start, end): (Nanos, Nanos), value: f64) {
        if end <= start || !value.is_finite() {
            return;
        }
        let time = (end - start) as f64;
        let point = SeriesPoint {
            start,
            end,
            max: value,
            samples: 1,
            time,
            integral: value * time,
        };
        let (points, most) = (&mut self.points, &mut self.samples_per_point);
        if !points
            .last_mut()
            .is_some_and(|last| last.absorb(&point, *most))
        {
            points.push(point);
        }
        if points.len() > self.most_points {
            *most *= 2;
            points.dedup_by(|next, last| last.absorb(next, *most));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_points_keep_the_mean_and_the_peak() {
        let mut series = CounterSeries::new(10);
        for n in 0..64 {
            series.add((4 * n, 4 * n + 1), 100.0);
            series.add((4 * n + 1, 4 * n + 4), 20.0);
            series.add((4 * n + 4, 4 * n + 4), f64::NAN);
        }
        assert_eq!((series.points.len(), series.samples_per_point), (8, 16));
        assert!(
            series
                .points
                .iter()
                .all(|p| (p.mean(), p.max) == (40.0, 100.0))
        );
    }
}
