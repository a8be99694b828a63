// Counter totals cover only the time in which the counters were held. So each is divided by that
// time or by another total, and never shown as a plain rate.
import * as units from "@grafana/grafana-foundation-sdk/units";
import { page } from "./layout";
import { boardVariables, problems, rate, series } from "./one-board";
import { graph } from "./panels";

const empty = "The GPU is idle, lacks this counter, or its counters cannot be read: see “Why a panel is empty”";

const total = (name: string, ...matchers: string[]) => rate(`mali_gpu_${name}_total`, ...matchers);

/** Each series of `part` over the sum of `whole`. */
function over(part: string, whole: string): string {
  return `${part} / on () group_left () (sum(${whole}) > 0)`;
}

/** The counters behind a share are read separately, and can put it a little over 1. */
function shareOf(part: string, whole: string): string {
  return `clamp_max(${over(part, whole)}, 1)`;
}

const OBSERVED = total("hwcnt_observed_seconds");
const ACTIVE = total("active_cycles");
const PIXELS = total("pixels");
const SHADER = total("unit_active_cycles", 'unit="shader"');

const coverage = graph({
  title: "Busy time, and how much of it was counted",
  read:
    "A bottleneck matters only while the GPU is busy. With low coverage the panels below describe a part of the " +
    "work; --hwcnt.hold=always counts it all, but keeps the GPU powered.",
  empty: "Nothing tells how busy this GPU is (no_busy_source)",
  unit: units.PercentUnit,
  queries: { busy: total("busy_seconds"), coverage: series("mali_gpu_hwcnt_coverage_ratio") },
}).height(7);

const limits = [
  graph({
    title: "1. Which engine?",
    read: "Share of active cycles. The one near 100% limits the GPU. If both are far below, they wait for each other.",
    empty,
    unit: units.PercentUnit,
    queries: { "{{engine}}": shareOf(total("engine_active_cycles"), ACTIVE) },
  }),
  graph({
    title: "2. Shaders or tiler?",
    read: "Share of active cycles. High shader: go on to 3. High tiler alone: see Geometry. Neither: see Memory.",
    empty,
    unit: units.PercentUnit,
    queries: { "{{unit}}": shareOf(total("unit_active_cycles", 'unit=~"shader|tiler"'), ACTIVE) },
  }),
  graph({
    title: "3. Which part of the shader core?",
    read:
      "Share of shader cycles; the highest is the limit. Arithmetic: simplify shaders or lower their precision. " +
      "Texture: filter less. Load/store: touch fewer buffers. Varying: pass less between stages.",
    empty,
    unit: units.PercentUnit,
    queries: {
      "{{unit}}": shareOf(total("unit_active_cycles", 'unit=~"arithmetic|load_store|texture|varying"'), SHADER),
    },
  }),
];

const bandwidth = [
  graph({
    title: "Bandwidth",
    read: "Traffic with memory, over the observed time. The CPU and the display share that memory, and traffic costs power.",
    empty,
    unit: units.BytesPerSecondSI,
    stacked: true,
    queries: { "{{direction}}": over(total("bus_bytes"), OBSERVED) },
  }),
  graph({
    title: "Bytes a pixel",
    read: "Writing one uncompressed RGBA pixel takes 4. Far more suggests uncompressed textures or needless depth writes.",
    empty,
    unit: units.BytesIEC,
    queries: { "{{direction}}": over(total("bus_bytes"), PIXELS) },
  }),
  graph({
    title: "Bus stalls",
    read: "Share of active cycles spent waiting for the bus. When it is high, memory is the limit and a faster clock will not help.",
    empty,
    unit: units.PercentUnit,
    queries: { "{{direction}}": shareOf(total("bus_stall_cycles"), ACTIVE) },
  }),
];

const cache = [
  graph({
    title: "L2 misses",
    read: "Bus transactions for each lookup, which is an estimate. Many read misses suggest textures without mipmaps.",
    empty,
    unit: units.PercentUnit,
    queries: { "{{direction}}": `clamp_max(${total("bus_transactions")} / (${total("l2_lookups")} > 0), 1)` },
  }),
  graph({
    title: "Read latency",
    read: "Share of reads by their wait in cycles. A shift to the slow bands means that memory is crowded or clocked down.",
    empty,
    unit: units.PercentUnit,
    stacked: true,
    queries: { "{{latency}} cycles": over(total("bus_read_beats"), total("bus_read_beats")) },
  }),
  graph({
    title: "Unchanged tiles",
    read: "Tiles that were rendered and came out as before. A high share means that the application redraws a still picture.",
    empty,
    unit: units.PercentUnit,
    queries: { unchanged: shareOf(total("tiles_unchanged"), total("tiles")) },
  }),
];

const geometry = [
  graph({
    title: "Primitives a second",
    read: "Triangles, lines and points, over the observed time. Culled ones cost vertex work and show nothing.",
    empty,
    unit: units.Short,
    stacked: true,
    queries: { "{{outcome}}": over(total("primitives"), OBSERVED) },
  }),
  graph({
    title: "Culled",
    read: "About half is normal in 3D, where back faces go. Much more means objects off screen, or triangles under a pixel.",
    empty,
    unit: units.PercentUnit,
    queries: { culled: over(total("primitives", 'outcome="culled"'), total("primitives")) },
  }),
];

const pixels = [
  graph({
    title: "Pixels a second",
    read: "Over the observed time. Far more than the display's pixels times its frame rate means passes off screen.",
    empty,
    unit: units.Short,
    queries: { pixels: over(PIXELS, OBSERVED) },
  }),
  graph({
    title: "Overdraw",
    read: "Fragments shaded for each pixel; 1 is ideal. To lower it, blend fewer layers and draw opaque things first.",
    empty,
    unit: units.Short,
    queries: { overdraw: over(total("shader_threads", 'engine="fragment"'), PIXELS) },
  }),
  graph({
    title: "Depth and stencil kills",
    read: "Share of rasterized quads. Early kills are cheap. Late ones were shaded first: look for discard or depth writes.",
    empty,
    unit: units.PercentUnit,
    queries: { "{{test}}": shareOf(total("quads_killed"), total("quads")) },
  }),
];

export const bottlenecks = page({
  name: "Bottlenecks",
  description: "What limits one GPU, from its hardware counters.",
  range: "1h",
  refresh: "30s",
  variables: boardVariables(),
  sections: {
    "Can the counters tell?": [[coverage, problems()]],
    "What limits the GPU?": [limits],
    Memory: [bandwidth, cache],
    Geometry: [geometry],
    Pixels: [pixels],
  },
});
