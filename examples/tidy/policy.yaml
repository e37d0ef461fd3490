# For unattended runs: pawl run agent.yaml --policy policy.yaml
- effect: delete_logs
  action: approve
