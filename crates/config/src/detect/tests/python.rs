use super::*;

const UNIT: &str = "import unittest\nclass TestA(unittest.TestCase):\n    def test_a(self): pass\n";
const PLAIN: (&str, &str) = ("tests/test_b.py", "def test_b(): pass");

#[test]
fn the_runner_reaches_every_test() {
    check(&[
        (
            &[("tests/test_a.py", UNIT)],
            &["python3 -B -m unittest discover -s tests"],
        ),
        (
            &[("tests/test_a.py", UNIT), ("tests/__init__.py", "")],
            &["python3 -B -m unittest discover"],
        ),
        (
            &[
                ("tests/test_a.py", UNIT),
                ("tests/unit/test_a.py", UNIT),
                ("tests/b/test_a.py", UNIT),
                ("tests/b/__init__.py", ""),
            ],
            &[
                "python3 -B -m unittest discover -s tests && python3 -B -m unittest discover -s tests/unit",
            ],
        ),
        (
            &[("tests/test_a.py", UNIT), ("tests/deep/er/b_test.py", UNIT)],
            &["python3 -B -m pytest"],
        ),
        (&[PLAIN], &["python3 -B -m pytest"]),
        (
            &[("manage.py", "import django")],
            &["python3 -B manage.py test"],
        ),
        (&[("pyproject.toml", "[project]")], &[]),
        (&[("scripts/test_release.py", UNIT)], &[]),
    ]);
}

#[test]
fn gates_run_in_the_projects_environment_which_setup_makes() {
    let extra = (
        "pyproject.toml",
        "[build-system]\n[project.optional-dependencies]\ntest = ['pytest-cov']",
    );
    let group = (
        "pyproject.toml",
        "[dependency-groups]\ndev = [\"pytest>=8\"]",
    );
    let uv_lock = ("uv.lock", "name = \"pytest\"");
    let hatch = ("hatch.toml", "[envs.unit]\ndependencies = ['pytest']");
    let venv = (".venv/bin/python", "");
    let cases: [(Files, _, _); 10] = [
        (
            &[group, uv_lock],
            "uv run --frozen python",
            "uv sync --frozen",
        ),
        (
            &[extra, uv_lock],
            "uv run --frozen --extra test python",
            "uv sync --frozen --extra test",
        ),
        (
            &[("uv.lock", "")],
            "uv run --frozen --with pytest python",
            "uv sync --frozen",
        ),
        (
            &[extra, ("poetry.lock", "")],
            "poetry run python",
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --extras test",
        ),
        (
            &[group, ("pdm.lock", "")],
            "pdm run python",
            "pdm install --frozen-lockfile",
        ),
        (
            &[("Pipfile", ""), ("Pipfile.lock", "")],
            "pipenv run python",
            "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",
        ),
        (&[hatch], "hatch run unit:python", ""),
        (
            &[extra, venv],
            ".venv/bin/python",
            "python3 -m venv .venv && .venv/bin/python -m pip install -e '.[test]'",
        ),
        (
            &[
                venv,
                (".venv/bin/pytest", ""),
                ("requirements.txt", ""),
                ("requirements-docs.txt", ""),
            ],
            ".venv/bin/python",
            "python3 -m venv .venv && .venv/bin/python -m pip install -r requirements.txt pytest",
        ),
        (
            &[group, venv, (".venv/pyvenv.cfg", "home = a\nuv = 0.9")],
            ".venv/bin/python",
            "uv venv --allow-existing .venv && uv pip install --python .venv/bin/python 'pytest>=8'",
        ),
    ];
    for (files, python, install) in cases {
        let files = [files, &[PLAIN]].concat();
        assert_eq!(commands(&files), vec![format!("{python} -B -m pytest")]);
        assert_eq!(&*setup(&files), install);
    }
}

#[test]
fn the_configured_checkers_are_gates() {
    let package = ("shop/__init__.py", "");
    check(&[
        (
            &[("pyproject.toml", "[tool.ruff.lint]\n[tool.mypy]"), package],
            &["mypy shop", "ruff check --no-fix"],
        ),
        (
            &[
                ("mypy.ini", "[mypy]\r\nstrict = True\r\nfiles = a\r\n"),
                ("poetry.lock", ""),
            ],
            &["poetry run mypy"],
        ),
        (
            &[
                ("setup.cfg", "[flake8]"),
                package,
                (".venv/bin/python", ""),
                (".venv/bin/flake8", ""),
            ],
            &[".venv/bin/flake8 shop"],
        ),
    ]);
}

#[test]
fn tests_import_the_code_beside_them_whatever_is_installed() {
    let files = [("src/shop/__init__.py", ""), PLAIN];
    assert_eq!(
        commands(&files),
        [r#"PYTHONPATH="$PWD/src:$PYTHONPATH" python3 -B -m pytest"#]
    );
}
