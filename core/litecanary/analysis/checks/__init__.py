"""The canary's checks: each reads the evidence and says whether it blocks, passes or waits."""
