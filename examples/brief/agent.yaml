# A library's front desk. Its handlers answer with no model, and two of them keep a daily brief. See README.md.
name: desk
system: You answer questions about the library. A daily brief is two sentences on the events of the day.
plugins: [plugin.so] # the tools set_brief and stop_brief

openers:
  - name: welcome
    reply: Welcome to the library. Ask when it is open, or say "brief me at 7".

handlers:
  - name: opening_hours
    match: '(?is)library.*open|open.*library'
    reply: The library is open 9:00 to 17:00, Monday to Friday.
  - name: set_brief
    # Anchored, so that "don't brief me at 7" and "brief me at 7 pm" pass on to the model.
    match: '(?i)^brief me at (?<time>([01]?[0-9]|2[0-3])(:[0-5][0-9])?)[.!]?$'
    tool: set_brief
    arguments: {time: '{{time}}', zone: Europe/Lisbon}
  - name: stop_brief
    match: '(?i)^stop (my|the) brief[.!]?$'
    tool: stop_brief

tools:
  - name: events
    description: List the events of the day.
    command: [cat, events.txt]
    effect: read

# A script stands in for the model. --model replaces it.
model:
  provider: script
  rules:
    - user: '^Write my daily brief'
      call: {name: events}
    - tool: events
      say: 'Good morning. Today: {{result}}'
    - say: I can give the opening hours, or set your daily brief.
