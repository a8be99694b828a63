global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - rules/*.yml

# Without an Alertmanager, alerts show only in Prometheus and on the dashboards.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: [alertmanager:9093]

scrape_configs:
  # The rules and dashboards know the job by this name.
  - job_name: mali
    file_sd_configs:
      - files: [targets/*.yml, targets/*.json]
    # A board serves at most 500 series, and --hwcnt.raw=all adds up to 303 for each GPU.
    # A scrape over a limit fails whole, which raises MaliExporterDown.
    sample_limit: 1000
    body_size_limit: 1MB
    label_limit: 30
    label_value_length_limit: 512
