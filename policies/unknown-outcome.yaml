apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: unknown-outcome
spec:
  effect: hold
  when: >-
    'unknown-outcome' in step.risks
  message: This step must run only once. Check what the interrupted run did before you allow it again.
