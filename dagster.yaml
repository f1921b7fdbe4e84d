# For a bare `dagster dev` in this folder, with no DAGSTER_HOME.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1
run_queue:
  dequeue_interval_seconds: 1
storage:
  custom:
    module: credit_assets.assets.instance
    class: ProjectStorage
    config: {}
