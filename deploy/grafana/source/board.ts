import * as units from "@grafana/grafana-foundation-sdk/units";
import { page } from "./layout";
import { boardVariables, problems, rate, series } from "./one-board";
import { graph, listing } from "./panels";

const NO_BUSY = "Nothing tells how busy this GPU is (no_busy_source)";
const NO_CLOCK = "The kernel does not tell this GPU's clock (no_clock)";
const NO_FRAMES = "No frame was shown, or the display's trace events cannot be read (frames)";
const NO_APPS = "No application has the GPU open, or processes are hidden (apps)";

const increase = (name: string) => `increase(${series(name)}[$__rate_interval])`;
const APP = "{{app}} {{service}}";

const identity = listing({
  title: "This GPU",
  read: "`source` is where busy time comes from. If `replay` is true, this is a recording and not a live board.",
  empty: "The board is not reporting a GPU, or the recording rules are not loaded",
  columns: [
    {
      name: "GPUs",
      unit: units.NoUnit,
      query: `count by (board, model, driver, source, release, replay) (${series("gpu:mali_gpu:info", 'gpu="$gpu"')})`,
    },
  ],
}).height(4);

const alerts = listing({
  title: "Alerts",
  read: "What this board raises now. Prometheus's Alerts page says what to check for each.",
  empty: "No alert is firing",
  columns: [
    {
      name: "Firing",
      unit: units.NoUnit,
      query: `count by (alertname, severity) (${series("ALERTS", 'alertstate="firing"')})`,
    },
  ],
}).height(7);

const load = [
  graph({
    title: "Load",
    read:
      "Busy is time with any work running, and capacity is that work at the top clock. Busy but far from " +
      "capacity means a low clock. Peaks at 100% over a low mean are bursts that can drop frames.",
    empty: NO_BUSY,
    unit: units.PercentUnit,
    queries: {
      busy: rate("mali_gpu_busy_seconds_total"),
      "capacity used": rate("mali_gpu_capacity_used_seconds_total"),
      peak: `max_over_time(${series("mali_gpu_busy_peak_ratio")}[$__rate_interval])`,
    },
  }),
  graph({
    title: "Engines",
    read: "Fragment work grows with pixels and vertex work with geometry. Engines overlap, so they do not add up.",
    empty: "This GPU's source of busy time cannot tell engines apart",
    unit: units.PercentUnit,
    queries: { "{{engine}}": rate("mali_gpu_engine_busy_seconds_total") },
  }),
  graph({
    title: "Resets and faults",
    read: "How many in the minute or more before each point. Any is a fault; `dmesg` on the board has the details.",
    empty: "The kernel's log cannot be read (health)",
    unit: units.Short,
    queries: {
      resets: increase("mali_gpu_resets_total"),
      timeouts: increase("mali_gpu_job_timeouts_total"),
      "{{kind}} faults": increase("mali_gpu_faults_total"),
    },
  }),
];

const clock = [
  graph({
    title: "Clock",
    read: "The clock at each scrape. A limit below the top clock was set by a user or by cooling.",
    empty: NO_CLOCK,
    unit: units.Hertz,
    queries: {
      clock: series("mali_gpu_frequency_hertz"),
      limit: series("mali_gpu_frequency_limit_hertz", 'bound="max"'),
      top: series("mali_gpu_frequency_max_hertz"),
    },
  }),
  graph({
    title: "Time at each clock",
    read: "The stack is powered time, and the gap above it is sleep. Much time at the top clock means little headroom.",
    empty: "The time at each clock cannot be read (no_residency, no_clock)",
    unit: units.PercentUnit,
    stacked: true,
    queries: {
      "{{mhz}} MHz": `label_replace(${rate("mali_gpu_frequency_seconds_total")}, "mhz", "$1", "hertz", "(.+)......")`,
    },
  }),
  graph({
    title: "Powered and throttled",
    read: "An idle GPU should not stay powered. Throttled is time with the clock limited by heat, and should be 0.",
    empty: "The kernel tracks neither (no_runtime_pm, no_cooling_device)",
    unit: units.PercentUnit,
    queries: { powered: rate("mali_gpu_powered_seconds_total"), throttled: rate("mali_gpu_throttled_seconds_total") },
  }),
];

const heat = [
  graph({
    title: "Temperature",
    read: "The GPU's hottest sensor. A flat top under load is the level at which the kernel throttles.",
    empty: "No thermal zone measures the GPU (no_temperature_sensor)",
    unit: units.Celsius,
    queries: { GPU: series("mali_gpu_temperature_celsius") },
  }),
  graph({
    title: "Power",
    read: "The mean power of the GPU's rail and the board's other rails. A high floor means that something never sleeps.",
    empty: "This board has no power sensor (no_power_sensor)",
    unit: units.Watt,
    queries: { GPU: rate("mali_gpu_energy_joules_total"), "{{rail}}": rate("mali_rail_energy_joules_total") },
  }),
  graph({
    title: "Voltage",
    read: "What the regulator is set to, not a measurement. It should follow the clock; power grows with its square.",
    empty: "No regulator tells the GPU's voltage (no_regulator)",
    unit: units.Volt,
    queries: { GPU: series("mali_gpu_voltage_volts") },
  }),
];

const applications = [
  graph({
    title: "GPU time by application",
    read: "Each application's time on its busiest engine. `other` is the sum of the lightest ones.",
    empty: "No application has worked, or this driver does not tell whose work it runs (apps, jobs)",
    unit: units.PercentUnit,
    queries: { [APP]: `max by (app, service) (${rate("mali_gpu_app_busy_seconds_total")})` },
  }),
  graph({
    title: "GPU memory",
    read: "A floor that keeps rising is a leak. A shared buffer counts for each application, so they can exceed the total.",
    empty: "This driver does not tell its memory, or processes are hidden (apps)",
    unit: units.BytesIEC,
    queries: { total: series("mali_gpu_memory_bytes"), [APP]: series("mali_gpu_app_memory_bytes") },
  }),
  graph({
    title: "CPU time by application",
    read: "100% is one core. CPU time that rises as GPU time falls suggests software rendering.",
    empty: NO_APPS,
    unit: units.PercentUnit,
    queries: { [APP]: rate("mali_gpu_app_cpu_seconds_total") },
  }),
];

const intervals = (part: string) => rate(`mali_display_frame_interval_seconds_${part}`);

const frames = [
  graph({
    title: "Frames a second",
    read: "Refreshes that showed something new. A still picture rightly gives 0.",
    empty: NO_FRAMES,
    unit: units.Short,
    queries: { "display {{display}}": rate("mali_display_frames_total") },
  }),
  graph({
    title: "Time between frames",
    read: "Pauses over 0.25 s are left out. The percentile is good to about one refresh; far above the mean, it is stutter.",
    empty: NO_FRAMES,
    unit: units.Seconds,
    queries: {
      "mean, display {{display}}": `${intervals("sum")} / (${intervals("count")} > 0)`,
      "99th percentile, display {{display}}": `histogram_quantile(0.99, ${intervals("bucket")}) > 0`,
    },
  }),
  graph({
    title: "Frames that took over one refresh",
    read: "Near 0 for smooth motion at the display's rate. Content at half that rate rightly gives 100%.",
    empty: NO_FRAMES,
    unit: units.PercentUnit,
    queries: { "display {{display}}": `1 - min without (le) (${intervals("bucket")}) / (${intervals("count")} > 0)` },
  }),
];

const cpu = [
  graph({
    title: "CPU load",
    read: "One core at 100% while the GPU has room means that the CPU limits the frame rate.",
    empty: "/proc/stat cannot be read (system)",
    unit: units.PercentUnit,
    queries: { "CPU {{cpu}}": rate("mali_cpu_busy_seconds_total") },
  }),
  graph({
    title: "CPU clock",
    read: "A clock that falls under load means that the CPU is throttled.",
    empty: "This kernel has no cpufreq driver",
    unit: units.Hertz,
    queries: { "CPU {{cpu}}": series("mali_cpu_frequency_hertz") },
  }),
  graph({
    title: "CPU cycles",
    read: "Cycles a second. Most cores count none while idle, so this is the CPU's work whatever its clock.",
    empty: "The CPU's counters cannot be read (pmu)",
    unit: units.Hertz,
    queries: { "CPU {{cpu}}": rate("mali_cpu_cycles_total") },
  }),
  graph({
    title: "Instructions a cycle",
    read: "Compare a core only with its own kind. A fall while GPU bandwidth rises suggests that both wait for memory.",
    empty: "The CPU's instructions are not counted (pmu, event_not_counted)",
    unit: units.Short,
    queries: { "CPU {{cpu}}": `${rate("mali_cpu_instructions_total")} / (${rate("mali_cpu_cycles_total")} > 0)` },
  }),
];

export const board = page({
  name: "Board",
  description: "What one board's GPU is doing, and for whom.",
  range: "1h",
  refresh: "30s",
  variables: boardVariables(),
  sections: {
    State: [[identity], [alerts, problems()]],
    Load: [load],
    Clock: [clock],
    "Heat and power": [heat],
    Applications: [applications],
    Frames: [frames],
    CPU: [cpu],
  },
});
