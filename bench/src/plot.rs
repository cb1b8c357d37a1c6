//! Draws every case's ratio as SVG: a row of dots for each mode, on a logarithmic axis.

use std::fmt::{self, Display, Formatter};

use crate::table::{Score, capped_mean};

const WIDTH: f64 = 760.0;
const LEFT: f64 = 100.0;
const ROW: f64 = 56.0;
/// The axis runs over these powers of two. Ratios beyond them stand at its ends.
const POWERS: (i32, i32) = (-2, 3);

pub struct Plot<'a>(pub &'a [Score]);

impl Display for Plot<'_> {
    fn fmt(&self, svg: &mut Formatter<'_>) -> fmt::Result {
        let modes: Vec<_> = self.0.chunk_by(|a, b| a.mode == b.mode).collect();
        let bottom = ROW * modes.len() as f64 + 10.0;
        let height = bottom + 44.0;
        writeln!(
            svg,
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>"#
        )?;
        for ratio in (POWERS.0..=POWERS.1).map(|power| 2_f64.powi(power)) {
            let (x, colour) = (x_of(ratio), if ratio == 1.0 { "black" } else { "silver" });
            writeln!(svg, r#"<path d="M{x} 6V{bottom}" stroke="{colour}"/>"#)?;
            label(svg, x, bottom + 16.0, "middle", ratio)?;
        }
        let caption =
            "The best peer's time over mpir's. A dot is a case, and a bar the capped mean.";
        label(svg, WIDTH.midpoint(LEFT), bottom + 36.0, "middle", caption)?;
        for (row, scores) in modes.into_iter().enumerate() {
            let y = ROW * (row as f64 + 0.5) + 8.0;
            label(svg, LEFT - 14.0, y + 4.0, "end", scores[0].mode)?;
            for (index, Score { ratio, .. }) in scores.iter().enumerate() {
                let (x, y) = (x_of(*ratio), y + (index * 13 % 37) as f64 - 18.0);
                let colour = if *ratio < 1.0 { "crimson" } else { "steelblue" };
                writeln!(
                    svg,
                    r#"<circle cx="{x:.0}" cy="{y}" r="2.5" fill="{colour}" opacity=".6"/>"#
                )?;
            }
            let (x, top) = (
                x_of(capped_mean(scores.iter().map(|it| it.ratio))),
                y - 23.0,
            );
            writeln!(
                svg,
                r#"<path d="M{x:.0} {top}v46" stroke="black" stroke-width="3"/>"#
            )?;
        }
        writeln!(svg, "</svg>")
    }
}

fn x_of(ratio: f64) -> f64 {
    let (least, most) = (f64::from(POWERS.0), f64::from(POWERS.1));
    LEFT + (WIDTH - LEFT - 20.0) * (ratio.log2().clamp(least, most) - least) / (most - least)
}

fn label(svg: &mut Formatter<'_>, x: f64, y: f64, anchor: &str, text: impl Display) -> fmt::Result {
    writeln!(
        svg,
        r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>"#
    )
}
