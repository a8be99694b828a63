// A rollout changes which boards run a release, so the mean of all boards can fall while every kind
// of board gets worse. Each comparison here is therefore made within groups, and only then summed.
import { VariableSort } from "@grafana/grafana-foundation-sdk/dashboard";
import * as units from "@grafana/grafana-foundation-sdk/units";
import { choice, FLEET_FILTER, fleetVariables, oneOf, page } from "./layout";
import { type Colours, figures, graph, linkedToBoards, listing, thresholds } from "./panels";

/** A recorded series, over time or over another series. */
interface Measure {
  series: string;
  per?: string;
}

/** The samples of a series on one side of a comparison. */
type Side = (series: string) => string;

const BUSY = { series: "gpu:mali_gpu_busy_seconds:rate5m" };
const CAPACITY = { series: "gpu:mali_gpu_capacity_used_seconds:rate5m" };
const TEMPERATURE = { series: "gpu:mali_gpu_temperature_celsius:last" };
const MEASURES: Record<string, Measure> = {
  "Capacity used": CAPACITY,
  Busy: BUSY,
  Bandwidth: { series: "gpu:mali_gpu_bus_bytes:rate5m", per: "gpu:mali_gpu_hwcnt_observed_seconds:rate5m" },
  "GPU memory": { series: "gpu:mali_gpu_memory_bytes:last" },
  "CPU time": { series: "gpu:mali_cpu_busy_seconds:rate5m" },
  Frames: { series: "gpu:mali_display_frames:rate5m" },
};

const KIND = "model, driver, source, replay";
const SAME_GPU = `instance, gpu, ${KIND}`;
const POOLED = "";

const baseline: Side = (series) => `${series}{${FLEET_FILTER}, release="$baseline"}[$__range]`;
const candidate: Side = (series) => `${series}{${FLEET_FILTER}, release="$candidate"}[$__range]`;
const now: Side = (series) => `${series}{${FLEET_FILTER}, release!="(settling)"}[$__range]`;
const earlier: Side = (series) => `${now(series)} offset $ago`;

function amount(measure: Measure, side: Side, by: string): string {
  return `sum by (${by}) (sum_over_time(${side(measure.series)}))`;
}

function weight({ series, per }: Measure, side: Side, by: string): string {
  return per
    ? `(sum by (${by}) (sum_over_time(${side(per)})) > 0)`
    : `sum by (${by}) (count_over_time(${side(series)}))`;
}

function mean(measure: Measure, side: Side, by: string): string {
  return `(${amount(measure, side, by)} / ${weight(measure, side, by)})`;
}

/** What `after` used, over what it would have used at the rates of `before`, in the groups that have both. */
function change(measure: Measure, before: Side, after: Side, by: string): string {
  const used = `sum(${amount(measure, after, by)} and ${amount(measure, before, by)})`;
  const expected = `sum(${weight(measure, after, by)} * ${mean(measure, before, by)})`;
  return `${used} / (${expected} > 0) - 1`;
}

function gpus(side: Side): string {
  return `group by (${SAME_GPU}) (last_over_time(${side(BUSY.series)}))`;
}

function boards(ofGpus: string): string {
  return `count(group by (instance) (${ofGpus}))`;
}

const LESS_IS_BETTER: Colours = ["green", [-0.05, "text"], [0.05, "red"]];
const MORE_IS_BETTER: Colours = ["red", [-0.05, "text"], [0.05, "green"]];
const NO_PAIR = "No kind of GPU ran both releases in this range";
const NO_PAST = "No board has data for both periods";

function changes(title: string, before: Side, after: Side, by: string, read: string, empty: string) {
  const queries = Object.fromEntries(
    Object.entries(MEASURES).map(([name, measure]) => [name, change(measure, before, after, by)]),
  );
  return figures({
    title,
    read: `${read} +10% is a tenth more than before. Colour starts at 5%, and is no test of significance.`,
    empty,
    unit: units.PercentUnit,
    queries,
    colours: LESS_IS_BETTER,
  })
    .decimals(1)
    .overrideByName("Frames", [{ id: "thresholds", value: thresholds(MORE_IS_BETTER).build() }]);
}

const counts = figures({
  title: "Boards compared",
  read: "Boards with busy time in this range. Trust a figure less the fewer boards are behind it.",
  empty: "No board ran these releases in this range",
  unit: units.NoUnit,
  queries: {
    Baseline: boards(gpus(baseline)),
    Candidate: boards(gpus(candidate)),
    "Candidate, with a like baseline": boards(`${gpus(candidate)} and on (${KIND}) ${gpus(baseline)}`),
    "Ran both": boards(`${gpus(candidate)} and ${gpus(baseline)}`),
  },
});

const pooled = figures({
  title: "All boards pooled, which can mislead",
  read: "The plain means, whatever the boards. Where this differs from like with like, the mix of boards has changed.",
  empty: "One of the releases has no data in this range",
  unit: units.PercentUnit,
  queries: {
    "Capacity used": change(CAPACITY, baseline, candidate, POOLED),
    Busy: change(BUSY, baseline, candidate, POOLED),
  },
}).decimals(1);

const boardsOfKind = (side: Side) => `count by (${KIND}) (group by (instance, ${KIND}) (${gpus(side)}))`;
const changeOfKind = (measure: Measure) =>
  `${mean(measure, candidate, KIND)} / (${mean(measure, baseline, KIND)} > 0) - 1`;

const kinds = listing({
  title: "Each kind of GPU",
  read: "A change in one row points to that model or driver. A row with boards on one side only is in no comparison.",
  empty: "No board ran these releases in this range",
  columns: [
    { name: "Candidate boards", unit: units.NoUnit, query: boardsOfKind(candidate) },
    { name: "Baseline boards", unit: units.NoUnit, query: boardsOfKind(baseline) },
    { name: "Candidate capacity", unit: units.PercentUnit, query: mean(CAPACITY, candidate, KIND) },
    { name: "Baseline capacity", unit: units.PercentUnit, query: mean(CAPACITY, baseline, KIND) },
    { name: "Capacity change", unit: units.PercentUnit, query: changeOfKind(CAPACITY) },
    { name: "Busy change", unit: units.PercentUnit, query: changeOfKind(BUSY) },
    {
      name: "Warmer by",
      unit: units.Celsius,
      query: `${mean(TEMPERATURE, candidate, KIND)} - ${mean(TEMPERATURE, baseline, KIND)}`,
    },
  ],
});

function history(): string {
  const series = `${BUSY.series}{${FLEET_FILTER}, release="$candidate"}`;
  const reference = `${BUSY.series}{${FLEET_FILTER}, release="$baseline"}`;
  const meanOf = (of: string) => `sum by (${KIND}) (${of}) / count by (${KIND}) (${of})`;
  return `${meanOf(series)} / (${meanOf(reference)} > 0) - 1`;
}

const sideBySide = graph({
  title: "Change in busy time, while both releases ran",
  read: "Candidate against baseline at the same moment, so the time of day plays no part. A real regression stays above 0.",
  empty: "The two releases never ran at once on one kind of GPU",
  unit: units.PercentUnit,
  queries: { "{{model}} {{driver}} {{source}}": history() },
}).interval("1m");

function risers(name: string, measure: Measure) {
  const [after, before] = [mean(measure, now, SAME_GPU), mean(measure, earlier, SAME_GPU)];
  const top = `topk(20, ${after} - ${before})`;
  return linkedToBoards(
    listing({
      title: `${name}: the boards that rose most`,
      read: "The twenty largest rises, in percentage points. Click a name to open the board.",
      empty: NO_PAST,
      columns: [
        { name: "Rise", unit: units.PercentUnit, query: top },
        { name: "Now", unit: units.PercentUnit, query: `${after} and ${top}` },
      ],
    }),
  );
}

const countsOverTime = figures({
  title: "Boards compared with themselves",
  read: "A board that is new, or has another model, driver or source of busy time, is left out of this section.",
  empty: NO_PAST,
  unit: units.NoUnit,
  queries: { Now: boards(gpus(now)), "In both periods": boards(`${gpus(now)} and ${gpus(earlier)}`) },
});

function release(name: string, title: string, ...excluded: string[]) {
  const matchers = ["(settling)", ...excluded].map((value) => `release!="${value}"`).join(", ");
  return oneOf(name, title, `gpu:mali_gpu:info{${matchers}}`, "release").sort(VariableSort.NaturalDesc);
}

const likeWithLike = changes(
  "Like with like",
  baseline,
  candidate,
  KIND,
  "Candidate against baseline within each model, driver and source of busy time, weighted by the candidate's " +
    "time. If the releases ran at different times of day, that counts too: check the graph below.",
  NO_PAIR,
);

const sameBoards = changes(
  "The same boards, before and after",
  baseline,
  candidate,
  SAME_GPU,
  "Each updated board against itself, so that its site and content play no part.",
  "No board ran both releases in this range",
);

const sinceThen = changes(
  "Each board against itself",
  earlier,
  now,
  SAME_GPU,
  "This range against the same range earlier, whatever the release.",
  NO_PAST,
);

export const compare = page({
  name: "Compare",
  description: "Did the last release make it worse?",
  range: "24h",
  variables: [
    release("candidate", "Candidate"),
    release("baseline", "Baseline", "$candidate"),
    choice("ago", "Look back", ["1w", "1d", "2w"]),
    ...fleetVariables(),
  ],
  sections: {
    "$candidate against $baseline": [[likeWithLike], [sameBoards], [counts, pooled], [kinds], [sideBySide]],
    "Now against $ago ago": [[sinceThen], [countsOverTime], [risers("Capacity used", CAPACITY), risers("Busy", BUSY)]],
  },
});
