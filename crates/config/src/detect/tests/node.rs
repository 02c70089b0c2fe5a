use super::*;

fn with_scripts(scripts: &str) -> Vec<String> {
    commands(&[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))])
}

#[test]
fn a_package_is_checked_and_installed_by_its_own_manager() {
    let package = (
        "package.json",
        r#"{"scripts": {"test": "jest", "lint": "eslint .", "typecheck": "tsc"}}"#,
    );
    assert_eq!(
        commands(&[package]),
        ["npm run typecheck", "npm run lint", "npm test"]
    );
    for (lock, test, install) in [
        (("package-lock.json", ""), "npm test", "npm ci"),
        (
            ("pnpm-lock.yaml", ""),
            "pnpm test",
            "pnpm install --frozen-lockfile",
        ),
        (
            ("yarn.lock", ""),
            "yarn test",
            "yarn install --frozen-lockfile",
        ),
        (
            ("yarn.lock", "# Yarn\n__metadata:\n"),
            "yarn test",
            "yarn install --immutable",
        ),
        (
            ("bun.lock", ""),
            "bun run test",
            "bun install --frozen-lockfile",
        ),
    ] {
        assert_eq!(&*commands(&[package, lock])[2], test);
        assert_eq!(&*setup(&[package, lock]), install);
    }
    let pinned =
        "\u{feff}{\"packageManager\": \"yarn@4.1.0\",\r\n\"scripts\": {\"test\": \"jest\"}}";
    assert_eq!(
        commands(&[("package.json", pinned), ("package-lock.json", "")]),
        ["yarn test"]
    );
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    for text in [placeholder, "[]", "{", r#"{"scripts": 1}"#] {
        assert!(commands(&[("package.json", text)]).is_empty());
    }
}

#[test]
fn a_lock_file_that_git_ignores_is_in_no_worktree() {
    let package = (
        "package.json",
        r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}"#,
    );
    let files = [
        package,
        ("package-lock.json", ""),
        (".gitignore", "package-lock.json\n"),
    ];
    assert_eq!(setup(&files), "npm install --no-package-lock");
}

#[test]
fn no_gate_waits_for_changes() {
    for (scripts, gate) in [
        (
            r#""test": "jest --watchAll""#,
            "npm test -- --watchAll=false",
        ),
        (
            r#""test": "tsc && NODE_ENV=test jest --watch""#,
            "npm test -- --watch=false",
        ),
        (r#""test": "jest -w 2 --watchAll=false""#, "npm test"),
        (r#""test": "craco test""#, "CI=true npm test"),
        (r#""test": "react-app-rewired test""#, "CI=true npm test"),
        (
            r#""test": "react-scripts test --watchAll""#,
            "CI=true npm test -- --watchAll=false",
        ),
        (r#""test": "vitest""#, "CI=true npm test"),
        (r#""test": "vitest watch""#, "CI=true npm test -- --run"),
        (r#""test": "ng test""#, "npm test -- --watch=false"),
        (
            r#""test": "karma start karma.conf.js""#,
            "npm test -- --single-run",
        ),
        (
            r#""test": "TZ=UTC mocha --watch 'a/*.js'""#,
            "TZ=UTC npx --no-install mocha 'a/*.js'",
        ),
        (
            r#""pretest": "tsc", "test": "mocha -w""#,
            "npm run pretest && npx --no-install mocha",
        ),
        (
            r#""pretest": "prettier --write .", "test": "jest --watch""#,
            "npx --no-install jest --watch --watch=false",
        ),
        (r#""test": "ava -w""#, "npx --no-install ava"),
        (r#""test": "node --test --watch""#, "node --test"),
        (
            r#""test": "nodemon -x mocha", "test:ci": "mocha""#,
            "npm run test:ci",
        ),
        (
            r#""test": "npm run unit", "unit": "jest --watch""#,
            "npm run unit -- --watch=false",
        ),
    ] {
        assert_eq!(with_scripts(scripts), [gate], "{scripts}");
    }
    for endless in [
        r#""test": "nodemon -x mocha""#,
        r#""test": "cypress open""#,
        r#""test": "tsx watch test.ts""#,
        r#""test": "node --watch-path=src test.js""#,
        r#""test": "npm test && jest --watch; a""#,
    ] {
        assert_eq!(with_scripts(endless), [""; 0], "{endless}");
    }
    let angular =
        r#"{"scripts": {"test": "ng test"}, "devDependencies": {"karma-chrome-launcher": "3"}}"#;
    assert_eq!(
        commands(&[("package.json", angular), ("pnpm-lock.yaml", "")]),
        ["pnpm run test --watch=false --browsers=ChromeHeadless"]
    );
}

#[test]
fn no_gate_rewrites_files() {
    for (scripts, gates) in [
        (
            r#""lint": "eslint \"{a,b}/*.ts\" --fix""#,
            &[r#"npx --no-install eslint "{a,b}/*.ts""#][..],
        ),
        (
            r#""lint": "oxlint --fix-suggestions""#,
            &["npx --no-install oxlint"],
        ),
        (
            r#""lint": "biome check --write --unsafe ./""#,
            &["npx --no-install biome check ./"],
        ),
        (
            r#""lint": "eslint --fix .", "lint:check": "eslint .""#,
            &["npm run lint:check"],
        ),
        (
            r#""lint": "vue-cli-service lint""#,
            &["npm run lint -- --no-fix"],
        ),
        (r#""lint": "prettier --write .""#, &[]),
        (
            r#""lint": "run-s lint:*", "lint:js": "eslint --fix .""#,
            &[],
        ),
        (r#""test": "jest -u""#, &[]),
    ] {
        assert_eq!(with_scripts(scripts), gates, "{scripts}");
    }
}

#[test]
fn settings_stand_in_for_scripts_and_nothing_runs_twice() {
    const TOOLS: &str = r#""devDependencies": {"typescript": "5", "eslint": "9"}"#;
    let with = |scripts: &str, tsconfig| {
        let package = format!(r#"{{{TOOLS}, "scripts": {{{scripts}}}}}"#);
        let app = (
            "app.json",
            r#"{"compilerOptions": {/* Vite emits. */ "noEmit": true,}}"#,
        );
        commands(&[
            ("package.json", &package),
            ("tsconfig.json", tsconfig),
            ("eslint.config.js", ""),
            app,
        ])
    };
    assert_eq!(
        with("", "{}"),
        ["npx --no-install tsc --noEmit", "npx --no-install eslint ."]
    );
    assert_eq!(
        with("", r#"{"references": [{"path": "./app.json"}]}"#)[0],
        "npx --no-install tsc -b"
    );
    assert_eq!(
        with("", r#"{"references": [{"path": "./lib"}]}"#),
        ["npx --no-install eslint ."]
    );
    let all_in_one =
        r#""test": "npm run lint && run-p test:*", "lint": "eslint .", "test:types": "tsc""#;
    assert_eq!(with(all_in_one, "{}"), ["npm test"]);
}

#[test]
fn deno_and_bun_have_runners_of_their_own() {
    let tasks = "// Tasks\n{\"tasks\": {\"test\": {\"command\": \"deno test\"}, \"check\": \"deno check\"}}";
    check(&[
        (
            &[("deno.jsonc", tasks)],
            &["deno task check", "deno task test"],
        ),
        (
            &[
                (
                    "deno.json",
                    r#"{"lint": {}, "tasks": {"test": "deno test --watch"}}"#,
                ),
                ("a_test.ts", ""),
            ],
            &["deno lint", "deno test --allow-all"],
        ),
        (
            &[
                ("deno.json", "{}"),
                ("a.test.ts", ""),
                ("package.json", r#"{"scripts": {"test": "ava"}}"#),
            ],
            &["npm test"],
        ),
        (
            &[
                ("package.json", "{}"),
                ("bun.lock", ""),
                ("src/a.test.ts", ""),
            ],
            &["bun test"],
        ),
    ]);
}
