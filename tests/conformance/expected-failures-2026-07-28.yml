# Features that Toolrail does not offer.
server:
  # Sampling and roots
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check
  # A tool that needs sampling from the client
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  # It sends an answer with no requestState, to a question that was never put, and warns unless the call completes.
  # That would let a confirmation be skipped, so Toolrail asks the question.
  - input-required-result-ignore-extra-params
