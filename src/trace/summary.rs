//! Adds up each function's time, on the host and on the device.
#![forbid(unsafe_code)]

use super::{Category, Shown};
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use std::fmt::{self, Display};

#[derive(Clone, Default)]
pub(crate) struct Summary {
    host: Totals,
    device: Totals,
}

/// The time on the host, or on the device.
#[derive(Clone, Default)]
struct Totals {
    by_function: HashMap<Box<[u8]>, Total>,
    /// The time of the calls that are inside no other.
    outermost_micros: f64,
}

#[derive(Clone, Copy, Default)]
struct Total {
    calls: u64,
    micros: f64,
}

#[derive(Serialize)]
struct Row {
    function: String,
    host: Option<Time>,
    device: Option<Time>,
}

#[derive(Clone, Copy, Serialize)]
struct Time {
    calls: u64,
    total_us: f64,
    mean_us: f64,
    /// From 0 to 1.
    share: f64,
}

impl Summary {
    pub(crate) fn add(&mut self, category: Category, name: &[u8], micros: f64, is_nested: bool) {
        let totals = match category {
            Category::Call | Category::Callback => &mut self.host,
            Category::Gpu => &mut self.device,
            Category::Device | Category::Other => return,
        };
        // Looked up first, so that only a function's first call copies its name.
        let total = match totals.by_function.get_mut(name) {
            Some(total) => total,
            None => totals.by_function.entry(name.into()).or_default(),
        };
        total.calls += 1;
        total.micros += micros;
        if !is_nested {
            totals.outermost_micros += micros;
        }
    }

    /// The largest total first.
    fn rows(&self) -> Vec<Row> {
        let host = self.host.times();
        let device = self.device.times();
        let names: HashSet<&[u8]> = host.keys().chain(device.keys()).copied().collect();
        let mut rows = Vec::new();
        for name in names {
            rows.push(Row {
                function: String::from_utf8_lossy(name).into_owned(),
                host: host.get(name).copied(),
                device: device.get(name).copied(),
            });
        }
        rows.sort_unstable_by(|a, b| {
            b.larger_total().total_cmp(&a.larger_total()).then_with(|| a.function.cmp(&b.function))
        });
        rows
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(&self.rows()).expect("rows hold only text and numbers")
    }
}

impl Totals {
    fn times(&self) -> HashMap<&[u8], Time> {
        // An outer call that never returned has no span, and no share may pass 1 for that.
        let totals = self.by_function.values().map(|total| total.micros);
        let whole = totals.fold(self.outermost_micros, f64::max);
        let time = |&Total { calls, micros }: &Total| Time {
            calls,
            total_us: micros,
            mean_us: micros / calls as f64,
            share: if whole > 0.0 { micros / whole } else { 0.0 },
        };
        self.by_function.iter().map(|(name, total)| (&**name, time(total))).collect()
    }
}

impl Row {
    fn larger_total(&self) -> f64 {
        self.host.iter().chain(&self.device).map(|time| time.total_us).fold(0.0, f64::max)
    }
}

/// A table, with no newline at its end. The device's columns appear only if it had work.
impl Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows();
        if rows.is_empty() {
            return out.write_str("no call was seen");
        }
        let has_device = rows.iter().any(|row| row.device.is_some());
        write_cells(out, ["calls", "host total", "mean", "share"])?;
        if has_device {
            write_cells(out, ["calls", "device total", "mean", "share"])?;
        }
        out.write_str("function")?;
        for row in rows {
            writeln!(out)?;
            write_time(out, row.host)?;
            if has_device {
                write_time(out, row.device)?;
            }
            write!(out, "{}", Shown(row.function.as_bytes()))?;
        }
        Ok(())
    }
}

fn write_cells(out: &mut fmt::Formatter<'_>, cells: [&str; 4]) -> fmt::Result {
    let [calls, total, mean, share] = cells;
    write!(out, "{calls:>8}  {total:>12}  {mean:>9}  {share:>6}  ")
}

fn write_time(out: &mut fmt::Formatter<'_>, time: Option<Time>) -> fmt::Result {
    let Some(time) = time else { return write_cells(out, ["-"; 4]) };
    let share = format!("{:.1}%", 100.0 * time.share);
    let calls = time.calls.to_string();
    write_cells(out, [&calls, &duration(time.total_us), &duration(time.mean_us), &share])
}

fn duration(micros: f64) -> String {
    match micros {
        ..1e3 => format!("{micros:.2} us"),
        ..1e6 => format!("{:.2} ms", micros / 1e3),
        _ => format!("{:.2} s", micros / 1e6),
    }
}
