apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: broken-policy
spec:
  effect: deny
  when: >-
    'broken-policy' in step.risks
  message: Its condition fails on objects that exist, so it would deny their repair.
