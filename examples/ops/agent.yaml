# Answers a monitor's alerts, which arrive by webhook. See README.md.
name: ops
system: You get alerts as JSON. Stop a worker that is stuck, and say what you did.
plugins: [plugin.so] # the tool stop_worker, which asks first

# A script stands in for the model. models.md in the manual has the settings for a real one.
model:
  provider: script
  rules:
    - user: '"worker":"(\w+)"'
      call: {name: stop_worker, arguments: {worker: '{{1}}'}}
    - tool: stop_worker
      error: true
      say: 'The worker is not stopped: {{result}}'
    - tool: stop_worker
      say: '{{result}}'
    - say: This alert names no worker, so I did nothing.
