# Sorts support tickets into typed answers, one run a ticket. See README.md.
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

# A script stands in for the model, and is slow enough to be interrupted. --model replaces it.
model:
  provider: script
  rules:
    - user: '(?i)invoice|charged|refund'
      say: {team: billing, urgent: false}
      delay: 300ms
    - user: '(?i)down|outage|timing out'
      say: {team: operations, urgent: true}
      delay: 300ms
    - say: {team: support, urgent: false}
      delay: 300ms
