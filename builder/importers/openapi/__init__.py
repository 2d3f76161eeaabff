"""Makes tools from an OpenAPI 3.0, OpenAPI 3.1 or Swagger 2.0 description.

`importing` does the work. `worker` does the same in a process of its own, which is how pages and commands use it.
"""
