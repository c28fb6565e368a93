telemetry:
  enabled: false

# Dagster's default of ten runs at once exhausts a laptop's memory and locks its SQLite logs.
concurrency:
  runs:
    max_concurrent_runs: 2

# A month's run takes seconds, so the default of five would be much of its time.
run_queue:
  dequeue_interval_seconds: 1

# Steps report through Dagster's event log. Capturing their output would start two processes each.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

retention:
  sensor:
    purge_after_days:
      skipped: 1

# A run that was being launched when the machine went down would otherwise wait for ever.
run_monitoring:
  enabled: true
  start_timeout_seconds: 600
