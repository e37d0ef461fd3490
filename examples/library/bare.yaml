# The library's front desk, for the handlers of plugin.c.
#   pawl chat examples/library/bare.yaml --plugin build/examples/library_plugin.so
name: library
system: You answer questions about the library.
model:
  provider: script # stands in for a real model, which only gets what no handler claims
  rules:
    - say: I can give the opening hours, or set your daily brief.
