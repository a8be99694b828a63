# For prometheus-agent.service. Put in your receiver's URL, and install it as
# /etc/mali-agent/prometheus-agent.yml.
global:
  scrape_interval: 15s
  # The only place where Prometheus reads the environment.
  external_labels:
    agent_name: ${AGENT_NAME}

scrape_configs:
  - job_name: mali
    file_sd_configs:
      - files: [targets.yml]
    sample_limit: 1000

remote_write:
  - url: https://metrics.example.com/api/v1/write
    basic_auth:
      username: boards
      password_file: /run/credentials/prometheus-agent.service/password
    queue_config:
      retry_on_http_429: true
    metadata_config:
      send: false
    # An `instance` that the target lacks is its address, which is the same on every board.
    write_relabel_configs:
      - source_labels: [agent_name, instance]
        regex: (.+);(127\.0\.0\.1|localhost):\d+
        target_label: instance
        replacement: $1
      - source_labels: [agent_name, instance]
        regex: (.+);(.+:\d+)
        target_label: instance
        replacement: $1/$2
      - action: labeldrop
        regex: agent_name
