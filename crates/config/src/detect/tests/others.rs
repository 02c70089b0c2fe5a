use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn cargo_and_go_get_the_linter_that_the_project_configures() {
    let workflow = (
        ".github/workflows/a.yml",
        "on: push\njobs: {a: {steps: [{run: cargo clippy}, {run: go vet ./...}]}}",
    );
    let clippy = "cargo clippy --all-targets -- -D warnings";
    check(&[
        (&[("Cargo.toml", "[lints.clippy]")], &[clippy, "cargo test"]),
        (
            &[("Cargo.toml", ""), ("go.mod", ""), workflow],
            &[clippy, "go vet ./...", "cargo test", "go test ./..."],
        ),
        (
            &[("go.mod", ""), (".golangci.yml", "issues:\n  fix: true")],
            &[
                "golangci-lint run --allow-parallel-runners --fix=false",
                "go test ./...",
            ],
        ),
    ]);
}

#[test]
fn maven_and_gradle() {
    let bound = "<plugin>maven-checkstyle-plugin<goal>check</goal></plugin><!-- <plugin>maven-pmd-plugin -->";
    check(&[
        (&[("pom.xml", ""), ("build.gradle", "")], &["mvn -B test"]),
        (
            &[("pom.xml", bound), ("mvnw", "")],
            &["sh ./mvnw -B verify -DskipTests", "sh ./mvnw -B test"],
        ),
        (
            &[("pom.xml", "<plugin>spotless-maven-plugin</plugin>")],
            &["mvn -B spotless:check", "mvn -B test"],
        ),
        (
            &[
                ("settings.gradle.kts", ""),
                ("app/build.gradle.kts", "plugins { checkstyle }"),
            ],
            &[
                "gradle --no-daemon check -x test",
                "gradle --no-daemon test",
            ],
        ),
        (
            &[("build.gradle.kts", "kotlin(\"multiplatform\")")],
            &["gradle --no-daemon check"],
        ),
    ]);
    let root = project(&[("build.gradle", ""), ("gradlew", "")]);
    fs::set_permissions(
        root.path().join("gradlew"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    assert_eq!(
        detect_gates(root.path()),
        [Gate::new("test", "./gradlew --no-daemon test")]
    );
}

#[test]
fn dotnet() {
    let tests = (
        "test/A.Tests/A.Tests.csproj",
        "<PackageReference Include=\"xunit\" />",
    );
    let platform = (
        "global.json",
        r#"{"test": {"runner": "Microsoft.Testing.Platform"}}"#,
    );
    check(&[
        (
            &[
                ("My App.sln", "A.Tests.csproj"),
                ("src/Part.sln", "A.Tests.csproj"),
                tests,
            ],
            &["dotnet test 'My App.sln'"],
        ),
        (
            &[("A.slnx", ""), platform],
            &["dotnet test --solution A.slnx"],
        ),
        (
            &[("src/A/A.csproj", ""), tests],
            &["dotnet test test/A.Tests/A.Tests.csproj"],
        ),
        (&[("A.csproj", "")], &["dotnet build A.csproj"]),
    ]);
}

#[test]
fn ruby_and_php() {
    let gemfile = ("Gemfile", "");
    let minitest = ("test/a/b_test.rb", "");
    let scripts =
        r#"{"scripts": {"test": ["@unit"], "unit": "@php vendor/bin/phpunit", "lint": "pint"}}"#;
    let pest = ("composer.json", r#"{"require-dev": {"pestphp/pest": "3"}}"#);
    check(&[
        (
            &[gemfile, (".rubocop.yml", ""), ("spec/a_spec.rb", "")],
            &["bundle exec rubocop", "bundle exec rspec"],
        ),
        (
            &[gemfile, minitest, ("Rakefile", "Rake::TestTask.new")],
            &["bundle exec rake test"],
        ),
        (
            &[
                gemfile,
                minitest,
                ("bin/rails", ""),
                ("config/application.rb", ""),
            ],
            &["bundle exec rails test"],
        ),
        (
            &[("composer.json", scripts), ("pint.json", "")],
            &[
                "vendor/bin/pint --test",
                "composer run-script --timeout=0 test",
            ],
        ),
        (
            &[pest, ("phpunit.xml.dist", ""), ("phpstan.neon.dist", "")],
            &[
                "vendor/bin/phpstan analyse --no-progress",
                "vendor/bin/pest",
            ],
        ),
    ]);
    let [specs] = &commands(&[gemfile, ("spec/helper.rb", "require 'minitest/autorun'")])[..]
    else {
        panic!()
    };
    assert!(
        specs.starts_with("bundle exec ruby ") && specs.contains("./spec/**"),
        "{specs}"
    );
    let both = [gemfile, minitest, ("composer.json", scripts)];
    assert_eq!(
        setup(&both),
        "bundle install && composer install --no-interaction"
    );
    assert_eq!(
        setup(&[gemfile, ("Cargo.toml", "")]),
        "",
        "a Gemfile that nothing checks"
    );
}

#[test]
fn cmake() {
    let tested = (
        "CMakeLists.txt",
        "option(A_BUILD_TESTS \"Tests\" OFF)\nenable_testing()",
    );
    check(&[
        (
            &[tested, ("lib/CMakeLists.txt", "include(CTest)")],
            &[
                "cmake -S . -B build -DA_BUILD_TESTS=ON && cmake --build build && ctest --test-dir build --output-on-failure",
            ],
        ),
        (
            &[
                ("CMakeLists.txt", "# enable_testing()"),
                ("build/release.sh", ""),
            ],
            &["cmake -S . -B cmake-build && cmake --build cmake-build"],
        ),
    ]);
}

#[test]
fn just_and_make_fill_the_gaps() {
    let makefile = (
        "Makefile",
        ".PHONY: test\ntest := 1\nall check: build\n\techo test: x\n",
    );
    check(&[
        (&[makefile], &["make check"]),
        (
            &[makefile, ("go.mod", ""), ("Cargo.toml", "[workspace]")],
            &["cargo test --workspace", "go test ./..."],
        ),
        (
            &[
                ("Makefile", "lint:\n\tgo vet ./...\ntest:\n\ttrue"),
                ("go.mod", ""),
            ],
            &["make lint", "go test ./..."],
        ),
        (
            &[(
                "Makefile",
                "RUFF = uv run ruff\nlint: fix\nfix:\n\t$(RUFF) format .\n",
            )],
            &[],
        ),
        (
            &[
                makefile,
                (
                    "justfile",
                    "lint:\n  shellcheck a\n@test *args a='b':\n  bats .",
                ),
            ],
            &["just lint", "just test"],
        ),
        (
            &[(
                "justfile",
                "test name:\n  bats {{name}}\ncheck:\n  cargo watch -x test",
            )],
            &[],
        ),
    ]);
}

#[test]
fn setup_checks_out_the_submodules_that_the_checkout_has() {
    let modules = (
        ".gitmodules",
        "[submodule \"a\"]\n\tpath = lib/a b\n[submodule \"c\"]\n\tpath = c\n",
    );
    assert_eq!(
        setup(&[modules, ("lib/a b/.git", "")]),
        "git submodule update --init --recursive -- 'lib/a b'"
    );
}
