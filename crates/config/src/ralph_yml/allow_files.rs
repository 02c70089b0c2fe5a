//! `allow_files`: what may go into checkpoints although it looks like a secret, bulk or a cache.

use ignore::gitignore::GitignoreBuilder;

use crate::error::Result;
use crate::reader::Field;

const MAX_PATTERNS: usize = 200;

pub fn read(field: &Field) -> Result<Vec<String>> {
    if field.items().len() > MAX_PATTERNS {
        return Err(field.error(format!(
            "has more than {MAX_PATTERNS} patterns; name folders, or use `*`"
        )));
    }
    field.each(pattern)
}

fn pattern(item: &Field) -> Result<String> {
    // As a pattern, `true` would allow only a file of that name.
    if item.boolean().is_ok() {
        return Err(
            item.error("must be a list of patterns as in .gitignore, such as `tests/keys/*.pem`")
        );
    }
    let text = item.text()?;
    // In .gitignore, `./a` matches nothing.
    let pattern = text
        .strip_prefix("./")
        .map_or_else(|| text.clone(), |rest| format!("/{rest}"));
    let mut builder = GitignoreBuilder::new(".");
    match builder
        .add_line(None, &pattern)
        .and_then(|builder| builder.build())
    {
        Ok(_) => Ok(pattern),
        Err(why) => Err(item.error(format!("must have patterns as in .gitignore: {why}"))),
    }
}
