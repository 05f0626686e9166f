//! The tables of what the host did.

use zescore_analysis::category::Category;
use zescore_analysis::summary::{CallPathRow, CallRow};
use zescore_analysis::units::{bytes, seconds};

use super::hot_paths::{self, CallTreeLine};
use super::layout::{cell, lines, more};
use super::report::{TIMES, TOP, TextReport, times};

const TOP_CALLS: usize = 6;

impl TextReport<'_> {
    /// By default, a driver's call is left out if it only repeats the runtime's call around it.
    pub fn calls(&self) -> Option<String> {
        let is_own = |row: &&CallRow| {
            self.all || row.is_mpi || row.nested_seconds <= 0.9 * row.times.seconds
        };
        let rows = self.summary.calls.iter().filter(is_own);
        let rows = rows.map(|row| (times(&row.times), row.name.clone()));
        self.layout
            .table(TIMES, "API call", rows, self.limit(TOP_CALLS))
    }

    pub fn failures(&self) -> Option<String> {
        let rows = self.summary.calls.iter().flat_map(|call| {
            (call.errors.iter()).map(|error| {
                let counts = [error.count, call.times.count].map(|it| it.to_string());
                (counts, format!("{}: {}", call.name, error.code))
            })
        });
        self.layout
            .table(["Failed", "Of"], "Call and error", rows, self.limit(TOP))
    }

    pub fn functions(&self) -> Option<String> {
        let rows = self.summary.functions.iter().map(|row| {
            let [own, total] = [row.self_seconds, row.seconds].map(seconds);
            ([row.count.to_string(), total, own], row.name.clone())
        });
        self.layout.table(
            ["Count", "Total", "Self"],
            "Function or region",
            rows,
            self.limit(TOP),
        )
    }

    pub fn call_tree(&self) -> Option<String> {
        let paths = &self.summary.call_paths;
        let is_code = |path: &CallPathRow| {
            matches!(
                path.kind,
                Category::Function | Category::Region | Category::Caller
            )
        };
        paths.iter().any(is_code).then_some(())?;
        let shown = hot_paths::of(paths, self.all);
        let rows = shown.iter().map(|&CallTreeLine { depth, path }| {
            let indent = "  ".repeat(depth);
            match path {
                Some(path) => (cells(path), indent + &self.path_name(path)),
                None => (Default::default(), indent + "…"),
            }
        });
        let headings = ["Count", "Host", "Device", "Bytes"];
        let table = self
            .layout
            .table(headings, "Call path", rows, shown.len())?;
        let count = shown.iter().filter(|line| line.path.is_some()).count();
        Some(lines([Some(table), more(paths.len(), count, "call paths")]))
    }

    fn path_name(&self, path: &CallPathRow) -> String {
        match (path.kind, path.source.brief()) {
            (kind, _) if kind.is_device_work() => format!("→ {}", self.names.of(&path.name)),
            (Category::Call, Some(place)) if !path.name.ends_with(&place) => {
                format!("{} at {place}", path.name)
            }
            _ => path.name.clone(),
        }
    }
}

fn cells(path: &CallPathRow) -> [String; 4] {
    let time = |time: f64| cell((time > 0.0).then_some(time), seconds);
    [
        cell((path.count > 0).then_some(path.count), |it| it.to_string()),
        time(path.host_seconds),
        time(path.device_seconds),
        cell((path.bytes > 0).then_some(path.bytes), bytes),
    ]
}
