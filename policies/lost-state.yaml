apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: lost-state
spec:
  effect: hold
  when: >-
    'lost-state' in step.risks
  message: The stored settings and policies are lost, so this commit could not be checked against them. Read the whole plan.
