"""What a call costs. Run: benchmarks/calls/run [PART]...

It exits non-zero if a target is missed. `docs/performance.md` has the method.
"""

import sys

from benchmarks.calls import comparison, durable, endurance, scale, signed_in, waiting
from benchmarks.machine import machine

PARTS = {
    "compare": comparison.against_hand_written,
    "postgres": comparison.as_in_production,
    "scale": scale.many_pipelines_and_tools,
    "sign-in": signed_in.against_a_key,
    "waiting": waiting.many_waiting_calls,
    "durable": durable.many_waiting_runs,
    "durable-cost": durable.cost_of_calls,
    "start": endurance.idle_memory_and_restart,
    "unused": endurance.memory_of_unused_features,
    "memory": endurance.memory_over_many_calls,
}


def main(names):
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"There is no part {', '.join(unknown)}. Choose from: {', '.join(PARTS)}.")
    print(machine())
    missed = [miss for name in names or PARTS for miss in PARTS[name]()]
    if missed:
        sys.exit("\nMissed:\n" + "\n".join(missed))


main(sys.argv[1:])
