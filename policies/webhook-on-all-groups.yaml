apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-on-all-groups
spec:
  effect: deny
  when: >-
    'intercepts-all-groups' in step.risks
  message: >-
    A webhook may not intercept every API group. Name the groups that it is for.
