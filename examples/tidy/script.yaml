# What the stand-in for the model answers. The first rule that fits is used.
- user: '.'
  call: {name: list_logs}
- error: true
  say: 'I stopped, and left the remaining logs in place. {{result}}'
- result: 'Not archived yet: (\S+)'
  call: {name: archive_log, arguments: {file: '{{1}}'}}
- result: 'All are archived: (\[.+\])'
  call: {name: delete_logs, arguments: {files: '{{1|json}}'}}
- say: 'The folder is tidy. {{result}}'
