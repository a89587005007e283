apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: replacement
spec:
  effect: hold
  when: >-
    'replacement' in step.risks
  message: The object is deleted and made again.
