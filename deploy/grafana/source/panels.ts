// The four kinds of panel that the dashboards use. None can be made without a unit, advice on how
// to read it, and a reason for being empty.
import * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import * as units from "@grafana/grafana-foundation-sdk/units";

export const DATA_SOURCE = { type: "prometheus", uid: "$datasource" };

export type Panel = timeseries.PanelBuilder | stat.PanelBuilder | bargauge.PanelBuilder | table.PanelBuilder;

interface Explained {
  title: string;
  read: string;
  empty: string;
}

export interface Plot extends Explained {
  unit: string;
  /** PromQL by legend. */
  queries: Record<string, string>;
}

export interface Column {
  name: string;
  unit: string;
  query: string;
}

/** Colours, each from its value upwards. The first has no lower end. */
export type Colours = [string, ...[number, string][]];

export function thresholds([base, ...steps]: Colours): dashboard.ThresholdsConfigBuilder {
  return new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: base }, ...steps.map(([value, color]) => ({ value, color }))]);
}

function explain<P extends Panel>(panel: P, { title, read, empty }: Explained, unit: string): P {
  panel.title(title).description(read).noValue(empty).unit(unit).datasource(DATA_SOURCE);
  return panel;
}

function refId(index: number): string {
  return String.fromCharCode("A".charCodeAt(0) + index);
}

function query(expression: string, index: number): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder().datasource(DATA_SOURCE).refId(refId(index)).expr(expression);
}

function targets(plot: Plot): prometheus.DataqueryBuilder[] {
  return Object.entries(plot.queries).map(([legend, expression], i) => query(expression, i).legendFormat(legend));
}

function lastValue(): common.ReduceDataOptionsBuilder {
  return new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]);
}

export function graph(plot: Plot & { stacked?: boolean }): timeseries.PanelBuilder {
  const panel = explain(new timeseries.PanelBuilder(), plot, plot.unit)
    .targets(targets(plot).map((target) => target.range()))
    .height(8)
    .maxDataPoints(300)
    .fillOpacity(plot.stacked ? 60 : 5)
    .showPoints(common.VisibilityMode.Never)
    .legend(new common.VizLegendOptionsBuilder().showLegend(true))
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    );
  if (plot.unit !== units.Celsius) panel.axisSoftMin(0);
  if (plot.stacked) panel.stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));
  return panel;
}

export function figures(plot: Plot & { colours?: Colours }): stat.PanelBuilder {
  const legends = Object.keys(plot.queries);
  const named = legends.length > 1 || legends.some((legend) => legend.includes("{{"));
  return explain(new stat.PanelBuilder(), plot, plot.unit)
    .targets(targets(plot).map((target) => target.instant()))
    .height(4)
    .reduceOptions(lastValue())
    .graphMode(common.BigValueGraphMode.None)
    .textMode(named ? common.BigValueTextMode.ValueAndName : common.BigValueTextMode.Value)
    .thresholds(thresholds(plot.colours ?? ["text"]));
}

export function bars(plot: Plot): bargauge.PanelBuilder {
  return explain(new bargauge.PanelBuilder(), plot, plot.unit)
    .targets(targets(plot).map((target) => target.instant()))
    .height(8)
    .min(0)
    .reduceOptions(lastValue())
    .orientation(common.VizOrientation.Horizontal)
    .displayMode(common.BarGaugeDisplayMode.Basic)
    .thresholds(thresholds(["blue"]));
}

/** One row for each set of labels, which all columns must share. Sorted by the first column, downwards. */
export function listing(spec: Explained & { columns: [Column, ...Column[]] }): table.PanelBuilder {
  const { columns } = spec;
  // Grafana numbers the value fields only when there are several queries.
  const field = (index: number) => (columns.length > 1 ? `Value #${refId(index)}` : "Value");
  const renameByName = Object.fromEntries(columns.map((column, i) => [field(i), column.name]));
  const panel = explain(new table.PanelBuilder(), spec, units.NoUnit)
    .targets(columns.map((column, i) => query(column.query, i).instant().format(prometheus.PromQueryFormat.Table)))
    .height(9)
    .withTransformation({ id: "merge", options: {} })
    .withTransformation({ id: "organize", options: { excludeByName: { Time: true }, renameByName } })
    .sortBy([new common.TableSortByFieldStateBuilder().displayName(columns[0].name).desc(true)])
    .filterable(true)
    .cellOptions({ type: common.TableCellDisplayMode.Auto })
    // Or each empty cell would repeat the reason for an empty table.
    .overrideByRegexp(".*", [{ id: "noValue", value: "–" }]);
  for (const { name, unit } of columns) panel.overrideByName(name, [{ id: "unit", value: unit }]);
  return panel;
}

/** Makes each name in a table's `instance` column open that board. */
export function linkedToBoards(panel: table.PanelBuilder): table.PanelBuilder {
  const field = (name: string) => `\${__data.fields.${name}:percentencode}`;
  const context = `\${datasource:queryparam}&\${__url_time_range}`;
  const url = `/d/mali-board?var-instance=${field("instance")}&var-gpu=${field("gpu")}&${context}`;
  return panel.overrideByName("instance", [{ id: "links", value: [{ title: "Open this board", url }] }]);
}
