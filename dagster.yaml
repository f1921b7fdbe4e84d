# For `dagster dev` in this folder. `credit-assets ui DIR` uses the project's own instance.
telemetry:
  enabled: false
nux:
  enabled: false
