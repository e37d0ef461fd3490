# Sorts support tickets into typed answers, one run a ticket:
#   pawl run agent.yaml --each tickets.jsonl
name: triage
system: Decide which team should handle this ticket, and whether it is urgent.

output_schema:
  type: object
  properties:
    team: {enum: [billing, operations, support]}
    urgent: {type: boolean}
  required: [team, urgent]
  additionalProperties: false

budget: {tokens: 20000, time: 2m}

# A script stands in for the model. --model replaces it.
model:
  provider: script
  rules:
    - user: '(?i)invoice|charged|refund'
      say: {team: billing, urgent: false}
    - user: '(?i)down|outage|timing out'
      say: {team: operations, urgent: true}
    - say: {team: support, urgent: false}
