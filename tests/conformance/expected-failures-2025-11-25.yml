# Features that Toolrail does not offer.
server:
  # Sending logs to the client
  - logging-set-level
  - tools-call-with-logging
  # Sampling and elicitation
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
