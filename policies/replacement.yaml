apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: replacement
spec:
  effect: hold
  when: >-
    'replacement' in step.risks
  message: This deletes and recreates an object, or is part of a change that does.
