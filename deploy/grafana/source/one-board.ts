// What the two dashboards about a single board share.
import * as units from "@grafana/grafana-foundation-sdk/units";
import { oneOf } from "./layout";
import { listing } from "./panels";

export function boardVariables() {
  return [oneOf("instance", "Board", "mali_gpus"), oneOf("gpu", "GPU", 'mali_gpu_info{instance="$instance"}')];
}

/** A metric of the chosen board and, if it is a GPU's, of the chosen GPU. */
export function series(name: string, ...matchers: string[]): string {
  const gpu = name.startsWith("mali_gpu_") ? ['gpu="$gpu"'] : [];
  return `${name}{${['instance="$instance"', ...gpu, ...matchers].join(", ")}}`;
}

export function rate(name: string, ...matchers: string[]): string {
  return `rate(${series(name, ...matchers)}[$__rate_interval])`;
}

export function problems() {
  return listing({
    title: "Why a panel is empty",
    read: "What this board cannot report. docs/metrics.md explains each reason, and `mali-exporter doctor` has the cure.",
    empty: "Nothing is missing, or the board is not reporting",
    columns: [
      {
        name: "Present",
        unit: units.NoUnit,
        query: `max by (collector, reason) (${series("mali_exporter_collector_problem")})`,
      },
    ],
  }).height(7);
}
