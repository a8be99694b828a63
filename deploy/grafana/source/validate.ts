// Checks dashboards against Grafana's schema. That is published only as TypeScript types, so each
// file is handed to the compiler as a literal of those types.
//
// usage: validate.js FILE...   (from this folder, where the compiler finds the schema)
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import ts from "typescript";

interface Panel {
  type: string;
  options?: unknown;
  fieldConfig?: { defaults: { custom?: unknown } };
}

const PLUGINS = { timeseries: "TimeSeries", stat: "Stat", bargauge: "BarGauge", table: "Table" };

const PRELUDE = [
  'import type * as schema from "@grafana/schema";',
  ...Object.entries(PLUGINS).map(
    ([type, name]) =>
      `import type * as ${type} from "@grafana/schema/dist/esm/raw/composable/${type}/panelcfg/x/${name}PanelCfg_types.gen";`,
  ),
  // JSON has the values of the schema's string enums, not their members.
  `type Json<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;`,
];

function literal(value: unknown, type: string): string {
  return `(${JSON.stringify(value, null, 1)}) satisfies Json<${type}>;`;
}

function panelChecks(panel: Panel): string[] {
  if (panel.type === "row") return [literal(panel, "schema.RowPanel")];
  const custom = panel.fieldConfig?.defaults.custom;
  return [
    literal(panel, "schema.Panel"),
    literal(panel.options ?? {}, `${panel.type}.Options`),
    ...(custom ? [literal(custom, `${panel.type}.FieldConfig`)] : []),
  ];
}

function asSource(file: string): string {
  const { panels, ...rest }: { panels: Panel[] } = JSON.parse(readFileSync(file, "utf8"));
  return [...PRELUDE, literal(rest, "schema.Dashboard"), ...panels.flatMap(panelChecks)].join("\n");
}

const sources = new Map(process.argv.slice(2).map((file, i) => [resolve(`dashboard-${i}.ts`), file]));
const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.Node16, lib: ["lib.es2022.d.ts"], types: [] };
const host = ts.createCompilerHost(options);
host.readFile = (name) => {
  const file = sources.get(name);
  return file ? asSource(file) : ts.sys.readFile(name);
};

const findings = ts.getPreEmitDiagnostics(ts.createProgram([...sources.keys()], options, host));
for (const { file, messageText } of findings) {
  console.error(`${sources.get(file?.fileName ?? "")}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`);
}
process.exitCode = findings.length > 0 || sources.size === 0 ? 1 : 0;
