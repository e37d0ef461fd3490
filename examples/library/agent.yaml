# A library's front desk, with no C. plugin.c has the same handlers.
#   pawl chat examples/library/agent.yaml
name: library
system: You answer questions about the library.
model:
  provider: script # stands in for a real model, which only gets what no handler claims
  rules:
    - say: I can give the opening hours, or set your daily brief.
openers:
  - name: welcome
    trace: first-chat welcome
    reply: Welcome to the library. Ask when it is open, or say "brief me at 7".
handlers:
  - name: opening_hours
    trace: opening hours
    match: '(?is)library.*open|open.*library'
    reply: The library is open 9:00 to 17:00, Monday to Friday.
  - name: brief
    trace: daily brief
    # Anchored, so that "don't brief me at 7" and "brief me at 7 pm" pass on.
    match: '(?i)^brief me at 0?(?<hour>1?[0-9]|2[0-3])(?::(?<minute>[0-5][0-9]))?[.!]?$'
    tool: set_brief
    arguments: {hour: '{{hour|json}}', minute: '{{minute}}'}
    reply: Your daily brief is set for {{result}}.
    metadata: {time: '{{result}}'}
tools:
  - name: set_brief
    description: Set the time of the daily brief.
    parameters:
      type: object
      properties:
        hour: {type: integer, minimum: 0, maximum: 23}
        minute: {type: string, pattern: '^([0-5][0-9])?$'}
      required: [hour]
    command: [./set_brief.sh]
    idempotent: true
