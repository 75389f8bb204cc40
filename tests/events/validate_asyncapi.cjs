// Prints, for each file named, the errors and warnings of the official AsyncAPI parser.
const { readFileSync } = require("node:fs");
const { Parser, DiagnosticSeverity } = require("@asyncapi/parser");

async function faults(path) {
  const diagnostics = await new Parser().validate(readFileSync(path, "utf8"));
  return diagnostics
    .filter(({ severity }) => severity <= DiagnosticSeverity.Warning)
    .map(({ path, message }) => `${path.join(".")}: ${message}`);
}

Promise.all(process.argv.slice(2).map(faults)).then((found) => console.log(JSON.stringify(found)));
