// No panel here draws a line for each board, and none joins on an info series: both are what makes
// a dashboard unreadable and slow at a thousand boards.
import * as units from "@grafana/grafana-foundation-sdk/units";
import { anyOf, choice, FLEET_FILTER, fleetVariables, page, TARGET_FILTER } from "./layout";
import { bars, figures, graph, linkedToBoards, listing } from "./panels";

const FILTER = `${FLEET_FILTER}, release=~"$release"`;
const recorded = (name: string) => `gpu:mali_gpu${name}{${FILTER}}`;

const INFO = recorded(":info");
const BUSY = recorded("_busy_seconds:rate5m");
const CAPACITY = recorded("_capacity_used_seconds:rate5m");
const THROTTLED = recorded("_throttled_seconds:rate5m");
const TEMPERATURE = recorded("_temperature_celsius:last");
const MEMORY = recorded("_memory_bytes:last");
const POWER = recorded("_energy_joules:rate5m");
const RESETS = recorded("_resets:rate5m");
const BYTES = recorded("_bus_bytes:rate5m");
const OBSERVED = recorded("_hwcnt_observed_seconds:rate5m");
const ALERTS = `ALERTS{alertname=~"Mali.+", alertstate="firing", ${TARGET_FILTER}}`;

const NO_GPUS = "No GPU matches, or the recording rules are not loaded";
const NO_BUSY = "No matching GPU has a source of busy time";
const NO_CLOCK = "No matching GPU tells both its busy time and its clock";
const NO_SENSOR = "No matching GPU has a temperature sensor";
const NO_COOLING = "No matching GPU has a cooling device";
const UNFILTERED = "The Model and Release filters do not apply, because a board that is down tells neither.";

/** Seconds of something over GPU-seconds elapsed. */
function share(series: string, by = ""): string {
  return `sum${by} (${series}) / count${by} (${series})`;
}

function fleetShare(title: string, series: string, read: string, empty: string) {
  return figures({ title, read, empty, unit: units.PercentUnit, queries: { [title]: share(series) } });
}

function spread(title: string, series: string, unit: string, read: string, empty: string) {
  const queries = {
    highest: `max(${series})`,
    "90th percentile": `quantile(0.9, ${series})`,
    median: `quantile(0.5, ${series})`,
  };
  const advice = "If only the highest rises, look for one board below. If the median rises, look for a common cause.";
  return graph({ title, unit, read: `${read} ${advice}`, empty, queries }).interval("1m");
}

/** How many series lie below the first edge, between each two, and above the last. */
function bands(series: string, edges: number[], suffix: string): Record<string, string> {
  const atLeast = (edge: number) => `sum(${series} >= bool ${edge})`;
  const queries = { [`under ${edges[0]}${suffix}`]: `sum(${series} < bool ${edges[0]})` };
  edges.forEach((edge, i) => {
    const next = edges[i + 1];
    if (next === undefined) queries[`${edge}${suffix} and over`] = atLeast(edge);
    else queries[`${edge} to ${next}${suffix}`] = `${atLeast(edge)} - ${atLeast(next)}`;
  });
  return queries;
}

function worst(title: string, name: string, series: string, unit: string, read: string, empty: string) {
  const query = `topk(10, max by (instance, gpu, model) (${series}))`;
  return linkedToBoards(
    listing({ title, read: `${read} Click a name to open the board.`, empty, columns: [{ name, unit, query }] }),
  );
}

const headlines = [
  figures({
    title: "Boards",
    read: "Boards that report a GPU and match the filters.",
    empty: NO_GPUS,
    unit: units.NoUnit,
    queries: { boards: `count(count by (instance) (${INFO}))` },
  }),
  figures({
    title: "Unreachable",
    read: `Targets whose last scrape failed. ${UNFILTERED}`,
    empty: "No target of the job mali matches",
    unit: units.NoUnit,
    queries: { down: `sum(1 - up{job="mali", ${TARGET_FILTER}})` },
    colours: ["green", [1, "red"]],
  }),
  figures({
    title: "Replays",
    read: "GPUs that are recordings served with --replay. They count in every panel here.",
    empty: "None",
    unit: units.NoUnit,
    queries: { replays: `count(gpu:mali_gpu:info{${FILTER}, replay="true"})` },
    colours: ["text", [1, "orange"]],
  }),
  fleetShare("Busy", BUSY, "Busy seconds over elapsed seconds, of all GPUs in the last five minutes.", NO_BUSY),
  fleetShare("Capacity used", CAPACITY, "The same work at the top clock. What is left is real headroom.", NO_CLOCK),
  fleetShare("Throttled", THROTTLED, "Share of GPU time with the clock limited by heat. It should be 0.", NO_COOLING),
];

const alerts = [
  listing({
    title: "Alerts",
    read: `How many boards raise each alert. Many at once point to a release or a site. ${UNFILTERED}`,
    empty: "No alert is firing",
    columns: [
      {
        name: "Boards",
        unit: units.NoUnit,
        query: `count by (alertname, severity) (count by (alertname, severity, instance) (${ALERTS}))`,
      },
    ],
  }),
  linkedToBoards(
    listing({
      title: "Boards in trouble",
      read: `Up to 100 of the alerts. If there are more, narrow the filter. Click a name to open the board. ${UNFILTERED}`,
      empty: "No alert is firing",
      columns: [
        {
          name: "Firing",
          unit: units.NoUnit,
          query: `topk(100, count by (instance, gpu, alertname, severity) (${ALERTS}))`,
        },
      ],
    }),
  ),
];

const BY = " by ($by)";

const groups = listing({
  title: "Each $by",
  read:
    "Ratios of sums over the last five minutes, each over the GPUs that have that source. Bandwidth is over " +
    "the time that the counters observed. A dash means that no GPU of the group has the source.",
  empty: NO_GPUS,
  columns: [
    { name: "GPUs", unit: units.NoUnit, query: `count${BY} (${INFO})` },
    { name: "Busy", unit: units.PercentUnit, query: share(BUSY, BY) },
    { name: "Capacity used", unit: units.PercentUnit, query: share(CAPACITY, BY) },
    { name: "Throttled", unit: units.PercentUnit, query: share(THROTTLED, BY) },
    { name: "Hottest", unit: units.Celsius, query: `max${BY} (${TEMPERATURE})` },
    { name: "Power a GPU", unit: units.Watt, query: share(POWER, BY) },
    { name: "Memory a GPU", unit: units.BytesIEC, query: share(MEMORY, BY) },
    {
      name: "Bandwidth a GPU",
      unit: units.BytesPerSecondSI,
      query: `sum${BY} (${BYTES}) / (sum${BY} (${OBSERVED} and ${BYTES}) > 0)`,
    },
  ],
});

const groupHistory = [
  graph({
    title: "Busy, by $by",
    read: "The ten groups that are busiest at the end of the range. Models differ by design: use Compare for releases.",
    empty: NO_BUSY,
    unit: units.PercentUnit,
    queries: { "{{$by}}": `${share(BUSY, BY)} and topk(10, ${share(`${BUSY} @ end()`, BY)})` },
  }).interval("1m"),
  graph({
    title: "GPUs, by release",
    read: "The ten commonest releases at each time. A rollout moves area from one to another; a dip is boards lost.",
    empty: NO_GPUS,
    unit: units.NoUnit,
    stacked: true,
    queries: { "{{release}}": `topk(10, count by (release) (${INFO}))` },
  }).interval("1m"),
];

const problems = listing({
  title: "What boards cannot report",
  read: "Why boards are missing from the panels above. Most reasons are hardware that a board lacks, not faults.",
  empty: "No board lacks anything",
  columns: [
    {
      name: "Boards",
      unit: units.NoUnit,
      query: `count by (collector, reason) (mali_exporter_collector_problem and on (job, instance) ${INFO})`,
    },
  ],
});

export const fleet = page({
  name: "Fleet",
  description: "Which boards are in trouble, and what they have in common.",
  range: "6h",
  refresh: "1m",
  variables: [
    ...fleetVariables(),
    anyOf("release", "Release"),
    choice("by", "Group by", ["model", "release", "site", "board", "driver", "source"]).description(
      "Type in any label that your targets have.",
    ),
  ],
  sections: {
    Now: [headlines, alerts],
    "Worst boards": [
      [
        worst("Busiest", "Busy", BUSY, units.PercentUnit, "Over five minutes. Near 100%, frames are late.", NO_BUSY),
        worst("Least headroom", "Capacity used", CAPACITY, units.PercentUnit, "Load at the top clock.", NO_CLOCK),
        worst("Hottest", "Temperature", TEMPERATURE, units.Celsius, "The alert is at 85 °C.", NO_SENSOR),
      ],
      [
        worst("Most throttled", "Throttled", THROTTLED, units.PercentUnit, "Over five minutes.", NO_COOLING),
        worst("Most GPU memory", "Memory", MEMORY, units.BytesIEC, "An outlier may leak.", "No driver tells it"),
        worst(
          "Most resets",
          "Resets an hour",
          `3600 * avg_over_time(${RESETS}[1h])`,
          units.Short,
          "Over the last hour. Each is a hang or fault that a user may have seen.",
          "No exporter can read the kernel's log",
        ),
      ],
    ],
    Distributions: [
      [
        spread("Busy", BUSY, units.PercentUnit, "Time with any work running.", NO_BUSY),
        spread("Capacity used", CAPACITY, units.PercentUnit, "The load at the top clock.", NO_CLOCK),
        spread("Temperature", TEMPERATURE, units.Celsius, "Each GPU's hottest sensor.", NO_SENSOR),
      ],
      [
        bars({
          title: "GPUs, by load",
          read: "How many GPUs are how busy now. Two humps mean two populations: group by a label to find them.",
          empty: NO_BUSY,
          unit: units.NoUnit,
          queries: bands(`100 * ${BUSY}`, [10, 25, 50, 75, 90], "%"),
        }),
        bars({
          title: "GPUs, by temperature",
          read: "How many GPUs are how hot now. Those just under the last band will be in it on a warmer day.",
          empty: NO_SENSOR,
          unit: units.NoUnit,
          queries: bands(TEMPERATURE, [45, 55, 65, 75, 85], " °C"),
        }),
      ],
    ],
    Groups: [[groups], groupHistory, [problems]],
  },
});
