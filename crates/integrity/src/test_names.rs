//! The parts of a test's name.

use ralph_model::test_results::SEPARATOR;

/// Returns the name without its parameters or Go's subtests, which the cases of one function share.
pub fn function(name: &str) -> &str {
    let go_subtest = name
        .find("::Test")
        .and_then(|test| Some(test + name[test..].find('/')?));
    let parameters = name.find('[').filter(|_| name.ends_with(']'));
    &name[..go_subtest
        .into_iter()
        .chain(parameters)
        .min()
        .unwrap_or(name.len())]
}

/// Returns the file, class or package that a test is in, and the test's own name with any parameters.
pub fn split(name: &str) -> (&str, &str) {
    match function(name).rfind(SEPARATOR) {
        Some(at) => (&name[..at], &name[at + SEPARATOR.len()..]),
        None => ("", name),
    }
}

/// Returns the test's own name without parameters. unittest's output has its class after it.
pub fn own_name(name: &str) -> &str {
    let own = split(function(name)).1;
    own.split_once(" (")
        .filter(|(it, _)| it.starts_with("test"))
        .map_or(own, |(it, _)| it)
}

/// Whether `text` names the test. An own name that could be any word, such as `adds`, does not identify it.
pub fn is_named_in(name: &str, text: &str) -> bool {
    let own = own_name(name);
    let is_distinctive =
        own.len() > 5 && own.to_lowercase().contains("test") || own.split([' ', '_']).count() > 2;
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut found = text.match_indices(own);
    is_distinctive
        && found.any(|(at, _)| {
            !text[..at].ends_with(is_word) && !text[at + own.len()..].starts_with(is_word)
        })
}

/// Whether `text` names the file or the class that the test is in, such as `test_cart.py` or `CartTest`.
pub fn is_place_named_in(name: &str, text: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_distinctive = |part: &&str| {
        part.len() > 5
            && ["test", "spec"]
                .iter()
                .any(|it| part.to_lowercase().contains(it))
    };
    let mut parts = split(name)
        .0
        .split([':', '/'])
        .flat_map(|part| part.split('.').chain([part]))
        .filter(is_distinctive);
    parts.any(|part| {
        text.match_indices(part)
            .any(|(at, _)| !text[at + part.len()..].starts_with(is_word))
    })
}
