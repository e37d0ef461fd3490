# The monitor may start runs. It cannot approve what they ask for.
- name: monitor
  token_env: MONITOR_TOKEN
  start_only: true
