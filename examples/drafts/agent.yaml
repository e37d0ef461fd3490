# An agent whose AnythingLLM skill asks for approval. In this folder:
#   touch a.draft b.draft
#   pawl run agent.yaml "Clear the drafts in $PWD"
# While it asks, kill it with kill -9. `pawl approvals` still lists the request; approve it, and `pawl resume`.
name: drafts
system: You clear drafts away when you are asked to.

# A script stands in for the model, so that this needs no key. For a real one, add --model.
model:
  provider: script
  rules:
    - user: ' in (/.*)'
      call: {name: clear-drafts, arguments: {folder: '{{1}}'}}
    - user: '.'
      say: Name a folder, as in "Clear the drafts in /tmp/notes".
    - say: '{{result}}'

skills: [./skills/clear-drafts]
