// usage: build.js FOLDER
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { board } from "./board";
import { bottlenecks } from "./bottlenecks";
import { compare } from "./compare";
import { fleet } from "./fleet";

const folder = process.argv[2];
if (!folder) throw new Error("usage: build.js FOLDER");

for (const [name, dashboard] of Object.entries({ fleet, board, bottlenecks, compare })) {
  writeFileSync(join(folder, `${name}.json`), `${JSON.stringify(dashboard, null, 2)}\n`);
}
