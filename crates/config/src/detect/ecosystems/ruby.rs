//! Ruby, with Bundler.

use regex::regex;

use super::{CheckKind, Folder, Install, Suggestions};

/// How many files in `spec` are read to see whether they are Minitest's.
const MAX_SPECS_READ: usize = 200;

const CHECKERS: [(CheckKind, &str, &str); 3] = [
    (CheckKind::Types, "sorbet/config", "srb tc"),
    (CheckKind::Types, "Steepfile", "steep check"),
    (CheckKind::Lint, ".standard.yml", "standardrb"),
];

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    let gemfile = folder.first(&["Gemfile", "gems.rb"])?;
    let mut found = Suggestions {
        install: Some(Install::new(folder, "bundle install", None)),
        ..Suggestions::default()
    };
    for (kind, _, command) in CHECKERS
        .iter()
        .filter(|(_, settings, _)| folder.has(settings))
    {
        found.add(*kind, format!("bundle exec {command}"));
    }
    if folder.has(".rubocop.yml") && !found.has(CheckKind::Lint) {
        found.add(CheckKind::Lint, "bundle exec rubocop");
    }

    let has_ruby_in = |name| {
        folder
            .join(name)
            .is_some_and(|it| it.files().any(|file| file.ends_with(".rb")))
    };
    let names_minitest = |spec: Folder| {
        let mut files = spec
            .files()
            .filter(|file| file.ends_with(".rb"))
            .take(MAX_SPECS_READ);
        files.any(|file| regex!(r#"require\W+minitest/(autorun|spec)"#).is_match(&spec.text(&file)))
    };
    if !folder.has(".rspec") && folder.join("spec").is_some_and(names_minitest) {
        let runner = r#"ruby -Ilib -Itest -Ispec -e 'Dir["./spec/**/*_{spec,test}.rb"].each { |file| require file }'"#;
        found.add(CheckKind::Test, format!("bundle exec {runner}"));
    } else if folder.has(".rspec")
        || has_ruby_in("spec")
        || folder.has("spec") && folder.text(gemfile).contains("rspec")
    {
        found.add(CheckKind::Test, "bundle exec rspec");
    }
    if has_ruby_in("test") {
        let runner = if folder.has("bin/rails") && folder.has("config/application.rb") {
            "rails test"
        } else if regex!(r"TestTask|task\W+test\b").is_match(&folder.text("Rakefile")) {
            "rake test"
        } else {
            r#"ruby -Ilib -Itest -e 'Dir["./test/**/{test_*,*_test}.rb"].each { |file| require file }'"#
        };
        found.add(CheckKind::Test, format!("bundle exec {runner}"));
    }
    Some(found)
}
