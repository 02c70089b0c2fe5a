//! CMake, with CTest.

use regex::regex;

use super::{CheckKind, Folder, Suggestions};

const LISTS: &str = "CMakeLists.txt";

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    if !folder.has(LISTS) || folder.ancestors().any(|parent| parent.has(LISTS)) {
        return None;
    }
    // A `build` that is the project's own source is no place for output.
    let build = if folder.has_unignored("build") && !folder.has("build/CMakeCache.txt") {
        "cmake-build"
    } else {
        "build"
    };
    let lists = folder.text(LISTS);
    // Tests are often behind an option that is off by default.
    let options =
        regex!(r"(?im)^\s*option\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?)\s");
    let options: String = options
        .captures_iter(&lists)
        .map(|option| format!(" -D{}=ON", &option[1]))
        .collect();
    let compile = format!("cmake -S . -B {build}{options} && cmake --build {build}");

    let mut found = Suggestions::default();
    if regex!(r"(?im)^[^#\n]*\b(enable_testing\s*\(|include\s*\(\s*CTest\b)").is_match(&lists) {
        found.add(
            CheckKind::Test,
            format!("{compile} && ctest --test-dir {build} --output-on-failure"),
        );
    } else if folder.is_root()
        && !folder.has_any(&["package.json", "pyproject.toml", "setup.py", "Cargo.toml"])
    {
        found.add(CheckKind::Types, compile);
    }
    Some(found)
}
