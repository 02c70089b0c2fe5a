// Has jest, vitest and mocha report each test to Ralph. Node loads this file first, since `NODE_OPTIONS` names it.

const fs = require("fs");
const path = require("path");

/** @typedef {[name: string[], status: string]} Result */
/** @typedef {{ancestorTitles: string[], title: string, status: string}} JsonTest */
/** @typedef {{name: string, status: string, assertionResults: JsonTest[]}} JsonFile */
/** @typedef {{file?: string, type: string, titlePath(): string[]}} MochaTest */

const args = process.argv.slice(2);

/** @param {RegExp} pattern */
const hasArgument = (pattern) => args.some((argument) => pattern.test(argument));

/**
 * @param {string} runner
 * @param {Result[]} tests
 * @param {boolean} stoppedEarly
 */
function write(runner, tests, stoppedEarly) {
  fs.appendFileSync(path.join(__dirname, "runs.json"), JSON.stringify({ runner, tests, stopped_early: stoppedEarly }));
}

/** Keeps the tests, and what they start, from loading this file. */
function leaveEnvironment() {
  const rest = (process.env.NODE_OPTIONS || "").replace(`--require ${JSON.stringify(__filename)}`, "").trim();
  if (rest) process.env.NODE_OPTIONS = rest;
  else delete process.env.NODE_OPTIONS;
}

/**
 * Adds the `flags` that make the runner write jest's JSON to a file, and converts that file when the runner exits.
 * @param {string} runner
 * @param {(file: string) => string[]} flags
 */
function askForJson(runner, flags) {
  const file = path.join(__dirname, `${runner}-${process.pid}.json`);
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags(file));
  process.on("exit", () => {
    if (!fs.existsSync(file)) return;
    /** @type {{testResults: JsonFile[], wasInterrupted?: boolean}} */
    const report = JSON.parse(fs.readFileSync(file, "utf8"));
    fs.unlinkSync(file);
    /** @type {Result[]} */
    const tests = [];
    for (const { name, status, assertionResults } of report.testResults) {
      for (const test of assertionResults) {
        const outcome = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
        tests.push([[name, ...test.ancestorTitles, test.title], outcome]);
      }
      if (status === "failed" && !assertionResults.some((test) => test.status === "failed")) {
        tests.push([[name], "not_loaded"]);
      }
    }
    write(runner, tests, Boolean(report.wasInterrupted) || hasArgument(/^(--bail|-b$)/));
  });
}

function watchJest() {
  if (hasArgument(/^--(json|output-?file|list-?tests|show-?config|clear-?cache|init|help|version)\b/i)) return;
  askForJson("jest", (file) => ["--json", `--outputFile=${file}`]);
}

function watchVitest() {
  if (hasArgument(/^(bench|list|init|--outputFile.*|--config.*|-c|--help|--version|.*\bjson)$/)) return;
  const hasReporter = hasArgument(/^--reporter/);
  // A flag would replace the reporters that the project's settings name.
  const settings = fs.readdirSync(".").filter((name) => /^vite(st)?\.config\.\w+$/.test(name));
  if (!hasReporter && settings.some((name) => /\breporters\b/.test(fs.readFileSync(name, "utf8")))) return;
  const usual = hasReporter ? [] : ["--reporter=default"];
  askForJson("vitest", (file) => [...usual, "--reporter=json", `--outputFile.json=${file}`]);
}

/** @param {string} folder Mocha's own. */
function watchMocha(folder) {
  const { Runner } = require(folder);
  const plainEmit = Runner.prototype.emit;
  /** @type {Record<string, string | undefined>} */
  const statuses = { pass: "passed", fail: "failed", pending: "skipped" };
  /** @type {Result[]} */
  const tests = [];
  /**
   * @this {{total: number}}
   * @param {string} event
   * @param {[MochaTest]} details
   */
  Runner.prototype.emit = function (event, ...details) {
    const [status, test] = [statuses[event], details[0]];
    // From here on, no other process of Mocha's is started in place of this one.
    if (event === "start") leaveEnvironment();
    if (status) tests.push([[test.file || "", ...test.titlePath()], test.type === "hook" ? "not_loaded" : status]);
    if (event === "end") write("mocha", tests.splice(0), hasArgument(/^(--bail|-b)$/));
    return plainEmit.call(this, event, ...details);
  };
}

const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
const mocha = /^(.*\/mocha)\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.c?js)$/.exec(script);
if (process.execArgv.includes("--test")) {
  leaveEnvironment();
} else if (/\/jest(-cli)?\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/.test(script)) {
  leaveEnvironment();
  watchJest();
} else if (/\/vitest\/vitest\.mjs$/.test(script)) {
  leaveEnvironment();
  watchVitest();
} else if (mocha) {
  watchMocha(mocha[1]);
}
