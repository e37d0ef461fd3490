# The model and the tool are functions of main.cpp.
name: assistant
system: You are the assistant of a notebook program.
model: {provider: custom, client: tiny, local: true, max_concurrent: 1}
