apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: substituted-value
spec:
  effect: hold
  when: >-
    'substituted-value' in step.risks
  message: This would replace a value that Flux substituted with the name of its variable.
