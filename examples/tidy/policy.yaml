# For unattended runs: pawl run agent.yaml --policy policy.yaml
- request: delete_logs
  action: approve
