// What the dashboards have in common: variables, links and the grid.
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import { DATA_SOURCE, type Panel } from "./panels";

const NAMES = ["Fleet", "Board", "Bottlenecks", "Compare"] as const;
const GRID_WIDTH = 24;

type Name = (typeof NAMES)[number];
type Variable = dashboard.QueryVariableBuilder | dashboard.CustomVariableBuilder;

interface Page {
  name: Name;
  description: string;
  range: string;
  /** Left out where the queries are too heavy to repeat unasked. */
  refresh?: string;
  variables: Variable[];
  /** Lines of panels by heading. The panels of a line share its width. */
  sections: Record<string, Panel[][]>;
}

export function oneOf(name: string, title: string, series: string, label = name): dashboard.QueryVariableBuilder {
  return new dashboard.QueryVariableBuilder(name)
    .label(title)
    .datasource(DATA_SOURCE)
    .query(`label_values(${series}, ${label})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.NaturalAsc);
}

export function anyOf(name: string, title: string, label = name): dashboard.QueryVariableBuilder {
  return oneOf(name, title, "gpu:mali_gpu:info", label)
    .multi(true)
    .includeAll(true)
    .allValue(".*")
    .current({ text: "All", value: "$__all" });
}

/** Offers these values, and takes any other that is typed in. */
export function choice(name: string, title: string, values: [string, ...string[]]): dashboard.CustomVariableBuilder {
  return new dashboard.CustomVariableBuilder(name)
    .label(title)
    .values(values.join(","))
    .options(values.map((value, i) => ({ text: value, value, selected: i === 0 })))
    .current({ text: values[0], value: values[0] })
    .allowCustomValue(true);
}

export const TARGET_FILTER = '$label=~"$value"';
export const FLEET_FILTER = `model=~"$model", ${TARGET_FILTER}`;

export function fleetVariables(): Variable[] {
  return [
    anyOf("model", "Model"),
    choice("label", "Filter by", ["site", "job"]).description("Type in any label that your targets have."),
    anyOf("value", "Value", "$label"),
  ];
}

function uid(name: Name): string {
  return `mali-${name.toLowerCase()}`;
}

function linkTo(name: Name): dashboard.DashboardLinkBuilder {
  return new dashboard.DashboardLinkBuilder(name)
    .url(`/d/${uid(name)}`)
    .icon("dashboard")
    .includeVars(true)
    .keepTime(true);
}

/** The SDK's defaults hide links in a menu, and include keys that Grafana's schema does not have. */
function withoutUnwantedDefaults(built: dashboard.Dashboard): dashboard.Dashboard {
  for (const link of built.links ?? []) delete link.placement;
  for (const variable of built.templating.list ?? []) {
    delete variable.auto;
    delete variable.auto_min;
    delete variable.auto_count;
  }
  for (const panel of built.panels ?? []) if ("options" in panel) delete panel.options.footer;
  return built;
}

export function page(spec: Page): dashboard.Dashboard {
  const source = new dashboard.DatasourceVariableBuilder("datasource").label("Data source").type("prometheus");
  const builder = new dashboard.DashboardBuilder(`Mali / ${spec.name}`)
    .uid(uid(spec.name))
    .description(spec.description)
    .tags(["mali"])
    .time({ from: `now-${spec.range}`, to: "now" })
    .refresh(spec.refresh ?? "")
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .variables([source, ...spec.variables])
    .links(NAMES.filter((name) => name !== spec.name).map(linkTo));
  let id = 0;
  for (const [heading, lines] of Object.entries(spec.sections)) {
    builder.withRow(new dashboard.RowBuilder(heading).id(++id));
    for (const line of lines) {
      for (const panel of line) builder.withPanel(panel.id(++id).span(GRID_WIDTH / line.length));
    }
  }
  return withoutUnwantedDefaults(builder.build());
}
