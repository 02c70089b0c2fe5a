//! PHP, with Composer.

use super::{Folder, Install, Suggestions};
use crate::detect::CheckKind::{self, Lint, Test, Types};
use crate::detect::calls;

const MANIFEST: &str = "composer.json";

/// The tools, each with the prefixes of the names that its settings file may have.
const TOOLS: [(CheckKind, &[&str], &str); 7] = [
    (
        Types,
        &["phpstan.neon", "phpstan.dist.neon"],
        "phpstan analyse --no-progress",
    ),
    (Types, &["psalm.xml"], "psalm --no-progress"),
    (Lint, &["phpcs.xml", ".phpcs.xml"], "phpcs"),
    (
        Lint,
        &[".php-cs-fixer.php", ".php-cs-fixer.dist.php"],
        "php-cs-fixer fix --dry-run --diff",
    ),
    (Lint, &["pint.json"], "pint --test"),
    (Test, &["phpunit.xml", "phpunit.dist.xml"], "phpunit"),
    (Test, &["behat.yml"], "behat"),
];

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    let manifest = folder.has(MANIFEST).then(|| folder.json(MANIFEST))?;
    let programs = ralph_shell::quote(
        manifest["config"]["bin-dir"]
            .as_str()
            .unwrap_or("vendor/bin"),
    );
    let requires = |package: &str| !manifest["require-dev"][package].is_null();
    let mut found = Suggestions::default();
    for kind in CheckKind::ALL {
        let also: &[&str] = if kind == Types {
            &["analyse", "analyze", "phpstan", "psalm"]
        } else {
            &[]
        };
        let scripts = kind
            .script_names()
            .iter()
            .chain(also)
            .filter(|it| !manifest["scripts"][it].is_null());
        // Composer would end a script after five minutes.
        let mut commands = scripts.map(|name| format!("composer run-script --timeout=0 {name}"));
        if let Some(command) = commands.find(|command| calls::is_suitable(folder, command)) {
            found.add(kind, command);
            continue;
        }
        for (_, files, command) in TOOLS.iter().filter(|(of, ..)| *of == kind) {
            if folder.has_prefixed(files) {
                let command = if *command == "phpunit" && requires("pestphp/pest") {
                    "pest"
                } else {
                    command
                };
                found.add(kind, format!("{programs}/{command}"));
            }
        }
    }
    if !found.has(Test) && requires("phpunit/phpunit") && folder.has("tests") {
        found.add(Test, format!("{programs}/phpunit tests"));
    }
    found.install = Some(Install::new(
        folder,
        "composer install --no-interaction",
        Some("vendor"),
    ));
    Some(found)
}
