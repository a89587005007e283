apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: still-in-use
spec:
  effect: hold
  when: >-
    'still-in-use' in step.risks
  message: Those pods could not restart without it. The hold ends when they have been replaced.
