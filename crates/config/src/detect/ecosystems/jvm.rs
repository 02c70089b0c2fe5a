//! Maven and Gradle.

use std::os::unix::fs::PermissionsExt;

use regex::regex;

use super::{CheckKind, Folder, Suggestions};

const POM: &str = "pom.xml";
const GRADLE_SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
const GRADLE_BUILDS: [&str; 2] = ["build.gradle", "build.gradle.kts"];

/// Detects Maven, or else Gradle, so that a project with both builds is tested once.
pub fn detect(folder: &Folder) -> Option<Suggestions> {
    if folder.has(POM) {
        maven(folder)
    } else {
        gradle(folder)
    }
}

fn maven(folder: &Folder) -> Option<Suggestions> {
    let lists_it = |parent: Folder| {
        let pom = parent.text(POM);
        let mut modules =
            regex!(r"<(?:module|subproject)>\s*([^<]*?)(?:/pom\.xml)?\s*<").captures_iter(&pom);
        modules.any(|module| parent.join(&module[1]).as_ref() == Some(folder))
    };
    if folder.ancestors().any(lists_it) {
        return None;
    }
    let maven = format!("{} -B", launcher(folder, "mvnw", "mvn"));
    let pom = folder.text(POM);
    let pom = regex!(r"(?s)<!--.*?-->|<reporting>.*?</reporting>").replace_all(&pom, "");
    let mut found = Suggestions::default();
    for plugin in pom
        .split("<plugin>")
        .skip(1)
        .filter_map(|rest| rest.split("</plugin>").next())
    {
        let linter = regex!(r"maven-(checkstyle|pmd)-plugin|(spotbugs|spotless)-maven-plugin")
            .captures(plugin);
        let Some((_, [linter])) = linter.map(|linter| linter.extract()) else {
            continue;
        };
        // A check that is bound to a phase may keep its settings there, where the bare goal would miss them.
        let command = match linter {
            _ if plugin.contains("<goal>check</goal>") => format!("{maven} verify -DskipTests"),
            "spotbugs" => format!("{maven} compile spotbugs:check"),
            _ => format!("{maven} {linter}:check"),
        };
        if found.checks.iter().all(|(_, known)| *known != command) {
            found.add(CheckKind::Lint, command);
        }
    }
    found.add(CheckKind::Test, format!("{maven} test"));
    Some(found)
}

fn gradle(folder: &Folder) -> Option<Suggestions> {
    let is_build = folder.has_any(&GRADLE_SETTINGS)
        || folder.has_any(&GRADLE_BUILDS)
            && (folder.is_root() || folder.has("src"))
            && !folder
                .ancestors()
                .any(|root| root.has_any(&GRADLE_SETTINGS));
    // That of a React Native or Flutter app is a shell around the real project.
    let is_app_shell =
        folder.name() == "android" && folder.has_any(&["../package.json", "../pubspec.yaml"]);
    if !is_build || is_app_shell {
        return None;
    }
    // A daemon would serve other worktrees too, and is ended with the gate that started it.
    let gradle = format!("{} --no-daemon", launcher(folder, "gradlew", "gradle"));
    let modules = folder.with_subprojects();
    let builds: String = modules
        .iter()
        .flat_map(|module| GRADLE_BUILDS.map(|file| module.text(file)))
        .collect();
    let mut found = Suggestions::default();
    if regex!("(?i)multiplatform").is_match(&builds) {
        // Such a build has a test task for each platform, and none called `test`.
        found.add(CheckKind::Test, format!("{gradle} check"));
        return Some(found);
    }
    if regex!(r"(?i)\b(checkstyle|pmd|spotbugs|spotless|detekt|ktlint|codenarc)\b")
        .is_match(&builds)
    {
        found.add(CheckKind::Lint, format!("{gradle} check -x test"));
    }
    found.add(CheckKind::Test, format!("{gradle} test"));
    Some(found)
}

/// Returns the nearest wrapper script, else the installed program.
fn launcher(folder: &Folder, wrapper: &str, installed: &str) -> String {
    let above = (1..=folder.ancestors().count()).map(|levels| "../".repeat(levels));
    let mut paths = std::iter::once("./".to_owned())
        .chain(above)
        .map(|way| way + wrapper);
    let Some(path) = paths.find(|path| folder.has(path)) else {
        return installed.to_owned();
    };
    let is_executable = folder
        .locate(&path)
        .metadata()
        .is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
    if is_executable {
        path
    } else {
        format!("sh {path}")
    }
}
