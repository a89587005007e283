apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: data-loss
spec:
  effect: hold
  when: >-
    'data-loss' in step.risks
  message: This destroys data.
