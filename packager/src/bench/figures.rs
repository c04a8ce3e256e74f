//! Sums up paired measurements with medians, which a few disturbed runs do not move.

use serde::Serialize;

#[derive(Serialize)]
pub struct Comparison {
    stock: Spread,
    bundle: Spread,
    /// Taken within each round, so that a drift in the machine's speed cancels out.
    ratio: Spread,
}

#[derive(Debug, PartialEq, Serialize)]
struct Spread {
    min: f64,
    lower_quartile: f64,
    median: f64,
    upper_quartile: f64,
    max: f64,
}

impl Comparison {
    /// Both have one value for each round, and at least one.
    pub fn of(stock: &[f64], bundle: &[f64]) -> Self {
        let ratios = bundle
            .iter()
            .zip(stock)
            .map(|(bundle, stock)| bundle / stock)
            .collect();
        Self {
            stock: Spread::of(stock.to_vec()),
            bundle: Spread::of(bundle.to_vec()),
            ratio: Spread::of(ratios),
        }
    }

    pub fn row(&self, title: &str, show: impl Fn(f64) -> String) -> Vec<String> {
        let Spread {
            lower_quartile,
            median,
            upper_quartile,
            ..
        } = self.ratio;
        let spread = format!("{lower_quartile:.2} to {upper_quartile:.2}");
        vec![
            title.to_owned(),
            show(self.stock.median),
            show(self.bundle.median),
            format!("{median:.2}"),
            spread,
        ]
    }
}

impl Spread {
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let at = |share: f64| {
            let position = share * (values.len() - 1) as f64;
            let below = values[position.floor() as usize];
            let above = values[position.ceil() as usize];
            below + (above - below) * position.fract()
        };
        Self {
            min: at(0.0),
            lower_quartile: at(0.25),
            median: at(0.5),
            upper_quartile: at(0.75),
            max: at(1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_paired_and_quartiles_interpolated() {
        let comparison = Comparison::of(&[4.0, 1.0, 2.0], &[1.0, 1.0, 1.0]);
        let expected = Spread {
            min: 0.25,
            lower_quartile: 0.375,
            median: 0.5,
            upper_quartile: 0.75,
            max: 1.0,
        };
        assert_eq!(comparison.ratio, expected);
    }
}
