# Archives the logs in a folder, and deletes them once a person agrees. demo.sh shows it at work.
name: tidy
system: >
  You tidy a folder of logs. Archive each log, one at a time. When all are archived, delete the
  originals in one call. Then say what you did.

# A script stands in for the model, so that this needs no key and no network. For a real one, add
#   --model '{provider: openai, name: qwen3, base_url: "http://127.0.0.1:8080/v1"}'
model:
  provider: script
  rules: script.yaml

tools:
  - name: list_logs
    description: List the logs that have no archive yet.
    command: [./logs.sh, list]
    effect: read

  - name: archive_log
    description: Compress one log into the archive, and check the copy.
    parameters:
      type: object
      properties:
        file: &log_name {type: string, pattern: '^[a-z0-9-]+\.log$'}
      required: [file]
      additionalProperties: false
    command: [./logs.sh, archive]
    idempotent: true # so after a crash in mid-call it simply runs again

  - name: delete_logs
    description: Delete logs that have been archived.
    parameters:
      type: object
      properties:
        files: {type: array, items: *log_name}
      required: [files]
      additionalProperties: false
    command: [./logs.sh, delete]
    effect: destructive # so every call waits for approval
