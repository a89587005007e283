apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: default-action
spec:
  effect: hold
  when: >-
    'default-action' in step.risks
  message: This changes what a Cloud Armor policy does with all traffic that no rule matches.
