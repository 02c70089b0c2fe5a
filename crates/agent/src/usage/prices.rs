//! List prices, for tokens that an agent has put no price on. `docs/budgets.md` shows the same table.

use ralph_model::billing::Price;

use crate::tokens::Tokens;

/// Above the price of nearly every model.
pub const UNKNOWN: Price = Price::new(15.0, 75.0);

/// The highest standard price in each family. The first row whose words are all in a model's name counts.
const FAMILIES: [(&[&str], Price); 13] = [
    (&["fable"], Price::new(10.0, 50.0)),
    (&["opus"], Price::new(5.0, 25.0)),
    (&["sonnet"], Price::new(3.0, 15.0)),
    (&["haiku"], Price::new(1.0, 5.0)),
    (&["gemini", "flash"], Price::new(1.5, 9.0)),
    (&["gemini"], Price::new(4.0, 18.0)),
    (&["gpt", "pro"], Price::new(30.0, 180.0)),
    (&["gpt", "astra"], Price::new(10.0, 50.0)),
    (&["gpt", "sol"], Price::new(4.0, 20.0)),
    (&["gpt", "terra"], Price::new(2.0, 14.0)),
    (&["gpt", "luna"], Price::new(0.75, 4.5)),
    (&["gpt", "mini"], Price::new(0.75, 4.5)),
    (&["gpt", "5"], Price::new(5.0, 30.0)),
];

/// What a cache that lasts an hour costs to write, as a multiple of plain input.
const CACHE_WRITE: f64 = 2.0;

pub fn of(model: &str) -> Option<Price> {
    let model = model.to_ascii_lowercase();
    let words: Vec<_> = model.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let family = FAMILIES
        .iter()
        .find(|(family, _)| family.iter().all(|word| words.contains(word)));
    family.map(|(_, price)| *price)
}

pub fn cost(tokens: Tokens, price: Price) -> f64 {
    let input = tokens.input as f64 + tokens.cache_write as f64 * CACHE_WRITE;
    (input * price.input
        + tokens.cache_read.unwrap_or(0) as f64 * price.cached
        + tokens.output as f64 * price.output)
        / 1e6
}
