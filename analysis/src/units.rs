//! Quantities to three digits, with the prefix that suits them.

pub fn seconds(seconds: f64) -> String {
    if seconds == 0.0 {
        return "0 s".to_owned();
    }
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bytes(bytes: u64) -> String {
    if bytes < 1000 {
        return format!("{bytes} B");
    }
    scaled(bytes as f64 / 1024.0, 1024.0, &["KiB", "MiB", "GiB", "TiB"])
}

pub fn bandwidth(bytes_per_second: f64) -> String {
    scaled(
        bytes_per_second,
        1000.0,
        &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"],
    )
}

/// Formats a number of any unit. From a million on it has an exponent, since the unit may have a
/// prefix of its own.
pub fn quantity(value: f64) -> String {
    match value.abs() {
        999_999.5.. => format!("{value:.2e}"),
        99.95.. => format!("{value:.0}"),
        _ if value.fract() == 0.0 => format!("{value:.0}"),
        9.995.. => format!("{value:.1}"),
        0.01.. => format!("{value:.2}"),
        _ => format!("{value:.2e}"),
    }
}

pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 0.5 => "<1 %".to_owned(),
        percent => format!("{percent:.0} %"),
    }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_digits_and_a_fitting_prefix() {
        assert_eq!(seconds(80e-9), "80.0 ns");
        assert_eq!(seconds(0.000_999_7), "1.00 ms");
        assert_eq!(seconds(7200.0), "7200 s");
        assert_eq!(bytes(1), "1 B");
        assert_eq!(bytes(5 << 30), "5.00 GiB");
        assert_eq!(bandwidth(123.4e9), "123 GB/s");
        let quantities = [0.0, 0.004, -1.256, 12.34, 1600.4, 2.5e9].map(quantity);
        assert_eq!(
            quantities,
            ["0", "4.00e-3", "-1.26", "12.3", "1600", "2.50e9"]
        );
    }
}
