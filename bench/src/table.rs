//! Prints a row as each case ends, and then each mode's geometric mean.

use crate::cases::Case;
use crate::contest::{Standings, Time};
use crate::interface::Interface;
use crate::job::Failure;
use crate::mode::Mode;
use crate::mpi::{Mpi, Vendor};
use crate::whole_job::WholeJob;

/// No one case may carry a mean.
const RATIO_CAP: f64 = 4.0;

/// The width of each of the first columns, which hold text.
const TEXT_WIDTHS: [usize; 2] = [9, 36];
const FIGURE_WIDTH: usize = 9;

pub struct Table {
    titles: Vec<&'static str>,
    /// The column that the others are compared with.
    ours: Option<usize>,
    markdown: bool,
    scores: Vec<Score>,
    failures: usize,
}

/// The best peer's time over ours, for a case where they could be compared.
pub struct Score {
    pub mode: Mode,
    case: String,
    pub ratio: f64,
}

impl Table {
    /// A table that compares mpir through `interface` with the rest of the `mpis`.
    pub fn begin(interface: Interface, mpis: &[Mpi], markdown: bool) -> Self {
        let title = |mpi: &Mpi| match interface.compares_mpis() {
            true => mpi.vendor.title(),
            false => mpi.interface.title(),
        };
        let is_ours = |mpi: &Mpi| (mpi.vendor, mpi.interface) == (Vendor::Mpir, interface);
        let table = Self {
            titles: mpis.iter().map(title).collect(),
            ours: mpis.iter().position(is_ours),
            markdown,
            scores: Vec::new(),
            failures: 0,
        };
        let case = format!("Case, in {}", interface.title());
        let mut titles = vec!["Mode", &case];
        titles.extend(&table.titles);
        titles.extend([
            "Best peer",
            "Ratio",
            "Reference",
            "Its time",
            "Its ratio",
            "Line",
        ]);
        table.print_heading(&titles);
        table
    }

    pub fn add(&mut self, mode: Mode, case: &Case, standings: &Standings) {
        let ours = self.ours.map(|column| standings.times[column]);
        let columns = standings.times.iter().enumerate();
        let peers = columns.filter(|(column, _)| Some(*column) != self.ours);
        let peers = peers.filter_map(|(column, time)| Some((self.titles[column], time.ok()?)));
        let best = peers.min_by(|a, b| a.1.total_cmp(&b.1));
        let over_ours = |time: f64| Some(time / ours?.ok()?);
        let ratio = best.and_then(|(_, time)| over_ours(time));
        let (reference_name, reference_time) = standings.reference.unzip();

        let mut cells = vec![mode.to_string(), case.to_string()];
        let show = |time| match (case.whole_job(), time) {
            (Some(WholeJob::Memory), Ok(bytes)) => format!("{:.1} MB", bytes / 1e6),
            _ => show_time(time),
        };
        cells.extend(standings.times.iter().copied().map(show));
        cells.extend([
            best.map_or("", |(title, _)| title).to_owned(),
            show_ratio(ratio),
            reference_name.unwrap_or_default().to_owned(),
            reference_time.map(show).unwrap_or_default(),
            show_ratio(reference_time.and_then(|time| over_ours(time.ok()?))),
            standings
                .reading
                .map_or("unlike".into(), |ns| format!("{ns:.0} ns")),
        ]);
        self.print_row(&cells);

        self.failures += usize::from(ours == Some(Err(Failure::Failed)));
        if let (Some(ratio), Some(_)) = (ratio, standings.reading) {
            let case = case.to_string();
            self.scores.push(Score { mode, case, ratio });
        }
    }

    pub fn scores(&self) -> &[Score] {
        &self.scores
    }

    /// Prints the means, and returns the number of cases in which mpir failed.
    pub fn end(self) -> usize {
        if !self.scores.is_empty() {
            println!();
            self.print_heading(&[
                "Mode",
                "Worst case",
                "Its ratio",
                "Cases",
                "Under 1",
                "Mean",
            ]);
        }
        for scores in self.scores.chunk_by(|a, b| a.mode == b.mode) {
            let worst = scores.iter().min_by(|a, b| a.ratio.total_cmp(&b.ratio));
            let worst = worst.expect("a chunk is never empty");
            self.print_row(&[
                worst.mode.to_string(),
                worst.case.clone(),
                show_ratio(Some(worst.ratio)),
                scores.len().to_string(),
                scores.iter().filter(|s| s.ratio < 1.0).count().to_string(),
                show_ratio(Some(capped_mean(scores.iter().map(|score| score.ratio)))),
            ]);
        }
        self.failures
    }

    fn print_heading(&self, titles: &[&str]) {
        self.print_row(titles);
        if self.markdown {
            let figures = titles.len() - TEXT_WIDTHS.len();
            println!(
                "|{}{}",
                "---|".repeat(TEXT_WIDTHS.len()),
                "--:|".repeat(figures)
            );
        }
    }

    fn print_row(&self, cells: &[impl AsRef<str>]) {
        let cells = cells.iter().map(AsRef::as_ref);
        if self.markdown {
            return println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
        }
        let padded = cells.enumerate().map(|(i, cell)| match TEXT_WIDTHS.get(i) {
            Some(width) => format!("{cell:<width$}"),
            None => format!("{cell:>FIGURE_WIDTH$}"),
        });
        println!("{}", padded.collect::<Vec<_>>().join(" "));
    }
}

pub fn capped_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(|ratio| ratio.min(RATIO_CAP).ln()).sum::<f64>() / count).exp()
}

fn show_ratio(ratio: Option<f64>) -> String {
    ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default()
}

/// To three figures.
fn show_time(time: Time) -> String {
    let (value, unit) = match time {
        Err(Failure::Missing) => return "missing".into(),
        Err(Failure::Failed) => return "FAILED".into(),
        Err(Failure::Skipped) => return "skipped".into(),
        Ok(ns @ ..1e3) => (ns, "ns"),
        Ok(ns @ ..1e6) => (ns / 1e3, "µs"),
        Ok(ns) => (ns / 1e6, "ms"),
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric_and_capped() {
        assert!((capped_mean([1000.0, 0.25, 1.0].into_iter()) - 1.0).abs() < 1e-12);
        assert!((capped_mean([1.0, 4.0].into_iter()) - 2.0).abs() < 1e-12);
    }

    #[test]
    fn times_have_three_figures() {
        let shown = [82.04, 1090.0, 140_400.0, 1.6e7].map(|ns| show_time(Ok(ns)));
        assert_eq!(shown, ["82.0 ns", "1.09 µs", "140 µs", "16.0 ms"]);
    }
}
