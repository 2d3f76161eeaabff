# Features that Toolrail does not offer.
server:
  # Sending logs to the client
  - logging-set-level
  - tools-call-with-logging
  # Sampling
  - tools-call-sampling
