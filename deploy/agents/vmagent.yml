# For vmagent.service. Install it as /etc/mali-agent/vmagent.yml.
global:
  scrape_interval: 15s

scrape_configs:
  - job_name: mali
    file_sd_configs:
      - files: [targets.yml]
    sample_limit: 1000
    # An `instance` that the target lacks would be its address, which is the same on every board.
    relabel_configs:
      - source_labels: [instance, __address__]
        regex: ;(127\.0\.0\.1|localhost):\d+
        target_label: instance
        replacement: "%{AGENT_NAME}"
      - source_labels: [instance, __address__]
        regex: ;(.+)
        target_label: instance
        replacement: "%{AGENT_NAME}/$1"
