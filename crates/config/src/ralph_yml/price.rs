//! An agent's `price`.

use ralph_model::billing::Price;
use ralph_model::quantity;

use crate::error::Result;
use crate::reader::Field;

/// The highest rate, in dollars for a million tokens. No model comes near it.
const MAX_RATE: f64 = 10_000.0;

pub fn read(field: &Field) -> Result<Price> {
    let mut table = field.table()?;
    let input = table.read("input", rate)?;
    let output = table.read("output", rate)?;
    let cached = table.read("cached", rate)?;
    table.finish()?;
    let (Some(input), Some(output)) = (input, output) else {
        return Err(field.error("needs `input` and `output`, in dollars for a million tokens"));
    };
    let price = Price::new(input, output);
    Ok(Price {
        cached: cached.unwrap_or(price.cached),
        ..price
    })
}

fn rate(field: &Field) -> Result<f64> {
    let rate = field
        .scalar()
        .and_then(|text| quantity::number(text.strip_prefix('$').unwrap_or(text)));
    rate.filter(|rate| (0.0..=MAX_RATE).contains(rate))
        .ok_or_else(|| {
            field.error(format!(
                "must be the dollars for a million tokens, from 0 to {MAX_RATE}, such as `2.50`"
            ))
        })
}
