//! The runners that `.ci/slow` tries.

use super::Sample;
use super::common::javascript;

#[test]
#[ignore = "needs mocha"]
fn mocha() {
    javascript(
        "",
        "node_modules",
        "mocha",
        "test/a.test.js::maths::doubles",
    );
    javascript(
        "",
        "node_modules",
        "mocha --no-warnings --reporter dot",
        "test/a.test.js::maths::doubles",
    );
}

#[test]
#[ignore = "needs Node"]
fn node_as_tap_and_as_spec() {
    for script in ["node --test", "node --test --test-reporter=spec"] {
        javascript(
            "const { describe, it } = require('node:test')",
            "",
            script,
            "maths::doubles",
        );
    }
}

const MATHS_RB: (&str, &str) = ("lib/maths.rb", "def twice(n) = n + 2\n");

#[test]
#[ignore = "needs RSpec"]
fn rspec() {
    let spec = "require 'maths'\ndescribe 'twice' do\n it('doubles') { expect(twice(21)).to eq 42 }\n it('two') {}\n xit('later') {}\nend\n";
    let sample = Sample {
        files: &[MATHS_RB, ("spec/a_spec.rb", spec)],
        tools: "ruby rspec",
        product: MATHS_RB.0,
    };
    sample.assert_reports("rspec", "spec/a_spec.rb::twice doubles");
    let p = sample.assert_reports("rspec -f p -f j -o own.out", "twice doubles");
    assert!(p.has("own.out"));
}

#[test]
#[ignore = "needs Ruby"]
fn minitest() {
    let tests = "require 'minitest/autorun'\nrequire 'maths'\nclass T < Minitest::Test\n def test_doubles = assert_equal(42, twice(21))\n\
                 def test_two = pass\n def test_later = skip\nend\n";
    let sample = Sample {
        files: &[MATHS_RB, ("test/a_test.rb", tests)],
        tools: "ruby",
        product: MATHS_RB.0,
    };
    sample.assert_reports("ruby -Ilib test/a_test.rb", "T#test_doubles");
}

#[test]
#[ignore = "needs CMake"]
fn ctest() {
    let build = "cmake_minimum_required(VERSION 3.20)\nproject(m C)\nenable_testing()\nadd_executable(m maths.c)\n\
                 add_test(doubles m)\nadd_test(two true)\nadd_test(later true)\nset_tests_properties(later PROPERTIES DISABLED TRUE)\n";
    let files = [
        ("CMakeLists.txt", build),
        (
            "maths.c",
            "int main(void) { int n = 21; return n + 2 != 42; }\n",
        ),
    ];
    let sample = Sample {
        files: &files,
        tools: "cmake ctest cc as ld",
        product: "maths.c",
    };
    sample.assert_reports(
        "cmake -B build && cmake --build build && ctest --test-dir build",
        "doubles",
    );
}

const MATHS_JAVA: (&str, &str) = (
    "src/main/java/Maths.java",
    "class Maths { static int twice(int n) { return n + 2; } }\n",
);
const JAVA_TESTS: (&str, &str) = (
    "src/test/java/MathsTest.java",
    "import org.junit.*;\npublic class MathsTest {\n @Test public void doubles() { Assert.assertEquals(42, Maths.twice(21)); }\n\
     @Test public void two() {}\n @Ignore @Test public void later() {}\n}\n",
);

#[test]
#[ignore = "needs Debian's Maven and its plugins"]
fn maven() {
    let plugin = |name, version| {
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    let plugins = [
        plugin("resources", "3.3.0"),
        plugin("compiler", "3.10.1"),
        plugin("surefire", "2.22.3"),
    ]
    .concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>m</groupId><artifactId>m</artifactId><version>1</version>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>\
         </dependencies><build><plugins>{plugins}</plugins></build></project>"
    );
    let sample = Sample {
        files: &[MATHS_JAVA, JAVA_TESTS, ("pom.xml", &pom)],
        tools: "mvn java javac which readlink",
        product: MATHS_JAVA.0,
    };
    sample.assert_reports(
        "mvn -q -o -Dmaven.repo.local=/usr/share/maven-repo test",
        "MathsTest::doubles",
    );
}

#[test]
#[ignore = "needs Debian's Gradle"]
fn gradle_also_when_it_finds_its_tests_up_to_date() {
    let build = "apply plugin: 'java'\ndependencies { testCompile files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
    let sample = Sample {
        files: &[MATHS_JAVA, JAVA_TESTS, ("build.gradle", build)],
        tools: "gradle java which readlink",
        product: MATHS_JAVA.0,
    };
    let p = sample.project("gradle --offline --no-daemon -g $HOME/.gradle test");
    p.stories(2);
    sample.assert_reports_in(&p, "MathsTest::doubles");
    assert_eq!(p.events("gates.ran")[1].data["gates"]["tests"]["passed"], 2);
}
