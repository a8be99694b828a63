# Every alert needs a series that says something is wrong, so a board that lacks a source raises nothing.
groups:
  - name: mali-exporter
    rules:
      - alert: MaliExporterDown
        expr: up{job="mali"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: |
            Prometheus's Targets page has the error: no route, a refused connection, TLS, or a sample limit.
            If the board answers, run `systemctl status mali-exporter` and `journalctl -u mali-exporter`.
            Status 503 means that the exporter runs but has stopped sampling.

      # A board that pushes, or writes a textfile, has no `up` that turns 0.
      - alert: MaliExporterSilent
        expr: |
          last_over_time(mali_gpus[1h])
          unless on (job, instance) (mali_gpus or up{job="mali"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has stopped reporting"
          description: |
            If it pushes, check its power, its link and its agent. If it writes a textfile, check the
            exporter and node_exporter. A board that was removed or renamed raises this too.
            The alert ends an hour after the last sample.

      # Looks for change, not age, because a board's clock may be wrong.
      - alert: MaliExporterStale
        expr: |
          changes(mali_exporter_sample_timestamp_seconds[10m]) == 0
          and mali_exporter_sample_timestamp_seconds
          and mali_exporter_sample_timestamp_seconds offset 10m
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} serves old values"
          description: |
            An exporter that was killed leaves its textfile behind, and node_exporter goes on serving it.
            Check `systemctl status mali-exporter`, and that the textfile's disk is not full.

      # The reasons are the broken ones of docs/metrics.md, except no_permission: to run without
      # privileges is a choice.
      - alert: MaliCollectorFailing
        expr: |
          avg_over_time(mali_exporter_collector_up[10m]) < 0.5
          and on (job, instance, collector) last_over_time(mali_exporter_collector_problem{
            reason=~"device_gone|read_failed|bad_data|no_resources|stuck|in_use|saturated|counters_reset|lost_records|crash_marker|no_state_directory|implausible_count"
          }[10m])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.collector }} collector of {{ $labels.instance }} is failing"
          description: |
            Its metrics are absent, so alerts that need them cannot fire.
            The Board dashboard lists the reason, and `mali-exporter doctor` on the board gives the cure.

      - alert: MaliReplay
        expr: group without (architecture, driver_version, device) (mali_gpu_info{replay="true"})
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }} replays a capture"
          description: |
            Its values and its other alerts describe a recording, not a live board.
            Unless this is a demonstration, start the exporter without --replay.

  - name: mali-gpu
    rules:
      - alert: MaliGpuGone
        expr: mali_gpus < max_over_time(mali_gpus[1d])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has lost a GPU"
          description: |
            Look in `dmesg` for a failed probe or an unbind, and check that the driver's module is loaded.
            After an update, compare the kernel and the device tree with the last release's.
            The alert ends a day after the GPU was last seen.

      - alert: MaliGpuResets
        expr: increase(mali_gpu_resets_total[15m]) > 0 or increase(mali_gpu_job_timeouts_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} hung or was reset"
          description: |
            `dmesg` has the timeout or fault. On the Board dashboard, see which application was busy.
            Many boards on one release point to a shader or the driver; one board, to its supply or heat.

      - alert: MaliGpuTooHot
        expr: mali_gpu_temperature_celsius > 85
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: 'GPU {{ $labels.gpu }} of {{ $labels.instance }} is at {{ printf "%.0f" $value }} °C'
          description: |
            Check the fan, heat sink and vents, and whether the board's neighbours are hot too.
            If it is not throttled, the device tree may lack a cooling map, and the board may shut down.

      - alert: MaliGpuThrottled
        expr: rate(mali_gpu_throttled_seconds_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is throttled {{ humanizePercentage $value }} of the time"
          description: |
            The kernel limits the clock to cool the chip. On the Board dashboard, see whether GPU or CPU
            load rose with the temperature. If neither did, check the cooling and the surroundings.

      # Capacity over busy time is the mean clock's share of the top clock.
      - alert: MaliGpuSaturated
        expr: |
          rate(mali_gpu_busy_seconds_total[5m]) > 0.9
          unless rate(mali_gpu_capacity_used_seconds_total[5m]) < 0.8 * rate(mali_gpu_busy_seconds_total[5m])
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is {{ humanizePercentage $value }} busy"
          description: |
            It has no room left, so frames are probably late. The Board dashboard shows which application
            uses it, Bottlenecks which unit limits it, and Compare whether a release brought this.

      - alert: MaliGpuHeldAtLowClock
        expr: |
          rate(mali_gpu_capacity_used_seconds_total[5m]) / (rate(mali_gpu_busy_seconds_total[5m]) > 0.95) < 0.8
          unless rate(mali_gpu_throttled_seconds_total[5m]) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is fully busy at {{ humanizePercentage $value }} of its top clock"
          description: |
            No throttling is reported. In the GPU's folder under /sys/class/devfreq, check `governor`
            (powersave and userspace never raise the clock) and `max_freq`, and find what set them.

      # A trickle of tiny jobs rightly keeps a GPU awake.
      - alert: MaliGpuNeverSleeps
        expr: |
          rate(mali_gpu_powered_seconds_total[15m]) > 0.95
          and rate(mali_gpu_busy_seconds_total[15m]) < 0.001
          unless sum without (engine) (rate(mali_gpu_jobs_total[15m])) > 1
        for: 45m
        labels:
          severity: info
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} stays powered while idle"
          description: |
            This wastes power. Check that the device's power/control is `auto`, that kbase's power_policy
            is not `always_on`, and that neither a profiler nor --hwcnt.hold=always holds the counters.

  - name: mali-applications
    rules:
      # The hourly minimum has risen by 2 MiB three times running, which neither one step nor a cache
      # that fills and empties does.
      - alert: MaliAppMemoryGrowing
        expr: |
          mali_gpu_app_memory_bytes{app!="other"}
          and min_over_time(mali_gpu_app_memory_bytes[1h])
            > min_over_time(mali_gpu_app_memory_bytes[1h] offset 1h) + 2 * 2^20
          and min_over_time(mali_gpu_app_memory_bytes[1h] offset 1h)
            > min_over_time(mali_gpu_app_memory_bytes[1h] offset 2h) + 2 * 2^20
          and min_over_time(mali_gpu_app_memory_bytes[1h] offset 2h)
            > min_over_time(mali_gpu_app_memory_bytes[1h] offset 3h) + 2 * 2^20
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The GPU memory of {{ $labels.app }} on {{ $labels.instance }} has grown for hours, to {{ humanize1024 $value }}B"
          description: |
            Look for textures, buffers or contexts that are never freed. A compositor also counts the
            buffers of its clients. GPU memory is system memory, so a leak ends with the OOM killer.

      # An application that renders in software may not open the GPU at all, and then has no CPU time of
      # its own here. The last clause finds it by the board's CPU time while frames still come.
      - alert: MaliSoftwareRendering
        expr: |
          rate(mali_gpu_busy_seconds_total[5m]) < 0.005
          and on (job, instance, gpu) avg_over_time(gpu:mali_gpu_busy_seconds:rate5m[6h] offset 15m) > 0.05
          and on (job, instance) (
            app:mali_gpu_app_cpu_seconds:rate5m
              > avg_over_time(app:mali_gpu_app_cpu_seconds:rate5m[6h] offset 15m) + 0.3
            or (
              instance:mali_cpu_busy_seconds:rate5m
                > avg_over_time(instance:mali_cpu_busy_seconds:rate5m[6h] offset 15m) + 0.5
              and instance:mali_display_frames:rate5m > 1
            )
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} went quiet while CPU time rose"
          description: |
            The application has probably fallen back on software rendering. Look in its log for llvmpipe,
            SwiftShader or an EGL error. Check its access to /dev/dri or /dev/mali0, and that the GL library
            suits the kernel's driver. The alert compares with the last six hours, so it ends by itself.
