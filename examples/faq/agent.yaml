# An agent whose model is the C function in plugin.c:
#   pawl run agent.yaml "When do you open?" --plugin ../../build/examples/faq_plugin.so
name: library
model:
  provider: custom
  client: faq
  local: true
  options:
    facts:
      - We open at 9:00 and close at 17:00.
      - You may borrow ten books for three weeks.
      - Printing costs ten cents a page.
