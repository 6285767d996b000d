global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: litecanary
    static_configs:
      # Name each controller. One address in front of several would mix their counters.
      - targets: ["controller:9464"]
