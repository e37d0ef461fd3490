# An agent with one AnythingLLM skill. Start the stand-in for a weather service, then ask:
#   node server.mjs &
#   pawl run agent.yaml 'How is the weather at 52.5, 13.4?'
name: forecaster
system: You answer questions about the weather, in one sentence.

# A script stands in for the model, so that this needs no key. For a real one, add --model.
model:
  provider: script
  rules:
    - user: '(-?[\d.]*\d), *(-?[\d.]*\d)'
      call: {name: weather, arguments: {latitude: '{{1|json}}', longitude: '{{2|json}}'}}
    - user: '.'
      say: Give me a latitude and a longitude, such as 52.5, 13.4.
    - result: '"low":(\S+),"high":(\S+),"rain":(\S+)}'
      say: 'Expect {{1}} to {{2}} °C, with {{3}} mm of rain.'
    - say: '{{result}}'

skills:
  - directory: ./skills/weather
    effect: read # so after a crash in mid-call it simply runs again
    # settings: {SERVICE_URL: 'http://127.0.0.1:9000'}
    settings_env: {API_KEY: WEATHER_API_KEY}
