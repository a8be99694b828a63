# Series named gpu:... exist once for each GPU. They have the target's own labels, such as site, and
# model, driver, source, board, release and replay, so that a query needs no join to group by them.
#
# An info series that was replaced can linger for five minutes, as after a restart of Prometheus.
# So each join takes the newest: topk by (...) (1, timestamp(info)) ^ 0 is that series, with value 1.
# The topk on a join's left keeps a GPU from counting twice while its target's labels change.
groups:
  # One group, because each rule needs those above it.
  - name: mali-recording
    rules:
      # A five-minute rate reads low on a board that has just appeared, and across an update it belongs
      # to neither release. So a release has its name only once it has run for five minutes.
      - record: instance:mali_system:info
        expr: |
          group by (job, instance, board, release) (
            topk by (job, instance) (1, timestamp(mali_system_info))
            and on (job, instance, release) mali_system_info offset 5m
          )
          or on (job, instance) label_replace(
            group by (job, instance, board) (mali_system_info), "release", "(settling)", "", ""
          )

      # Each `or` keeps a GPU that has no busy source, or no system collector.
      - record: gpu:mali_gpu:info
        expr: |
          label_replace(
            group without (architecture, driver_version, device) (
              topk by (job, instance, gpu) (1, timestamp(mali_gpu_info))
            )
            * on (job, instance, gpu) group_left (source) (
              topk by (job, instance, gpu) (1, timestamp(mali_gpu_busy_source_info)) ^ 0
              or on (job, instance, gpu) group by (job, instance, gpu) (mali_gpu_info)
            )
            * on (job, instance) group_left (board, release) (
              topk by (job, instance) (1, timestamp(instance:mali_system:info)) ^ 0
              or on (job, instance) group by (job, instance) (mali_gpu_info)
            ),
            "release", "(unknown)", "release", ""
          )

      - record: instance:mali_cpu_busy_seconds:rate5m
        expr: sum without (cpu) (rate(mali_cpu_busy_seconds_total[5m]))

      - record: instance:mali_display_frames:rate5m
        expr: sum without (display) (rate(mali_display_frames_total[5m]))

      - record: app:mali_gpu_app_cpu_seconds:rate5m
        expr: rate(mali_gpu_app_cpu_seconds_total{app!="other"}[5m])

      - record: gpu:mali_gpu_busy_seconds:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_busy_seconds_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_capacity_used_seconds:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_capacity_used_seconds_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_powered_seconds:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_powered_seconds_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_throttled_seconds:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_throttled_seconds_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_energy_joules:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_energy_joules_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_resets:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_resets_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_temperature_celsius:last
        expr: |
          topk by (job, instance, gpu) (1, mali_gpu_temperature_celsius)
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_memory_bytes:last
        expr: |
          topk by (job, instance, gpu) (1, mali_gpu_memory_bytes)
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      # The three rates after this one cover only the observed time. Divide by it, or by each other.
      - record: gpu:mali_gpu_hwcnt_observed_seconds:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_hwcnt_observed_seconds_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_bus_bytes:rate5m
        expr: |
          topk by (job, instance, gpu) (1, sum without (direction) (rate(mali_gpu_bus_bytes_total[5m])))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_pixels:rate5m
        expr: |
          topk by (job, instance, gpu) (1, rate(mali_gpu_pixels_total[5m]))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_gpu_fragment_threads:rate5m
        expr: |
          topk by (job, instance, gpu) (1, sum without (engine) (rate(mali_gpu_shader_threads_total{engine="fragment"}[5m])))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      # What belongs to the whole board is counted once, with its first GPU.
      - record: gpu:mali_cpu_busy_seconds:rate5m
        expr: |
          topk by (job, instance, gpu) (1, label_replace(instance:mali_cpu_busy_seconds:rate5m, "gpu", "0", "", ""))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      - record: gpu:mali_display_frames:rate5m
        expr: |
          topk by (job, instance, gpu) (1, label_replace(instance:mali_display_frames:rate5m, "gpu", "0", "", ""))
          * on (job, instance, gpu) group_left (model, driver, source, board, release, replay)
          topk by (job, instance, gpu) (1, timestamp(gpu:mali_gpu:info)) ^ 0

      # Series named fleet:... are ratios of sums over the GPUs that share all other labels and have
      # both terms. Do not average them: for a coarser grouping, sum the gpu:... series again.
      - record: fleet:mali_gpus:count
        expr: count without (instance, gpu) (gpu:mali_gpu:info)

      # Each GPU adds one second a second to the divisor.
      - record: fleet:mali_gpu_busy:ratio_rate5m
        expr: |
          sum without (instance, gpu) (gpu:mali_gpu_busy_seconds:rate5m)
          / count without (instance, gpu) (gpu:mali_gpu_busy_seconds:rate5m)

      - record: fleet:mali_gpu_capacity_used:ratio_rate5m
        expr: |
          sum without (instance, gpu) (gpu:mali_gpu_capacity_used_seconds:rate5m)
          / count without (instance, gpu) (gpu:mali_gpu_capacity_used_seconds:rate5m)

      - record: fleet:mali_gpu_throttled:ratio_rate5m
        expr: |
          sum without (instance, gpu) (gpu:mali_gpu_throttled_seconds:rate5m)
          / count without (instance, gpu) (gpu:mali_gpu_throttled_seconds:rate5m)

      - record: fleet:mali_gpu_bus_bytes_per_observed_second:ratio_rate5m
        expr: |
          sum without (instance, gpu) (gpu:mali_gpu_bus_bytes:rate5m and gpu:mali_gpu_hwcnt_observed_seconds:rate5m)
          / (sum without (instance, gpu) (gpu:mali_gpu_hwcnt_observed_seconds:rate5m and gpu:mali_gpu_bus_bytes:rate5m) > 0)

      - record: fleet:mali_gpu_pixels_per_observed_second:ratio_rate5m
        expr: |
          sum without (instance, gpu) (gpu:mali_gpu_pixels:rate5m and gpu:mali_gpu_hwcnt_observed_seconds:rate5m)
          / (sum without (instance, gpu) (gpu:mali_gpu_hwcnt_observed_seconds:rate5m and gpu:mali_gpu_pixels:rate5m) > 0)

      - record: fleet:mali_gpu_bus_bytes_per_pixel:ratio_rate5m
        expr: |
          sum without (instance, gpu) (gpu:mali_gpu_bus_bytes:rate5m and gpu:mali_gpu_pixels:rate5m)
          / (sum without (instance, gpu) (gpu:mali_gpu_pixels:rate5m and gpu:mali_gpu_bus_bytes:rate5m) > 0)

      - record: fleet:mali_gpu_overdraw:ratio_rate5m
        expr: |
          sum without (instance, gpu) (gpu:mali_gpu_fragment_threads:rate5m and gpu:mali_gpu_pixels:rate5m)
          / (sum without (instance, gpu) (gpu:mali_gpu_pixels:rate5m and gpu:mali_gpu_fragment_threads:rate5m) > 0)
